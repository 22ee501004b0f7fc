"""All that the page shows of one redacted message or event."""

import contextlib
import dataclasses
from collections.abc import Iterator
from itertools import islice
from typing import Any

from midwire import (
    ABSENT,
    HIDDEN,
    Change,
    Event,
    FieldPath,
    Item,
    Message,
    UsageError,
    format_path,
    value_at,
    walk,
)
from midwire.fields.shapes import Boolean, Choice, Record, Shape
from midwire.render import describe_event, jsonable, printable, shortened, spans_of

from .spelling import spell
from .time_slicer import TimeSlicer

MOST_FIELDS = 5000
_MOST_CHANGES = 200
_LARGEST_WALK = 1 << 16
_LONGEST_VALUE = 2000
_LONGEST_PATH = 200


async def describe_item(item: Item, state: Any) -> dict[str, Any]:
    if isinstance(item, Message):
        return await describe_message(item, state)
    return _describe_event(item)


async def describe_message(
    message: Message, state: Any, *, for_editing: bool = False
) -> dict[str, Any]:
    """Traffic passes meanwhile, so `message` must be the caller's own copy."""
    slicer, error = TimeSlicer(), message.error
    await slicer.pause()
    places = _places(message)
    paths = list(islice(places, 1 + MOST_FIELDS))
    is_cut = next(places, None) is not None
    # These two walk the whole message in one go, while traffic waits.
    is_huge = is_cut and len(message.data) > _LARGEST_WALK
    spans = {} if is_huge else {span.path: span[1:] for span in spans_of(message)}
    await slicer.pause()
    problems = {} if error or is_huge else dict(message.type.shape.problems(message.view))
    changed = {change.path for change in message.changes}
    hidden = set(message.hidden)
    fields = []
    for path in paths:
        problem = "" if path in hidden else printable(problems.get(path, ""))
        status = {"span": spans.get(path), "changed": path in changed, "problem": problem}
        fields.append(_describe_field(message, path, for_editing) | status)
        if slicer.is_due:
            await slicer.pause()
    if error:
        read = islice(spans.items(), MOST_FIELDS)
        fields = [_describe_span(message, path, span) for path, span in read if path]
    return _describe_head(message) | {
        "name": printable(message.name),
        "doc": message.type.doc,
        "fields": fields,
        "cut_short": is_cut,
        "error": error and {"text": printable(str(error)), "offset": error.offset},
        "changes": [_describe_change(each, message) for each in message.changes[:_MOST_CHANGES]],
        "original": message.original.hex() if message.changes else None,
        "notes": [printable(note) for note in _notes(message)],
        "pictures": _pictures(message, state),
    }


def place_named(name: str, message: Message) -> FieldPath:
    """The page names a field as it was described, since a key need not survive JSON."""
    for path in islice(_places(message), 1 + MOST_FIELDS):
        if _label(path) == name:
            return path
    raise UsageError("this field is gone")


