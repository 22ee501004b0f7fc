"""One live connection of a replay: midwire is one end of it, and the peer the other.

It has the same two pipes as a relayed connection, with nobody at our end. The player carries
recorded packets through ours; the link's own task runs the peer's, and taps it for the answers.
"""

import enum
import time
from collections.abc import Awaitable, Callable, Sequence

import trio

from ..errors import describe_failure, explain
from ..grammar import OTHER_SIDE, Side
from ..pipeline.connection import MESSAGE_KINDS, Connection
from ..pipeline.message import Event, Item, Message
from ..relay.group import PipeGroup
from ..relay.lifetime import joined
from ..transports import Packet, Peer, absent_peer
from ..transports.unframed import HOLD_SECONDS, Unframed
from .answers import SHRINKAGE, Answers
from .comparator import Comparator
from .endpoint import HTTP_KINDS, Endpoint
from .expectations import SWITCH_KINDS, Expectations
from .http_answers import HttpAnswers
from .outcome import Outcome, Watcher
from .outgoing import Outgoing
from .pace import Pace
from .waiting import Changes, spell_seconds, wait_while_owed

_BRAKE_SECONDS = 0.02


class _OurEnd(enum.Enum):
    OPEN = enum.auto()
    HALF_CLOSED = enum.auto()
    CLOSED = enum.auto()


class _TheirEnd(enum.Enum):
    TALKING = enum.auto()
    LEFT = enum.auto()
    """The peer has said its last, though it may be reading still."""
    LEFT_EARLY = enum.auto()
    """It left while it owed answers."""


