"""Where a replay gets its live connections: by dialling servers, or from clients that call."""

import functools
import math
import socket
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import trio
from loguru import logger

from ..address import Address
from ..errors import FramingError, UsageError, explain
from ..grammar import Side
from ..grammar.engineio import is_polling
from ..pipeline.connection import Connection, Transport
from ..pipeline.leads import Lead, RouteMark
from ..pipeline.pipeline import Pipeline
from ..relay.followed_ports import MOST_PORTS, FollowedPorts, ServeClient, aimed
from ..relay.following import Following
from ..relay.group import PipeGroup
from ..relay.lifetime import RUN_ENDED
from ..relay.opening import open_client, refuse, turn_away
from ..relay.tunnels import read_destination
from ..transports import Network, Peer, Stream
from ..transports.listener import Listener
from ..transports.route_options import options_for, options_for_each
from ..transports.stream import SocketFactory
from ..transports.tunnel import TunnelOpening
from .addresses import address_with, placeholder_in
from .pairing import Pairing
from .waiting import Changes

NO_POLLING = (
    "--listen cannot serve a Socket.IO client that polls, as its requests come in no fixed order; "
    'give the client `transports: ["websocket"]`, both to record and to replay'
)
_MOST_WAITING = 4096
_LAST_CALL_SECONDS = 0.05


class _Caller(NamedTuple):
    stream: Stream
    destination: Address | None
    """What it named, if it came by SOCKS."""
    early: bytes
    """What came with that."""


