"""The entries that pass a filter, found from the newest back and kept up as more come.

A match keeps its position while older ones are found or evicted, so positions may be negative.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from time import perf_counter

from .history import TrafficHistory
from .query import Query
from .time_slicer import TimeSlicer

_SEARCHED_AT_ONCE = 512


class Listing:
    def __init__(self, history: TrafficHistory, query: Query | None = None) -> None:
        self._history = history
        self._query = None if query and query.passes_all else query
        self._found: deque[int] = deque()
        self._base = 0
        self._oldest = self._next = history.end

    @property
    def numbers(self) -> Sequence[int]:
        if self._query is None:
            return range(self._history.first, self._history.end)
        self._forget_evicted()
        return self._found

    @property
    def base(self) -> int:
        """The position of the first of `numbers`."""
        self._forget_evicted()
        return self._base if self._query else self._history.first

    @property
    def backlog(self) -> int:
        """How many entries from before the filter was set are still to be searched."""
        return max(0, self._oldest - self._history.first) if self._query else 0

    def position_of(self, number: int) -> int | None:
        """Where the entry is or would be, or None if the search has not got there yet."""
        if self.backlog and number < self._oldest:
            return None
        return self.base + bisect_left(self.numbers, number)

    async def search(self, seconds: float) -> None:
        """Search older entries for up to `seconds`, and newer ones for their share of as long."""
        await self._search_older(perf_counter() + seconds)
        await self._search_newer(perf_counter() + seconds * self._history.load.share)

    async def _search_older(self, deadline: float) -> None:
        query, slicer = self._query, TimeSlicer()
        while query and self.backlog and perf_counter() < deadline:
            # A copy, as entries may be evicted during a pause.
            first, end = self._history.first, self._oldest
            start = max(first, end - _SEARCHED_AT_ONCE)
            entries = self._history.entries[start - first : end - first]
            for place in query.candidates(entries, range(len(entries) - 1, -1, -1)):
                if query.confirms(entries[place]):
                    self._found.appendleft(start + place)
                    self._base -= 1
                if slicer.is_due:
                    self._oldest = start + place
                    if perf_counter() > deadline:
                        return
                    await slicer.pause()
            self._oldest = start
            if slicer.is_due:
                await slicer.pause()

    async def _search_newer(self, deadline: float) -> None:
        history, query, slicer = self._history, self._query, TimeSlicer()
        while query and (number := max(self._next, history.first)) < history.end:
            if query.passes(history[number]):
                self._found.append(number)
            self._next = number + 1
            if slicer.is_due:
                if perf_counter() > deadline:
                    return
                await slicer.pause()

    def _forget_evicted(self) -> None:
        while self._found and self._found[0] < self._history.first:
            self._found.popleft()
            self._base += 1
