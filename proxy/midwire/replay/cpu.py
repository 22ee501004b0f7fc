"""Whether a target keeps a core busy when it has nothing to do.

Its share of CPU time cannot tell, since that depends on the machine's other load. So it is asked,
again and again, whether any thread wants a core. A healthy target says no at once, and costs no
wait.
"""

import trio

from ..system import usage

_SAMPLE_SECONDS = 0.001
_MOST_IDLE = 0.1
"""The share of the samples. A loop that logs is now and then found waiting to write."""
_LEAST_CPU = 0.02
"""The share of a core. With less it is starved, not busy."""
_GLANCE_SECONDS = 0.05
_GLANCE_GAP = 0.01
_GLANCE_SHARE = 0.03
"""Of a campaign's time."""


async def stays_busy(pid: int, seconds: float) -> bool:
    if not usage.wants_cpu(pid):
        return False
    deadline, used = trio.current_time() + seconds, usage.cpu_seconds(pid)
    samples, idle = 1, 0
    while trio.current_time() < deadline:
        await trio.sleep(_SAMPLE_SECONDS)
        samples += 1
        idle += not usage.wants_cpu(pid)
        if idle > _MOST_IDLE * samples:
            return False
    return usage.cpu_seconds(pid) - used > _LEAST_CPU * seconds


class CpuWatch:
    """Looks between cases, as often as costs next to nothing."""

    def __init__(self) -> None:
        self._due = 0.0

    async def glance(self, pid: int) -> bool:
        started = trio.current_time()
        if started < self._due:
            return False
        if await stays_busy(pid, _GLANCE_SECONDS):
            return True
        now = trio.current_time()
        self._due = now + max(_GLANCE_GAP, (now - started) / _GLANCE_SHARE)
        return False
