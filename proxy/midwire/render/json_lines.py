"""Messages and events as JSON, the same in every command."""

import json
from collections.abc import Iterable
from itertools import chain, repeat
from math import isfinite
from typing import Any

import msgspec

from ..fields.paths import ABSENT, format_path
from ..pipeline.message import Change, Event, Item, Message
from .events import describe_event

_PLAIN = frozenset({str, int, bool, type(None)})
_encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def jsonable(value: Any) -> Any:
    """`value` with a spelling for all that JSON lacks. Bytes are `{"$bin": HEX}`."""
    if isinstance(value, dict):
        record = {}
        for key, item in value.items():
            kind = type(item)
            is_plain = kind in _PLAIN or (kind is float and isfinite(item))
            name = key if type(key) is str else _name_of(key, value)
            record[name] = item if is_plain else jsonable(item)
        return record
    if isinstance(value, list | tuple):
        return [item if type(item) in _PLAIN else jsonable(item) for item in value]
    if isinstance(value, bytes | bytearray):
        return {"$bin": value.hex()}
    if isinstance(value, float) and not isfinite(value):
        return {"$float": json.dumps(value)}
    return value if value is None or isinstance(value, str | int | float) else repr(value)


def _name_of(key: Any, record: dict[Any, Any]) -> str:
    """JSON's keys are all text, so a key 1 is named "1", or "[1]" beside a key "1"."""
    if isinstance(key, str):
        return key
    name = json.dumps(key) if key is None or isinstance(key, bool) else repr(key)
    while name in record:
        name = f"[{name}]"
    return name


def from_jsonable(value: Any, like: Any = None) -> Any:
    """The reverse of `jsonable`. Keys that are not text come back where `like` has them."""
    match value:
        case {"$bin": str(digits)} if len(value) == 1 and not digits.strip("0123456789abcdef"):
            return value if len(digits) % 2 else bytes.fromhex(digits)
        case {"$float": "NaN" | "Infinity" | "-Infinity" as name} if len(value) == 1:
            return float(name)
        case dict():
            like = like if isinstance(like, dict) else {}
            keys = {_name_of(key, like): key for key in like if not isinstance(key, str)}
            pairs = ((keys.get(name, name), item) for name, item in value.items())
            return {key: from_jsonable(item, like.get(key)) for key, item in pairs}
        case list():
            likes = chain(like if isinstance(like, list) else [], repeat(None))
            return list(map(from_jsonable, value, likes))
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


def _as_line(entry: dict[str, Any]) -> str:
    """msgspec is far quicker, but blurs what JSON lacks and escapes too little for a terminal.

    Reading its text back shows that sooner than a walk through the fields would.
    """
    try:
        line = msgspec.json.encode(entry)
        if line.isascii() and b"\x7f" not in line and msgspec.json.decode(line) == entry:
            return msgspec.json.format(line, indent=0).decode() + "\n"
    except (TypeError, ValueError, OverflowError, msgspec.MsgspecError):
        pass
    return _encode(jsonable(entry)) + "\n"


class JsonFormat:
    def render(self, items: Iterable[Item]) -> str:
        lines = []
        for item in items:
            lines.append(_as_line(as_json(item)))
            if isinstance(item, Message):
                item.forget_fields()
        return "".join(lines)
