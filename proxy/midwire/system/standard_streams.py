"""Standard output and error that remember a failed write, and do not raise it.

An exception would surface wherever something happened to print: inside click, in a user's plugin,
or after the command has ended. This way a command finishes, and its failure is told in one place.
"""

import io
import os
import select
import sys
from typing import Any, TextIO

__all__ = ["STDERR", "STDOUT", "guard_standard_streams", "write_failure"]

STDOUT, STDERR = 1, 2

_failures: dict[int, OSError] = {}


def guard_standard_streams() -> None:
    """Replace `sys.stdout` and `sys.stderr`. Call it before any file is opened."""
    # The next file or socket would take the number of a closed stream, and get its text.
    # Held open for reading, the number stays taken and each write to it still fails.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= STDERR:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdin = sys.stdin or open(0, closefd=False)  # noqa: SIM115
    sys.stdout = _guarded(STDOUT, sys.stdout)
    sys.stderr = _guarded(STDERR, sys.stderr)


def write_failure(descriptor: int) -> OSError | None:
    """Why text for STDOUT or STDERR was lost, if any was."""
    return _failures.get(descriptor)


def write_some(descriptor: int, data: bytes | memoryview) -> int:
    """`os.write`, which also waits if a parent process left the descriptor non-blocking."""
    while True:
        try:
            return os.write(descriptor, data)
        except BlockingIOError:
            select.select([], [descriptor], [])


class _GuardedFile(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return write_some(self.fileno(), data)
        except OSError as error:
            _failures.setdefault(self.fileno(), error)
            return len(data)


def _guarded(descriptor: int, old: TextIO | None) -> TextIO:
    is_unbuffered = getattr(old, "write_through", False)
    return io.TextIOWrapper(
        io.BufferedWriter(_GuardedFile(descriptor, "w", closefd=False)),
        encoding=old.encoding if old else "utf-8",
        errors="backslashreplace",
        line_buffering=is_unbuffered or descriptor == STDERR or os.isatty(descriptor),
    )
