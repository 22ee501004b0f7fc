"""All that the page shows of one redacted message or event."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from midwire import (
    ABSENT,
    HIDDEN,
    Change,
    Event,
    FieldPath,
    Message,
    UsageError,
    replaced_all,
    value_at,
    walk,
)
from midwire.fields.shapes import Choice, ListOf, Record, Shape
from midwire.render import describe_event, jsonable, printable, spans_of

from .hidden_bytes import Extent, hidden_extents, starred
from .labels import label
from .packed_numbers import is_plottable
from .spelling import show, spell
from .time_slicer import TimeSlicer

MOST_FIELDS = 5000
_MOST_CHANGES = 200
_LARGEST_WALK = 1 << 16
_LONGEST_TEXT = 1 << 16
_TYPE_NAMES = {dict: "record", str: "text", int: "integer", bool: "boolean", type(None): "null"}

DescribeBox = Callable[[FieldPath, Shape, Any], dict[str, Any]]
"""What an editor adds to the description of a field."""


async def describe_message(
    message: Message, state: Any, describe_box: DescribeBox | None = None
) -> dict[str, Any]:
    """Traffic passes meanwhile, so `message` must be the caller's own copy."""
    detail = _describe_head(message) | await describe_anatomy(message, describe_box)
    if message.changes and not describe_box:
        detail["arrived"] = await describe_anatomy(_as_arrived(message))
    return detail | {
        "name": printable(message.name),
        "doc": message.type.doc,
        "changes": [_describe_change(each, message) for each in message.changes[:_MOST_CHANGES]],
        "notes": [printable(note) for note in _notes(message)],
        "pictures": _pictures(message, state),
    }


async def describe_anatomy(
    message: Message, describe_box: DescribeBox | None = None
) -> dict[str, Any]:
    """The fields and the bytes."""
    slicer, error = TimeSlicer(), message.error
    await slicer.pause()
    places = _places(message, with_implied=bool(describe_box))
    paths = list(islice(places, 1 + MOST_FIELDS))
    is_cut = next(places, None) is not None
    # These two walk the whole message in one go, while traffic waits.
    is_huge = is_cut and len(message.data) > _LARGEST_WALK
    spans = {} if is_huge else {span.path: (span.start, span.end) for span in spans_of(message)}
    await slicer.pause()
    problems = {} if error or is_huge else dict(message.type.shape.problems(message.view))
    changed = {change.path for change in message.changes}
    hidden, blanks = set(message.hidden), hidden_extents(message, spans)
    fields = []
    for path in [] if error else paths:
        shape, value = message.type.shape.at(message.view, path), value_at(message.view, path)
        field = _describe_field(path, shape, value, spans.get(path))
        field["changed"] = path in changed
        field["problem"] = "" if path in hidden else printable(problems.get(path, ""))
        field["plottable"] = is_plottable(value)
        fields.append(field | describe_box(path, shape, value) if describe_box else field)
        if slicer.is_due:
            await slicer.pause()
    return {
        "hex": message.data.hex(),
        "hidden": blanks,
        "fields": _describe_salvage(message, spans, blanks) if error else fields,
        "cut_short": is_cut,
        "error": error and {"text": printable(str(error)), "offset": error.offset},
    }


def describe_shown_event(event: Event, *, is_masked: bool) -> dict[str, Any]:
    lines = _as_lines(event) or list(dict.fromkeys([describe_event(event), event.text]))
    if event.undelivered:
        lines.append(f"Undelivered: {event.undelivered}")
    return _describe_head(event) | {
        "name": printable(event.kind),
        "event": True,
        "lines": [printable(line) for line in lines if line],
        "hex": event.data.hex(),
        "hidden": starred(event.data) if is_masked else [],
    }


def place_named(name: str, message: Message) -> FieldPath:
    for path in islice(_places(message, with_implied=True), 1 + MOST_FIELDS):
        if label(path) == name:
            return path
    raise UsageError("this field is gone")


def _places(message: Message, *, with_implied: bool) -> Iterator[FieldPath]:
    """The message as a whole, and then its fields. An implied one is absent, but can be set."""
    view = message.view
    for path, value in chain([((), view)], walk(view)):
        yield path
        if with_implied and isinstance(value, dict):
            declared = getattr(message.type.shape.at(view, path), "fields", {})
            for name, shape in declared.items():
                if shape.implied and name not in value and not isinstance(shape, Record | ListOf):
                    yield (*path, name)


