"""A capture that grows on disk while the traffic goes on."""

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from loguru import logger

from ..errors import UsageError
from ..options import FileName
from ..pipeline.message import Item
from ..pipeline.pipeline import Pipeline
from . import files
from .formats import FOREIGN
from .line import encode
from .secrets_file import encode_secrets, heading
from .serializer import Serializer, header_for


class Recorder:
    """Appends items to a `.jsonl` capture, and their secrets to FILE.secrets. Raises UsageError.

    A file that is to be overwritten stays as it is until the first `flush`.
    """

    def __init__(
        self,
        path: FileName,
        pipeline: Pipeline,
        *,
        overwrite: bool = False,
        notes: Mapping[str, Any] | None = None,
    ) -> None:
        self.path = Path(path)
        self.is_empty = True
        if self.path.suffix.lower() in FOREIGN:
            raise UsageError(
                f"cannot record straight to {self.path.suffix}; record "
                f"{self.path.with_suffix('.jsonl')}, then run `midwire convert` on it"
            )
        files.check_free(self.path, overwrite)
        self._replaces = self.path.is_file()
        self._is_stream = self.path.exists() and not self._replaces
        self.header = header_for(pipeline, notes or {})
        self._serializer = Serializer()
        self._file: BinaryIO | None = None
        self._secrets_file: BinaryIO | None = None
        self._unwritten = bytearray(encode([self.header]))
        self._unwritten_secrets = bytearray()
        self._has_secrets, self._made_way = False, self._is_stream
        if not self._replaces:
            with files.explained("write", self.path):
                self._file = files.create(self.path)
                try:
                    _drain(self._unwritten, self._file)
                except OSError:
                    self.abandon()
                    raise

    @property
    def backlog(self) -> int:
        """The bytes that `flush` has yet to write."""
        return len(self._unwritten) + len(self._unwritten_secrets)

    def add(self, items: Iterable[Item]) -> None:
        lines, true = self._serializer.lines(items)
        self.is_empty = self.is_empty and not lines
        if true and not self._has_secrets:
            self._has_secrets = True
            if self._is_stream:
                logger.warning("{} is no regular file, so its secrets are not kept", self.path)
            else:
                self._unwritten_secrets += heading(self.header.id)
        if true and not self._is_stream:
            self._unwritten_secrets += encode_secrets(lines, true)
        self._unwritten += encode(lines)

    def flush(self) -> None:
        """Raises OSError, and may then be called again: nothing is lost or written twice."""
        if self._file is None:
            self._file = files.create(self.path, replace=True)
        if not self._made_way:
            files.clear_secrets(self.path, replaced=self._replaces)
            self._made_way = True
        if self._unwritten_secrets:  # first, so that no line on disk ever lacks its secret
            self._secrets_file = self._secrets_file or files.create(files.secrets_path(self.path))
            _drain(self._unwritten_secrets, self._secrets_file)
        _drain(self._unwritten, self._file)

    def close(self) -> None:
        for file in filter(None, (self._file, self._secrets_file)):
            file.close()

    def abandon(self) -> None:
        """Close a capture that is still empty, and leave the disk as it was found."""
        self.close()
        if not self._replaces and self.path.is_file():
            with contextlib.suppress(OSError):
                self.path.unlink()


def _drain(data: bytearray, file: BinaryIO) -> None:
    while data:
        del data[: file.write(data)]
