"""Creating captures on disk: private, and never over another file unasked."""

import contextlib
import itertools
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from loguru import logger

from ..errors import UsageError, explain


def secrets_path(capture: Path) -> Path:
    return capture.with_name(f"{capture.name}.secrets")


@contextlib.contextmanager
def explained(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(f"cannot {verb} {path}: {explain(error)}") from None


def check_free(path: Path, overwrite: bool) -> None:
    with explained("write", path):
        if path.is_dir():
            raise UsageError(f"{path} is a folder; name a file, such as {path / 'game.jsonl'}")
        if path.is_file() and not overwrite:
            raise UsageError(f"{path} already exists; choose another name, or add --overwrite")
        if path.exists() and not os.access(path, os.W_OK):
            raise UsageError(f"cannot write {path}: permission denied")


def create(path: Path, *, replace: bool = False, buffered: bool = False) -> BinaryIO:
    """A file that only its owner can read. A device or a pipe is used as it is."""
    flags = os.O_TRUNC if replace or (path.exists() and not path.is_file()) else os.O_EXCL
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o600)
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        with contextlib.suppress(PermissionError):  # FAT and some mounts have no modes
            os.fchmod(descriptor, 0o600)
    return open(descriptor, "wb", buffering=-buffered)


def clear_secrets(capture: Path, *, replaced: bool) -> None:
    """Make way for a new capture's secrets. Those of one that was moved away are kept."""
    old = secrets_path(capture)
    if replaced:
        old.unlink(missing_ok=True)
    elif os.path.lexists(old):
        names = (capture.with_name(f"{capture.name}.{n}.secrets") for n in itertools.count(1))
        old.rename(aside := next(name for name in names if not os.path.lexists(name)))
        logger.info("{} belongs to an earlier capture, and is now {}", old, aside.name)
