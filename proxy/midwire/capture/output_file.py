"""One file of a recording: locked, only appended to, and watched for what others do to it.

Writing to a file that was deleted succeeds, so each flush looks at the file's name too. Such a file
lives on while it is open, and `copy_to` gets all of it back. One that was overwritten in place has
lost its start and is somebody else's now, so the rest goes to a temporary file.
"""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO

from ..system.file_lock import try_lock
from . import files


class OutputFile:
    """Raises OSError. After a failed `flush`, nothing is lost or written twice."""

    def __init__(self, path: Path, header: bytes) -> None:
        self.path = path
        self.unwritten = bytearray(header)
        self.is_stream = path.exists() and not path.is_file()
        """Whether it is a device or a pipe, which is written as it is."""
        self.lost_its_start = False
        self._header = header
        self._file: BinaryIO | None = None

    def open(self, *, replace: bool = False) -> BinaryIO:
        """Claim the file. What it holds stays until the first `flush`. Raises UsageError too."""
        if self.is_stream:
            self._file = open(self.path, "wb", buffering=0)  # noqa: SIM115
            return self._file
        flags = os.O_RDWR if replace else os.O_RDWR | os.O_CREAT | os.O_EXCL
        file = os.fdopen(files.open_private(str(self.path), flags), "r+b", buffering=0)
        if not try_lock(file.fileno()):
            file.close()
            raise files.in_use(self.path)
        self._file = file
        return file

    @property
    def is_displaced(self) -> bool:
        """Whether `path` has stopped leading to what is being written."""
        if self._file is None or self.is_stream:
            return False
        try:
            return not os.path.samestat(self.path.stat(), os.fstat(self._file.fileno()))
        except OSError:
            return True

    def is_whole_at(self, path: Path) -> bool:
        return path == self.path and not (self.is_displaced or self.unwritten)

    def flush(self) -> None:
        file = self._file or self.open()
        if not self.is_stream:
            file = self._ready_to_append(file)
        while self.unwritten:
            del self.unwritten[: file.write(self.unwritten)]

    def copy_to(self, path: Path) -> None:
        with files.create(path) as copy:
            if self._file:
                self._file.seek(0)
                shutil.copyfileobj(self._file, copy)
            copy.write(self.unwritten)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _ready_to_append(self, file: BinaryIO) -> BinaryIO:
        written = file.tell()
        if not written:
            with contextlib.suppress(PermissionError):  # FAT and some mounts have no modes
                os.fchmod(file.fileno(), files.PRIVATE_MODE)
            file.truncate()
        elif os.fstat(file.fileno()).st_size != written:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            file.close()
            self.lost_its_start = True
            self.unwritten[:0] = self._header
            return self._file
        return file
