"""Reading a capture more than once, even if it comes through a pipe or gzipped."""

import gzip
import io
import os
import shutil
import tempfile
import weakref
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import UsageError
from .files import explained

_GZIP = b"\x1f\x8b"
_STDIN = 0


class InputFile:
    """What is no plain file is first copied to one that has no name, and so cannot be left over."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._copy: BinaryIO | None = None
        is_stdin = str(path) == "-"
        with explained("read", path), open(os.dup(_STDIN) if is_stdin else path, "rb") as file:
            is_packed = file.peek(len(_GZIP)).startswith(_GZIP)
            if is_packed or is_stdin or not path.is_file():
                self._copy = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this)
                weakref.finalize(self, self._copy.close)
                try:
                    plain = gzip.GzipFile(fileobj=file) if is_packed else file
                    shutil.copyfileobj(plain, self._copy)
                except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                    raise UsageError(f"{path}: cannot unpack it: {error}") from None
                self._copy.flush()

    def open(self) -> BinaryIO:
        return (
            io.BufferedReader(_SharedFileReader(self._copy)) if self._copy else self.path.open("rb")
        )


class _SharedFileReader(io.RawIOBase):
    """A position of its own in a file that others read too."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._position = file, 0

    def fileno(self) -> int:
        return self._file.fileno()

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_CUR:
            offset += self._position
        elif whence == os.SEEK_END:
            offset += os.fstat(self.fileno()).st_size
        self._position = offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        size = os.preadv(self.fileno(), [buffer], self._position)
        self._position += size
        return size
