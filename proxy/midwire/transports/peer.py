"""One side of a connection: a socket, and the layers on it."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from ..pipeline.connection import Connection
from .hello import Hello, HelloReader
from .layers import LayerStack, PacketLayer
from .stream import Stream
from .unframed import Unframed

if TYPE_CHECKING:
    from .tls import Tls, TlsLayer


class Peer:
    """This is where the layers meet I/O. Packets are taken from `layers`, after `receive`."""

    unanswered_hello: Hello | None = None
    """A new client's, while the server is asked which ALPN protocol it takes."""

    def __init__(
        self, stream: Stream, top: PacketLayer, tls: "Callable[[], Tls] | None" = None
    ) -> None:
        self.tls = tls
        """Gives the settings for TLS with this peer, unless it is absent."""
        self.stream = stream
        self.layers = LayerStack(top)

    def wait_readable(self) -> Awaitable[None]:
        """Wait until `receive_nowait` may have something."""
        if self.layers.below:
            for layer in self.layers.below:
                if layer.has_ended:
                    self.stream.has_ended = True
                    raise EOFError
        return self.stream.wait_readable()

    def receive_nowait(self) -> int | None:
        """Give the layers the bytes that have come, if any, and say how many.

        Raises EOFError or OSError.
        """
        data, layers = self.stream.receive_nowait(), self.layers
        if data is None:
            return None
        try:
            layers.receive(data)
        finally:
            if layers.below:
                self._let_layers_speak()
        return len(data)

    async def receive(self) -> None:
        await self.wait_readable()
        self.receive_nowait()

    def write(self, data: bytes) -> None:
        """Send what the top layer has packed. Raises DatagramLost."""
        if self.layers.below:
            try:
                data = self.layers.encode(data)
            except OSError as error:
                self.stream.note_failure(error)
        self.stream.write(data)

    async def read_hello(self) -> Hello:
        """Take a client's ClientHello from the layers, once it is whole. Raises OSError."""
        reader = HelloReader()
        while not (hello := reader.feed(self.layers.top.take_unread())):
            await self._receive_handshake()
        return hello

    async def answer_hello(self, hello: Hello, connection: Connection) -> None:
        """Be the client's TLS server, and agree to `connection.alpn`. Raises OSError."""
        assert self.tls
        tls = self.tls()
        layer = tls.server_layer(hello.name or connection.server_name, connection.alpn)
        try:
            await self.start_tls(layer, hello.data)
        except OSError as error:
            raise tls.blame_certificate(error) from None
        connection.alpn = layer.protocols

    async def start_tls(self, layer: "TlsLayer", taken: bytes = b"") -> None:
        """Speak TLS from `taken` on, and wait for its handshake. Raises OSError."""
        try:
            self.layers.add(layer, taken)
        finally:
            self._let_layers_speak()
        while not layer.is_established:
            await self._drain()
            await self._receive_handshake()

    async def _receive_handshake(self) -> None:
        try:
            await self.receive()
        except EOFError:
            raise ConnectionError("it closed during the TLS handshake") from None

    def send_eof(self) -> None:
        self._end_layers()
        self.stream.send_eof()

    async def linger(self) -> None:
        """Let the peer read all that was written, before the stream is closed."""
        self._end_layers()
        await self.stream.linger()

    def _let_layers_speak(self) -> None:
        """Send what a layer has to say for itself, such as a handshake or an alert."""
        if data := self.layers.encode(b""):
            self.stream.write(data)

    def _end_layers(self) -> None:
        for layer in reversed(self.layers.below):  # an inner one's last words pass the outer
            layer.end()
            with contextlib.suppress(OSError):
                self._let_layers_speak()

    async def _drain(self) -> None:
        while self.stream.backlog and not self.stream.failure:
            await self.stream.send_backlog()


def absent_peer() -> Peer:
    """A peer with nobody at its end, for the side that a recording or a test plays."""
    return Peer(Stream(), Unframed(tuple))
