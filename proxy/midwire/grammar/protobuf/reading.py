"""Bytes to fields, by Google's rules: the last of a value wins, and repeats of a message merge."""

import struct
from typing import Any

from ...errors import DecodeError
from ...fields.paths import Fields
from ..serialized.base import PastLimit
from ..varint import read_varint
from .guessing import Guesses, UnknownReader
from .layout import Cardinality, FieldLayout, MessageLayout
from .scalars import ScalarType
from .wire import FIXED_SIZES, LENGTH, MAX_DEPTH, VARINT, read_field, too_deep

MAX_SLOTS = 8_000_000
"""Bounds memory, since an empty message takes two bytes and gets all the zeros of its type."""

_SLOTS_OF_A_MESSAGE = 4
_LONGEST_PLACE = 200


class ProtobufReader:
    """Reads the one message that fills `data`."""

    __slots__ = ("_data", "_guesses", "_room", "_unknown")

    def __init__(self, data: bytes, guesses: Guesses) -> None:
        self._data, self._guesses, self._room = data, guesses, MAX_SLOTS
        self._unknown: UnknownReader | None = None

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
            self._room -= len(fields) + _SLOTS_OF_A_MESSAGE
            if self._room < 0:
                raise PastLimit(
                    "too many nested messages, for their number of fields", offset=place
                )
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
                    self._unknown = self._unknown or UnknownReader(data, self._guesses)
                    self._unknown.add(fields, key, record, layout.name, depth)
                    place = record.end
                    continue

                wire_type, scalar = tag & 7, field.scalar
                if wire_type == VARINT and scalar:
                    if place < end and data[place] < 0x80:
                        value = scalar.one_byte_values[data[place]]
                        place += 1
                    else:
                        stored, place = read_varint(data, place, end)
                        value = scalar.load(stored)
                else:
                    if wire_type == LENGTH and place < end and data[place] < 0x80:
                        stop = place + 1 + data[place]
                        place += 1
                    else:
                        stop = place + FIXED_SIZES.get(wire_type, end)
                    if stop <= end:
                        start, place = place, stop
                    else:  # a long value, a group or a fault
                        start, stop, place = read_field(data, start, end, depth)[4:7]
                    if field.is_list and field.message:
                        value = self.read(field.message, start, stop, depth + 1)
                    elif scalar is None:
                        value = self._message(fields, field, start, stop, depth + 1)
                    elif wire_type == scalar.wire_type:
                        value = scalar.load(data[start:stop])
                    else:
                        fields[field.name] += _packed(data, start, stop, scalar)
                        continue

                if field.is_list:
                    fields[field.name].append(value)
                else:
                    fields[field.name] = value
                if field.rivals:
                    for name in field.rivals:
                        fields.pop(name, None)
        except UnicodeDecodeError as error:
            assert field
            raise DecodeError("is not UTF-8", field.name, start + error.start) from None
        except DecodeError as error:
            raise _inside(field, fields, error) if field else error from None
        return fields

    def _message(self, fields: Fields, field: FieldLayout, start: int, end: int, depth: int) -> Any:
        """The value of a field that is no list, with this record merged into it."""
        layout = field.message
        assert layout
        if field.cardinality is not Cardinality.MAP:
            return self.read(layout, start, end, depth, fields.get(field.name))
        entry, entries = self.read(layout, start, end, depth), fields[field.name]
        if "value" not in entry:
            entry["value"] = self._message(entry, layout.by_name["value"], end, end, depth)
        entries[entry["key"]] = entry["value"]
        return entries


def _packed(data: bytes, start: int, end: int, scalar: ScalarType) -> list[Any]:
    if scalar.letter:
        count, left = divmod(end - start, FIXED_SIZES[scalar.wire_type])
        if left:
            raise DecodeError("the list ends inside a number", offset=end - left)
        return list(struct.unpack_from(f"<{count}{scalar.letter}", data, start))
    if data[start:end].isascii():  # each takes one byte
        return list(map(scalar.one_byte_values.__getitem__, data[start:end]))
    stored = []
    while start < end:
        number, start = read_varint(data, start, end)
        stored.append(number)
    return list(map(scalar.load, stored))


def _inside(field: FieldLayout, fields: Fields, error: DecodeError) -> DecodeError:
    """`error`, with its place told from one level further out."""
    place = field.name
    if field.is_list and field.message:
        place += f"[{len(fields[field.name])}]"
    if error.field:
        place = f"{place}.{error.field}"[:_LONGEST_PLACE]
    return type(error)(error.reason, place, error.offset)
