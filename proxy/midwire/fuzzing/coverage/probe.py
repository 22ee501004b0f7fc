"""The memory in which a target counts its edges, and the environment that tells it so.

Every target is offered it, and one that is not instrumented takes no notice. So no command is run
to ask, and a wrapper script makes no difference. For the same reason the size of the target's map
is unknown: the segment is large, and only as much of it is read as the target has touched.
"""

import contextlib
import enum
import os
import re
from pathlib import Path
from typing import Self

from loguru import logger

from ...errors import explain
from ...system.shared_memory import SharedMemory
from .comparisons import LOG_BYTES, Comparison, UnknownLayout, read_comparisons
from .hook import midwire_coverage as hook
from .reach import Trace, trace_of

HOW_TO_GET_COVERAGE = (
    "build the target with afl-clang-fast, or run it on Python 3.12 or newer without -E, -I or -S"
)
_HOOK_FOLDER = str(Path(hook.__file__).parent)
_SETS_PYTHON_PATH = re.compile(r"\bPYTHONPATH=")
_LOOK_AHEAD = 256 << 10
_READS_PER_SURVEY = 256


class CoverageSource(enum.Enum):
    AFL = "AFL++"
    PYTHON = "Python"


class CoverageProbe:
    """One for each job. Where the system gives no shared memory, it reads as empty."""

    def __init__(self) -> None:
        self._edges: SharedMemory | None = None
        self._operands: SharedMemory | None = None
        self._constants: SharedMemory | None = None
        self._source: CoverageSource | None = None
        self._extent = self._reads = self._refusals = 0
        self._reads_operands = True
        try:
            # Root's target may run as another user. Counts give nothing away, but operands may.
            self._edges = SharedMemory(hook.PYTHON_MARK + 1, 0o666 if os.geteuid() == 0 else 0o600)
            self._constants = SharedMemory(hook.CONSTANT_SLOTS * hook.SLOT_BYTES, 0o600)
            self._operands = SharedMemory(LOG_BYTES, 0o600)
        except OSError as error:
            logger.warning("cannot share memory with the target for coverage: {}", explain(error))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for segment in self._edges, self._operands, self._constants:
            if segment:
                segment.close()
        self._edges = self._operands = self._constants = None

    # For starting the target.

    def environment(self) -> dict[str, str]:
        if not (self._edges and self._constants):
            return {}
        variables = {
            "__AFL_SHM_ID": str(self._edges.id),
            "AFL_MAP_SIZE": str(hook.MAP_BYTES),
            hook.SEGMENTS: f"{self._edges.id} {self._constants.id}",
            "MIDWIRE_HOOK": _HOOK_FOLDER,
            "PYTHONPATH": os.pathsep.join(filter(None, [_HOOK_FOLDER, os.getenv("PYTHONPATH")])),
        }
        if self._operands:
            variables["__AFL_CMPLOG_SHM_ID"] = str(self._operands.id)
        return variables

    def command(self, command: str) -> str:
        """A command that sets PYTHONPATH would drop the hook from it."""
        if not self._constants:
            return command
        return _SETS_PYTHON_PATH.sub('PYTHONPATH="$MIDWIRE_HOOK":', command)

    def give_way(self, output: str) -> bool:
        """The target exited as it started. True if that was our doing, and is now mended.

        AFL++'s runtime exits if it cannot attach: as another user, or in a sandbox.
        """
        if self._edges and ("shmat for map" in output or "shm_open() failed" in output):
            logger.warning("the target cannot reach midwire's shared memory, so it has no coverage")
            self.__exit__()
            return True
        if not (self._operands and "shmat for cmplog" in output):
            return False
        self._refusals += 1
        if self._refusals == 1:
            with contextlib.suppress(KeyError):
                self._operands.give_to("nobody")
        else:
            logger.warning("the target runs as another user, so its comparisons are not read")
            self._operands.close()
            self._operands = None
        return True

    # For each case.

    @property
    def source(self) -> CoverageSource | None:
        """Known once the target has started."""
        if self._edges and not self._source:
            if self._edges.view[0]:  # AFL++'s runtime sets this as it attaches
                self._source = CoverageSource.AFL
            elif self._edges.view[hook.PYTHON_MARK]:
                self._source = CoverageSource.PYTHON
        return self._source

    def clear(self) -> None:
        if self._edges and self.source:
            self._edges.zero(self._extent or self._measure(self._edges))

    def read(self) -> Trace:
        """What the target has run since `clear`; 0 without coverage."""
        return trace_of(self.counts())

    def counts(self) -> bytes:
        """How often it has passed each edge."""
        if not (self._edges and self.source):
            return b""
        return bytes(self._edges.view[1 : self._measure(self._edges)])

    def _measure(self, edges: SharedMemory) -> int:
        """Looking at all of the segment takes longer than many a case, so that is done seldom."""
        stop = min(self._extent + _LOOK_AHEAD, hook.MAP_BYTES)
        if self._reads < 16 or self._reads % _READS_PER_SURVEY == 0:
            stop = hook.MAP_BYTES
        self._reads += 1
        self._extent = edges.touched_until(self._extent, stop)
        return self._extent

    # For the few cases that are kept: these take milliseconds.

    def clear_comparisons(self) -> None:
        if self._operands:
            self._operands.discard()

    def comparisons(self) -> list[Comparison]:
        """Those since `clear_comparisons`; none unless the build logs them."""
        operands = self._operands
        if not (operands and self._reads_operands and operands.touched_until(0, 1 << 20)):
            return []
        try:
            return read_comparisons(operands.view)
        except UnknownLayout:
            logger.warning("the target's comparisons are not read: its AFL++ is unlike 4.04c")
            self._reads_operands = False
            return []

    def constants(self) -> list[int | bytes]:
        """The numbers and short strings in the Python functions that have run so far."""
        if self._constants and self.source:
            return hook.read_constants(self._constants.view)
        return []
