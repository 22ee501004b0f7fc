"""A new client's handshakes, which come before there is a server to carry its bytes to."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import trio

from ..errors import FramingError
from ..pipeline.connection import Connection
from ..pipeline.pipeline import Pipeline
from ..transports import Network, Peer
from ..transports.network import CONNECT_SECONDS
from .unfinished import StallWatch, take_undelivered

if TYPE_CHECKING:
    from ..grammar import HttpHead


class UnusedConnection(ConnectionError):
    """The client left without a byte, as browsers do with the spare connections that they open."""


async def open_client(
    pipeline: Pipeline,
    network: Network,
    connection: Connection,
    client: Peer,
    on_stall: Callable[[], None] = lambda: None,
) -> "HttpHead | None":
    """Wait for TLS and for the first HTTP request, where those are due. Raises OSError.

    The request stays in the client's layers, to be carried like any other packet.
    """
    connection.listen = network.reached_at()
    if not (network.is_secure or client.layers.top.awaits_handshake):
        return None
    with trio.move_on_after(CONNECT_SECONDS):
        await network.secure(client, connection)
        if not client.layers.top.awaits_handshake:
            return None
        watch = StallWatch(connection, "client", client, pipeline.tally)
        request = await _wait_for_request(client, watch, on_stall)
        connection.listen = network.reached_at(request.host if request else "")
        return request
    raise TimeoutError(f"the client sent no handshake within {CONNECT_SECONDS} s")


def refuse(client: Peer, status: int, reason: str) -> None:
    """Tell a client why it is turned away, if its transport has a way to."""
    if response := client.layers.top.refusal(status, reason):
        client.write(response)


def turn_away(pipeline: Pipeline, connection: Connection, client: Peer, reason: str) -> None:
    """Close a client that never got a server. What it has sent is undelivered."""
    items = take_undelivered(connection, "client", client, reason)
    pipeline.publish(items, sum(len(item.data) for item in items))
    client.stream.close()


async def _wait_for_request(
    client: Peer, watch: StallWatch, on_stall: Callable[[], None]
) -> "HttpHead | None":
    """None if the client begins TLS instead, which its pipe sees to."""
    from ..transports.http import HttpLayer

    http = client.layers.top
    assert isinstance(http, HttpLayer)
    try:
        while not http.begins_tls():
            if request := http.peek_request():
                return request
            if not http.buffered:
                await client.receive()
            elif await watch.receive():
                on_stall()
                watch.tell()
    except EOFError:
        if not http.buffered:
            raise UnusedConnection("the client closed it") from None
        raise ConnectionError("the client left before its WebSocket handshake") from None
    except FramingError as error:
        refuse(client, 400, str(error))
        raise ConnectionError(f"from the client, {error}") from None
    return None
