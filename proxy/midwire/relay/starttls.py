"""Reading TLS that begins mid-connection: a handshake with the server, then one with the client.

The server comes first, so that the client is given the ALPN protocol that the server chose, and
nothing at all if the server cannot be trusted. Each socket is read only by its own pipe:

1. The client's pipe meets a ClientHello, and calls `run`. That sends the server one of our own.
2. The server's pipe carries plain messages until it meets the answer, and calls `meet_server`.
   So a client that did not wait for the server's go-ahead is still sent that in plain text.
3. `run` answers the client, and both pipes go on.

From its handshake's first byte, a peer's send queue is held. A replay has only one of the peers.
"""

import contextlib
from collections.abc import Iterator
from time import time

import trio

from ..errors import UsageError, explain
from ..grammar import Side
from ..pipeline.connection import Connection
from ..pipeline.message import Event
from ..transports.hello import Hello, Watching
from ..transports.network import CONNECT_SECONDS
from .send_queue import SendQueue

UNREAD = "unread"
"""The text of a `starttls` event whose TLS was passed on as it came."""
_ALPN = "alpn="


def recorded_protocols(event: Event) -> tuple[str, ...]:
    """The ALPN protocol that a `starttls` event tells of, if any."""
    protocol = event.text.partition(_ALPN)[2]
    return (protocol,) if protocol and protocol.isascii() else ()


class TlsOpening:
    """A failure is reported once, and closes the connection."""

    def __init__(self, connection: Connection, to_client: SendQueue, to_server: SendQueue) -> None:
        self._connection, self._to_client, self._to_server = connection, to_client, to_server
        self._client, self._server = to_client.peer, to_server.peer
        self._awaited: Side = "client"
        self._server_is_met, self._is_over = trio.Event(), trio.Event()

    async def run(self, patience: float = CONNECT_SECONDS) -> None:
        connection, client, server = self._connection, self._client, self._server
        with self._closing_on_failure(), trio.move_on_after(patience):
            hello = await client.read_hello() if client.tls else Hello(b"", "", connection.alpn)
            await self._to_server.hold()
            if server.tls:
                await self._greet_server(hello)
            await self._to_client.hold()
            if client.tls:
                await client.answer_hello(hello, connection)
            self._finish(hello)
            return
        self.fail(f"its handshake did not finish within {patience:g} s")
        await trio.sleep_forever()  # until the closing connection cancels this

    async def meet_server(self) -> None:
        with self._closing_on_failure():
            await self._server.start_tls(self._server_layer)
            self._connection.alpn = self._server_layer.protocols
            self._server_is_met.set()
        await self._is_over.wait()

    def fail(self, cause: str) -> None:
        if not (self._is_over.is_set() or self._connection.close_reason):
            self._connection.report("error", f"no TLS with the {self._awaited}: {cause}")
            self._connection.close("its TLS handshake failed")

    async def _greet_server(self, hello: Hello) -> None:
        server, self._awaited = self._server, "server"
        assert server.tls
        if server.stream.has_ended:
            raise ConnectionError("it had closed")
        self._server_layer = server.tls().client_layer(self._server_name(hello), hello.protocols)
        self._server_layer.decode(b"")
        server.write(self._server_layer.encode(b""))
        server.layers.top.tls_watch.watching = Watching.ANSWER
        await self._server_is_met.wait()
        self._awaited = "client"

    def _server_name(self, hello: Hello) -> str:
        """A client that chose the server itself, by SOCKS, may have given only its address."""
        connection = self._connection
        if connection.listen is None and hello.name:
            return connection.pipeline.options.upstream_name or hello.name
        return connection.server_name

    def _finish(self, hello: Hello) -> None:
        words = [f"name={hello.name}"] if hello.name else []
        words += [_ALPN + protocol for protocol in self._connection.alpn]
        event = Event("starttls", self._connection, time(), "client", " ".join(words))
        self._to_server.resume(first=event)
        self._to_client.resume()
        self._is_over.set()

    @contextlib.contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, UsageError) as error:
            self.fail(explain(error))
