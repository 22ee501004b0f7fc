"""One route: a listener, and a relay for each client that connects to it."""

import dataclasses
from typing import TYPE_CHECKING

import trio
from loguru import logger

from ..address import Address
from ..errors import FramingError, explain
from ..pipeline.connection import Connection
from ..pipeline.leads import RouteMark
from ..transports import Network, Peer, Stream
from ..transports.listener import Listener
from ..transports.tunnel import TunnelOpening
from .group import PipeGroup
from .lifetime import RUN_ENDED, relay
from .opening import UnusedConnection, open_client, refuse, turn_away
from .tunnels import read_destination, relay_unread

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
        self.network.reserved = self.pipeline.own_addresses
        listener = await self.network.listen()
        self.addresses = listener.addresses
        return listener

    async def serve(self, listener: Listener, nursery: trio.Nursery) -> None:
        """Accept until cancelled. The connections live in `nursery`."""
        serve = self.serve_one if self.to else self._serve_tunnel
        await listener.serve(lambda stream: nursery.start_soon(serve, stream))

    async def _serve_tunnel(self, stream: Stream) -> None:
        """A client that names its server. Its connection begins once that is known."""
        opening = TunnelOpening()
        try:
            destination = await read_destination(stream, opening)
            if destination is None:
                return
            ports = self.pipeline.options.port
            if ports and destination.port not in ports:
                await self._pass_by(stream, opening, destination)
            else:
                await self.serve_one(stream, opening)
        except (OSError, FramingError) as error:
            logger.warning("a client at {} is turned away: {}", stream.address, explain(error))
            await stream.linger()
        finally:
            stream.close()

    async def _pass_by(self, client: Stream, opening: TunnelOpening, destination: Address) -> None:
        try:
            server = await self.network.connect(destination)
        except OSError as error:
            raise _refusal(client, opening, destination, error) from None
        logger.info("{} -> {} is relayed unread (see --port)", client.address, destination)
        try:
            server.write(opening.grant())
            client.write(opening.take_reply())
            await relay_unread(client, server)
        finally:
            server.close(reset=bool(client.failure))
            client.close(reset=bool(server.failure))

    async def serve_one(self, stream: Stream, opening: TunnelOpening | None = None) -> None:
        """One client's whole life: its handshakes, the choice of its server, and the relay."""
        pipeline, network = self.pipeline, self.network
        to = opening.destination if opening else self.to
        connection = pipeline.new_connection(stream.address, to, transport=network.transport)
        connection.route = self.mark
        client = network.client_peer(stream, connection)
        try:
            if opening:
                server = await self._open_tunnel(connection, client, opening)
            else:
                server = await self._find_server(connection, client)
        except UnusedConnection as error:
            connection.ending = str(error)
            stream.close()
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

    async def _open_tunnel(
        self, connection: Connection, client: Peer, opening: TunnelOpening
    ) -> Peer:
        """`connection.listen` stays None: the client knows only the server's own address."""
        assert connection.server
        self._mark_lead(connection, None)
        connection.report("open", f"{connection.client} -> {connection.server}")
        try:
            server = await self.network.dial(connection.server, connection)
        except OSError as error:
            raise _refusal(client.stream, opening, connection.server, error) from None
        client.layers.receive(opening.grant())
        client.stream.write(opening.take_reply())
        return server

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
            self._mark_lead(connection, request)
            if not client.unanswered_hello:  # or it waits for the server's choice of ALPN too
                announce()
            return await self._dial(connection, client)
        except LookupError:
            refuse(client, 404, "midwire knows no upstream for this path")
            raise
        finally:
            announce()

    async def _dial(self, connection: Connection, client: Peer) -> Peer:
        assert connection.server
        try:
            server = await self.network.dial(connection.server, connection)
        except OSError as error:
            reason = f"cannot connect to {connection.server}: {explain(error)}"
            refuse(client, 502, f"midwire {reason}")
            raise OSError(reason) from None
        await self.network.mirror_alpn(client, server, connection)
        return server

    def _mark_lead(self, connection: Connection, request: "HttpHead | None") -> None:
        """Note who sent the client there, unless it only went where `--to` leads."""
        server = connection.server
        if server and (self.mark.lead or server is not self.to):
            target = server.target or (request.target if request else "")
            if lead := self.pipeline.leads.lead_to(server, target):
                connection.route = dataclasses.replace(self.mark, lead=lead)

    def _choose_upstream(self, connection: Connection, request: "HttpHead | None") -> Address:
        """Raises LookupError if there is none for this client."""
        routed = connection.codec.route(request.target) if request else None
        if routed:
            return dataclasses.replace(routed, target=routed.target or "/")
        assert self.to
        return self.to


def _refusal(client: Stream, opening: TunnelOpening, server: Address, error: OSError) -> OSError:
    reason = f"cannot connect to {server}: {explain(error)}"
    opening.refuse(reason)
    client.write(opening.take_reply())
    return OSError(reason)
