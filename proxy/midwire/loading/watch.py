"""Noticing that a file was saved."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import trio

_POLL_SECONDS = 0.1


class Watch:
    """Remembers how `paths()` look now. Make it before reading them, or a save may be missed."""

    def __init__(self, paths: Callable[[], Iterable[Path]]) -> None:
        self._paths = paths
        self._known = self._look()

    def include_new_paths(self) -> None:
        self._known = self._look() | self._known

    async def wait_for_save(self) -> None:
        """Return once a file has changed and then held still: editors save in several steps."""
        previous = self._known
        while True:
            await trio.sleep(_POLL_SECONDS)
            current = self._look()
            if current == previous and not current.items() <= self._known.items():
                self._known = current
                return
            previous = current

    def _look(self) -> dict[Path, object]:
        return {path: _signature(path) for path in self._paths()}


def _signature(path: Path) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
