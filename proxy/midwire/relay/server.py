"""One route: a listener, and a relay for each client that connects to it."""

import dataclasses
from typing import TYPE_CHECKING

import trio

from ..address import Address
from ..errors import explain
from ..pipeline.connection import Connection
from ..pipeline.leads import RouteMark
from ..transports import Network, Peer, Stream
from ..transports.listener import Listener
from .group import PipeGroup
from .lifetime import RUN_ENDED, relay
from .opening import open_client, refuse, turn_away

if TYPE_CHECKING:
    from ..grammar import HttpHead

_UDP_IDLE_SECONDS = 120


class Route:
    """Relays the clients of `network` to `to`, or with no `to`, to the server that each names."""

    def __init__(
        self, group: PipeGroup, network: Network, to: Address | None, mark: RouteMark
    ) -> None:
        self.pipeline = group.pipeline
        self.network, self.to, self.mark = network, to, mark
        self.addresses: list[Address] = []
        """What was really bound, once it listens."""
        self._group = group

    async def listen(self) -> Listener:
        """Raises UsageError."""
        self.network.loopback_only = self.pipeline.loopback_only
        listener = await self.network.listen()
        self.addresses = listener.addresses
        return listener

    async def serve(self, listener: Listener, nursery: trio.Nursery) -> None:
        """Accept until cancelled. The connections live in `nursery`."""
        await listener.serve(lambda stream: nursery.start_soon(self._serve_one, stream))

    async def _serve_one(self, stream: Stream) -> None:
        """One client's whole life: its handshakes, the choice of its server, and the relay."""
        pipeline, network = self.pipeline, self.network
        connection = pipeline.new_connection(stream.address, self.to, transport=network.transport)
        connection.route = self.mark
        client = network.client_peer(stream, connection)
        try:
            server = await self._find_server(connection, client)
        except (OSError, LookupError) as error:
            connection.report("error", explain(error))
            turn_away(pipeline, connection, client, explain(error))
        except BaseException:
            turn_away(pipeline, connection, client, RUN_ENDED)
            raise
        else:
            idle_limit = pipeline.options.idle_timeout
            if stream.datagrams:
                idle_limit = idle_limit or _UDP_IDLE_SECONDS
            await relay(self._group, connection, client, server, idle_limit)
        finally:
            connection.report("close", connection.ending or "closed by midwire")

    async def _find_server(self, connection: Connection, client: Peer) -> Peer:
        is_announced = False

        def announce() -> None:
            """The `open` event names the server, so it waits for the choice while it can."""
            nonlocal is_announced
            if not is_announced:
                is_announced = True
                connection.report("open", f"{connection.client} -> {connection.server}")

        try:
            request = await open_client(self.pipeline, self.network, connection, client, announce)
            connection.server = self._choose_upstream(connection, request)
        except LookupError:
            refuse(client, 404, "midwire knows no upstream for this path")
            raise
        finally:
            announce()
        try:
            return await self.network.dial(connection.server, connection)
        except OSError as error:
            reason = f"cannot connect to {connection.server}: {explain(error)}"
            refuse(client, 502, f"midwire {reason}")
            raise OSError(reason) from None

    def _choose_upstream(self, connection: Connection, request: "HttpHead | None") -> Address:
        """Raises LookupError if there is none for this client."""
        routed = connection.codec.route(request.target) if request else None
        if routed:
            return dataclasses.replace(routed, target=routed.target or "/")
        if self.to is None:
            raise LookupError("the client named no server")
        return self.to
