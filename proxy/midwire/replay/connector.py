"""Where a replay gets its live connections: by dialling a server, or from clients that call."""

import socket
from collections import deque

import trio

from ..address import Address
from ..errors import explain
from ..grammar import Side
from ..pipeline.connection import Connection
from ..pipeline.pipeline import Pipeline
from ..relay.group import PipeGroup
from ..relay.lifetime import RUN_ENDED
from ..relay.opening import open_client, turn_away
from ..transports import Network, Peer, Stream
from ..transports.stream import SocketFactory

_MOST_WAITING = 4096
_LAST_CALL_SECONDS = 0.05


class Connector:
    """Give it `to` or `listen`. Raises UsageError."""

    def __init__(
        self,
        pipeline: Pipeline,
        *,
        to: Address | None = None,
        listen: Address | None = None,
        open_socket: SocketFactory = socket.socket,
    ) -> None:
        self.open_socket = open_socket
        self.side: Side = "client" if to else "server"
        """The side that midwire plays."""
        self.to = to
        self.addresses: list[Address] = []
        """What was really bound, once `serve` has started."""
        self._pipeline = pipeline
        self.network = self._network(to=to, listen=listen)
        self.peer_is_gone = False
        self.group = PipeGroup(pipeline)
        self._waiting: deque[Stream] = deque()
        self._changed = trio.lowlevel.ParkingLot()

    async def serve(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Listen until cancelled. Clients wait until the recording has a connection for them."""
        with await self.network.listen() as listener:
            self.addresses = listener.addresses
            task_status.started()
            try:
                await listener.serve(self._on_client)
            finally:
                self.turn_away()

    def aim(self, to: Address) -> None:
        """Dial `to` from now on."""
        if to != self.to:
            self.to, self.network = to, self._network(to=to)

    def turn_away(self) -> None:
        while self._waiting:
            self._waiting.popleft().close()

    def note_peer_is_gone(self) -> None:
        """The peer's process has ended, so nobody else will call."""
        self.peer_is_gone = True
        self._changed.unpark_all()

    async def dial(self, elsewhere: Address | None = None) -> tuple[Connection, Peer]:
        """A connection to the server, or to the one that it has named. Raises OSError."""
        connection = self._pipeline.new_connection(
            None, elsewhere or self.to, transport=self.network.transport
        )
        assert connection.server
        try:
            server = await self.network.dial(connection.server, connection)
        except OSError as error:
            raise OSError(f"cannot connect to {connection.server}: {explain(error)}") from None
        return connection, server

    async def accept(self, patience: float) -> tuple[Connection, Peer]:
        """The next client that gets through its handshakes. Raises OSError."""
        pipeline, network = self._pipeline, self.network
        deadline = trio.current_time() + patience
        while stream := await self._next_client(deadline):
            here = self.addresses[0]
            connection = pipeline.new_connection(stream.address, here, transport=network.transport)
            connection.report("open", f"{connection.client} -> midwire")
            client = network.client_peer(stream, connection)
            try:
                await open_client(pipeline, network, connection, client)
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

    def _network(self, **addresses: Address | None) -> Network:
        network = Network(self._pipeline.protocol, self._pipeline.options, **addresses)
        network.loopback_only = self._pipeline.loopback_only
        network.open_socket = self.open_socket
        return network

    async def _next_client(self, deadline: float) -> Stream | None:
        with trio.move_on_at(deadline) as scope:
            while not self._waiting:
                if self.peer_is_gone:  # its call may still be in the system's queue
                    scope.deadline = min(deadline, trio.current_time() + _LAST_CALL_SECONDS)
                await self._changed.park()
        return self._waiting.popleft() if self._waiting else None

    def _on_client(self, stream: Stream) -> None:
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append(stream)
            self._changed.unpark_all()
        else:
            stream.close()