class Link:
    housekeeping: tuple[bytes, ...] = ()
    """Messages that are not the recording's, such as a pong. Nobody misses one that is not sent."""

    def __init__(
        self,
        group: PipeGroup,
        connection: Connection,
        side: Side,
        peer: Peer,
        pace: Pace,
        comparator: Comparator,
        outcome: Outcome,
        watch: Watcher,
    ) -> None:
        self.connection = connection
        self._group, self._peer, self._pace = group, peer, pace
        self._side, self._peer_side = side, OTHER_SIDE[side]
        self._comparator, self._outcome, self._watch = comparator, outcome, watch
        top = peer.layers.top
        is_unframed = isinstance(top, Unframed)
        self._expected = Expectations(connection, side, comparator, is_unframed=is_unframed)
        self._answers = self._expected.answers
        self._outgoing = Outgoing(connection, side, is_unframed=is_unframed)
        if side == "server" and not is_unframed:
            connection.reads_tls = True  # there is nobody to pass it on to
        self._endpoint = Endpoint(side) if top.awaits_handshake else None
        self._our_end, self._their_end = _OurEnd.OPEN, _TheirEnd.TALKING
        self._changes = Changes()
        self._parted = trio.Event()
        self._expected_lately = self._unsent = 0

    # The link's own task

    async def start(self, nursery: trio.Nursery) -> None:
        nursery.start_soon(self._run)  # `nursery.start` would cost a nursery more
        await self._changes.wait()

    async def _run(self) -> None:
        """Read from the peer, until both have left or the connection is lost."""
        connection = self.connection
        peers = {self._side: absent_peer(), self._peer_side: self._peer}
        joining = joined(self._group, connection, peers["client"], peers["server"])
        try:
            async with joining as (pipes, nursery):
                self._ours, self._theirs = pipes[self._side], pipes[self._peer_side]
                self._ours.send_queue.tap = self._count_sent
                self._theirs.send_queue.tap = self._hear
                self._nursery, self._scope = nursery, nursery.cancel_scope
                self._changes.announce()
                try:
                    await self._read()
                    if not self._parted.is_set():
                        await self._parted.wait()
                finally:
                    self._our_end = _OurEnd.CLOSED
                    self._note_departure()
                if nursery.child_tasks:  # such as a message that is stalled for ever
                    self._scope.cancel()
        finally:
            connection.report("close", connection.ending or "the recording ended")
        if not self._parted.is_set():
            await self._parted.wait()
        self._conclude()

    async def _read(self) -> None:
        try:
            await self._theirs.run()
            await self._theirs.send_queue.wait_until_empty()  # a delay or a switch holds answers
        except Exception as error:
            self.connection.report("error", f"closed: {describe_failure(error)}")
            self.connection.close("closed by midwire")
        self._note_departure()

    def _note_departure(self) -> None:
        if self._their_end is _TheirEnd.TALKING:
            self._their_end = _TheirEnd.LEFT
        self._changes.announce()

    def _conclude(self) -> None:
        self._expected.finish()
        failure = self._peer.stream.failure
        if isinstance(failure, ConnectionRefusedError):  # the system's word on a UDP port
            refusal = f"cannot reach {self.connection.server}: {explain(failure)}"
            self._outcome.refusal = self._outcome.refusal or refusal
        if self._unsent:
            count = f"{self._unsent:,} message{'s were' if self._unsent > 1 else ' was'}"
            text = f"{count} not sent: {self.connection.ending or 'the connection was lost'}"
            self._comparator.note("unsent", "(eof)", text)

    # Answers

    def expect(self, item: Item, wait: float, in_order: bool) -> None:
        self._expected_lately += 1
        self._expected.expect(item, wait, in_order)

    async def wait_for_answers(self, since: float) -> None:
        """Wait for all that was expected, counting from `since` or from the latest progress."""
        expected = self._expected
        if self._endpoint and self._endpoint.owes_upgrade and self._answers.owed:
            await self.send([])  # the recording has no handshake, and the client waits for one
        elif self._endpoint and self._endpoint.expects_continue:
            await self.send([("body", b"")])  # the head has waited for a body, and none is recorded
        elif self._outgoing.holds_tail:
            await self._hold_tail_until(lambda: not self._answers.owed)
            since = trio.current_time()
        await self._wait_for(self._answers, since)
        if expected.switches_due():
            await self._wait_for_switches()
        if expected.unread:
            await self._wait_for(expected.unread, since)
        if expected.http and expected.http.bytes_owed:
            await self._wait_for_body(expected.http, self._patience(expected.body_wait))
        if expected.end_wait is not None:
            patience, expected.end_wait = self._patience(expected.end_wait), None
            await self._wait_for_recorded_end(since, patience)

    async def _wait_for(self, answers: Answers, since: float) -> None:
        outcome = self._outcome
        lateness = await wait_while_owed(
            answers,
            outcome,
            self._changes,
            since=since,
            timeout=self._pace.timeout,
            may_answer=lambda: self._their_end is _TheirEnd.TALKING,
        )
        missing = outcome.missing
        answers.give_up(lateness or f"the {self._peer_side} closed the connection")
        if outcome.missing > missing:
            if self._their_end is _TheirEnd.TALKING:
                outcome.count_timeout()
            else:
                self._their_end = _TheirEnd.LEFT_EARLY

    async def _wait_for_body(self, http: HttpAnswers, patience: float) -> None:
        """As long as it draws nearer to its recorded size."""
        least, deadline = 0, 0.0
        while (owed := http.bytes_owed) and not self._has_peer_left():
            if owed != least:
                least, deadline = owed, trio.current_time() + patience
            if not await self._changes.wait(deadline):
                self._outcome.count_timeout()
                break
        http.give_up()

    def next_round(self) -> None:
        self._answers.next_round()

    def _hear(self, items: Sequence[Item]) -> None:
        self._watch(items)
        self._outcome.silences = 0
        for item in items:
            if item.undelivered:
                continue
            if not isinstance(item, Message):
                self._hear_event(item)
            elif not item.injected:
                self._outcome.answers += 1
                self._expected.arrive(item)
        self._theirs.brake = self._let_recording_catch_up if self._answers.is_far_ahead else None
        self._changes.announce()

    def _hear_event(self, event: Event) -> None:
        endpoint = self._endpoint
        self._expected.arrive(event, next(iter(endpoint.unanswered), None) if endpoint else None)
        reply = endpoint and endpoint.hear(event)
        if reply and self._our_end is _OurEnd.OPEN:
            self._ours.send_unhandled(reply)
        if event.kind == "close-frame":
            self._note_departure()
            if self._parted.is_set():
                self._scope.cancel()

    async def _let_recording_catch_up(self) -> None:
        """Only while it does: a peer that is blocked here may owe what the player waits for."""
        while self._expected_lately and self._answers.is_far_ahead:
            self._expected_lately = 0
            await trio.sleep(_BRAKE_SECONDS)

    async def _wait_for_recorded_end(self, since: float, patience: float) -> None:
        if not await self._changes.wait_until(self._has_peer_left, since + patience):
            self._outcome.count_timeout()
            if self._our_end is _OurEnd.OPEN:  # only who closes first is compared
                text = f"the {self._peer_side} did not close it within {spell_seconds(patience)}"
                self._comparator.note("missing", "(eof)", text)

    # Switches

    async def switch(self, event: Item) -> None:
        """Our side's stream changed here in the recording. Go on once the live one has."""
        self._expected.expect_switch(event)
        is_open = self._expected.is_playable and self._our_end is _OurEnd.OPEN
        if event.kind == "starttls" and is_open:
            opening = self._ours.switches.new_tls_opening()
            self._nursery.start_soon(opening.run, self._pace.timeout)
            await self._changes.wait_until(self._has_switched_or_left)
        await self._wait_for_switches()

    async def _wait_for_switches(self) -> None:
        """A recording cannot hold a transform: the grammar or a plugin has to turn it on again."""
        deadline = trio.current_time() + self._patience()
        await self._changes.wait_until(self._has_switched_or_left, deadline)
        for kind, sender in self._expected.switches_due():
            self._expected.give_up_switch(kind, sender)
            if kind == "starttls":
                self._abort("TLS did not start")  # what follows must not leave in plain text

    def _has_switched_or_left(self) -> bool:
        return not self._expected.switches_due() or self._has_peer_left()

    # Sending

    async def send(self, packets: list[Packet]) -> None:
        """Pass `packets` through the plugins to the peer."""
        if not self._expected.is_playable:
            return
        if self._endpoint:
            await self._wait_for_handshake(self._endpoint, packets)
        packets = self._outgoing.fit(packets)
        await self._carry(self._endpoint.fit(packets) if self._endpoint else packets)

    async def send_tail(self) -> None:
        """Stop waiting for the rest of a pattern to replace."""
        if self._outgoing.holds_tail:
            await self._carry(self._outgoing.take_tail())

    async def _hold_tail_until(self, condition: Callable[[], bool]) -> None:
        """Only for a moment, as in a relay: the peer may be waiting for it."""
        if not await self._changes.wait_until(condition, trio.current_time() + HOLD_SECONDS):
            await self.send_tail()

    async def _carry(self, packets: list[Packet]) -> None:
        rest = iter(packets)
        if self._our_end is _OurEnd.OPEN and not self.connection.close_reason:
            await self._ours.carry(rest)
            if self._ours.send_queue.busy:
                await self._wait_while_peer_reads(self._ours.send_queue.wait_for_room)
        for kind, data in rest:
            if kind in MESSAGE_KINDS:
                self._count_unsent(data)

    async def drain(self) -> None:
        """Wait until all is written, delayed messages included."""
        if self._ours.send_queue.busy and self._our_end is not _OurEnd.CLOSED:
            await self._wait_while_peer_reads(self._ours.send_queue.wait_until_empty)

    async def pause(self, seconds: float) -> None:
        """Sleep, unless the peer leaves sooner than in the recording."""
        if seconds > HOLD_SECONDS:
            await self.send_tail()
        await self._changes.wait_until(self._is_deserted, trio.current_time() + seconds)

    async def wait_for_lead(self, nth: int) -> None:
        """Wait until the server has named so many addresses, or has left."""
        deadline = trio.current_time() + self._pace.timeout
        connection = self.connection
        await self._changes.wait_until(
            lambda: connection.lead_count > nth or self._has_peer_left(), deadline
        )

    def _count_sent(self, items: Sequence[Item]) -> None:
        self._watch(items)
        for item in items:
            if isinstance(item, Message) and not item.dropped:
                if item.undelivered:
                    self._count_unsent(item.data)
                else:
                    self._outcome.sent += 1
            elif item.kind in SWITCH_KINDS:
                self._expected.note_switch(item)
                self._changes.announce()

    def _count_unsent(self, data: bytes) -> None:
        if data not in self.housekeeping:
            self._unsent += 1
            self._outcome.unsent += 1

    async def _wait_for_handshake(self, endpoint: Endpoint, packets: list[Packet]) -> None:
        """A response follows its request, and a client's frames the upgrade, recorded or not."""
        if endpoint.is_upgraded or not packets or self._our_end is _OurEnd.CLOSED:
            return
        kind, deadline = packets[0][0], trio.current_time() + self._pace.timeout
        if kind == "response":
            await self._changes.wait_until(
                lambda: endpoint.unanswered or self._has_peer_left(), deadline
            )
        elif self._side == "client" and kind not in HTTP_KINDS:
            await self._changes.wait_until(
                lambda: not endpoint.unanswered or self._has_peer_left(), deadline
            )
            if self.connection.close_reason:
                return
            if endpoint.unanswered:
                self._outcome.count_timeout()
                self._abort("the server did not answer the handshake")
            elif not endpoint.is_upgraded:
                self._abort("the server refused the upgrade")

    async def _wait_while_peer_reads(self, wait: Callable[[], Awaitable[None]]) -> None:
        """A fault may hold messages as long as it likes, but a peer has to keep reading."""
        stream = self._peer.stream
        while True:
            backlog = stream.backlog
            with trio.move_on_after(self._pace.timeout):
                return await wait()
            if backlog and stream.backlog == backlog:
                return self._abort(f"the {self._peer_side} stopped reading")

    # Ending

    def half_close(self) -> None:
        if self._our_end is _OurEnd.OPEN and not self._peer.stream.datagrams:
            self._our_end = _OurEnd.HALF_CLOSED
            self._ours.half_close()

    async def reset(self) -> None:
        await self.drain()
        if self._our_end is not _OurEnd.CLOSED:
            event = Event("reset", self.connection, time.time(), self._side, "as recorded")
            self._group.pipeline.publish((event,))
            self._watch((event,))
            self._abort(f"the {self._side} reset it")

    def part(self, nursery: trio.Nursery) -> None:
        """The recording has no more for this connection. What takes time is left to `nursery`."""
        if self._endpoint or self._ours.send_queue.busy or self._outgoing.holds_tail:
            nursery.start_soon(self._send_the_rest)
        else:
            self._hang_up()

    async def _send_the_rest(self) -> None:
        if self._endpoint and (close_frame := self._endpoint.close_frame_due()):
            await self.send([close_frame])
        await self.send_tail()
        await self.drain()
        self._hang_up()

    def _hang_up(self) -> None:
        self.half_close()
        self._parted.set()
        if self._has_peer_left():
            self._scope.cancel()
        else:  # closing before the peer does would kill one that does not ignore SIGPIPE
            self._scope.deadline = trio.current_time() + self._pace.linger

    def _abort(self, reason: str) -> None:
        self.connection.reset(reason)
        self._our_end = _OurEnd.CLOSED

    # Waiting

    def _has_peer_left(self) -> bool:
        return self._their_end is not _TheirEnd.TALKING

    def _is_deserted(self) -> bool:
        if self._our_end is _OurEnd.CLOSED or self._peer.stream.failure:
            return True
        if self._their_end is _TheirEnd.LEFT:
            # A plain client that has ended its stream may be reading still.
            is_plain_client = self._peer_side == "client" and not self._endpoint
            return not (self._expected.is_end_recorded or is_plain_client)
        return self._their_end is _TheirEnd.LEFT_EARLY

    def _patience(self, recorded_wait: float = 0.0) -> float:
        return (recorded_wait + self._pace.timeout) * SHRINKAGE**self._outcome.silences
