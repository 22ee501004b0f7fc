"""A `Format`, such as JSON or a line of words, among a struct's fields."""

import copy
from collections.abc import Sequence
from typing import Any

from ...errors import DecodeError, EncodeError
from ...fields.paths import ABSENT, FieldPath
from ...fields.shapes import Shape
from ..base import Span
from ..format import Format, Truncated, as_containers
from .node import Node, is_unchanged
from .reader import Incomplete, Misfit, Piece, Reader
from .writer import Writer, refusal


class Embedded(Node):
    def __init__(self, format: Format) -> None:
        self.format = format
        self.is_open_ended = format.is_open_ended

    def describe(self) -> Shape | None:
        return copy.copy(self.format.shape)

    def read(self, reader: Reader, context: Any) -> Piece:
        start = reader.position
        if reader.more and self.is_open_ended:
            raise Incomplete(None)
        try:
            value, reader.position = self.format.read(reader.data, start, reader.end, reader.more)
        except DecodeError as error:
            if reader.more and isinstance(error, Truncated):
                raise Incomplete(reader.end + 1) from None
            misfit = Misfit(error.reason, start + error.offset)
            misfit.inner_field = error.field
            raise misfit from None
        return Piece(self, reader, start, as_containers(value), value)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        if old and is_unchanged(value, old):
            writer.put(old.raw())
            return old.native
        if value is ABSENT:
            raise refusal(path, "is missing")
        try:
            if old:
                writer.put(self.format.edit(value, old.plain, old.raw(), writer.force))
            else:
                writer.put(self.format.encode(value, None, writer.force))
        except EncodeError as error:
            raise refusal(path, f"cannot be built: {error}") from None
        return as_containers(value)

    def inner_spans(self, piece: Piece) -> Sequence[Span]:
        return self.format.spans(piece.raw())