def _label(path: FieldPath) -> str:
    """A long path is cut, as each field under one huge key would repeat that key."""
    cut = tuple(step[:_LONGEST_PATH] if isinstance(step, str | bytes) else step for step in path)
    text = format_path(cut[-_LONGEST_PATH // 8 :])
    if len(text) >= _LONGEST_PATH or len(cut) > _LONGEST_PATH // 8:
        text = f"…{text[-_LONGEST_PATH:]} ({hash(path):x})"
    return printable(text)


def _places(message: Message) -> Iterator[FieldPath]:
    """The message as a whole, and then its fields."""
    yield ()
    yield from (path for path, _ in walk(message.view))


def _describe_head(item: Item) -> dict[str, Any]:
    return {
        "conn": item.connection.id,
        "from": item.sender,
        "time": item.time,
        "hex": item.data.hex(),
    }


def _describe_event(event: Event) -> dict[str, Any]:
    is_head = event.kind in ("request", "response")
    lines = event.data.decode(errors="backslashreplace").strip().splitlines() if is_head else []
    lines = lines or [describe_event(event)]
    if event.undelivered:
        lines.append(f"Undelivered: {event.undelivered}")
    return _describe_head(event) | {
        "name": event.kind,
        "event": True,
        "lines": [printable(line) for line in lines if line],
    }


def _describe_place(path: FieldPath, shape: Shape) -> dict[str, Any]:
    return {
        "name": _label(path[-1:]),
        "path": _label(path),
        "depth": len(path),
        "doc": shape.doc,
    }


def _describe_field(message: Message, path: FieldPath, for_editing: bool) -> dict[str, Any]:
    shape, value = message.type.shape.at(message.view, path), value_at(message.view, path)
    field = _describe_place(path, shape) | {"type": _type_of(shape, value)}
    if any(isinstance(step, int) and step for step in path):
        field["doc"] = ""  # the list's first element has said it
    if for_editing:
        field["removable"] = bool(path) and (
            shape.optional or isinstance(path[-1], int) or type(shape) is Shape
        )
    if isinstance(value, dict | list):
        return field | {"size": len(value), "value": printable(_preview(value))}
    style = "secret" if value == HIDDEN else type(value).__name__
    field |= {"value": _show(shape, value), "style": style}
    if for_editing:
        field["text"] = _editable(shape, value)
        if isinstance(shape, Choice):
            field["choices"] = [spell(choice) for choice in shape.choices]
        elif isinstance(shape, Boolean) or isinstance(value, bool):
            field["choices"] = ["true", "false"]
    return field


def _describe_span(message: Message, path: FieldPath, span: tuple[int, ...]) -> dict[str, Any]:
    """A field that was read before decoding stopped."""
    shape = message.type.shape.at(None, path)
    raw = message.data[span[0] : span[1]]
    value = "" if isinstance(shape, Record) else shortened(repr(raw)[1:], _LONGEST_VALUE)
    return _describe_place(path, shape) | {"type": shape.describe(), "value": value, "span": span}


def _editable(shape: Shape, value: Any) -> str:
    """Text in the grammar's own spelling if it reads that back, as it may percentages by name."""
    if isinstance(value, str) and shape.show is not repr:
        with contextlib.suppress(ValueError):
            if _show(shape, shape.read(shown := _show(shape, value))) == shown:
                return shown
    return spell(value)


def _type_of(shape: Shape, value: Any) -> str:
    is_tag = isinstance(shape, Choice) and len(shape.choices) == 1
    if type(shape) is not Shape and not is_tag:
        return f"{shape.describe()}, computed" if shape.derived else shape.describe()
    names = {dict: "record", str: "text", int: "integer", bool: "boolean", type(None): "null"}
    return names.get(type(value), type(value).__name__)


def _preview(container: dict[Any, Any] | list[Any]) -> str:
    """What stands for a container while it is folded."""
    if isinstance(container, list):
        return "1 item" if len(container) == 1 else f"{len(container):,} items"
    pairs = islice(container.items(), 8)
    return " ".join(
        f"{key!s:.40}={'…' if isinstance(value, dict | list) else spell(value):.40}"
        for key, value in pairs
    )


def _show(shape: Shape, value: Any) -> str:
    if value is ABSENT or value == HIDDEN:
        return HIDDEN if value == HIDDEN else repr(value)
    try:
        plain = value is None or isinstance(value, bool)
        text = spell(value) if plain else shape.show(value)
    except Exception:  # a forced or fuzzed value need not be of the field's type
        text = repr(value)
    return printable(shortened(text, _LONGEST_VALUE))


def _describe_change(change: Change, message: Message) -> dict[str, str]:
    shape = message.type.shape.at(message.view, change.path) if change.path else Shape()
    return {
        "path": _label(change.path) or "bytes",
        "old": _show(shape, change.old),
        "new": _show(shape, change.new),
        "by": printable(change.by),
    }


def _notes(message: Message) -> list[str]:
    notes = list(message.remarks)
    if message.by:
        notes.insert(0, f"{'Dropped' if message.dropped else 'Injected'} by {message.by}")
    if message.undelivered:
        notes.append(f"Undelivered: {message.undelivered}")
    return notes


def _pictures(message: Message, state: Any) -> list[Any]:
    try:
        return [
            jsonable(dataclasses.asdict(picture)) | {"kind": type(picture).__name__.lower()}
            for picture in message.connection.pipeline.protocol.draw(state, message)
        ]
    except Exception:  # fuzzed fields may be anything, and a picture is not worth a failure
        return []
