"""Putting one TCP connection's segments back in order.

A segment is delivered once all before it in its own stream has been, and also all that it
acknowledges of the other, so that an answer never comes before its question. Only sequence numbers
ever skip bytes: acknowledgements order the two streams, and tell when to stop waiting.
"""

import heapq
from typing import NamedTuple

from dpkt.tcp import TH_ACK, TH_FIN, TH_RST, TH_SYN

from ...grammar import OTHER_SIDE, SIDES, Side
from ..line import Line, gap
from .segments import Segment

WINDOW = 1 << 25
"""How far ahead of a stream an acknowledgement or a reset is believed."""
_BOOKKEEPING = 200
# How long, by the capture's clock, missing bytes are awaited. Once the receiver has acknowledged
# them they will not be sent again, and only the capture's own disorder can still bring them.
_TIMEOUT_IF_ACKNOWLEDGED = 2.0
_TIMEOUT = 120.0


class _HeldSegment(NamedTuple):
    start: int
    arrival: int
    time: float
    ack: int | None
    data: bytes
    ending: int


class _TcpDirection:
    """Places in it count from its first byte, and so never wrap."""

    def __init__(self) -> None:
        self.origin: int | None = None
        self.next = 0
        self.sent = self.acknowledged = 0
        """The furthest that its sender and its receiver have shown it to reach."""
        self.waiting: list[_HeldSegment] = []
        self.ended = False

    def place(self, number: int) -> int:
        ahead = (number - (self.origin or 0) - self.next) & 0xFFFFFFFF
        return self.next + (ahead - (1 << 32) if ahead >> 31 else ahead)

    def lacks(self, ack: int | None) -> bool:
        if ack is None or self.origin is None or self.ended:
            return False
        return 0 < (ack - self.origin - self.next) & 0xFFFFFFFF < WINDOW


class Reassembly:
    """Appends the lines of connection `number` to `out`."""

    def __init__(self, number: int, time: float, out: list[Line]) -> None:
        self.streams = {side: _TcpDirection() for side in SIDES}
        self.held = 0
        """About how much memory waits for something that is missing."""
        self.is_closed = False
        self._number, self._out = number, out
        self._arrivals = 0
        self._time = time
        self._ending = ""

    def add(self, sender: Side, segment: Segment) -> None:
        time, _, data, size, seq, ack, flags = segment
        stream, other = self.streams[sender], self.streams[OTHER_SIDE[sender]]
        if not self.held:  # otherwise, what it releases must not seem older than what came before
            self._time = time
        if flags & TH_SYN:
            seq += 1
        if stream.origin is None:
            stream.origin = seq
        start = stream.place(seq)
        acknowledges = ack if flags & TH_ACK else None
        if other.lacks(acknowledges):
            other.acknowledged = max(other.acknowledged, other.place(ack))
        if flags & TH_RST:  # its payload is at most a diagnostic
            data, size = b"", 0
            start = start if 0 <= start - stream.next < WINDOW else stream.next
        if size or start - stream.next < WINDOW:
            reached = start + size if size else start - 1  # a lost FIN counts as one
            stream.sent = max(stream.sent, reached)
        if data:
            self._hold(stream, start, time, acknowledges, data, 0)
        if ending := flags & (TH_FIN | TH_RST):
            self._hold(stream, start + size, time, acknowledges, b"", ending)
        self._drain()

    def has_new_bytes(self, sender: Side, segment: Segment) -> bool:
        stream = self.streams[sender]
        if not segment.size or segment.flags & TH_RST:
            return False
        return stream.place(segment.seq) + segment.size > stream.next

    def expire(self, now: float) -> None:
        """Go on without whatever has been awaited for too long."""
        while self.held and (sender := self._first_in_line()):
            stream = self.streams[sender]
            piece = stream.waiting[0]
            may_come = piece.start > stream.next >= stream.acknowledged
            if now - piece.time < (_TIMEOUT if may_come else _TIMEOUT_IF_ACKNOWLEDGED):
                return
            self._take(sender)
            self._drain()

    def finish(self) -> None:
        """Nothing more will come, so tell of all that is missing."""
        self.expire(float("inf"))
        for sender, stream in self.streams.items():
            if not stream.ended:
                self._skip_to(sender, max(stream.sent, stream.acknowledged - 1))

    def close(self, reason: str) -> None:
        self.finish()
        if not self.is_closed:
            self.is_closed = True
            self._out.append(Line(self._time, self._number, event="close", text=reason))

    def _hold(
        self,
        stream: _TcpDirection,
        start: int,
        time: float,
        ack: int | None,
        data: bytes,
        ending: int,
    ) -> None:
        self._arrivals += 1
        heapq.heappush(stream.waiting, _HeldSegment(start, self._arrivals, time, ack, data, ending))
        self.held += len(data) + _BOOKKEEPING

    def _heads(self) -> list[tuple[bool, bool, int, Side]]:
        """For each stream's first piece: is it early for the other stream, and for its own?"""
        heads = []
        for sender, stream in self.streams.items():
            if stream.waiting:
                piece, other = stream.waiting[0], self.streams[OTHER_SIDE[sender]]
                early = other.lacks(piece.ack) or bool(piece.ending & TH_RST and other.waiting)
                heads.append((early, piece.start > stream.next, piece.arrival, sender))
        return heads

    def _first_in_line(self) -> Side:
        return min(self._heads())[-1]

    def _drain(self) -> None:
        while self.held:
            awaits_other, awaits_own, _, sender = min(self._heads())
            if awaits_other or awaits_own:
                return
            self._take(sender)

    def _take(self, sender: Side) -> None:
        stream = self.streams[sender]
        piece = heapq.heappop(stream.waiting)
        self.held -= len(piece.data) + _BOOKKEEPING
        if self.is_closed or (stream.ended and not piece.ending & TH_RST):
            return
        self._time = max(self._time, piece.time)
        self._skip_to(sender, piece.start)
        self._deliver(sender, piece.data[stream.next - piece.start :])
        if piece.ending & TH_RST:
            lost = f"lost the {sender}"
            text = f"{lost}: connection reset"
            self._out.append(Line(self._time, self._number, sender, event="reset", text=text))
            self.close(lost)
        elif piece.ending:
            stream.ended = True
            stream.next += 1
            self._out.append(Line(self._time, self._number, sender, event="eof"))
            self._ending = self._ending or f"the {sender} closed it"
            if self.streams[OTHER_SIDE[sender]].ended:
                self.close(self._ending)

    def _deliver(self, sender: Side, data: bytes) -> None:
        if data:
            self.streams[sender].next += len(data)
            self._out.append(Line(self._time, self._number, sender, hex=data.hex()))

    def _skip_to(self, sender: Side, place: int) -> None:
        stream = self.streams[sender]
        if place > stream.next:
            self._out.append(gap(self._time, self._number, sender, place - stream.next))
            stream.next = place
