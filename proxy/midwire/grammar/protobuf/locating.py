"""Where each field of a message lies, and each length."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ...errors import DecodeError
from ...fields.paths import FieldPath, value_at
from ..varint import write_varint
from .guessing import Guesses
from .layout import NO_SCHEMA, Cardinality, FieldLayout, MessageLayout
from .reading import ProtobufReader
from .wire import LENGTH, MAX_DEPTH, WireRecord, packed_items, read_field


class Located(NamedTuple):
    """A record, or with no `record` one number of a packed list."""

    path: FieldPath
    start: int
    end: int
    record: WireRecord | None = None
    around: tuple[WireRecord, ...] = ()
    """The records that hold it, outermost first."""


def locate(layout: MessageLayout, data: bytes, fields: Any) -> list[Located]:
    """Parents first; of bad bytes, up to the fault. `fields` tells how unknown ones were read."""
    found: list[Located] = []
    with suppress(DecodeError):
        for each in _walk(layout, data, fields, (), ()):
            found.append(each)
    return found


def with_false_length(data: bytes, place: Located, size: int) -> bytes:
    """`data` with `size` as the length of one record. The lengths around it stay true."""
    assert place.record
    start, end = place.record.tag_end, place.record.value_start
    spelled = write_varint(size, data[start:end])
    growth = len(spelled) - (end - start)
    data = data[:start] + spelled + data[end:]
    for record in reversed(place.around):
        if record.wire_type == LENGTH:
            start, end = record.tag_end, record.value_start
            spelled = write_varint(record.value_end - end + growth, data[start:end])
            growth += len(spelled) - (end - start)
            data = data[:start] + spelled + data[end:]
    return data


def _walk(
    layout: MessageLayout, data: bytes, fields: Any, path: FieldPath, around: tuple[WireRecord, ...]
) -> Iterator[Located]:
    counts: Counter[str] = Counter()
    for record in _records_in(data, around):
        field, key = layout.field_of(record), layout.key_of(record)
        steps: FieldPath = (key,)
        if field and field.may_be_packed and record.wire_type == LENGTH:
            yield Located((*path, key), record.start, record.end, record, around)
            for start, stop in packed_items(data, record, field.wire_type):
                yield Located((*path, key, counts[key]), start, stop)
                counts[key] += 1
            continue
        if field and field.cardinality is Cardinality.MAP:
            yield from _entry(field, data, fields, path, (*around, record))
            continue
        if field.is_list if field else isinstance(value_at(fields, steps), list):
            steps += (counts[key],)
            counts[key] += 1
        yield Located(path + steps, record.start, record.end, record, around)
        if field.message if field else isinstance(value_at(fields, steps), dict):
            inner = field.message if field and field.message else NO_SCHEMA
            yield from _walk(inner, data, value_at(fields, steps), path + steps, (*around, record))


def _records_in(data: bytes, around: tuple[WireRecord, ...]) -> Iterator[WireRecord]:
    """One at a time, so that those before a fault are found."""
    if around and around[-1].members:
        yield from around[-1].members
        return
    place, end = (around[-1].value_start, around[-1].value_end) if around else (0, len(data))
    while place < end and len(around) <= MAX_DEPTH:
        record = read_field(data, place, end, len(around))
        place = record.end
        yield record


def _entry(
    field: FieldLayout, data: bytes, fields: Any, path: FieldPath, around: tuple[WireRecord, ...]
) -> Iterator[Located]:
    """An entry of a map stands for its value."""
    assert field.message
    record, depth = around[-1], len(around)
    reader = ProtobufReader(data, Guesses())
    key = reader.read(field.message, record.value_start, record.value_end, depth)["key"]
    value = value_at(fields, (field.name, key))
    path = (*path, field.name, key)
    yield Located(path, record.start, record.end, record, around[:-1])
    for inner in _walk(field.message, data, {"value": value}, (), around):
        if len(inner.path) > 1 and inner.path[0] == "value":
            yield inner._replace(path=path + inner.path[1:])
