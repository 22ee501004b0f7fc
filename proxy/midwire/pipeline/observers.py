"""Traffic on its way to the observers: in order, many at a time, after it was forwarded."""

from collections import deque
from collections.abc import Callable, Sequence

import trio

from .dispatch import Dispatcher
from .message import Item
from .plugin import Plugin
from .tally import Tally

# Observers are shown what waits when it is this old, long or large, whichever comes first.
FLUSH_SECONDS = 0.02
FLUSH_ITEMS = 1024
FLUSH_BYTES = 1 << 20

SHARED_TURN = 20
"""Messages that one connection may have handled while others wait: under a millisecond's work."""
_LARGE_READ = 1 << 15


class ObserverQueue:
    def __init__(self, dispatcher: Dispatcher, tally: Tally, turn_size: Callable[[], int]) -> None:
        self._dispatcher, self._tally, self._turn_size = dispatcher, tally, turn_size
        self.needs_attention = False
        """Whether a producer of traffic should await `catch_up`."""
        self.is_awaited = False
        """Set by an observer while somebody waits for what it is shown."""
        self.reads_fields = False
        self._observers: list[Plugin] = []
        self._unseen: list[Item] = []
        self._unseen_bytes = 0
        self._batches: list[Item] = []
        self._slices: deque[tuple[list[Item], list[Item]]] = deque()
        """Older than `_unseen`, and each with the batches that its parts need kept alive."""
        self._has_unseen: trio.Event | None = None
        self._is_flooded = False
        """Whether one read has brought many of the unseen. Otherwise no client is to blame."""

    def set_observers(self, plugins: Sequence[Plugin]) -> None:
        self._observers = [each for each in plugins if type(each).observe is not Plugin.observe]
        self.reads_fields = any(each.reads_fields for each in self._observers)

    @property
    def is_observed(self) -> bool:
        return bool(self._observers)

    def publish(self, items: Sequence[Item], size: int = 0) -> None:
        """Queue `items`, which hold `size` bytes. Observers get a batch's parts in its place."""
        unseen = self._unseen
        before = len(unseen)
        if not before and self._has_unseen is not None:
            self._has_unseen.set()
        for item in items:
            if item.parts:
                unseen += item.parts
                self._batches.append(item)
            else:
                unseen.append(item)
        if len(unseen) - before >= SHARED_TURN // 2:
            self._is_flooded = True
        self._unseen_bytes += size
        if size > _LARGE_READ and not self._observers:
            self.flush()  # only the tally waits for them, and holding them makes the heap churn
        elif self.is_awaited or len(unseen) >= FLUSH_ITEMS or self._unseen_bytes >= FLUSH_BYTES:
            self.needs_attention = True

    def flush(self) -> None:
        """Show the observers all that is queued, at once."""
        self._slice(len(self._unseen))
        while self._slices:
            self._show_slice()
        self.needs_attention = self._is_congested()

    async def catch_up(self) -> None:
        """Flush while other tasks get turns, and wait for any observer that has fallen behind."""
        await self._show_in_turns()
        for plugin in self._observers:
            if plugin.congested:
                await plugin.relieve()

    async def flush_in_time(self) -> None:
        while True:
            if not self._unseen:
                self._has_unseen = trio.Event()
                await self._has_unseen.wait()
            await trio.sleep(FLUSH_SECONDS)
            await self._show_in_turns()

    async def _show_in_turns(self) -> None:
        self._slice(self._turn_size() if self._is_flooded else len(self._unseen))
        self.needs_attention = False
        while self._slices:
            self._show_slice()
            await trio.lowlevel.checkpoint()
        self.needs_attention |= self._is_congested()

    def _is_congested(self) -> bool:
        return any(plugin.congested for plugin in self._observers)

    def _slice(self, size: int) -> None:
        items, batches = self._unseen, self._batches
        self._unseen, self._unseen_bytes, self._batches = [], 0, []
        self._is_flooded = False
        for start in range(0, len(items), size or 1):
            self._slices.append((items[start : start + size], batches))

    def _show_slice(self) -> None:
        items, _batches = self._slices.popleft()
        for plugin in self._observers:
            try:
                plugin.observe(items)
            except Exception as error:
                self._dispatcher.report(plugin.name, "failed", error)
        self._tally.count(items)
