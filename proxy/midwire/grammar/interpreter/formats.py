"""A `Format`, such as JSON or a line of words, among a struct's fields."""

import copy
from collections.abc import Collection, Sequence
from typing import Any

from ...errors import DecodeError, EncodeError
from ...fields.paths import ABSENT, FieldPath, same
from ...fields.shapes import Record, Shape
from ..base import Span
from ..format import Format, Truncated
from .node import Node, is_unchanged
from .reader import Incomplete, Match, MessageReader, Mismatch
from .values import TracedInt, view
from .writer import MessageWriter, Tolerance, refusal


class FormatNode(Node):
    """`secrets` names fields of its record that are to be hidden."""

    def __init__(self, format: Format, secrets: Collection[str] = ()) -> None:
        self.format = format
        self.is_open_ended = format.is_open_ended
        self.size_keys: set[str] = set()
        """The fields of its record that give the size of something after it."""
        self._secrets = secrets

    def describe(self) -> Shape | None:
        shape = copy.copy(self.format.shape)
        if isinstance(shape, Record):
            shape.fields = {key: copy.copy(field) for key, field in shape.fields.items()}
            for key, field in shape.fields.items():
                field.secret |= key in self._secrets
                field.derived |= key in self.size_keys
        return shape

    def read(self, reader: MessageReader, context: Any) -> Match:
        start, end = reader.position, max(reader.position, reader.end)
        if reader.more and self.is_open_ended:
            raise self._unending(reader)
        try:
            value, reader.position = self.format.read(reader.data, start, end, reader.more)
        except DecodeError as error:
            if reader.more and isinstance(error, Truncated):
                raise Incomplete(end + 1, getattr(error, "ends_in", None)) from None
            raise self._mismatch(error, reader) from None
        return Match(self, reader, start, view(value), value)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        if value is ABSENT:
            raise refusal(path, "is missing")
        sizes = self._sizes(writer, value, old, path) if isinstance(value, dict) else {}
        if sizes:
            value = value | sizes
        if old and is_unchanged(value, old):
            writer.put(old.raw())
        else:
            writer.tolerate(path, Tolerance.RESPELLED)
            writer.put(self._bytes_of(value, old, writer.force, path))
        native = view(value)
        for key, size in sizes.items():
            native[key] = TracedInt(size, (self, path, key))
        return native

    def unspelled(self) -> set[str | type]:
        return set() if self.format.has_verbatim_text else {object}

    def inner_spans(self, match: Match) -> Sequence[Span]:
        return self.format.spans(match.raw())

    def _bytes_of(self, value: Any, old: Match | None, force: bool, path: FieldPath) -> bytes:
        try:
            if old:
                return self.format.edit(value, old.plain, old.raw(), force)
            return self.format.encode(value, None, force)
        except EncodeError as error:
            if not path:
                raise
            raise refusal(path, f"cannot be built: {error}") from None

    def _sizes(
        self, writer: MessageWriter, record: dict[str, Any], old: Match | None, path: FieldPath
    ) -> dict[str, int]:
        """The best guess so far for each size in the record, but for those that are forced."""
        sizes = {}
        for key in self.size_keys:
            was = old.plain.get(key, ABSENT) if old else ABSENT
            given = record.get(key, 0 if was is ABSENT else was)
            is_set = key in record and not same(given, was)
            if type(given) is not int or (is_set and writer.force):
                continue
            sizes[key] = writer.solved.get((self, path, key), given)
            writer.tolerate((*path, key), Tolerance.RECOMPUTED)
            if old and is_set and sizes[key] != given:
                writer.refuse_derived((*path, key))
        return sizes

    def _unending(self, reader: MessageReader) -> BaseException:
        """Only the first byte can rule out a value that runs to the end of the bytes."""
        if self.format.first_bytes:
            if reader.position >= reader.end:
                return reader.shortage(1)
            if reader.data[reader.position] not in self.format.first_bytes:
                return Mismatch("starts with the wrong byte", reader.position)
        return Incomplete(None)

    def _mismatch(self, error: DecodeError, reader: MessageReader) -> Mismatch:
        start = reader.position
        mismatch = Mismatch(error.reason, start + error.offset)
        mismatch.inner_field = error.field
        broken = Match(self, reader, start, None, ABSENT)
        broken.end = reader.end
        mismatch.read.append(((), broken))
        reader.spend(error.offset // 16)  # an alternative may yet read these bytes again
        return mismatch
