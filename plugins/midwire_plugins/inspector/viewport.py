"""The rows that one page has on its screen. No others are rendered or sent."""

from typing import Any

from midwire import Pipeline, UsageError
from midwire.render import printable

from .history import TrafficHistory
from .listing import Listing
from .query import Query
from .time_slicer import TimeSlicer

_MOST_ROWS = 400
_SEARCH_SECONDS = 0.05  # then the page is shown what was found so far
_LONGEST_NAME = 80


class Viewport:
    def __init__(self, pipeline: Pipeline, history: TrafficHistory) -> None:
        self._pipeline = pipeline
        self._history = history
        self._listing = Listing(history)
        self._generation = 0
        self._top: int | None = None
        self._height = 0
        self._sought: int | None = None

    @property
    def is_searching(self) -> bool:
        return self._listing.backlog > 0

    def filter(self, selector: str, text: str, conn: int | None, seek: int | None) -> int:
        """Start a new list, and tell its number. `seek` is an entry whose position is wanted."""
        query = Query(self._history, self._pipeline.protocol, selector, text, conn)
        self._listing, self._top, self._sought = Listing(self._history, query), None, seek
        self._generation += 1
        return self._generation

    def look(self, top: int | None, height: int) -> None:
        """Show `height` rows from the position `top`, or else the latest."""
        self._top, self._height = top, min(height, _MOST_ROWS)

    def number_at(self, position: int) -> int:
        index = position - self._listing.base
        if not 0 <= index < len(self._listing.numbers):
            raise UsageError("this message is no longer in the history")
        return self._listing.numbers[index]

    async def describe(self) -> dict[str, Any]:
        await self._listing.search(_SEARCH_SECONDS)
        listing, history = self._listing, self._history
        numbers, base = listing.numbers, listing.base
        last_top = max(0, len(numbers) - self._height)
        start = last_top if self._top is None else min(max(0, self._top - base), last_top)
        stop = min(start + self._height, len(numbers))
        state = {
            "generation": self._generation,
            "base": base,
            "count": len(numbers),
            "top": base + start,
            "sought": None if self._sought is None else listing.position_of(self._sought),
            "unsearched": listing.backlog,
            "total": history.end,
            "evicted": history.first,
            "size": history.size,
        }
        return state | {"rows": await self._rows([numbers[index] for index in range(start, stop)])}

    async def _rows(self, numbers: list[int]) -> list[dict[str, Any] | None]:
        rows, slicer = [], TimeSlicer()
        for number in numbers:
            rows.append(self._row(number) if number >= self._history.first else None)
            if slicer.is_due:
                await slicer.pause(self._history.load.share)
        return rows

    def _row(self, number: int) -> dict[str, Any]:
        entry = self._history[number]
        self._history.index(entry)
        return {
            "number": number,
            "time": entry.time,
            "conn": entry.connection.id,
            "from": entry.sender,
            "name": printable((entry.kind if entry.is_event else entry.name)[:_LONGEST_NAME]),
            "event": entry.is_event,
            "summary": entry.summary,
            "marks": entry.marks,
        }
