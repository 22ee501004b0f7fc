"""One live connection of a replay: midwire is one end of it, and the peer the other."""

import time
from collections.abc import Callable, Sequence

import trio

from ..connection import MESSAGE_KINDS, Connection
from ..dispatch import describe_failure
from ..grammar import OTHER_SIDE, Framing, Packet, Side
from ..message import Event, Item, Message
from ..relay import joined
from ..transports import Leg, Network
from .answers import SHRINKAGE, Answers, MessageAnswers
from .byte_answers import ByteAnswers
from .handshake import fresh_response, is_upgrade
from .outcome import Outcome
from .pace import Pace
from .referee import Referee

_NORMAL_CLOSURE = (1000).to_bytes(2)
_AWAITED_EVENTS = ("response", "close-frame")

Watcher = Callable[[Sequence[Item]], None]


class Link:
    def __init__(
        self,
        connection: Connection,
        side: Side,
        leg: Leg,
        network: Network,
        pace: Pace,
        referee: Referee,
        outcome: Outcome,
        watch: Watcher,
    ) -> None:
        self.connection = connection
        self.peer_has_left = False
        """Whether the peer has said its last."""
        self.is_over = False
        self._side, self._peer = side, OTHER_SIDE[side]
        self._leg, self._network, self._pace = leg, network, pace
        self._referee, self._outcome, self._watch = referee, outcome, watch
        framed = network.websocket or network.datagrams
        unframed = not framed and type(connection.codec.framing(self._peer)) is Framing
        self.answers: Answers = ByteAnswers(referee) if unframed else MessageAnswers(referee)
        self._changed = trio.lowlevel.ParkingLot()
        self._parting = trio.Event()
        self._sending = trio.CancelScope()
        self._end_wait: float | None = None
        self._end_is_recorded = self._has_ended = False
        self._has_responded = self._is_upgraded = self._has_sent_close = False
        self._expects_response = False
        self._close_frame: bytes | None = None
        self._unsent = 0

    async def run(self, task_status: trio.TaskStatus[None]) -> None:
        """Read from the peer, until `part` is called or the connection is lost."""
        connection, absent = self.connection, self._network.absent_leg()
        legs = (absent, self._leg) if self._side == "client" else (self._leg, absent)
        try:
            async with joined(connection, *legs) as nursery:
                self._ours, self._theirs = (
                    connection.lanes[self._side],
                    connection.lanes[self._peer],
                )
                self._ours.tap, self._theirs.tap = self._count_sent, self._hear
                nursery.start_soon(self._read)
                task_status.started()
                try:
                    await self._parting.wait()
                    await self._leave()
                finally:
                    self.is_over = self.peer_has_left = True
                    self._sending.cancel()
                    self._changed.unpark_all()
                nursery.cancel_scope.cancel()
        finally:
            connection.report("close", connection.ending or "the recording ended")
        if not self._parting.is_set():
            await self._parting.wait()
        self._conclude()

    async def greeted(self, early: Sequence[Packet]) -> None:
        """Take what was read from a client before the link existed."""
        await self._theirs.carry(early)

    def expect(self, item: Item, wait: float) -> None:
        if isinstance(item, Message) or item.kind in _AWAITED_EVENTS:
            self._expects_response |= item.kind == "response"
            self._end_is_recorded |= item.kind == "close-frame"
            self.answers.expect(item, wait)
        elif item.kind in ("eof", "reset"):
            self._end_wait, self._end_is_recorded = wait, True

    async def wait_for_answers(self, since: float) -> None:
        """Wait for all that was expected, counting from `since` or from the latest progress."""
        if self._network.websocket and self._side == "server" and not self._has_responded:
            await self.send([])  # the recording has no handshake, and the client waits for one
        answers, timeout, outcome = self.answers, self._pace.timeout, self._outcome
        owed, reason = answers.owed, f"the {self._peer} closed the connection"
        while not self.peer_has_left:
            if (patience := answers.patience(timeout, outcome.silences)) is None:
                break
            if answers.owed < owed:
                owed, since = answers.owed, trio.current_time()
            if not await self._wait_for_change(since + patience):
                reason = f"it did not come within {_seconds(patience)}"
                break
        missing = outcome.missing
        answers.give_up(reason)
        if outcome.missing > missing and not self.peer_has_left:
            self._count_timeout()
        if self._end_wait is not None:
            patience = (self._end_wait + timeout) * SHRINKAGE**outcome.silences
            self._end_wait = None
            if not await self._wait_for_end(since + patience):
                self._count_timeout()
                if not self._has_ended:
                    text = f"the {self._peer} did not close it within {_seconds(patience)}"
                    self._referee.note("missing", "(eof)", text)

    async def send(self, packets: list[Packet]) -> None:
        """Pass `packets` through the plugins to the peer."""
        if self._network.websocket:
            packets = await self._fit_websocket(packets)
        if not (self.is_over or self._has_ended):
            with trio.CancelScope() as self._sending:
                await self._ours.carry(packets)
                if self._ours.outbox.busy:
                    await self._wait_for_outbox(until_empty=False)
        if self.is_over or self._has_ended or self._leg.stream.failure:
            count = sum(kind in MESSAGE_KINDS for kind, _ in packets)
            self._unsent += count
            self._outcome.unsent += count

    async def pause(self, seconds: float) -> None:
        """Sleep, unless the peer leaves sooner than in the recording."""
        deadline = trio.current_time() + seconds
        if await self._wait_for_end(deadline) and self._end_is_recorded and not self.is_over:
            await trio.sleep_until(deadline)

    async def drain(self) -> None:
        """Wait until all is written, delayed messages included."""
        if self._ours.outbox.busy and not self.is_over:
            with trio.CancelScope() as self._sending:
                await self._wait_for_outbox(until_empty=True)

    def half_close(self) -> None:
        if not (self.is_over or self._has_ended or self._leg.stream.datagrams):
            self._has_ended = True
            self.connection.ending = self.connection.ending or f"the {self._side} closed it"
            self.connection.report("eof", sender=self._side)
            self._ours.outbox.finish()

    async def reset(self) -> None:
        await self.drain()
        if not self.is_over:
            event = Event("reset", self.connection, time.time(), self._side, "as recorded")
            self.connection.pipeline.publish((event,))
            self._watch((event,))
            self.connection.reset(f"the {self._side} reset it")
            self.is_over = True

    def part(self) -> None:
        """The recording has no more for this connection."""
        self._parting.set()

    def _count_timeout(self) -> None:
        self._outcome.timeouts += 1
        self._outcome.silences += 1

    def _conclude(self) -> None:
        self.answers.finish()
        if self._unsent:
            count = f"{self._unsent:,} message{'s were' if self._unsent > 1 else ' was'}"
            text = f"{count} not sent: {self.connection.ending or 'the connection was lost'}"
            self._referee.note("unsent", "(eof)", text)

    async def _read(self) -> None:
        try:
            await self._theirs.pump()
        except Exception as error:
            self.connection.report("error", f"closed: {describe_failure(error)}")
            self.connection.close("closed by midwire")
        self.peer_has_left = True
        self._changed.unpark_all()

    def _count_sent(self, items: Sequence[Item]) -> None:
        self._watch(items)
        if not self._leg.stream.failure:
            self._outcome.sent += sum(
                isinstance(each, Message) and not each.dropped for each in items
            )

    def _hear(self, items: Sequence[Item]) -> None:
        self._watch(items)
        self._outcome.silences = 0
        for item in items:
            if isinstance(item, Message):
                if not item.injected:
                    self._outcome.answers += 1
                    self.answers.arrive(item)
            elif item.kind == "ping" and not (self._has_ended or self._has_sent_close):
                self._ours.inject(
                    Event("pong", self.connection, item.time, self._side, "", item.data)
                )
            elif item.kind == "response":
                self._has_responded, self._is_upgraded = True, is_upgrade(item.data)
                if self._expects_response or not self._is_upgraded:
                    self.answers.arrive(item)
            elif item.kind == "close-frame":
                self._close_frame, self.peer_has_left = item.data, True
                self.answers.arrive(item)
        self._changed.unpark_all()

    async def _fit_websocket(self, packets: list[Packet]) -> list[Packet]:
        """Frames follow the handshake, whatever the recording has, and none follows a close."""
        if self._side == "server" and not self._has_responded:
            recorded = packets.pop(0)[1] if packets and packets[0][0] == "response" else None
            response = fresh_response(recorded, self._leg.framer.headers)  # type: ignore[attr-defined]
            self._has_responded, self._is_upgraded = True, is_upgrade(response)
            packets.insert(0, ("response", response))
        elif packets and packets[0][0] != "request":
            await self._wait_for_response()
        self._has_sent_close |= any(kind == "close-frame" for kind, _ in packets)
        return packets

    async def _wait_for_response(self) -> None:
        deadline = trio.current_time() + self._pace.timeout
        while not (self._has_responded or self.is_over):
            if self.peer_has_left or not await self._wait_for_change(deadline):
                self._count_timeout()
                self.connection.reset("the server did not answer the handshake")
                self.is_over = True
        if self._side == "client" and not (self._is_upgraded or self.is_over):
            self.connection.close("the server refused the upgrade")
            self.is_over = True

    async def _wait_for_outbox(self, *, until_empty: bool) -> None:
        """A fault may hold messages as long as it likes, but a peer has to keep reading."""
        outbox, stream = self._ours.outbox, self._leg.stream
        while True:
            backlog = stream.backlog
            with trio.move_on_after(self._pace.timeout):
                return await (outbox.wait_until_empty() if until_empty else outbox.wait_for_room())
            if backlog and stream.backlog == backlog:
                self.connection.reset(f"the {self._peer} stopped reading")
                self.is_over = True
                return None

    async def _leave(self) -> None:
        if self._is_upgraded and not (self._has_sent_close or self._has_ended):
            code = _NORMAL_CLOSURE if self._close_frame is None else self._close_frame[:2]
            self._has_sent_close = True
            await self._ours.carry([("close-frame", code)])
        if self._ours.outbox.busy:
            await self._wait_for_outbox(until_empty=True)
        self.half_close()
        # Closing before the peer does would kill one that does not ignore SIGPIPE.
        await self._wait_for_end(trio.current_time() + self._pace.linger)

    async def _wait_for_end(self, deadline: float) -> bool:
        while not self.peer_has_left and await self._wait_for_change(deadline):
            pass
        return self.peer_has_left

    async def _wait_for_change(self, deadline: float) -> bool:
        with trio.move_on_at(deadline):
            await self._changed.park()
            return True
        return False


def _seconds(count: float) -> str:
    return f"{count:.1f} s" if count >= 1 else f"{count * 1000:.0f} ms"
