"""Where a replay gets its live connections: by dialling a server, or from clients that call."""

from collections import deque

import trio

from ..address import Address
from ..errors import explain
from ..grammar import Side
from ..pipeline.connection import Connection
from ..pipeline.pipeline import Pipeline
from ..transports import Network, Packet, Peer, Stream

_MOST_WAITING = 4096
_LAST_CALL_SECONDS = 0.05


class Connector:
    """Give it `to` or `listen`. Raises UsageError."""

    def __init__(
        self, pipeline: Pipeline, *, to: Address | None = None, listen: Address | None = None
    ) -> None:
        self.side: Side = "client" if to else "server"
        """The side that midwire plays."""
        self.to = to
        self.addresses: list[Address] = []
        """What was really bound, once `serve` has started."""
        self._pipeline = pipeline
        self.network = self._network(to=to, listen=listen)
        self.peer_is_gone = False
        self._waiting: deque[Stream] = deque()
        self._knocked = trio.lowlevel.ParkingLot()

    async def serve(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Listen until cancelled. Clients wait until the recording has a connection for them."""
        with await self.network.listen() as listener:
            self.addresses = listener.addresses
            task_status.started()
            try:
                await listener.serve(self._welcome)
            finally:
                self.turn_away()

    def aim(self, to: Address) -> None:
        """Dial `to` from now on."""
        if to != self.to:
            self.to, self.network = to, self._network(to=to)

    def turn_away(self) -> None:
        while self._waiting:
            self._waiting.popleft().close()

    def mourn(self) -> None:
        """The peer's process has ended, so nobody else will call."""
        self.peer_is_gone = True
        self._knocked.unpark_all()

    async def dial(self, elsewhere: Address | None = None) -> tuple[Connection, Peer]:
        """A connection to the server, or to the one that it has named. Raises OSError."""
        connection = self._pipeline.new_connection(
            None, elsewhere or self.to, transport=self.network.transport
        )
        assert connection.server
        try:
            leg = await self.network.dial(connection.server, connection.codec)
        except OSError as error:
            raise OSError(f"cannot connect to {connection.server}: {explain(error)}") from None
        return connection, leg

    async def accept(self, patience: float) -> tuple[Connection, Peer, list[Packet]]:
        """The next client, and what was read from it. Raises OSError."""
        deadline = trio.current_time() + patience
        while stream := await self._next_caller(deadline):
            connection = self._pipeline.new_connection(
                stream.peer, self.addresses[0], transport=self.network.transport
            )
            connection.report("open", f"{connection.client} -> midwire")
            try:
                leg, early = await self.network.greet(stream, connection.codec)
            except BaseException as error:
                stream.close()
                if not isinstance(error, OSError):
                    raise
                connection.report("error", explain(error))
                connection.report("close", "closed by midwire")
            else:
                connection.listen = self.network.reached_at(leg)
                return connection, leg, early
        when = "before the target ended" if self.peer_is_gone else f"within {patience:.1f} s"
        raise OSError(f"no client connected {when}")

    def _network(self, **addresses: Address | None) -> Network:
        network = Network(self._pipeline.protocol, self._pipeline.options, **addresses)
        network.loopback_only = self._pipeline.loopback_only
        return network

    async def _next_caller(self, deadline: float) -> Stream | None:
        with trio.move_on_at(deadline) as scope:
            while not self._waiting:
                if self.peer_is_gone:  # its call may still be in the system's queue
                    scope.deadline = min(deadline, trio.current_time() + _LAST_CALL_SECONDS)
                await self._knocked.park()
        return self._waiting.popleft() if self._waiting else None

    def _welcome(self, stream: Stream) -> None:
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append(stream)
            self._knocked.unpark_all()
        else:
            stream.close()
