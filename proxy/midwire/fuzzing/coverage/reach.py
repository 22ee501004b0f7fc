"""What one run covered, and what a campaign has covered so far. It does no I/O.

A trace has a byte for each edge of the target. That byte has one bit set, for the bucket of the
edge's count, or none. So a loop that runs once more is news only when it enters another bucket.
The bytes are held as one integer, which makes `trace & ~seen` a single step in C.
"""

import re
from bisect import bisect_right

Trace = int

_BUCKET_STARTS = 1, 2, 3, 4, 8, 16, 32, 128
_BUCKETS = bytes(1 << bisect_right(_BUCKET_STARTS, count) >> 1 for count in range(256))
_ALL_BUCKETS = b"\0" + b"\xff" * 255
_REACHED = re.compile(rb"[^\0]")


def trace_of(counts: bytes) -> Trace:
    return int.from_bytes(counts.translate(_BUCKETS), "little")


def edges_of(trace: Trace) -> list[int]:
    return [match.start() for match in _REACHED.finditer(_bytes_of(trace))]


def count_edges(trace: Trace) -> int:
    data = _bytes_of(trace)
    return len(data) - data.count(0)


class Reach:
    def __init__(self) -> None:
        self.seen: Trace = 0
        self._recorded: Trace = 0
        self._unsteady: Trace = 0
        self._no_news: Trace = 0

    @property
    def edges(self) -> int:
        return count_edges(self.seen)

    @property
    def beyond_recording(self) -> int:
        """How many edges only changed cases have reached."""
        return count_edges(self.seen & ~_in_any_bucket(self._recorded))

    def news(self, trace: Trace) -> Trace:
        """The part of `trace` that no run has shown before; 0 if there is none."""
        return trace ^ (trace & self._no_news)

    def new_edges(self, trace: Trace) -> Trace:
        """The part of the news that is more than another count of a known edge."""
        return trace & ~_in_any_bucket(self._no_news)

    def steady(self, trace: Trace) -> Trace:
        return trace ^ (trace & self._unsteady)

    def add(self, trace: Trace) -> None:
        self.seen |= trace
        self._no_news |= trace

    def add_recording(self, trace: Trace) -> None:
        """`trace` is of an unchanged recording, or of the target's start."""
        self._recorded |= trace
        self.add(trace)

    def compare_runs(self, first: Trace, second: Trace) -> None:
        """Both are of one case. Edges in which they differ are never news again."""
        self._unsteady |= _in_any_bucket(first ^ second)
        self._no_news |= self._unsteady


def _bytes_of(trace: Trace) -> bytes:
    return trace.to_bytes((trace.bit_length() + 7) // 8, "little")


def _in_any_bucket(trace: Trace) -> Trace:
    return int.from_bytes(_bytes_of(trace).translate(_ALL_BUCKETS), "little")
