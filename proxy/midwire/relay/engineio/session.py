"""One session: which connection can carry the packets that are ready, and when.

On a WebSocket they leave at once. By polling they join the next body of their direction, but the
peers may make none for half a minute. So midwire makes one:

1. It answers the client's poll itself, with what is ready for the client, or with a noop.
2. The server still has that poll, and would end the session at a second. So the client's next poll
   is not forwarded. It is answered by midwire too, at the latest when the server answers the first.
3. A poll that is not forwarded leaves its connection to the server free, and what is ready for the
   server is posted there. Two POSTs must not overlap either, so the client's own waits meanwhile.

During an upgrade no poll is cut short, as the client would leave the server's poll behind.
"""

import time
from collections import OrderedDict
from collections.abc import Awaitable
from typing import Any, cast

import trio

from ...errors import UsageError
from ...grammar import OTHER_SIDE, SIDES, HttpHead, Side
from ...pipeline.connection import Connection
from ...pipeline.message import Message
from ...pipeline.pipeline import Pipeline
from ...pipeline.plugin import Plugin
from ..pipe import Injection
from .outlet import pipe_of
from .sequencer import Sequencer

MOST_SESSIONS = 1 << 14
MOST_WAITING = 100_000


class EngineIoSession:
    socket: Connection | None = None
    upgrading: Connection | None = None
    waiting: Connection | None = None
    """Where the client waits for the answer to a poll."""
    polling: Connection | None = None
    """Where the server has a poll."""
    posting: Connection | None = None
    """Where the server has a POST."""
    response: HttpHead | None = None
    """The head of the server's latest answer to a poll, which midwire's own are modelled on."""
    is_open = False
    """Whether the body that opens it has passed."""
    ending = ""

    def __init__(self) -> None:
        self.sequencers = {side: Sequencer() for side in SIDES}
        self.state: dict[Any, Any] = {}
        """The `state` of each of its connections, so that plugins and rules count across them."""
        self._alarms: dict[Side, tuple[Connection, float]] = {}

    def inject(self, packet: Message) -> Awaitable[str]:
        """See `Connection.inject`."""
        sender, sequencer = packet.sender, self.sequencers[packet.sender]
        if len(sequencer) >= MOST_WAITING:
            to = OTHER_SIDE[sender]
            raise UsageError(f"cannot inject: the {to} has {MOST_WAITING:,} packets still to take")
        pipe = pipe_of(self.socket, sender) if self.socket else None
        if pipe:
            pipe.insist_on_room()
        is_open = bool(packet.connection.pipes) and self.is_open
        sequencer.inject(
            packet, pipe_of(packet.connection, sender).part_in_hand if is_open else None
        )
        if self.ending:
            self.end(self.ending)
        else:
            self.advance()
        return Injection(packet, pipe.send_queue if pipe else None)

    @property
    def has_own_traffic(self) -> bool:
        """Whether something is ready that no exchange under way will take along."""
        return bool(self.response and (self.sequencers["server"].ready or self._must_post))

    @property
    def _must_post(self) -> bool:
        return bool(self.sequencers["client"].ready) and not self.posting

    def advance(self) -> None:
        """Send what can be sent now."""
        if self.socket:
            for side in SIDES:
                pipe = pipe_of(self.socket, side)
                pipe.send_frames(self.sequencers[side])
                pipe.send_queue.flush()
        if self.waiting and (not self.polling or (self.has_own_traffic and not self.upgrading)):
            self.answer_poll()
        self.set_alarms()

    def answer_poll(self) -> None:
        connection, self.waiting = self.waiting, None
        assert connection and self.response
        is_forwarded, news = connection is self.polling, self.sequencers["server"]
        pipe_of(connection, "server").answer_poll(self.response, news, is_forwarded=is_forwarded)
        if not is_forwarded and self._must_post and not connection.has_left("server"):
            self.posting = connection
            pipe_of(connection, "client").post(self.sequencers["client"])

    def forget_poll(self) -> None:
        """A poll that only midwire could answer is answered first."""
        if self.waiting and self.waiting is not self.polling:
            self.answer_poll()
        self.waiting = None

    def move_to(self, socket: Connection) -> None:
        self.forget_poll()
        self.socket, self.upgrading = socket, None
        self.advance()

    def set_alarms(self) -> None:
        """A task lives no longer than its connection, so each new poll sets them again."""
        connection = self.socket or self.waiting
        for side, sequencer in self.sequencers.items():
            deadline = sequencer.deadline
            if deadline and connection and self._alarms.get(side) != (connection, deadline):
                self._alarms[side] = connection, deadline
                pipe_of(connection, side).nursery.start_soon(self._release, sequencer, deadline)

    async def _release(self, sequencer: Sequencer, deadline: float) -> None:
        await trio.sleep(max(0.0, deadline - time.time()))
        if sequencer.deadline == deadline:
            sequencer.stop_holding()
            self.advance()

    def settle(self, connection: Connection) -> None:
        """The server has answered on `connection`, or never will."""
        if self.polling is connection:
            self.polling = None
        if self.posting is connection:
            self.posting = None
        self.advance()

    def leave(self, connection: Connection, reason: str) -> None:
        """`connection` carries nothing more."""
        if connection in (self.socket, self.waiting):
            if self.polling and self.polling is not connection:
                self.polling.close(reason)  # the server is to learn that its client has gone
            self.end(reason)
        if self.upgrading is connection:
            self.upgrading = None
        self.settle(connection)

    def end(self, reason: str) -> None:
        self.ending = self.ending or reason
        self.socket = self.waiting = None
        self._alarms.clear()
        for sequencer in self.sequencers.values():
            sequencer.finish()
            while sequencer.ready:
                packet = sequencer.ready.popleft()
                packet.batch = None
                packet.mark_undelivered(self.ending)
                cast(Pipeline, packet.connection.pipeline).publish((packet,))


class EngineIoSessions(Plugin):
    """Those of a run that poll, by id. It is a plugin so as to be closed before the observers."""

    name = "socketio"
    order = 1000

    def __init__(self) -> None:
        self._by_id: OrderedDict[str, EngineIoSession] = OrderedDict()

    def named(self, id: str, new: EngineIoSession | None = None) -> EngineIoSession:
        session = self._by_id[id] = new or self._by_id.get(id) or EngineIoSession()
        session.is_open = True
        self._by_id.move_to_end(id)
        if len(self._by_id) > MOST_SESSIONS:
            oldest = self._by_id.popitem(last=False)[1]
            if not (oldest.socket or oldest.waiting):
                oldest.end("the client has stopped polling")
        return session

    def close(self) -> None:
        for session in self._by_id.values():
            session.end("midwire stopped")
