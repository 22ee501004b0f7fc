"""The latest traffic, up to a number of bytes.

Adding an entry is cheap, since traffic waits for it. Decoding it for rows, searches, plots and
pictures is left to the background.
"""

from collections.abc import Sequence
from weakref import WeakSet

import trio

from midwire import Connection, Event, Item, Message, Pipeline, UsageError

from .entry import HistoryEntry, entry_of
from .http_exchanges import HttpExchanges
from .overview import Overview
from .packed_numbers import NumberPacker
from .picture_state import PictureStates
from .time_slicer import TimeSlicer, TrafficLoad

HISTORY_BYTES = 256 << 20
_EVICTIONS = 256  # room is made in steps of this fraction of the limit


class TrafficHistory:
    """Entries are numbered from 0 as they come. Those from `first` up to `end` are still here."""

    def __init__(self, pipeline: Pipeline, limit: int) -> None:
        self.limit = limit
        self.size = 0
        self.first = 0
        self.entries: list[HistoryEntry] = []
        self.overview = Overview()
        self.load = TrafficLoad()
        self.unfollowed: WeakSet[Connection] = WeakSet()
        """The connections with messages that their pictures have not seen."""
        self.incomplete: WeakSet[Connection] = WeakSet()
        """Those that have lost context, which a saved capture would need."""
        self.unlisted: list[tuple[int, HistoryEntry]] = []
        """The context that was passed over, each with the number of the entry that came next."""
        self._unlisted_size = 0
        self._pipeline = pipeline
        self._exchanges = HttpExchanges()
        self._packer = NumberPacker()
        self._picture_states = PictureStates()
        self._followed = 0
        self._grown = trio.Event()

    @property
    def end(self) -> int:
        return self.first + len(self.entries)

    def __getitem__(self, number: int) -> HistoryEntry:
        if not self.first <= number < self.end:
            raise UsageError("this message is no longer in the history")
        return self.entries[number - self.first]

    def add(self, items: Sequence[Item]) -> None:
        for item in items:
            shown = item.redacted()
            entry = entry_of(item, shown)
            self.entries.append(entry)
            self.size += entry.cost
            self.overview.count(shown)
        if self._pipeline.live:
            self.load.note(len(items))
        while not self._pipeline.live and self._followed < self.end:
            self._follow_next()  # a recording comes faster than any background, and can wait
        self._make_room()
        self._grown.set()

    def pass_over(self, item: Item) -> None:
        """Take an item of a recording that is not to be listed, so that pictures stay true."""
        shown = item.redacted()
        entry = entry_of(item, shown)
        self._exchanges.follow(shown)
        if isinstance(shown, Event):
            self.overview.note(shown)
            self._follow_event(shown)
        else:
            entry.changes_pictures = self._picture_states.pass_over(shown)
        if entry.is_context:
            self._unlisted_size += entry.cost
            if self._unlisted_size <= self.limit:
                self.unlisted.append((self.end, entry))
            else:
                self.incomplete.add(entry.connection)

    def index(self, entry: HistoryEntry, shown: Item | None = None) -> None:
        if not entry.text:
            self._charge(entry, entry.index(shown or entry.shown(), self._packer))

    async def keep_indexed(self) -> None:
        while True:
            await self._grown.wait()
            self._grown = trio.Event()
            await self.follow_to(None)

    async def follow_to(self, number: int | None) -> None:
        """Index entries and follow their pictures: up to `number` at once, or all in good time."""
        slicer = TimeSlicer()
        while self._followed < (self.end if number is None else number + 1):
            self._follow_next()
            if slicer.is_due:
                self._make_room()
                await slicer.pause(self.load.share if number is None else 1)
        self._make_room()

    def _follow_next(self) -> None:
        entry = self[self._followed]
        self._followed += 1
        shown = entry.shown()
        self.index(entry, shown)
        entry.exchange = self._exchanges.follow(shown)
        self._charge(entry, len(entry.exchange))
        if isinstance(shown, Message):
            entry.state_chain, cost = self._picture_states.advance(shown)
            entry.changes_pictures = cost > 0
            self._charge(entry, cost)
        else:
            self._follow_event(shown)

    def _follow_event(self, event: Event) -> None:
        if event.kind == "gap":
            self.unfollowed.add(event.connection)
        elif event.kind == "close":
            self._picture_states.forget(event.connection)

    def _charge(self, entry: HistoryEntry, cost: int) -> None:
        if entry.cost:
            entry.cost += cost
            self.size += cost

    def _make_room(self) -> None:
        if self.size <= self.limit:
            return
        count, goal = 0, self.limit - self.limit // _EVICTIONS
        while self.size > goal and count < len(self.entries) - 1:
            self.size -= self.entries[count].cost
            self.entries[count].cost = 0  # a download may still index it
            count += 1
        missed = self.entries[self._followed - self.first : count]
        for connection in {entry.connection for entry in missed}:
            self.unfollowed.add(connection)
            self._picture_states.forget(connection)
        lost = [entry for entry in self.entries[:count] if entry.is_context]
        self.incomplete |= {entry.connection for entry in lost + missed if entry.kind != "open"}
        del self.entries[:count]
        self.first += count
        self._followed = max(self._followed, self.first)
