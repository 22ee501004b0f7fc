"""One live connection of a replay: midwire is one end of it, and the peer the other."""

import time
from collections.abc import Sequence

import trio

from ..errors import describe_failure
from ..grammar import OTHER_SIDE, Framing, Side
from ..pipeline.connection import MESSAGE_KINDS, Connection
from ..pipeline.message import Event, Item, Message
from ..relay.lifetime import joined
from ..transports import Network, Packet, Peer
from .answers import SHRINKAGE, Answers, MessageAnswers
from .byte_answers import ByteAnswers
from .comparator import Comparator
from .endpoint import Endpoint
from .outcome import Outcome, Watcher
from .pace import Pace

_AWAITED_EVENTS = ("response", "close-frame")
_BRAKE_SECONDS = 0.02


class Link:
    def __init__(
        self,
        connection: Connection,
        side: Side,
        leg: Peer,
        network: Network,
        pace: Pace,
        comparator: Comparator,
        outcome: Outcome,
        watch: Watcher,
    ) -> None:
        self.connection = connection
        self._peer_has_left = False
        """Whether the peer has said its last."""
        self._is_over = False
        self._side, self._peer = side, OTHER_SIDE[side]
        self._leg, self._network, self._pace = leg, network, pace
        self._comparator, self._outcome, self._watch = comparator, outcome, watch
        framed = network.websocket or network.datagrams
        unframed = not framed and type(connection.codec.framing(self._peer)) is Framing
        self.answers: Answers = ByteAnswers(comparator) if unframed else MessageAnswers(comparator)
        self._changed = trio.lowlevel.ParkingLot()
        self._parting = trio.Event()
        self._sending = trio.CancelScope()
        self._end_wait: float | None = None
        self._end_is_recorded = self._has_ended = False
        headers = getattr(leg.framer, "headers", {})
        self._endpoint = Endpoint(side, headers) if network.websocket else None
        self._expects_response = self._has_left_early = False
        self._unsent = 0
        self._is_followed = False
        """Whether the recording has lately been going through this connection's answers."""

    async def start(self, nursery: trio.Nursery) -> None:
        nursery.start_soon(self._run)  # `nursery.start` costs a nursery for each case of a campaign
        await self._changed.park()

    async def _run(self) -> None:
        """Read from the peer, until `part` is called or the connection is lost."""
        connection, absent = self.connection, self._network.absent_leg()
        legs = (absent, self._leg) if self._side == "client" else (self._leg, absent)
        try:
            async with joined(connection, *legs) as nursery:
                self._ours = connection.pipes[self._side]
                self._theirs = connection.pipes[self._peer]
                self._ours.tap, self._theirs.tap = self._count_sent, self._hear
                nursery.start_soon(self._read)
                self._changed.unpark_all()
                try:
                    await self._parting.wait()
                    await self._leave()
                finally:
                    self._is_over = self._peer_has_left = True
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

    def expect(self, item: Item, wait: float, in_order: bool) -> None:
        self._is_followed = True
        if isinstance(item, Message) or item.kind in _AWAITED_EVENTS:
            self._expects_response |= item.kind == "response"
            self._end_is_recorded |= item.kind == "close-frame"
            self.answers.expect(item, wait, in_order)
        elif item.kind in ("eof", "reset"):
            self._end_wait, self._end_is_recorded = wait, True

    async def wait_for_answers(self, since: float) -> None:
        """Wait for all that was expected, counting from `since` or from the latest progress."""
        if self._endpoint and self._endpoint.owes_response:
            await self.send([])  # the recording has no handshake, and the client waits for one
        answers, timeout, outcome = self.answers, self._pace.timeout, self._outcome
        owed, reason = answers.owed, f"the {self._peer} closed the connection"
        progressed = since
        while not self._peer_has_left:
            if (patience := answers.patience(timeout, outcome.silences)) is None:
                break
            if answers.owed < owed:
                owed, progressed = answers.owed, trio.current_time()
            deadline = max(since + patience, progressed + min(patience, timeout))
            if not await self._wait_for_change(deadline):
                reason = f"it did not come within {_seconds(patience)}"
                break
        missing = outcome.missing
        answers.give_up(reason)
        if outcome.missing > missing:
            self._has_left_early = self._peer_has_left
            if not self._peer_has_left:
                self._count_timeout()
        if self._end_wait is not None:
            patience, self._end_wait = (
                (self._end_wait + timeout) * SHRINKAGE**outcome.silences,
                None,
            )
            await self._wait_for_recorded_end(since, patience)

    def next_round(self) -> None:
        self.answers.next_round()

    async def send(self, packets: list[Packet]) -> None:
        """Pass `packets` through the plugins to the peer."""
        if endpoint := self._endpoint:
            if self._side == "client" and packets[0][0] != "request":
                await self._wait_for_upgrade(endpoint)
            packets = endpoint.fit(packets)
        if not (self._is_over or self._has_ended):
            with trio.CancelScope() as self._sending:
                await self._ours.carry(packets)
                if self._ours.send_queue.busy:
                    await self._wait_for_outbox(until_empty=False)
        if self._is_over or self._has_ended or self._leg.stream.failure:
            count = sum(kind in MESSAGE_KINDS for kind, _ in packets)
            self._unsent += count
            self._outcome.unsent += count

    async def pause(self, seconds: float) -> None:
        """Sleep, unless the peer leaves sooner than in the recording."""
        deadline = trio.current_time() + seconds
        while not self._is_deserted() and await self._wait_for_change(deadline):
            pass

    def _is_deserted(self) -> bool:
        if self._is_over or self._leg.stream.failure or self._has_left_early:
            return True
        # A plain client that has ended its stream may be reading still.
        may_listen = self._end_is_recorded or (self._peer == "client" and not self._endpoint)
        return self._peer_has_left and not may_listen

    async def drain(self) -> None:
        """Wait until all is written, delayed messages included."""
        if self._ours.send_queue.busy and not self._is_over:
            with trio.CancelScope() as self._sending:
                await self._wait_for_outbox(until_empty=True)

    def half_close(self) -> None:
        if not (self._is_over or self._has_ended or self._leg.stream.datagrams):
            self._has_ended = True
            self.connection.ending = self.connection.ending or f"the {self._side} closed it"
            self.connection.report("eof", sender=self._side)
            self._ours.send_queue.finish()

    async def reset(self) -> None:
        await self.drain()
        if not self._is_over:
            event = Event("reset", self.connection, time.time(), self._side, "as recorded")
            self.connection.pipeline.publish((event,))
            self._watch((event,))
            self._abort(f"the {self._side} reset it")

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
            self._comparator.note("unsent", "(eof)", text)

    async def _read(self) -> None:
        try:
            await self._theirs.pump()
        except Exception as error:
            self.connection.report("error", f"closed: {describe_failure(error)}")
            self.connection.close("closed by midwire")
        self._peer_has_left = True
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
            elif self._endpoint:
                self._hear_websocket(self._endpoint, item)
        self._theirs.brake = self._let_recording_catch_up if self.answers.is_far_ahead else None
        self._changed.unpark_all()

    async def _let_recording_catch_up(self) -> None:
        """Only while it does: a peer that is blocked here may owe what the player waits for."""
        while self._is_followed and self.answers.is_far_ahead:
            self._is_followed = False
            await trio.sleep(_BRAKE_SECONDS)

    def _hear_websocket(self, endpoint: Endpoint, event: Event) -> None:
        if (reply := endpoint.hear(event)) and not self._has_ended:
            self._ours.inject(reply)
        if event.kind == "close-frame":
            self._peer_has_left = True
            self.answers.arrive(event)
        elif event.kind == "response" and (self._expects_response or not endpoint.is_upgraded):
            self.answers.arrive(event)

    async def _wait_for_upgrade(self, endpoint: Endpoint) -> None:
        """A client's frames follow the response, whether or not the recording has one."""
        deadline = trio.current_time() + self._pace.timeout
        while not (endpoint.has_response or self._is_over):
            if self._peer_has_left or not await self._wait_for_change(deadline):
                self._count_timeout()
                self._abort("the server did not answer the handshake")
        if not (endpoint.is_upgraded or self._is_over):
            self._abort("the server refused the upgrade")

    def _abort(self, reason: str) -> None:
        self.connection.reset(reason)
        self._is_over = True

    async def _wait_for_outbox(self, *, until_empty: bool) -> None:
        """A fault may hold messages as long as it likes, but a peer has to keep reading."""
        send_queue, stream = self._ours.send_queue, self._leg.stream
        while True:
            backlog = stream.backlog
            with trio.move_on_after(self._pace.timeout):
                return await (
                    send_queue.wait_until_empty() if until_empty else send_queue.wait_for_room()
                )
            if backlog and stream.backlog == backlog:
                return self._abort(f"the {self._peer} stopped reading")

    async def _leave(self) -> None:
        if self._endpoint and not self._has_ended:
            await self._ours.carry(self._endpoint.farewell())
        if self._ours.send_queue.busy:
            await self._wait_for_outbox(until_empty=True)
        self.half_close()
        # Closing before the peer does would kill one that does not ignore SIGPIPE.
        await self._wait_for_end(trio.current_time() + self._pace.linger)

    async def _wait_for_recorded_end(self, since: float, patience: float) -> None:
        if not await self._wait_for_end(since + patience):
            self._count_timeout()
            if not self._has_ended:  # only who closes first is compared
                text = f"the {self._peer} did not close it within {_seconds(patience)}"
                self._comparator.note("missing", "(eof)", text)

    async def _wait_for_end(self, deadline: float) -> bool:
        while not self._peer_has_left and await self._wait_for_change(deadline):
            pass
        return self._peer_has_left

    async def _wait_for_change(self, deadline: float) -> bool:
        with trio.move_on_at(deadline):
            await self._changed.park()
            return True
        return False


def _seconds(count: float) -> str:
    return f"{count:.1f} s" if count >= 1 else f"{count * 1000:.0f} ms"