class Connector:
    """Give it `to` or `listen`, with an address for each server of the recording.

    Raises UsageError.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        *,
        to: Sequence[Address] = (),
        listen: Sequence[str] = (),
        pairing: Pairing | None = None,
        open_socket: SocketFactory = socket.socket,
    ) -> None:
        self.open_socket = open_socket
        self.side: Side = "client" if to else "server"
        """The side that midwire plays."""
        self.pairing = pairing or Pairing()
        self.servers: Sequence[Address] = ()
        self.networks: list[Network] = []
        """One for each address, once it is aimed or serves."""
        self.addresses: list[Address] = []
        """What was really bound, once `serve` has started."""
        self.ports: list[int] = []
        """Of each `listen`."""
        self.peer_is_gone = False
        self.group = PipeGroup(pipeline)
        self.following: Following | None = None
        self._pipeline, self._listen = pipeline, listen
        self._followed: dict[Address, Network] = {}
        """Where midwire listens in place of a recorded address."""
        self._waiting: dict[Network, deque[_Caller]] = defaultdict(deque)
        self._changes = Changes()
        self._network_to = functools.lru_cache(16)(self._new_network_to)
        if to:
            self.aim(to)
            self._follow(None)

    @property
    def to(self) -> Address | None:
        """The first server."""
        return self.servers[0] if self.servers else None

    @property
    def network(self) -> Network:
        """That of the first address."""
        return self.networks[0]

    async def serve(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Listen until cancelled. Clients wait until the recording has a connection for them."""
        ends = [(address_with("--listen", text, 0), None) for text in self._listen]
        drawn: dict[str, int] = {}
        with ExitStack() as stack:
            stack.callback(self.turn_away)
            async with trio.open_nursery() as nursery:
                each_options = options_for_each(self._pipeline.options, ends)
                for text, options in zip(self._listen, each_options, strict=True):
                    here = address_with("--listen", text, drawn.get(placeholder_in(text), 0))
                    network = self._adopt(Network(self._pipeline.protocol, options, listen=here))
                    listener = stack.enter_context(await network.listen())
                    drawn[placeholder_in(text)] = listener.addresses[0].port
                    self.networks.append(network)
                    self.addresses += listener.addresses
                    self.ports.append(listener.addresses[0].port)
                    nursery.start_soon(self._take_calls, network, listener)
                self._follow(
                    FollowedPorts(self._pipeline, self.networks, nursery, self._service, math.inf)
                )
                task_status.started()

    def aim(self, servers: Sequence[Address]) -> None:
        """Dial these from now on."""
        if servers != self.servers:
            each_options = options_for_each(self._pipeline.options, [(None, to) for to in servers])
            self.servers = servers
            self.networks = [
                self._adopt(Network(self._pipeline.protocol, options, to=to))
                for to, options in zip(servers, each_options, strict=True)
            ]

    def turn_away(self) -> None:
        for waiting in self._waiting.values():
            while waiting:
                waiting.popleft().stream.close()

    def note_peer_is_gone(self) -> None:
        """The peer's process has ended, so nobody else will call."""
        self.peer_is_gone = True
        self._changes.announce()

    def transport_for(self, recorded: Connection) -> Transport:
        if self.pairing.is_led(recorded):
            return recorded.transport
        return self.networks[self.pairing.place_of(recorded)].transport

    async def dial(self, recorded: Connection, lead: Lead | None) -> tuple[Connection, Peer]:
        """A connection in place of `recorded`, to where the live `lead` goes. Raises OSError."""
        place = self.pairing.place_of(recorded)
        network, to = self.networks[place], self.servers[place]
        try:
            if lead and (named := self._pipeline.leads.address_of(lead)):
                to = aimed(named, self.transport_for(recorded))
                network = self._network_to(to, named.host == self.servers[place].host)
                to = replace(to, target=named.target)
            connection = self._pipeline.new_connection(None, to, transport=network.transport)
            connection.route = self._mark(place, lead)
            connection.alpn = recorded.alpn if to.secure else ()
            return connection, await network.dial(to, connection)
        except (OSError, UsageError) as error:
            raise OSError(f"cannot connect to {to}: {explain(error)}") from None

    async def accept(
        self, recorded: Connection, lead: Lead | None, patience: float
    ) -> tuple[Connection, Peer]:
        """The next client that gets through its handshakes where `recorded` did. Raises OSError."""
        pipeline, place = self._pipeline, self.pairing.place_of(recorded)
        network = self.networks[place]
        if lead and (named := pipeline.leads.address_of(lead)):
            # A protocol may have led the client back to the port that it came to.
            network = self._followed.get(aimed(named, recorded.transport), network)
        deadline = trio.current_time() + patience
        while caller := await self._next_client(self._waiting[network], deadline):
            stream, is_socks = caller.stream, bool(caller.destination)
            here = caller.destination or network.bound[0]
            connection = pipeline.new_connection(stream.address, here, transport=network.transport)
            connection.route = self._mark(place, lead, is_socks)
            connection.alpn = recorded.alpn if network.is_secure else ()
            connection.report("open", f"{connection.client} -> midwire")
            client = network.client_peer(stream, connection)
            try:
                if caller.early:
                    client.layers.receive(caller.early)
                request = await open_client(pipeline, network, connection, client)
                if request and pipeline.protocol.is_engine_io and is_polling(request):
                    refuse(client, 400, NO_POLLING)
                    raise ConnectionError(NO_POLLING)
                if is_socks:  # it knows only the server's own address
                    connection.listen = None
            except OSError as error:
                connection.report("error", explain(error))
                turn_away(pipeline, connection, client, explain(error))
                connection.report("close", "closed by midwire")
            except BaseException:
                turn_away(pipeline, connection, client, RUN_ENDED)
                raise
            else:
                return connection, client
        when = "before the target ended" if self.peer_is_gone else f"within {patience:.1f} s"
        raise OSError(f"no client connected {when}")

    def _mark(self, place: int, lead: Lead | None, is_socks: bool = False) -> RouteMark:
        """So that a recording of this replay, such as a finding, takes the same addresses."""
        mark = RouteMark.for_each([network.transport for network in self.networks])[place]
        return RouteMark(mark.number, mark.of, is_socks, lead)

    def _follow(self, ports: FollowedPorts | None) -> None:
        if self._pipeline.options.follow:
            self.following = Following(ports)
            self._pipeline.add(self.following)

    def _service(self, network: Network, named: Address, _: Connection) -> ServeClient:
        async def serve(stream: Stream) -> None:
            self._on_client(network, stream)

        self._followed[named] = network
        if len(self._followed) > 2 * MOST_PORTS:
            del self._followed[next(iter(self._followed))]
        return serve

    def _new_network_to(self, to: Address, is_same_host: bool) -> Network:
        options = options_for(self._pipeline.options, False, to.secure)
        if not is_same_host:
            options = replace(options, upstream_name=None)
        return self._adopt(Network(self._pipeline.protocol, options, to=to))

    def _adopt(self, network: Network) -> Network:
        network.loopback_only = self._pipeline.loopback_only
        network.open_socket = self.open_socket
        return network

    async def _next_client(self, waiting: deque[_Caller], deadline: float) -> _Caller | None:
        await self._changes.wait_until(lambda: waiting or self.peer_is_gone, deadline)
        if self.peer_is_gone:  # its call may still be in the system's queue
            last_call = min(deadline, trio.current_time() + _LAST_CALL_SECONDS)
            await self._changes.wait_until(lambda: waiting, last_call)
        return waiting.popleft() if waiting else None

    async def _take_calls(self, network: Network, listener: Listener) -> None:
        if network.listens_at and network.listens_at.scheme == "socks5":
            async with trio.open_nursery() as nursery:
                await listener.serve(
                    lambda stream: nursery.start_soon(self._grant, network, stream)
                )
        else:
            await listener.serve(lambda stream: self._on_client(network, stream))

    async def _grant(self, network: Network, stream: Stream) -> None:
        """Tell a SOCKS client that it has reached its server, whichever it names."""
        opening = TunnelOpening()
        with ExitStack() as unless_granted:
            unless_granted.callback(stream.close)
            try:
                destination = await read_destination(stream, opening)
            except (OSError, FramingError) as error:
                logger.warning("a client at {} is turned away: {}", stream.address, explain(error))
                return
            if destination:
                early = opening.grant()
                stream.write(opening.take_reply())
                unless_granted.pop_all()
                self._on_client(network, stream, destination, early)

    def _on_client(
        self,
        network: Network,
        stream: Stream,
        destination: Address | None = None,
        early: bytes = b"",
    ) -> None:
        if len(self._waiting[network]) < _MOST_WAITING:
            self._waiting[network].append(_Caller(stream, destination, early))
            self._changes.announce()
        else:
            stream.close()
