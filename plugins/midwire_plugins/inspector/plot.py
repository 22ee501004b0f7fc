"""One numeric field of all messages of one name, as a series for each connection and sender.

Values are gathered once, from the newest message back, and kept up as more come. The page gets
only the lowest and the highest of each short stretch of time, so that no spike is lost.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import pairwise
from operator import itemgetter
from struct import Struct
from time import perf_counter
from typing import Any

from midwire import FieldPath, Message, value_at
from midwire.render import printable

from .entry import HistoryEntry
from .history import TrafficHistory
from .labels import label
from .packed_numbers import CUT_SHORT, is_plottable
from .time_slicer import TimeSlicer

_MOST_SERIES = 24
_MOST_STRETCHES = 300
_STRETCHES_IN_ALL = 1200
_GATHERED_AT_ONCE = 64
_GATHER_SECONDS = 0.12  # then the page is shown what was found so far

_DOUBLE = Struct("d")


class _Series:
    """In the order of the history. Lists of plain numbers give the garbage collector no work."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self.values: list[float] = []
        self.numbers: list[int] = []

    def insert(self, place: int, other: "_Series") -> None:
        self.times[place:place] = other.times
        self.values[place:place] = other.values
        self.numbers[place:place] = other.numbers

    def reverse(self) -> None:
        for column in self.times, self.values, self.numbers:
            column.reverse()

    def forget_before(self, number: int) -> None:
        count = bisect_left(self.numbers, number)
        del self.times[:count], self.values[:count], self.numbers[:count]

    def points(self, start: int, end: int, stretches: int) -> list[tuple[float, float, int]]:
        """The time, value and entry of those from `start` to `end` that give the outline."""
        places = set(range(start, end)) if end - start <= 2 * stretches else {start, end - 1}
        if len(places) < end - start:
            first, step = self.times[start], (self.times[end - 1] - self.times[start]) / stretches
            cuts = [bisect_left(self.times, first + step * n, start, end) for n in range(stretches)]
            for left, right in pairwise([*cuts, end]):
                if values := self.values[left:right]:
                    places |= {left + values.index(min(values)), left + values.index(max(values))}
        return [(self.times[at], self.values[at], self.numbers[at]) for at in sorted(places)]


_SeriesBySource = defaultdict[tuple[int, Any], _Series]


class Plot:
    def __init__(self, history: TrafficHistory, name: str, path: FieldPath) -> None:
        self._history, self._name, self._path = history, name, path
        self._series: _SeriesBySource = defaultdict(_Series)
        self._oldest = self._next = history.end
        """The entries from `_oldest` up to `_next` have been read."""

    async def describe(self, conn: int | None, span: list[float] | None) -> dict[str, Any]:
        """Of one connection or all, and of the `span` of time or all."""
        await self._catch_up()
        history, shown = self._history, []
        for (id, sender), series in list(self._series.items()):
            series.forget_before(history.first)
            start = bisect_left(series.times, span[0]) if span else 0
            end = bisect_right(series.times, span[1]) if span else len(series.times)
            if not series.times:
                del self._series[id, sender]
            elif start < end and conn in (None, id):
                shown.append((id, sender, series, start, end))
        latest = sorted(shown, key=itemgetter(0, 1))[-_MOST_SERIES:]
        stretches = min(_MOST_STRETCHES, _STRETCHES_IN_ALL // max(1, len(latest)))
        return {
            "title": f"{printable(self._name)}.{label(self._path)}",
            "series": [
                {"conn": id, "from": sender, "count": end - start}
                | {"points": series.points(start, end, stretches)}
                for id, sender, series, start, end in latest
            ],
            "left_out": len(shown) - len(latest),
            "unread": max(0, self._oldest - history.first),
        }

    async def _catch_up(self) -> None:
        history, deadline = self._history, perf_counter() + _GATHER_SECONDS
        older, self._oldest = await self._gather(self._oldest - 1, -1, -1, deadline)
        self._oldest += 1
        for source, series in older.items():
            series.reverse()
            self._series[source].insert(0, series)
        deadline = perf_counter() + _GATHER_SECONDS * history.load.share
        start = max(self._next, history.first)
        newer, self._next = await self._gather(start, history.end, 1, deadline)
        for source, series in newer.items():
            self._series[source].insert(len(self._series[source].times), series)

    async def _gather(
        self, start: int, stop: int, step: int, deadline: float
    ) -> tuple[_SeriesBySource, int]:
        """Read the entries of a range until the deadline. Also tells which would come next."""
        history, slicer = self._history, TimeSlicer()
        found: _SeriesBySource = defaultdict(_Series)
        for number in range(start, stop, step):
            if number < history.first:
                return found, number
            entry = history.entries[number - history.first]
            if entry.name == self._name and (value := self._value_in(entry)) is not None:
                series = found[entry.connection.id, entry.sender]
                series.times.append(entry.time)
                series.values.append(value)
                series.numbers.append(number)
            if not number % _GATHERED_AT_ONCE and slicer.is_due:
                if perf_counter() > deadline:
                    return found, number + step
                await slicer.pause()
        return found, stop

    def _value_in(self, entry: HistoryEntry) -> float | None:
        layout = entry.layout
        if layout is not None:
            if (place := layout.get(self._path)) is not None:
                return float(_DOUBLE.unpack_from(entry.numbers, place * _DOUBLE.size)[0])
            if CUT_SHORT not in layout:
                return None
        shown = entry.shown()
        value = value_at(shown.view, self._path) if isinstance(shown, Message) else None
        return value if is_plottable(value) else None
