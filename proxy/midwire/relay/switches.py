"""Changing how one direction of a connection is read and written, between two messages.

The two ends change at different moments. The sender's layers change at once, as the next message
is not cut yet. The receiver's change when all that came before has been written, which a delay or a
full socket may put off; so that half is an event that waits its turn in the send queue.
"""

from collections.abc import Callable
from time import time

from ..errors import UsageError
from ..grammar import Side, Transform
from ..pipeline.connection import Connection
from ..pipeline.message import Delivery, Event
from ..transports import Peer
from ..transports.hello import Watching
from ..transports.switched import Decoding, start_decoding, start_encoding, stop_cutting
from ..transports.unframed import Unframed
from .send_queue import SendQueue
from .starttls import UNREAD, TlsOpening

_PASSES_UNREAD = "TLS begins here, and passes unread; --starttls reads it"


class Switches:
    """Those of one pipe. `send_next` sends an event behind the message in hand, if there is one."""

    tls_opening: TlsOpening | None = None

    def __init__(
        self,
        connection: Connection,
        sender: Side,
        source: Peer,
        send_queue: SendQueue,
        send_next: Callable[[Event], None],
        opposite: "Callable[[], Switches]",
    ) -> None:
        self._connection, self._sender, self._source = connection, sender, source
        self._send_queue, self._send_next, self._opposite = send_queue, send_next, opposite

    def add_transform(self, transform: Transform, *, outermost: bool) -> None:
        async def switch_receiver(_: Delivery) -> None:
            start_encoding(self._send_queue.peer.layers, transform, outermost=outermost)

        start_decoding(self._source.layers, transform, outermost=outermost)
        event = self._event("switch", transform.name)
        event.send_hooks = (switch_receiver,)
        self._send_next(event)

    def stop_decoding(self) -> None:
        stop_cutting(self._source.layers)
        self._send_next(self._event("switch", UNREAD))

    def expect_tls(self) -> None:
        tops = self._source.layers.top, self._send_queue.peer.layers.top
        if any(isinstance(top, Decoding) for top in tops):
            raise UsageError("TLS cannot start once a transform is on")
        tops[0].tls_watch.watching = Watching.HELLO_PATIENTLY

    def new_tls_opening(self) -> TlsOpening:
        """For the client's direction."""
        opposite = self._opposite()
        opposite.tls_opening = TlsOpening(self._connection, opposite._send_queue, self._send_queue)
        return opposite.tls_opening

    async def meet_tls(self) -> None:
        """The sender's next bytes are a TLS handshake."""
        if self.tls_opening:
            await self.tls_opening.meet_server()
            self.tls_opening = None
        elif self._sender == "client" and self._connection.reads_tls:
            await self.new_tls_opening().run()
        else:
            self._pass_tls_unread()

    def _pass_tls_unread(self) -> None:
        self._connection.warn(_PASSES_UNREAD)
        peers = self._source, self._send_queue.peer
        if isinstance(self._source.layers.top, Unframed):
            return  # nothing waits for a message's end, and faults go on working
        for peer in peers:
            stop_cutting(peer.layers)
        self._send_next(self._event("starttls", UNREAD))

    def _event(self, kind: str, text: str) -> Event:
        return Event(kind, self._connection, time(), self._sender, text)
