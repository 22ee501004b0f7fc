"""Advisory locks that mark a file as being written.

A lock is on the file and not on its name, so it holds through every link, and it ends with the
process, so that none is left over after `kill -9`. On a file system without locks, all succeed.
"""

import fcntl
from pathlib import Path


def try_lock(descriptor: int) -> bool:
    """Lock an open file until it is closed. False if somebody else has it locked."""
    return _try_flock(descriptor, fcntl.LOCK_EX)


def is_locked(path: Path) -> bool:
    if not path.is_file():  # opening a pipe would wait for its other end
        return False
    try:
        with path.open("rb") as file:
            return not _try_flock(file.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def _try_flock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True
