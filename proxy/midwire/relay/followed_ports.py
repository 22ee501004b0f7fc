"""The ports that `--follow` opens, one for each address that servers name.

Each is on the host of the listener that the client came to, and so no wider. An address that does
not say what carries it gets both a stream and UDP on one port, since a lobby on TCP often hands
out a port for UDP. A port that has clients stays; any other closes when its time is up, or when
its place is needed.
"""

import math
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import trio

from ..address import Address
from ..errors import UsageError
from ..pipeline.connection import Connection, Transport
from ..pipeline.pipeline import Pipeline
from ..transports import Network, Stream
from ..transports.listener import Listener
from ..transports.route_options import options_for

MOST_PORTS = 256
_MOST_DRAWS = 5
_SCHEMES = {"tcp": ("tcp", "tls"), "udp": ("udp", "udp"), "websocket": ("ws", "wss")}
"""Without TLS, and with it."""

ServeClient = Callable[[Stream], Awaitable[None]]
ServiceFor = Callable[[Network, Address, Connection], ServeClient]
"""Given a new port's network, its upstream and the connection that named that."""


@dataclass(eq=False)
class FollowedPort:
    number: int = 0
    is_secure: bool = False
    clients: int = 0
    networks: list[Network] = field(default_factory=list)
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    """Its deadline is when the port expires."""


class FollowedPorts:
    """`routes` are the networks of the run's own listeners, in order."""

    def __init__(
        self,
        pipeline: Pipeline,
        routes: Sequence[Network],
        nursery: trio.Nursery,
        service_for: ServiceFor,
        lifetime: float,
    ) -> None:
        self._pipeline, self._routes, self._nursery = pipeline, routes, nursery
        self._service_for, self._lifetime = service_for, lifetime
        self._ports: OrderedDict[object, FollowedPort] = OrderedDict()
        """The one that was named longest ago comes first."""
        self._opening = trio.Lock()

    def main_network(self, connection: Connection) -> Network:
        return self._routes[connection.route.number - 1]

    def renew(self, connection: Connection, upstream: Address) -> FollowedPort | None:
        """The port that already leads there, if one does."""
        port = self._ports.get(key := _key(connection, upstream))
        if port is None or port.scope.cancel_called:
            return None
        self._ports.move_to_end(key)
        self._restart_clock(port)
        return port

    async def open(self, connection: Connection, upstream: Address, scheme: str) -> FollowedPort:
        """`scheme` is what the server said of the transport, if anything. Raises UsageError."""
        async with self._opening:
            if port := self.renew(connection, upstream):
                return port
            self._make_room()
            port, sockets, services = await self._bind(connection, upstream, scheme)
            self._ports[key := _key(connection, upstream)] = port
            self._restart_clock(port)
            self._nursery.start_soon(self._serve, key, port, sockets, services)
            return port

    def _make_room(self) -> None:
        if len(self._ports) >= MOST_PORTS:
            unused = next((key for key, port in self._ports.items() if not port.clients), None)
            if unused is None:
                raise UsageError(f"all {MOST_PORTS} followed ports have clients")
            self._ports.pop(unused).scope.cancel()

    async def _bind(
        self, connection: Connection, upstream: Address, scheme: str
    ) -> tuple[FollowedPort, ExitStack, dict[Listener, ServeClient]]:
        """The number that the system gives for one transport may be taken for the other."""
        for draws_left in reversed(range(_MOST_DRAWS)):
            port, services, refusals = FollowedPort(), {}, []
            with ExitStack() as sockets:
                for transport in _transports(connection, scheme):
                    to = aimed(upstream, transport)
                    try:
                        network = self._network(connection, to, port.number, bool(scheme))
                    except UsageError as error:  # the protocol does not run over it
                        refusals.append(error)
                        continue
                    try:
                        listener = sockets.enter_context(await network.listen())
                    except UsageError:
                        if not draws_left:
                            raise
                        break
                    port.number = listener.addresses[0].port
                    port.is_secure |= network.is_secure
                    port.networks.append(network)
                    services[listener] = self._service_for(network, to, connection)
                else:
                    if not services:
                        raise refusals[0]
                    return port, sockets.pop_all(), services
        raise AssertionError("the last draw returns or raises")

    def _network(self, connection: Connection, to: Address, port: int, is_url: bool) -> Network:
        main = self.main_network(connection)
        assert main.listens_at
        serves_tls = main.is_secure and to.scheme != "udp" and (to.secure or not is_url)
        here = Address(main.listens_at.host, port, "tls" if serves_tls else "")
        options = options_for(self._pipeline.options, serves_tls, to.secure)
        if not (connection.server and connection.server.host == to.host):
            options = replace(options, upstream_name=None)
        network = Network(self._pipeline.protocol, options, listen=here, to=to)
        network.loopback_only, network.open_socket = main.loopback_only, main.open_socket
        network.siblings, network.reserved = main.siblings, main.reserved
        return network

    async def _serve(
        self,
        key: object,
        port: FollowedPort,
        sockets: ExitStack,
        services: dict[Listener, ServeClient],
    ) -> None:
        for network in port.networks:
            network.siblings.append(network)
            sockets.callback(network.siblings.remove, network)
        with sockets, port.scope:
            async with trio.open_nursery() as accepting:
                for listener, serve in services.items():
                    accepting.start_soon(self._accept, port, listener, serve)
        if self._ports.get(key) is port:
            del self._ports[key]

    async def _accept(self, port: FollowedPort, listener: Listener, serve: ServeClient) -> None:
        async def serve_counted(stream: Stream) -> None:
            try:
                await serve(stream)
            finally:
                port.clients -= 1
                self._restart_clock(port)

        def on_client(stream: Stream) -> None:
            port.clients += 1
            self._restart_clock(port)
            self._nursery.start_soon(serve_counted, stream)

        await listener.serve(on_client)

    def _restart_clock(self, port: FollowedPort) -> None:
        port.scope.deadline = math.inf if port.clients else trio.current_time() + self._lifetime


def aimed(lead: Address, transport: Transport) -> Address:
    """`lead`, to be dialled over `transport`. The client sends the path itself."""
    plain, secure = _SCHEMES[transport]
    return Address(lead.host, lead.port, secure if lead.secure else plain)


def _key(connection: Connection, upstream: Address) -> object:
    is_websocket = connection.transport == "websocket"
    return connection.route.number, is_websocket, replace(upstream, target="")


def _transports(connection: Connection, scheme: str) -> list[Transport]:
    if scheme in ("ws", "wss"):
        return ["websocket"]
    if scheme:
        return ["udp" if scheme == "udp" else "tcp"]
    return ["websocket" if connection.transport == "websocket" else "tcp", "udp"]
