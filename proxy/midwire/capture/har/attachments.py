"""Playwright's other layouts: a zip of the HAR and its bodies, or bodies in files beside it.

In both, a WebSocket's messages are a file of JSON Lines that `response.content._file` names.
"""

import json
import zipfile
import zlib
from typing import Any

from .. import json_document
from ..source import Source

_WHAT = "a HAR file"


def load(source: Source) -> Any:
    """The HAR, with the messages of each attached file put in its entry."""
    if not source.kept:
        is_zip = source.file.read(2) == b"PK"
        source.file.seek(0)
        try:
            source.kept.append(_load_zip(source) if is_zip else _load_plain(source))
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise source.error(f"cannot unpack it: {error}") from None
    return source.kept[0]


def _load_plain(source: Source) -> Any:
    document = json_document.parse(source, source.file, _WHAT)
    folder = source.path.resolve().parent
    for entry, name in _attachments(document):
        path = (folder / name).resolve()
        # A HAR from a stranger must not bring in a file from elsewhere.
        if path.is_relative_to(folder) and path.is_file():
            json_document.check_size(source, path.stat().st_size, _WHAT)
            entry["_webSocketMessages"] = _messages(source, name, path.read_bytes())
    return document


def _load_zip(source: Source) -> Any:
    with zipfile.ZipFile(source.file) as archive:
        json_document.check_size(source, sum(each.file_size for each in archive.filelist), _WHAT)
        names = set(archive.namelist())
        hars = [name for name in names if name.endswith(".har")]
        if len(hars) != 1:
            raise source.error("a zip file should hold one .har, as Playwright's do")
        with archive.open(hars[0]) as file:
            document = json_document.parse(source, file, _WHAT)
        for entry, name in _attachments(document):
            if name in names:
                entry["_webSocketMessages"] = _messages(source, name, archive.read(name))
    return document


def _attachments(document: Any) -> list[tuple[dict[str, Any], str]]:
    entries = json_document.inside(document, "log", "entries")
    found = {}
    for entry in entries if isinstance(entries, list) else []:
        match entry:
            case {"_resourceType": "websocket", "response": {"content": {"_file": str(name)}}}:
                found[name] = entry
    return [(entry, name) for name, entry in found.items()]


def _messages(source: Source, name: str, content: bytes) -> list[Any]:
    try:
        return [json.loads(line) for line in content.splitlines() if line.strip()]
    except (ValueError, RecursionError):
        raise source.error(f"its attachment {name!r} is not JSON Lines") from None