def _as_lines(event: Event) -> list[str]:
    """Those of an HTTP head, or of a body that is text."""
    text = event.data[:_LONGEST_TEXT].decode(errors="backslashreplace").strip()
    is_text = event.kind == "body" and "".join(text.split()).isprintable()
    if not (is_text or event.kind in ("request", "response")):
        return []
    return text.splitlines() + (["…"] if len(event.data) > _LONGEST_TEXT else [])


def _as_arrived(message: Message) -> Message:
    arrived = message.as_arrived()
    arrived.hidden = message.hidden
    if message.hidden and not arrived.error:
        blanks = [path for path in message.hidden if value_at(message.view, path) == HIDDEN]
        edits = [(path, HIDDEN) for path in blanks if value_at(arrived.view, path) is not ABSENT]
        arrived.know_fields(replaced_all(arrived.view, edits))
    arrived.changes = message.changes
    return arrived


def _describe_head(item: Message | Event) -> dict[str, Any]:
    return {"conn": item.connection.id, "from": item.sender, "time": item.time}


def _describe_field(
    path: FieldPath, shape: Shape, value: Any, span: Extent | None
) -> dict[str, Any]:
    is_in_later_element = any(isinstance(step, int) and step for step in path)
    field = {
        "name": label(path[-1:]),
        "path": label(path),
        "depth": len(path),
        "doc": "" if is_in_later_element else shape.doc,  # the first element has said it
        "type": printable(_type_of(shape, value)),
        "span": span,
    }
    if isinstance(value, dict | list):
        return field | {"size": len(value), "value": printable(_preview(value))}
    style = "secret" if value == HIDDEN else type(value).__name__
    return field | {"value": show(shape, value), "style": style}


def _describe_salvage(
    message: Message, spans: dict[FieldPath, Extent], blanks: list[Extent]
) -> list[dict[str, Any]]:
    """The fields that were read before decoding stopped."""
    values: dict[FieldPath, Any] = {}
    with contextlib.suppress(Exception):  # a grammar may raise anything on such bytes
        values = message.type.grammar.salvage(message.data)
    parents = {path[:-1] for path in spans}
    blank_bytes = bytearray(len(message.data))
    for start, end in blanks:
        blank_bytes[start:end] = b"\1" * (end - start)
    fields = []
    for path, (start, end) in islice(spans.items(), MOST_FIELDS):
        shape = message.type.shape.at(None, path)
        if path in parents or isinstance(shape, Record | ListOf):
            field = _describe_field(path, shape, {}, (start, end))
            fields.append(field | {"size": 1, "type": shape.kind})
            continue
        value = values[path] if path in values else _read_text(shape, message.data[start:end])
        value = HIDDEN if any(blank_bytes[start:end]) else value
        fields.append(_describe_field(path, shape, value, (start, end)))
    return fields


def _read_text(shape: Shape, raw: bytes) -> Any:
    """For a grammar that salvages no values: in a text format, the bytes spell the value."""
    with contextlib.suppress(ValueError):
        if raw.decode().isprintable():
            return shape.read(raw.decode())
    return raw


def _type_of(shape: Shape, value: Any) -> str:
    is_tag = isinstance(shape, Choice) and len(shape.choices) == 1
    if type(shape) is not Shape and not is_tag:
        return f"{shape.describe()}, computed" if shape.derived else shape.describe()
    name = _TYPE_NAMES.get(type(value)) or type(value).__name__.removesuffix("Type").lower()
    return "" if value == HIDDEN else name


def _preview(container: dict[Any, Any] | list[Any]) -> str:
    """What stands for a container while it is folded."""
    if isinstance(container, list):
        return "1 item" if len(container) == 1 else f"{len(container):,} items"
    pairs = islice(container.items(), 8)
    return " ".join(
        f"{key!s:.40}={'…' if isinstance(value, dict | list) else spell(value):.40}"
        for key, value in pairs
    )


def _describe_change(change: Change, message: Message) -> dict[str, str]:
    shape = message.type.shape.at(message.view, change.path) if change.path else Shape()
    return {
        "path": label(change.path) or "bytes",
        "old": show(shape, change.old),
        "new": show(shape, change.new),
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
