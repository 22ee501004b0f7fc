"""The latest traffic, up to a number of bytes.

Adding an entry is cheap, since traffic waits for it. Decoding it for rows, searches and pictures
is left to the background.
"""

from collections.abc import Sequence
from time import perf_counter

import trio

from midwire import Item, Message, Pipeline, UsageError

from .entry import Entry
from .pace import Pace
from .scenes import Scenes

HISTORY_BYTES = 192 << 20
BUSY_SHARE = 0.08
"""The most of the time that background work may take while traffic flows."""
_QUIET = 0.05
_EVICTIONS = 256  # room is made in steps of this fraction of the limit


class History:
    """Entries are numbered from 0 as they come. Those from `first` up to `end` are still here."""

    def __init__(self, pipeline: Pipeline, limit: int) -> None:
        self.limit = limit
        self.size = 0
        self.first = 0
        self.entries: list[Entry] = []
        self._pipeline = pipeline
        self._scenes = Scenes(pipeline)
        self._followed = 0
        self._last_added = 0.0
        self._grown = trio.Event()

    @property
    def end(self) -> int:
        return self.first + len(self.entries)

    @property
    def share(self) -> float:
        """How much of the time background work may take just now."""
        busy = self._pipeline.live and perf_counter() < self._last_added + _QUIET
        return BUSY_SHARE if busy else 1.0

    def __getitem__(self, number: int) -> Entry:
        if not self.first <= number < self.end:
            raise UsageError("this message is no longer in the history")
        return self.entries[number - self.first]

    def add(self, items: Sequence[Item]) -> None:
        added = list(map(Entry, items))
        self.entries += added
        self.size += sum([entry.cost for entry in added])
        self._last_added = perf_counter()
        while not self._pipeline.live and self._followed < self.end:
            self._follow_next()  # a recording comes faster than any background, and can wait
        self._make_room()
        self._grown.set()

    def index(self, entry: Entry, shown: Item | None = None) -> None:
        if not entry.text:
            self._charge(entry, entry.index(shown or entry.shown()))

    async def keep_indexed(self) -> None:
        while True:
            await self._grown.wait()
            self._grown = trio.Event()
            await self.follow_to(None)

    async def follow_to(self, number: int | None) -> None:
        """Index entries and find their scenes: up to `number` at once, or all in good time."""
        pace = Pace()
        while self._followed < (self.end if number is None else number + 1):
            self._follow_next()
            if perf_counter() > pace.due:
                self._make_room()
                await pace.rest(self.share if number is None else 1)
        self._make_room()

    def _follow_next(self) -> None:
        entry = self[self._followed]
        self._followed += 1
        shown = entry.shown()
        self.index(entry, shown)
        if isinstance(shown, Message):
            entry.scene, cost = self._scenes.advance(shown)
            self._charge(entry, cost)
        elif shown.kind == "close":
            self._scenes.forget(shown.connection)

    def _charge(self, entry: Entry, cost: int) -> None:
        entry.cost += cost
        self.size += cost

    def _make_room(self) -> None:
        if self.size <= self.limit:
            return
        count, goal = 0, self.limit - self.limit // _EVICTIONS
        while self.size > goal and count < len(self.entries) - 1:
            self.size -= self.entries[count].cost
            count += 1
        del self.entries[:count]
        self.first += count
        if self._followed < self.first:
            self._followed = self.first
            self._scenes = Scenes(self._pipeline)  # they would miss messages, and be wrong
