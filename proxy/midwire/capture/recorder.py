"""A capture that grows on disk while the traffic goes on."""

import contextlib
import itertools
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from loguru import logger

from ..errors import UsageError, explain
from ..options import FileName
from ..pipeline.message import Item
from ..pipeline.pipeline import Pipeline
from . import files
from .formats import FOREIGN
from .line import encode
from .output_file import OutputFile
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
        if self.path.suffix == ".secrets":
            raise UsageError(f"{self.path} is a name for another capture's secrets; choose another")
        files.check_free(self.path, overwrite)
        self.header = header_for(pipeline, notes or {})
        self._serializer = Serializer()
        self._replaces = self.path.is_file()
        self._capture = OutputFile(self.path, encode([self.header]))
        self._secrets: OutputFile | None = None
        self._has_secrets = False
        self._must_clear_secrets = not self._capture.is_stream
        with files.explained("write", self.path):
            self._capture.open(replace=self._replaces)
            if not self._replaces:
                try:
                    self._capture.flush()
                except OSError:
                    self.abandon()
                    raise

    @property
    def backlog(self) -> int:
        """The bytes that `flush` has yet to write."""
        return sum(len(file.unwritten) for file in self._files)

    @property
    def damage(self) -> str:
        """What somebody else has done to the files, if anything."""
        for file in reversed(self._files):
            if file.lost_its_start:
                return f"{file.path} was overwritten during the recording"
            if file.is_displaced:
                return f"{file.path} was deleted, moved or replaced during the recording"
        return ""

    def add(self, items: Iterable[Item]) -> None:
        lines, true = self._serializer.lines(items)
        self.is_empty = self.is_empty and not lines
        if true and not self._has_secrets:
            self._has_secrets = True
            if self._capture.is_stream:
                logger.warning("{} is no regular file, so its secrets are not kept", self.path)
            else:
                self._secrets = OutputFile(files.secrets_path(self.path), heading(self.header.id))
        if true and self._secrets:
            self._secrets.unwritten += encode_secrets(lines, true)
        self._capture.unwritten += encode(lines)

    def flush(self) -> None:
        """Raises OSError, and may then be called again: nothing is lost or written twice."""
        if self._must_clear_secrets:
            files.clear_secrets(self.path, replaced=self._replaces)
            self._must_clear_secrets = False
        for file in self._files:
            file.flush()

    def recover(self) -> str:
        """Write again what `damage` took away, over no other file. Tells where it is."""
        what = "what came after that" if self._capture.lost_its_start else "all of it"
        try:
            path = self._copy_into(self.path.parent)
        except OSError:  # the folder has gone too, or is full
            try:
                path = self._copy_into(Path(tempfile.mkdtemp(prefix="midwire-")))
            except OSError as error:
                return f"it cannot be written again: {explain(error)}"
        return f"{what} is now in {path}"

    def close(self) -> None:
        for file in self._files:
            file.close()

    def abandon(self) -> None:
        """Close a capture that is still empty, and leave the disk as it was found."""
        if not (self._replaces or self._capture.is_stream or self._capture.is_displaced):
            with contextlib.suppress(OSError):
                self.path.unlink()
        self.close()

    @property
    def _files(self) -> list[OutputFile]:
        """The secrets come first, so that no line on disk ever lacks its secret."""
        return [self._secrets, self._capture] if self._secrets else [self._capture]

    def _copy_into(self, folder: Path) -> Path:
        path = folder / self.path.name
        for number in itertools.count(1):
            places = {self._capture: path}
            if self._secrets:
                places[self._secrets] = files.secrets_path(path)
            needed = {file: place for file, place in places.items() if not file.is_whole_at(place)}
            if not any(map(os.path.lexists, needed.values())):
                break
            path = folder / f"{self.path.stem}.recovered-{number}{self.path.suffix}"
        for file, place in needed.items():
            file.copy_to(place)
        return path
