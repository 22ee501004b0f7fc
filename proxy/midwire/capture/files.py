"""Creating captures on disk: private, and never over another file unasked."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from loguru import logger

from ..errors import UsageError, explain
from ..system.file_lock import is_locked

PRIVATE_MODE = 0o600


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


def in_use(path: Path) -> UsageError:
    return UsageError(f"{path} is being recorded by another run; stop it, or choose another name")


def check_free(path: Path, overwrite: bool) -> None:
    with explained("write", path):
        if path.is_dir():
            raise UsageError(f"{path} is a folder; name a file, such as {path / 'game.jsonl'}")
        for each in path, secrets_path(path):
            if is_locked(each):
                raise in_use(each)
        if path.is_file() and not overwrite:
            raise UsageError(f"{path} already exists; choose another name, or add --overwrite")
        if path.exists() and not os.access(path, os.W_OK):
            raise UsageError(f"cannot write {path}: permission denied")


def create(path: Path) -> BinaryIO:
    """A new file that only its owner can read."""
    return open(path, "xb", opener=open_private)


def open_private(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, PRIVATE_MODE)


def clear_secrets(capture: Path, *, replaced: bool) -> None:
    """Make way for a new capture's secrets. Those of one that was moved away are kept."""
    old = secrets_path(capture)
    if replaced:
        old.unlink(missing_ok=True)
    elif os.path.lexists(old):
        names = (capture.with_name(f"{capture.name}.{n}.secrets") for n in itertools.count(1))
        old.rename(aside := next(name for name in names if not os.path.lexists(name)))
        logger.info("{} belongs to an earlier capture, and is now {}", old, aside.name)
