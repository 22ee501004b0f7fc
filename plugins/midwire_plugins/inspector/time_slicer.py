"""Long work in short slices, so that traffic passes in between."""

from time import perf_counter

import trio

_QUIET = 0.05
_SHARE_IN_TRAFFIC = 0.25
# Past this many messages a second no share would keep up, so the work is left for a lull.
_FLOOD = 7500
_SHARE_IN_FLOOD = 0.01
# Seconds, by the share. A message may wait out a whole slice, so busier traffic gets shorter ones.
_SLICES = {1.0: 0.0005, _SHARE_IN_TRAFFIC: 0.00025, _SHARE_IN_FLOOD: 0.0001}


class TimeSlicer:
    """In a loop: `if slicer.is_due: await slicer.pause()`."""

    def __init__(self) -> None:
        self._began = perf_counter()
        self._due = self._began + min(_SLICES.values())

    @property
    def is_due(self) -> bool:
        return perf_counter() > self._due

    async def pause(self, share: float = 1.0) -> None:
        """Give way, for long enough that the work takes no more than a load's `share`."""
        worked = perf_counter() - self._began
        await trio.sleep(min(worked * (1 / share - 1), _QUIET))
        self._began = perf_counter()
        self._due = self._began + _SLICES[share]


class TrafficLoad:
    """How much of the time is left for background work, by how busy the traffic is."""

    def __init__(self) -> None:
        self._latest = self._since = 0.0
        self._count = 0
        self._is_flood = False

    def note(self, messages: int) -> None:
        self._latest = now = perf_counter()
        if now > self._since + _QUIET:
            self._is_flood = self._count > _FLOOD * (now - self._since)
            self._since, self._count = now, 0
        self._count += messages
        self._is_flood |= self._count > _FLOOD * _QUIET  # a flood's start need not wait for that

    @property
    def is_flood(self) -> bool:
        return self.share == _SHARE_IN_FLOOD

    @property
    def share(self) -> float:
        if perf_counter() > self._latest + _QUIET:
            return 1.0
        return _SHARE_IN_FLOOD if self._is_flood else _SHARE_IN_TRAFFIC
