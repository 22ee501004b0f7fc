"""Messages and events as JSON, the same in every command."""

import json
import math
from collections.abc import Iterable
from typing import Any

from ..fields.paths import ABSENT, format_path
from ..pipeline.message import Change, Event, Item, Message
from .events import describe_event

_encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def jsonable(value: Any) -> Any:
    """`value` with a spelling for all that JSON lacks. Bytes are `{"$bin": HEX}`."""
    if isinstance(value, dict):
        return {
            key if isinstance(key, str) else repr(key): jsonable(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, bytes | bytearray):
        return {"$bin": value.hex()}
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": json.dumps(value)}
    return value if value is None or isinstance(value, str | int | float) else repr(value)


def from_jsonable(value: Any) -> Any:
    match value:
        case {"$bin": str(digits)} if len(value) == 1 and not digits.strip("0123456789abcdef"):
            return value if len(digits) % 2 else bytes.fromhex(digits)
        case {"$float": "NaN" | "Infinity" | "-Infinity" as name} if len(value) == 1:
            return float(name)
        case dict():
            return {key: from_jsonable(item) for key, item in value.items()}
        case list():
            return [from_jsonable(item) for item in value]
    return value


def change_as_json(change: Change) -> dict[str, Any]:
    """`old` or `new` is left out where a field was added or removed."""
    values = {"old": change.old, "new": change.new}
    present = {key: jsonable(value) for key, value in values.items() if value is not ABSENT}
    return {"path": format_path(change.path), **present, "by": change.by}


def as_json(item: Item) -> dict[str, Any]:
    """The JSON object for `item`, without its secrets. `fields` may still need `jsonable`."""
    item = item.redacted()
    entry: dict[str, Any] = {"time": round(item.time, 6), "conn": item.connection.id}
    if item.sender:
        entry["from"] = item.sender
    if isinstance(item, Event):
        entry |= {"event": item.kind, "text": describe_event(item)}
        if item.undelivered:
            entry["undelivered"] = item.undelivered
        return entry
    entry["name"] = item.name
    entry["fields"] = item.view
    if error := item.error:
        entry["error"] = str(error)
        entry["field"], entry["offset"] = error.field, error.offset
        entry["hex"] = item.data.hex()
    if notes := [*item.notes, *item.remarks]:
        entry["notes"] = notes
    _add_disposition(entry, item)
    return entry


def _add_disposition(entry: dict[str, Any], message: Message) -> None:
    if message.changes:
        entry["changes"] = [change_as_json(change) for change in message.changes]
    if message.dropped:
        entry["dropped"] = True
    if message.undelivered:
        entry["undelivered"] = message.undelivered
    if message.injected:
        entry["injected"] = True
    if message.by:
        entry["by"] = message.by


class JsonFormat:
    def render(self, items: Iterable[Item]) -> str:
        lines = []
        for item in items:
            lines.append(self._line(as_json(item)) + "\n")
            if isinstance(item, Message):
                item.forget_fields()
        return "".join(lines)

    def _line(self, entry: dict[str, Any]) -> str:
        try:
            return _encode(entry)
        except (TypeError, ValueError):  # the walk is dear, and most messages need none
            return _encode(jsonable(entry))
