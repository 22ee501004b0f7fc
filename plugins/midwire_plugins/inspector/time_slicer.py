"""Long work in short slices, so that traffic passes in between."""

from time import perf_counter

import trio

_SLICE = 0.0005
# A message may have to wait out a whole slice, so background work takes shorter ones.
_BACKGROUND_SLICE = 0.0001

_QUIET = 0.05
_SHARE_IN_TRAFFIC = 0.25
# Past this many messages a second no share would keep up, so the work is left for a lull.
_FLOOD = 7500
_SHARE_IN_FLOOD = 0.01


class TimeSlicer:
    """In a loop: `if slicer.is_due: await slicer.pause()`."""

    def __init__(self) -> None:
        self._began = perf_counter()
        self._due = self._began + _BACKGROUND_SLICE

    @property
    def is_due(self) -> bool:
        return perf_counter() > self._due

    async def pause(self, share: float = 1.0) -> None:
        """Give way, for long enough that the work takes no more than `share` of the time."""
        worked = perf_counter() - self._began
        await trio.sleep(min(worked * (1 / share - 1), _QUIET))
        self._began = perf_counter()
        self._due = self._began + (_SLICE if share == 1 else _BACKGROUND_SLICE)


class TrafficLoad:
    """How much of the time is left for background work, by how busy the traffic is."""

    def __init__(self) -> None:
        self._latest = self._since = 0.0
        self._count = 0
        self._is_flood = False

    def note(self, messages: int) -> None:
        self._latest = now = perf_counter()
        self._count += messages
        if now > self._since + _QUIET:
            self._is_flood = self._count > _FLOOD * (now - self._since)
            self._since, self._count = now, 0

    @property
    def is_flood(self) -> bool:
        return self.share == _SHARE_IN_FLOOD

    @property
    def share(self) -> float:
        if perf_counter() > self._latest + _QUIET:
            return 1.0
        return _SHARE_IN_FLOOD if self._is_flood else _SHARE_IN_TRAFFIC
