"""Writing a whole capture at once, in the format that its extension names."""

import itertools
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, cast

from loguru import logger
from msgspec import structs

from ..errors import UsageError, suggest
from ..options import FileName
from ..pipeline.message import Item
from ..pipeline.pipeline import Pipeline
from . import files, formats, jsonl
from .input_file import InputFile
from .line import Header, Line, encode
from .recorder import Recorder
from .secrets_file import digest, restored
from .source import Source

_BYTES_AT_ONCE = 1 << 18
_MOST_BYTES_AT_ONCE = 1 << 23
_BOOKKEEPING = 512


def write_capture(
    path: FileName,
    items: Iterable[Item],
    *,
    overwrite: bool = False,
    pipeline: Pipeline | None = None,
    notes: Mapping[str, Any] | None = None,
) -> None:
    """Write all of `items` or nothing, with their secrets in FILE.secrets. Raises UsageError.

    A batch may be given whole or as its parts. The protocol and the options are those of
    `pipeline`, or else of the first item's own. `notes` is any JSON, kept for `Capture.notes`.
    """
    path, items = Path(path), iter(items)
    _check_name(path)
    files.check_free(path, overwrite)
    if pipeline is None:
        if (first := next(items, None)) is None:
            raise UsageError(f"there is nothing to write to {path}")
        pipeline, items = cast(Pipeline, first.connection.pipeline), itertools.chain([first], items)
    with (
        files.explained("write", path),
        tempfile.TemporaryDirectory(prefix=".midwire-", dir=path.parent) as folder,
    ):
        draft = Path(folder, "draft.jsonl")
        with closing(Recorder(draft, pipeline, notes=notes)) as recorder:
            while some := _next_few(items):
                recorder.add(some)
                recorder.flush()
            recorder.flush()
        if (suffix := path.suffix.lower()) != draft.suffix:
            try:
                draft = _export(draft, recorder.header, suffix)
            except ValueError as error:
                raise UsageError(f"cannot write {path}: {error}") from None
        files.check_free(path, overwrite)
        files.clear_secrets(path, replaced=path.exists())
        if files.secrets_path(draft).exists():
            files.secrets_path(draft).replace(files.secrets_path(path))
        draft.replace(path)


def _next_few(items: Iterator[Item]) -> list[Item]:
    """The next items to write. An `open` waits for the first bytes, which may show WebSocket."""
    some: list[Item] = []
    silent: set[int] = set()
    size = 0
    for item in items:
        # A part does not keep its batch alive, and the producer may be about to let go of it.
        whole = getattr(item, "batch", None) or item
        some.append(whole)
        size += len(whole.data) + _BOOKKEEPING
        if item.kind == "open":
            silent.add(item.connection.id)
        else:
            silent.discard(item.connection.id)
        if size > (_MOST_BYTES_AT_ONCE if silent else _BYTES_AT_ONCE):
            break
    return some


def _check_name(path: Path) -> None:
    suffix, choices = path.suffix.lower(), ", ".join(formats.WRITABLE)
    if suffix in formats.FOREIGN and suffix not in formats.WRITABLE:
        raise UsageError(f"midwire reads {suffix} files but cannot write them; it writes {choices}")
    if suffix not in formats.WRITABLE:
        raise UsageError(
            f"{path} does not end in a known format; {suggest(suffix, formats.WRITABLE)}"
        )
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise UsageError(f"cannot write {path}: it is not a regular file")


def _export(draft: Path, header: Header, suffix: str) -> Path:
    """A foreign file has no room to mark its blanks, so its secrets file holds every line."""
    foreign = draft.with_suffix(suffix)
    with files.create(foreign) as file, _lines(draft) as lines:
        formats.write(lines, file, suffix)
    if files.secrets_path(draft).exists():
        with foreign.open("rb") as file:
            heading = structs.replace(header, midwire="secrets", id=digest(file))
        with (
            files.create(files.secrets_path(foreign)) as file,
            _lines(draft) as lines,
        ):
            lines = restored(lines, InputFile(files.secrets_path(draft)), logger.warning)
            file.writelines(encode([line]) for line in itertools.chain([heading], lines))
    return foreign


@contextmanager
def _lines(draft: Path) -> Iterator[Iterator[Line]]:
    with draft.open("rb") as file:
        yield jsonl.read(Source(draft, file, logger.warning))
