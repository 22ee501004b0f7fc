"""WebSocket by hand, and the `websockets` server as a real peer."""

import contextlib
import re
import threading

from websockets.frames import Frame
from websockets.sync.server import serve
from websockets.utils import accept_key

REQUEST = (
    b"GET /room?id=1 HTTP/1.1\r\nHost: proxy.test\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)
ACCEPTED = (
    b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n"
)


def accepted(request):
    """ACCEPTED, for the key that `request` has."""
    key = re.search(rb"(?i)key: (\S+)", request)[1].decode()
    return re.sub(rb"(?<=Accept: )\S+", accept_key(key).encode(), ACCEPTED)


def frame(opcode, data, *, fin=True, mask=False):
    return Frame(opcode, data, fin).serialize(mask=mask)


def read_frame(peer):
    head = peer.read(2)
    unread = [head]

    def read_exact(size):
        yield from ()
        return unread.pop() if unread else peer.read(size)

    try:
        next(Frame.parse(read_exact, mask=head[1] > 127))
    except StopIteration as done:
        return done.value


@contextlib.contextmanager
def serving(handler, **settings):
    """Yields the port of a server on loopback."""
    with serve(handler, "127.0.0.1", 0, **settings) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.socket.getsockname()[1]
