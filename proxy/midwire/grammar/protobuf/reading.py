"""Bytes to fields, by Google's rules: the last of a value wins, and repeats of a message merge."""

import struct
from typing import Any

from ...errors import DecodeError
from ...fields.paths import Fields
from ..serialized.base import PastLimit
from .guessing import Guesser
from .layout import Cardinality, FieldLayout, MessageLayout
from .scalars import ScalarType
from .wire import (
    FIXED_SIZES,
    LENGTH,
    MAX_DEPTH,
    VARINT,
    false_length,
    read_field,
    read_varint,
    too_deep,
)

MAX_ZEROS = 2_000_000
"""Values beyond one a byte. An empty message takes two bytes, and gets all its type's zeros."""

_LONGEST_PLACE = 200
_IMPLICIT, _MAP = Cardinality.IMPLICIT, Cardinality.MAP
_LISTS = (Cardinality.REPEATED, Cardinality.PACKED)


class ProtobufReader:
    """Reads the one message that fills `data`."""

    __slots__ = ("_data", "_guesser", "_room")

    def __init__(self, data: bytes, guesser: Guesser) -> None:
        self._data, self._guesser = data, guesser
        self._room = MAX_ZEROS + len(data)

    def read(
        self, layout: MessageLayout, place: int, end: int, depth: int, fields: Fields | None = None
    ) -> Fields:
        """The message from `place` to `end`, merged into any `fields`. Raises DecodeError.

        This loop is most of the time that a message takes, so it reads one-byte varints itself.
        """
        if fields is None:
            fields = layout.zeros.copy()
            for name, make in layout.containers:
                fields[name] = make()
            self._room -= len(fields)
            if self._room < 0:
                raise PastLimit(f"more than {MAX_ZEROS:,} fields are left out", offset=place)
        if depth > MAX_DEPTH:
            raise too_deep(place)
        data, by_tag = self._data, layout.by_tag
        field = None
        try:
            while place < end:
                start, field = place, None
                tag = data[place]
                place += 1
                if tag >= 0x80:
                    tag, place = read_varint(data, start, end)
                field = by_tag.get(tag)
                if field is None:
                    record = read_field(data, start, end, depth)
                    key = layout.unknown_key(record.number)
                    self._guesser.add(fields, key, data, record, layout.name, depth)
                    place = record.end
                    continue

                wire_type = tag & 7
                stored: Any
                if wire_type in (VARINT, LENGTH):
                    at = place
                    if place < end and data[place] < 0x80:
                        stored = data[place]
                        place += 1
                    else:
                        stored, place = read_varint(data, place, end)
                    if wire_type == LENGTH:
                        start, stop = place, place + stored
                        if stop > end:
                            raise false_length(stored, end - start, at)
                        place = stop
                elif wire_type in FIXED_SIZES and place + FIXED_SIZES[wire_type] <= end:
                    start, stop = place, place + FIXED_SIZES[wire_type]
                    place = stop
                else:
                    start, stop, place = read_field(data, start, end, depth)[4:]

                scalar = field.scalar
                if scalar is None:
                    self._add_message(fields, field, start, stop, depth + 1)
                elif wire_type != scalar.wire_type:
                    fields[field.name] += _packed(data, start, stop, scalar)
                else:
                    value = scalar.load(stored if wire_type == VARINT else data[start:stop])
                    if field.cardinality is _IMPLICIT or field.cardinality not in _LISTS:
                        fields[field.name] = value
                    else:
                        fields[field.name].append(value)
                if field.rivals:
                    for name in field.rivals:
                        fields.pop(name, None)
        except UnicodeDecodeError as error:
            assert field
            raise DecodeError("is not UTF-8", field.name, start + error.start) from None
        except DecodeError as error:
            raise _inside(field, fields, error) if field else error from None
        return fields

    def _add_message(
        self, fields: Fields, field: FieldLayout, start: int, end: int, depth: int
    ) -> None:
        layout, name = field.message, field.name
        assert layout
        if field.cardinality in _LISTS:
            fields[name].append(self.read(layout, start, end, depth))
        elif field.cardinality is _MAP:
            entry = self.read(layout, start, end, depth)
            if "value" not in entry:
                self._add_message(entry, layout.by_name["value"], end, end, depth)
            fields[name][entry["key"]] = entry["value"]
        else:
            fields[name] = self.read(layout, start, end, depth, fields.get(name))


def _packed(data: bytes, start: int, end: int, scalar: ScalarType) -> list[Any]:
    if scalar.letter:
        count, left = divmod(end - start, FIXED_SIZES[scalar.wire_type])
        if left:
            raise DecodeError("the list ends inside a number", offset=end - left)
        return list(struct.unpack_from(f"<{count}{scalar.letter}", data, start))
    if data[start:end].isascii():  # each takes one byte
        return list(map(scalar.load, data[start:end]))
    stored = []
    while start < end:
        number, start = read_varint(data, start, end)
        stored.append(number)
    return list(map(scalar.load, stored))


def _inside(field: FieldLayout, fields: Fields, error: DecodeError) -> DecodeError:
    """`error`, with its place told from one level further out."""
    place = field.name
    if field.cardinality in _LISTS and field.message:
        place += f"[{len(fields[field.name])}]"
    if error.field:
        place = f"{place}.{error.field}"[:_LONGEST_PLACE]
    return type(error)(error.reason, place, error.offset)
