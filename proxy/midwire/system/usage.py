"""How much memory and CPU a process and its descendants use. Only Linux says."""

import contextlib
import re
import time

from .process_tree import family, read_proc, threads

_SIZES = re.compile(r"^(VmHWM|VmRSS|VmSwap|RssShmem):\s*(\d+) kB", re.MULTILINE)


class MemoryGauge:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._most_shared = 0

    def peak(self) -> int:
        """The most bytes that any one process has held. A sum would count a fork's pages twice.

        Shared memory is left out, as a campaign's coverage is there and a replay has none.
        """
        return max(map(self._peak_of, family(self._pid)))

    def total(self) -> int:
        """Only its growth has a meaning. It shows even beside a larger process that is still."""
        return sum(map(self._peak_of, family(self._pid)))

    def _peak_of(self, pid: int) -> int:
        found = _SIZES.findall(read_proc(f"{pid}/status"))
        sizes = {name: int(kibibytes) << 10 for name, kibibytes in found}
        if len(sizes) < 4:  # it has exited
            return 0
        self._most_shared = max(self._most_shared, sizes["RssShmem"])
        now = sizes["VmRSS"] - sizes["RssShmem"] + sizes["VmSwap"]
        return max(now, sizes["VmHWM"] - self._most_shared)


def wants_cpu(pid: int) -> bool:
    """Whether a thread runs or waits for a core. Unlike CPU time, other load does not hide that."""
    for member in family(pid):
        for thread in threads(member):
            after_name = read_proc(f"{member}/task/{thread}/stat").rpartition(")")[2]
            if after_name.startswith(" R"):
                return True
    return False


def cpu_seconds(pid: int) -> float:
    seconds = 0.0
    for member in family(pid):
        with contextlib.suppress(OSError):
            seconds += time.clock_gettime(~member << 3 | 2)  # as clock_getcpuclockid makes it
    return seconds
