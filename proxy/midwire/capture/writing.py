"""Writing a whole capture at once, in the format that its extension names."""

import itertools
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..message import Item
from ..options import FileName
from ..pipeline import Pipeline
from . import files
from .recorder import Recorder

_FLUSH_BYTES = 1 << 18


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
    files.check_free(path, overwrite)
    first = list(itertools.islice(items, 1))
    if pipeline is None:
        if not first:
            raise UsageError(f"there is nothing to write to {path}")
        pipeline = first[0].connection.pipeline
    with (
        files.explained("write", path),
        tempfile.TemporaryDirectory(prefix=".midwire-", dir=path.parent) as folder,
    ):
        draft = Path(folder, path.name)
        recorder = Recorder(draft, pipeline, notes=notes)
        try:
            for item in itertools.chain(first, items):
                recorder.add((item,))
                if recorder.backlog > _FLUSH_BYTES:
                    recorder.flush()
            recorder.flush()
        finally:
            recorder.close()
        files.check_free(path, overwrite)
        files.clear_secrets(path, replaced=path.exists())
        if files.secrets_path(draft).exists():
            files.secrets_path(draft).replace(files.secrets_path(path))
        draft.replace(path)
