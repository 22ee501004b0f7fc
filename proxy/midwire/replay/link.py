"""One live connection of a replay: midwire is one end of it, and the peer the other.

It has the same two pipes as a relayed connection, with nobody at our end. The player carries
recorded packets through ours; the link's own task runs the peer's, and taps it for the answers.
"""

import enum
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence

import trio

from ..errors import describe_failure, explain
from ..grammar import OTHER_SIDE, HttpHead, MessageType, Side, Undecodable
from ..pipeline.connection import MESSAGE_KINDS, Connection
from ..pipeline.message import Event, Item, Message
from ..relay.group import PipeGroup
from ..relay.lifetime import joined
from ..relay.starttls import UNREAD, recorded_protocols
from ..transports import Packet, Peer, absent_peer
from ..transports.unframed import Unframed
from .answers import SHRINKAGE, Answers, MessageAnswers
from .byte_answers import ByteAnswers
from .comparator import Comparator
from .endpoint import HTTP_KINDS, Endpoint
from .outcome import Outcome, Watcher
from .pace import Pace
from .waiting import wait_while_owed

_AWAITED_EVENTS = ("response", "close-frame")
_BRAKE_SECONDS = 0.02
_UNREAD_BYTES = MessageType("unread", Undecodable("it is past where decoding stops"))
_TLS_IS_UNREAD = (
    "the rest is TLS that passed unread, and cannot be replayed; record with --starttls"
)

