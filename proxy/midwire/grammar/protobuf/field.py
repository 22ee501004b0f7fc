"""Protobuf as a Construct field."""

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from ...errors import DecodeError, EncodeError, UsageError
from ...fields.paths import FieldPath, Fields
from ...fields.shapes import Integer
from ..base import Length, Span
from ..format import Format
from .guessing import Guesses
from .layout import NO_SCHEMA, MessageLayout
from .locating import Located, locate, with_false_length
from .reading import ProtobufReader
from .scalars import is_plain_scalar
from .wire import LENGTH
from .writing import ProtobufWriter

_LENGTH_RANGE = Integer(0, 2**31 - 1)


class Protobuf(Format):
    """A message of `type`, from a `.proto` file or a descriptor set. Raises UsageError.

    With no schema, fields go by number. A message does not tell where it ends, so it takes all the
    bytes that it gets: put it last, or inside `Prefixed`.
    """

    is_map = True

    def __init__(self, schema: str | PathLike[str] | None = None, type: str | None = None) -> None:
        super().__init__()
        self.layout: MessageLayout = NO_SCHEMA
        self.files: Sequence[Path] = ()
        """Those that the schema was read from."""
        if schema is not None:
            from .descriptors import load_schema  # Google's libraries, only for those who use them

            loaded = load_schema(schema)
            self.layout, self.files = loaded.layout_of(type), loaded.files
        elif type is not None:
            raise UsageError(f"the type {type!r} needs a schema; name its file with --proto")
        self.shape, self.docs = self.layout.shape, self.layout.doc
        self._guesses = Guesses()

    def decode(self, data: bytes) -> Fields:
        return ProtobufReader(data, self._guesses).read(self.layout, 0, len(data), 0)

    def encode(self, fields: Any, original: bytes | None = None, force: bool = False) -> bytes:
        if original is not None:
            with suppress(DecodeError):
                return self.edit(fields, self.decode(original), original, force)
        return self.edit(fields, {}, b"", force)

    def edit(self, fields: Any, was: Fields, original: bytes, force: bool = False) -> bytes:
        try:
            return ProtobufWriter(force).write(self.layout, fields, was, original)
        except RecursionError:
            raise EncodeError("the value is nested too deeply to write") from None

    def keeps_scalar(self, fields: Fields, path: FieldPath) -> bool:
        return is_plain_scalar(self.shape.at(fields, path))

    def spans(self, data: bytes) -> list[Span]:
        """A list or a map reaches from its first record to its last."""
        extents: dict[FieldPath, tuple[int, int]] = {}
        for path, start, end, _, _ in self._locate(data):
            if len(path) > 1:
                first, last = extents.get(path[:-1], (start, end))
                extents[path[:-1]] = first, max(last, end)
            extents[path] = start, end
        return [Span(path, *extent) for path, extent in extents.items()]

    def lengths(self, data: bytes) -> list[Length]:
        return [
            Length(path, record.value_end - record.value_start, _LENGTH_RANGE, number)
            for number, (path, _, _, record, _) in enumerate(self._locate(data))
            if record and record.wire_type == LENGTH
        ]

    def with_length(self, data: bytes, length: Length, value: int) -> bytes:
        return with_false_length(data, self._locate(data)[length.number], value)

    def _locate(self, data: bytes) -> list[Located]:
        try:
            fields = self.decode(data)
        except DecodeError:
            fields = {}
        return locate(self.layout, data, fields)
