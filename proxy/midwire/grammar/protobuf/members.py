"""An envelope whose `oneof` tells which message it holds, as a table of messages for `define`."""

import copy
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ...errors import DecodeError, EncodeError
from ...fields.paths import FieldPath, Fields
from ..base import Length, Span
from ..format import Format
from ..varint import read_varint
from .field import Protobuf
from .layout import FieldLayout, MessageLayout, number_in
from .scalars import is_plain_scalar
from .wire import LENGTH, read_field

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def messages_by_member(envelope: Protobuf) -> dict[str, Format]:
    """One for each member of its largest oneof, and itself for when none is set."""
    members = _members(envelope.layout)
    table: dict[str, Format] = {
        _snake_case(member.name): OneofMember(envelope, member) for member in members
    }
    bare = copy.copy(envelope)
    names = {member.name for member in members}
    others = {name: shape for name, shape in envelope.layout.shapes.items() if name not in names}
    bare.shape = replace(envelope.layout.shape, fields=others) if members else envelope.shape
    return table | {_own_name(envelope.layout): bare}


def name_by_member(envelope: Protobuf) -> Callable[[bytes], str]:
    """Names a message from its outermost tags, as `messages_by_member` does."""
    own_name = _own_name(envelope.layout)
    names = {
        member.number << 3 | member.wire_type: _snake_case(member.name)
        for member in _members(envelope.layout)
    }

    def name_of(data: bytes) -> str:
        name, place, end = own_name, 0, len(data)
        try:
            while names and place < end:
                tag, tag_end = read_varint(data, place, end)
                name = names.get(tag, name)
                if tag & 7 == LENGTH:
                    place = sum(read_varint(data, tag_end, end))
                else:
                    place = read_field(data, place, end).end
        except DecodeError:
            pass  # it is flagged when it is decoded
        return name

    return name_of


class OneofMember(Format):
    """The fields of `member`, or its `value`, and beside them the envelope's own.

    Where a name of the envelope is taken, it gets the envelope's name in front: `packet_id`.
    """

    is_map = True

    def __init__(self, envelope: Protobuf, member: FieldLayout) -> None:
        super().__init__()
        self._envelope, self._member = envelope, member
        layout = envelope.layout
        own = layout.shapes[member.name]
        inner = member.message.shapes if member.message else {"value": replace(own, optional=False)}
        if own.secret:
            inner = {name: replace(shape, secret=True) for name, shape in inner.items()}
        self._prefix = f"{_snake_case(layout.name.rpartition('.')[2])}_"
        self._shown = {
            name: self._prefix + name if name in inner else name
            for name in layout.by_name
            if name != member.name and name not in member.rivals
        }
        self._stored = {shown: name for name, shown in self._shown.items()}
        outer = {shown: layout.shapes[name] for name, shown in self._shown.items()}
        self.shape = replace((member.message or layout).shape, fields=inner | outer)
        self.docs = own.doc

    def decode(self, data: bytes) -> Fields:
        try:
            outer = self._envelope.decode(data)
        except DecodeError as error:
            place = error.field.removeprefix(f"{self._member.name}.")
            raise type(error)(error.reason, place, error.offset) from None
        if self._member.name not in outer:
            raise DecodeError(f"its {self._member.name} is not set")
        value = outer.pop(self._member.name)
        fields: Fields = value if self._member.message else {"value": value}
        for name, item in outer.items():
            fields[self._shown_as(name)] = item
        return fields

    def encode(self, fields: Any, original: bytes | None = None, force: bool = False) -> bytes:
        return self._envelope.encode(self._nested(fields, force), original, force)

    def edit(self, fields: Any, was: Fields, original: bytes, force: bool = False) -> bytes:
        nested = self._nested(fields, force)
        return self._envelope.edit(nested, self._nested(was, force), original, force)

    def keeps_scalar(self, fields: Fields, path: FieldPath) -> bool:
        return is_plain_scalar(self.shape.at(fields, path))

    def spans(self, data: bytes) -> list[Span]:
        spans = (each._replace(path=self._flat(each.path)) for each in self._envelope.spans(data))
        return [span for span in spans if span.path]

    def lengths(self, data: bytes) -> list[Length]:
        return [each._replace(path=self._flat(each.path)) for each in self._envelope.lengths(data)]

    def with_length(self, data: bytes, length: Length, value: int) -> bytes:
        return self._envelope.with_length(data, length, value)

    def _shown_as(self, name: str) -> str:
        return self._shown.get(name) or self._prefix + name

    def _nested(self, fields: Any, force: bool) -> Fields:
        if not isinstance(fields, dict):
            raise EncodeError("the message should be a record")
        outer: Fields = {}
        inner: Fields = {}
        for key, item in fields.items():
            if key in self._stored:
                outer[self._stored[key]] = item
            elif self._is_unknown_of_envelope(key):
                outer[key.removeprefix(self._prefix)] = item
            else:
                inner[key] = item
        if self._member.message:
            return outer | {self._member.name: inner}
        if "value" in inner:
            outer[self._member.name] = inner.pop("value")
        elif not force:
            raise EncodeError("value is missing")
        return outer | inner

    def _is_unknown_of_envelope(self, key: Any) -> bool:
        is_prefixed = isinstance(key, str) and key.startswith(self._prefix)
        return is_prefixed and number_in(key.removeprefix(self._prefix)) is not None

    def _flat(self, path: FieldPath) -> FieldPath:
        if path[0] != self._member.name:
            return (self._shown_as(path[0]), *path[1:])
        return path[1:] if self._member.message else ("value",)


def _members(layout: MessageLayout) -> list[FieldLayout]:
    return max(layout.oneofs, key=len, default=[])


def _own_name(layout: MessageLayout) -> str:
    name = _snake_case(layout.name.rpartition(".")[2])
    is_taken = any(_snake_case(member.name) == name for member in _members(layout))
    return f"empty_{name}" if is_taken else name


def _snake_case(name: str) -> str:
    return _WORD_START.sub("_", name).lower()
