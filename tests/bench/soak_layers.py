"""Each way into the soak's midwire, as a stream that has logged in, and the server of them all."""

import socket
import struct
import zlib
from contextlib import suppress

import trio
from websockets.frames import Frame, Opcode
from websockets.server import ServerProtocol

from tests.bench.harness import BenchError
from tests.bench.scripts.tetrinet import LOGIN
from tests.support.websocket import REQUEST, frame

END = b"\xff"
GREETING = LOGIN + END
ZIP = b"gmsg zip" + END
"""The soak's plugin turns on zlib behind this."""
_TLS_HANDSHAKE = b"\x16\x03"
_BODY = b'{"coins":5}'
_HEAD = b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(_BODY)
_POST = b"POST /shop HTTP/1.1\r\nHost: soak.test\r\n" + _HEAD + _BODY
_OK = b"HTTP/1.1 200 OK\r\n" + _HEAD + _BODY


class Wrapper:
    """A stream inside another."""

    def __init__(self, stream):
        self.transport_stream = stream
        self.aclose = stream.aclose


class Zipped(Wrapper):
    def __init__(self, stream):
        super().__init__(stream)
        self._out, self._in = zlib.compressobj(), zlib.decompressobj()

    async def send_all(self, data):
        packed = self._out.compress(data) + self._out.flush(zlib.Z_SYNC_FLUSH)
        await self.transport_stream.send_all(packed)

    async def receive_some(self):
        while packed := await self.transport_stream.receive_some():
            if data := self._in.decompress(packed):
                return data
        return b""


class Framed(Wrapper):
    """A WebSocket frame for each whole message."""

    def __init__(self, stream):
        super().__init__(stream)
        self._unsent, self._unread = b"", bytearray()

    async def send_all(self, data):
        *whole, self._unsent = (self._unsent + data).split(END)
        frames = [frame(Opcode.BINARY, each + END, mask=True) for each in whole]
        await self.transport_stream.send_all(b"".join(frames))

    async def receive_some(self):
        parser = Frame.parse(self._read_exact, mask=False)
        try:
            while True:
                next(parser)
                if not (data := await self.transport_stream.receive_some()):
                    return b""
                self._unread += data
        except StopIteration as done:
            return done.value.data

    def _read_exact(self, size):
        while len(self._unread) < size:
            yield
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data


class Replayed(Wrapper):
    """Gives `first` again, before what follows it."""

    def __init__(self, stream, first):
        super().__init__(stream)
        self._first, self.send_all = first, stream.send_all

    async def receive_some(self, *_):
        first, self._first = self._first, b""
        return first or await self.transport_stream.receive_some()


def arrange_reset(stream):
    """Closing the returned socket stream sends a reset."""
    while not isinstance(stream, trio.SocketStream):
        stream = stream.transport_stream
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    return stream


async def ask(stream, question, ending):
    await stream.send_all(question)
    answer = b""
    while not answer.endswith(ending):
        if not (data := await stream.receive_some()):
            raise BenchError(f"no answer to {question!r}")
        answer += data


async def greet(stream):
    await ask(stream, GREETING, GREETING)
    return stream


class Layers:
    names = ("tcp", "unix", "tls", "starttls", "socks", "zlib", "websocket")

    def __init__(self, certificates, socket_path):
        self._certificates, self._path = certificates, socket_path

    async def serve(self, nursery):
        """Start the echo server, and return the options that lead midwire to it."""
        listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
        await nursery.start(trio.serve_listeners, self._echo, listeners)
        self._upstream = listeners[0].socket.getsockname()[1]
        to = f"127.0.0.1:{self._upstream}"
        return [
            *("--listen", 0, "--to", to),
            *("--listen", "tls://127.0.0.1:0", "--to", f"tls://{to}"),
            *("--listen", "ws://127.0.0.1:0", "--to", f"ws://{to}"),
            *("--listen", f"unix:{self._path}", "--to", to),
            *("--listen", "socks5://0", "--starttls"),
            *("--tls-cert", self._certificates.leaf, "--upstream-ca", self._certificates.ca),
        ]

    def use_ports(self, ports):
        self._ports = dict(zip(("tcp", "tls", "websocket", "socks"), ports, strict=True))

    async def open(self, name):
        """A stream on which GREETING has been echoed, and under zlib ZIP too."""
        if name == "unix":
            return await greet(await trio.open_unix_socket(self._path))
        stream = await trio.open_tcp_stream("127.0.0.1", self._ports.get(name, self._ports["tcp"]))
        if name == "tls":
            stream = self._secure(stream)
        elif name == "socks":
            await ask(stream, b"\x05\x01\x00", b"\x05\x00")
            await stream.send_all(b"\x05\x01\x00\x01\x7f\0\0\x01" + self._upstream.to_bytes(2))
            await stream.receive_some(10)
        elif name == "websocket":
            for _ in range(3):
                await ask(stream, _POST, _BODY)
            await ask(stream, REQUEST, b"\r\n\r\n")
            stream = Framed(stream)
        await greet(stream)
        if name == "zlib":
            await ask(stream, ZIP, ZIP)
            return Zipped(stream)
        return self._secure(stream) if name == "starttls" else stream

    def _secure(self, stream):
        return trio.SSLStream(stream, self._certificates.client, server_hostname="127.0.0.1")

    async def _echo(self, stream):
        said = b""
        with suppress(trio.BrokenResourceError):
            while data := await stream.receive_some():
                if said in (b"", GREETING) and data.startswith(_TLS_HANDSHAKE):
                    context = self._certificates.server
                    stream = trio.SSLStream(Replayed(stream, data), context, server_side=True)
                elif not said and data.startswith(b"POST"):
                    await _echo_websocket(Replayed(stream, data))
                    return
                else:
                    said = (said + data)[: len(GREETING) + 1]
                    await stream.send_all(data)


async def _echo_websocket(stream):
    """Answers any POSTs first."""
    heard = b""
    while not heard.startswith(b"GET"):
        if not (data := await stream.receive_some()):
            return
        heard += data
        if heard.endswith(_BODY):
            heard = b""
            await stream.send_all(_OK)
    protocol = ServerProtocol()
    while heard:
        protocol.receive_data(heard)
        for event in protocol.events_received():
            if isinstance(event, Frame):
                protocol.send_binary(event.data)
            else:
                protocol.send_response(protocol.accept(event))
        await stream.send_all(b"".join(protocol.data_to_send()))
        heard = await stream.receive_some()