SWITCH_KINDS = ("starttls", "switch")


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
        self._answers: Answers = (ByteAnswers if is_unframed else MessageAnswers)(comparator)
        self._unread_answers: Answers | None = None
        """Those that follow a switch to not decoding."""
        self._live_switches: Counter[tuple[str, Side | None]] = Counter()
        self._recorded_switches: Counter[tuple[str, Side | None]] = Counter()
        self._is_playable = True
        if side == "server" and not is_unframed:
            connection.reads_tls = True  # there is nobody to pass it on to
        self._endpoint = Endpoint(side, connection) if top.awaits_handshake else None
        self._our_end, self._their_end = _OurEnd.OPEN, _TheirEnd.TALKING
        self._changed = trio.lowlevel.ParkingLot()
        self._parted = trio.Event()
        self._end_is_recorded = False
        self._end_wait: float | None = None
        """How long the recording waited for the peer to close, until we have waited too."""
        self._expected_lately = self._unsent = 0

    # The link's own task

    async def start(self, nursery: trio.Nursery) -> None:
        nursery.start_soon(self._run)  # `nursery.start` would cost a nursery more
        await self._changed.park()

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
                self._changed.unpark_all()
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
        except Exception as error:
            self.connection.report("error", f"closed: {describe_failure(error)}")
            self.connection.close("closed by midwire")
        self._note_departure()

    def _note_departure(self) -> None:
        if self._their_end is _TheirEnd.TALKING:
            self._their_end = _TheirEnd.LEFT
        self._changed.unpark_all()

    def _conclude(self) -> None:
        self._answers.finish()
        if self._unread_answers:
            self._unread_answers.finish()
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
        if _is_interim(item) or not self._is_playable:
            return
        if item.kind in SWITCH_KINDS:
            self._note_recorded_switch(item)
        elif item.kind == "opaque" and self._recorded_switches["switch", self._peer_side]:
            self._unread().expect(_as_message(item), wait, in_order)
        elif isinstance(item, Message) or item.kind in _AWAITED_EVENTS or _is_plain_request(item):
            self._answers.expect(item, wait, in_order)
            if item.kind == "close-frame":
                self._end_is_recorded = True
            elif item.kind == "response" and self._endpoint:
                self._endpoint.expect(HttpHead.of(item.data))
        elif item.kind in ("eof", "reset"):
            self._end_wait, self._end_is_recorded = wait, True

    async def wait_for_answers(self, since: float) -> None:
        """Wait for all that was expected, counting from `since` or from the latest progress."""
        if self._endpoint and self._endpoint.owes_upgrade and self._answers.owed:
            await self.send([])  # the recording has no handshake, and the client waits for one
        elif self._endpoint and self._endpoint.expects_continue:
            await self.send([("body", b"")])  # the head has waited for a body, and none is recorded
        await self._wait_for(self._answers, since)
        if self._recorded_switches:
            await self._wait_for_switches()
        if self._unread_answers:
            await self._wait_for(self._unread_answers, since)
        if self._end_wait is not None:
            patience = (self._end_wait + self._pace.timeout) * SHRINKAGE**self._outcome.silences
            self._end_wait = None
            await self._wait_for_recorded_end(since, patience)

    async def _wait_for(self, answers: Answers, since: float) -> None:
        outcome = self._outcome
        waited = await wait_while_owed(
            answers,
            outcome,
            since=since,
            timeout=self._pace.timeout,
            may_answer=lambda: self._their_end is _TheirEnd.TALKING,
            wait_for_change=self._wait_for_change,
        )
        reason = f"the {self._peer_side} closed the connection"
        if waited is not None:
            reason = f"it did not come within {_seconds(waited)}"
        missing = outcome.missing
        answers.give_up(reason)
        if outcome.missing > missing:
            if self._their_end is _TheirEnd.TALKING:
                self._count_timeout()
            else:
                self._their_end = _TheirEnd.LEFT_EARLY

    def next_round(self) -> None:
        self._answers.next_round()

    def _hear(self, items: Sequence[Item]) -> None:
        self._watch(items)
        self._outcome.silences = 0
        for item in items:
            if item.undelivered:
                continue
            if isinstance(item, Message):
                if not item.injected:
                    self._outcome.answers += 1
                    self._answers.arrive(item)
            elif item.kind in SWITCH_KINDS:
                self._live_switches[item.kind, item.sender] += 1
            elif item.kind == "opaque" and self._live_switches["switch", self._peer_side]:
                self._unread().arrive(_as_message(item))
            elif self._endpoint:
                self._hear_websocket(self._endpoint, item)
        self._theirs.brake = self._let_recording_catch_up if self._answers.is_far_ahead else None
        self._changed.unpark_all()

    def _hear_websocket(self, endpoint: Endpoint, event: Event) -> None:
        reply = endpoint.hear(event)
        if reply and self._our_end is _OurEnd.OPEN:
            self._ours.send_unhandled(reply)
        if event.kind == "close-frame":
            self._note_departure()
            self._answers.arrive(event)
            if self._parted.is_set():
                self._scope.cancel()
        elif _is_plain_request(event):
            self._answers.arrive(event)
        elif event.kind == "response" and not _is_interim(event):
            is_compared = endpoint.is_response_recorded or not endpoint.is_upgraded
            if is_compared:
                self._answers.arrive(event)

    async def _let_recording_catch_up(self) -> None:
        """Only while it does: a peer that is blocked here may owe what the player waits for."""
        while self._expected_lately and self._answers.is_far_ahead:
            self._expected_lately = 0
            await trio.sleep(_BRAKE_SECONDS)

    async def _wait_for_recorded_end(self, since: float, patience: float) -> None:
        if not await self._wait_until(self._has_peer_left, since + patience):
            self._count_timeout()
            if self._our_end is _OurEnd.OPEN:  # only who closes first is compared
                text = f"the {self._peer_side} did not close it within {_seconds(patience)}"
                self._comparator.note("missing", "(eof)", text)

    def _count_timeout(self) -> None:
        self._outcome.timeouts += 1
        self._outcome.silences += 1

    # Switches

    async def switch(self, event: Item) -> None:
        """Our side's stream changed here in the recording. Go on once the live one has."""
        self._note_recorded_switch(event)
        if event.kind == "starttls" and self._is_playable and self._our_end is _OurEnd.OPEN:
            opening = self._ours.switches.new_tls_opening()
            self._nursery.start_soon(opening.run, self._pace.timeout)
            await self._wait_until(self._has_switched_or_left, math.inf)
        await self._wait_for_switches()

    def _note_recorded_switch(self, event: Item) -> None:
        assert isinstance(event, Event)
        if event.kind == "starttls" and event.text == UNREAD:
            self._is_playable = False
            self._comparator.note("unsent", "(starttls)", _TLS_IS_UNREAD)
            return
        self._recorded_switches[event.kind, event.sender] += 1
        if event.kind == "starttls":
            self.connection.reads_tls, self.connection.alpn = True, recorded_protocols(event)

    async def _wait_for_switches(self) -> None:
        """A recording cannot hold a transform: the grammar or a plugin has to turn it on again."""
        deadline = trio.current_time() + self._pace.timeout * SHRINKAGE**self._outcome.silences
        await self._wait_until(self._has_switched_or_left, deadline)
        for kind, sender in self._switches_due():
            text = f"the {sender}'s stream did not switch as in the recording"
            if kind == "switch":
                text += "; if a plugin did that, give it with --plugin"
            if not self.connection.close_reason:  # or the cause has been told
                self._comparator.note("missing", f"({kind})", text)
            self._recorded_switches[kind, sender] = self._live_switches[kind, sender]
            if kind == "starttls":
                self._abort("TLS did not start")  # what follows must not leave in plain text

    def _has_switched_or_left(self) -> bool:
        return not self._switches_due() or self._has_peer_left()

    def _switches_due(self) -> list[tuple[str, Side | None]]:
        """The peer's transform may be recorded ahead of our own message that turns it on."""
        due = self._recorded_switches - self._live_switches
        return [each for each in due if each != ("switch", self._peer_side)]

    def _unread(self) -> Answers:
        self._unread_answers = self._unread_answers or ByteAnswers(self._comparator)
        return self._unread_answers

    # Sending

    async def send(self, packets: list[Packet]) -> None:
        """Pass `packets` through the plugins to the peer."""
        if not self._is_playable:
            return
        if self._endpoint:
            await self._wait_for_handshake(self._endpoint, packets)
            packets = self._endpoint.fit(packets)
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
        await self._wait_until(self._is_deserted, trio.current_time() + seconds)

    async def wait_for_lead(self, nth: int) -> None:
        """Wait until the server has named so many addresses, or has left."""
        deadline = trio.current_time() + self._pace.timeout
        connection = self.connection
        await self._wait_until(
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
                self._live_switches[item.kind, item.sender] += 1
                self._changed.unpark_all()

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
            await self._wait_until(lambda: endpoint.unanswered or self._has_peer_left(), deadline)
        elif self._side == "client" and kind not in HTTP_KINDS:
            await self._wait_until(
                lambda: not endpoint.unanswered or self._has_peer_left(), deadline
            )
            if self.connection.close_reason:
                return
            if endpoint.unanswered:
                self._count_timeout()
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
        if self._endpoint or self._ours.send_queue.busy:
            nursery.start_soon(self._send_the_rest)
        else:
            self._hang_up()

    async def _send_the_rest(self) -> None:
        if self._endpoint and (close_frame := self._endpoint.close_frame_due()):
            await self.send([close_frame])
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
            return not (self._end_is_recorded or is_plain_client)
        return self._their_end is _TheirEnd.LEFT_EARLY

    async def _wait_until(self, condition: Callable[[], object], deadline: float) -> bool:
        while not condition():
            if not await self._wait_for_change(deadline):
                return bool(condition())
        return True

    async def _wait_for_change(self, deadline: float) -> bool:
        with trio.move_on_at(deadline):
            await self._changed.park()
            return True
        return False


def _is_plain_request(item: Item) -> bool:
    """An upgrade is not compared: any path will do for it, and a recording may lack it."""
    return item.kind == "request" and not HttpHead.of(item.data).names_websocket


def _is_interim(item: Item) -> bool:
    """A server may leave out such a response, as when the request's body is there already."""
    return item.kind == "response" and HttpHead.of(item.data).is_interim


def _as_message(unread: Item) -> Message:
    assert unread.sender
    return Message(
        unread.connection, unread.sender, _UNREAD_BYTES, "binary", unread.data, unread.time
    )


def _seconds(count: float) -> str:
    return f"{count:.1f} s" if count >= 1 else f"{count * 1000:.0f} ms"
