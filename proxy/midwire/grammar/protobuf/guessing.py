"""Fields that no schema explains: what each most likely is.

Text, bytes and a nested message share one wire type, and `hi` is a valid message too. To guess
afresh each time would make `f2.f1` come and go with the values. So the first value that tells
anything settles its field, and another guess is made only for a value that cannot be read that way.
"""

import re
from collections.abc import Sequence
from typing import Any

from ...errors import DecodeError
from ...fields.paths import Fields
from ..varint import read_varint
from .scalars import SCALARS
from .wire import (
    FIXED32,
    GROUP,
    LENGTH,
    MAX_DEPTH,
    MAX_RECORDS,
    VARINT,
    WireRecord,
    read_records,
    too_deep,
    too_many,
)

MAX_GUESSES = 10_000
"""A peer chooses the numbers. Any further field is guessed afresh each time."""

_CONTROL = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f]")
_LARGEST_LIKELY_NUMBER = 20_000
_LIKELY_FLOATS = {"float": (1e-6, 1e9), "double": (1e-9, 1e15)}
_int64 = SCALARS["int64"].load


class Guess:
    """What has been settled about one field, and about the fields inside it."""

    __slots__ = ("inside", "is_repeated", "types")

    def __init__(self) -> None:
        self.types: dict[int, type] = {}
        """By wire type."""
        self.is_repeated = False
        self.inside: dict[Any, Guess] = {}


class Guesses:
    """All that has been settled about the messages of one sender."""

    def __init__(self) -> None:
        self.root = Guess()
        self._room = MAX_GUESSES

    def inside(self, around: Guess, step: Any) -> Guess:
        guess = around.inside.get(step)
        if guess is None:
            guess = Guess()
            if self._room:
                around.inside[step] = guess
                self._room -= 1
        return guess


class UnknownReader:
    """Reads the unknown fields of the one message `data`."""

    def __init__(self, data: bytes, guesses: Guesses) -> None:
        self._data, self._guesses = data, guesses
        self._room = MAX_RECORDS

    def add(self, fields: Fields, key: str, record: WireRecord, owner: str, depth: int) -> None:
        """Put `record`, of a message whose type is called `owner`, among its `fields`."""
        self._add(fields, key, record, self._guesses.inside(self._guesses.root, owner), depth)

    def _add(self, fields: Fields, key: str, record: WireRecord, around: Guess, depth: int) -> None:
        self._room -= 1
        if self._room < 0:
            raise too_many(record.start)
        guess = self._guesses.inside(around, record.number)
        value = self._value(record, guess, depth)
        if key not in fields:
            fields[key] = [value] if guess.is_repeated else value
        elif type(fields[key]) is list:
            fields[key].append(value)
        else:
            fields[key], guess.is_repeated = [fields[key], value], True

    def _value(self, record: WireRecord, guess: Guess, depth: int) -> Any:
        wire_type, start, end = record.wire_type, record.value_start, record.value_end
        if wire_type == VARINT:
            return _int64(read_varint(self._data, start, end)[0])
        if wire_type == GROUP:
            return self._message(record.members, guess, depth)
        settled = guess.types.get(wire_type)
        if wire_type == LENGTH:
            value = self._delimited(start, end, settled, guess, depth)
        else:
            value = _fixed(self._data[start:end], wire_type, settled)
        if settled is None and value:  # zero and nothing are the same in every type
            guess.types[wire_type] = type(value)
        return value

    def _delimited(
        self, start: int, end: int, settled: type | None, guess: Guess, depth: int
    ) -> Any:
        data = self._data
        if settled is bytes:
            return data[start:end]
        if settled is dict and (records := _records(data, start, end, depth)) is not None:
            return self._message(records, guess, depth)
        text = _text(data[start:end])
        if text is not None and (settled is str or _reads_as_text(text)):
            return text
        records = _records(data, start, end, depth)
        if records and all(each.number <= _LARGEST_LIKELY_NUMBER for each in records):
            return self._message(records, guess, depth)
        return data[start:end] if text is None or _CONTROL.search(text) else text

    def _message(self, records: Sequence[WireRecord], guess: Guess, depth: int) -> Fields:
        if records and depth >= MAX_DEPTH:
            raise too_deep(records[0].start)
        fields: Fields = {}
        for record in records:
            self._add(fields, f"f{record.number}", record, guess, depth + 1)
        return fields


def _records(data: bytes, start: int, end: int, depth: int) -> list[WireRecord] | None:
    try:
        return read_records(data, start, end, depth + 1)
    except DecodeError:
        return None


def _text(data: bytes) -> str | None:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


def _reads_as_text(text: str) -> bool:
    """A message whose first field is a long string starts with a line end, and text seldom does."""
    return not text.startswith(("\n", "\t", "\r")) and not _CONTROL.search(text)


def _fixed(stored: bytes, wire_type: int, settled: type | None) -> Any:
    """The bits of most integers are an absurdly small or large float."""
    name = "float" if wire_type == FIXED32 else "double"
    number = SCALARS[name].load(stored)
    least, most = _LIKELY_FLOATS[name]
    if settled is float or (settled is None and least <= abs(number) <= most):
        return number
    return int.from_bytes(stored, "little")
