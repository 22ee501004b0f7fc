"""Noticing that a file was saved, and waiting until the save is over.

A save is no single step. An editor empties the file and writes it in pieces, or removes it and puts
another in its place. What is there meanwhile may well be valid: an empty rules file has no rules.
So a change counts only once the file has held still, and for longer the less finished it looks.
The waits have an end, since a user may really empty a file, or a program keep it open.
"""

import os
import stat
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import trio

from ..system.open_files import is_being_written

_POLL_SECONDS = 0.1
_SHORTER_SECONDS = 0.7
_EMPTY_SECONDS = 1.5
_STILL_OPEN_SECONDS = 10


class _FileVersion(NamedTuple):
    size: int = 0
    modified: int = 0
    inode: int = 0


_NO_FILE = _FileVersion()


class Watch:
    """Remembers how `paths()` look now. Make it before reading them, or a save may be missed."""

    def __init__(self, paths: Callable[[], Iterable[Path]]) -> None:
        self._paths = paths
        self._known = self._look()

    def include_new_paths(self) -> None:
        self._known = self._look() | self._known

    def has_changed(self) -> bool:
        """Ask after reading the files: if so, another save has begun, and was read in part."""
        return not self._look().items() <= self._known.items()

    async def wait_for_save(self) -> None:
        """Return once a file has changed and its save is over."""
        previous, since = self._known, trio.current_time()
        while True:
            await trio.sleep(_POLL_SECONDS)
            current = self._look()
            if current != previous:
                previous, since = current, trio.current_time()
                continue
            changed = current.items() - self._known.items()
            waits = [self._seconds_to_hold_still(path, version) for path, version in changed]
            if waits and trio.current_time() - since >= max(waits):
                self._known = current
                return

    def _seconds_to_hold_still(self, path: Path, version: _FileVersion) -> float:
        if version != _NO_FILE and is_being_written(path):
            return _STILL_OPEN_SECONDS
        if not version.size:
            return _EMPTY_SECONDS
        if version.size < self._known.get(path, _NO_FILE).size:
            return _SHORTER_SECONDS
        return 0

    def _look(self) -> dict[Path, _FileVersion]:
        return {path: _version(path) for path in self._paths()}


def _version(path: Path) -> _FileVersion:
    try:
        status = os.stat(path)
    except OSError:
        return _NO_FILE
    if not stat.S_ISREG(status.st_mode):
        return _NO_FILE  # a pipe, as from `--rules <(...)`, would be empty when read again
    return _FileVersion(status.st_size, status.st_mtime_ns, status.st_ino)
