"""A tree of nodes, as the engine's `Grammar`."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple

from ...errors import EncodeError
from ...paths import FieldPath, Fields
from ...shapes import Integer, Record
from ..base import Grammar, Span
from .derived import Derived
from .node import Node
from .reader import Misfit, Piece, Reader, explain, outermost_context
from .writer import Writer

_Placer = Callable[[int, int], tuple[int, int]]


class Length(NamedTuple):
    """A length or count that is not a field: that of the field at `path`, or of the message."""

    path: FieldPath
    value: int
    shape: Integer
    number: int


class StructGrammar(Grammar):
    """`state` is what the grammar sees as `this._params`."""

    def __init__(self, root: Node, state: dict[str, Any]) -> None:
        super().__init__()
        self.root = root
        self.shape = root.shape() or Record()
        self.bind(state)

    def bind(self, state: dict[str, Any]) -> None:
        self._parsing = outermost_context(state, parsing=True)
        self._building = outermost_context(state, parsing=False)

    def decode(self, data: bytes) -> Fields:
        try:
            fields: Fields = self.root.read(Reader(data), self._parsing).plain
        except Exception as error:
            raise Misfit.of(error, 0).as_decode_error() from None
        return fields

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        return self._write(Writer(force), fields, self._pieces_if_any(original))

    def spans(self, data: bytes) -> list[Span]:
        try:
            found: list[tuple[FieldPath, Piece]] = [((), self._pieces(data))]
        except Exception as error:
            found = Misfit.of(error, 0).read
        placed = (each for path, top in found for each in _walk(top, path, lambda *span: span))
        return [
            span for span, piece in placed if piece.step is not None and piece.plain is not None
        ]

    def lengths(self, data: bytes) -> list[Length]:
        """The lengths in a message that are not fields, as of `Prefixed` and of the framing."""
        return [length for length, _ in _lengths(self._pieces_if_any(data))]

    def with_length(self, data: bytes, length: Length, value: int) -> bytes:
        """`data` with a false value for one of its `lengths`. Any checksum is still right."""
        old = self._pieces(data)
        piece = list(_lengths(old))[length.number][1]
        return self._write(Writer(True, {piece: value}), old.plain, old)

    def _pieces(self, data: bytes) -> Piece:
        reader = Reader(data)
        reader.keeps_pieces = True
        return self.root.read(reader, self._parsing)

    def _pieces_if_any(self, data: bytes | None) -> Piece | None:
        try:
            return None if data is None else self._pieces(data)
        except Exception:
            return None

    def _write(self, writer: Writer, fields: Fields, old: Piece | None) -> bytes:
        try:
            return writer.settle(lambda: self.root.write(writer, fields, old, self._building, ()))
        except EncodeError:
            raise
        except Exception as error:
            raise EncodeError(explain(error)) from None


def _walk(piece: Piece, path: FieldPath, place: _Placer) -> Iterator[tuple[Span, Piece]]:
    """Every piece, but for those inside an adapter's value, which have no path."""
    path = path if piece.step is None else (*path, piece.step)
    yield Span(path, *place(piece.start, piece.end)), piece
    for part in piece.parts:
        if part.data is not piece.data:
            yield from _walk(part, path, lambda *span: place(*piece.node.place(piece, *span)))
        elif (
            part.plain is piece.plain
            or not isinstance(part.plain, dict | list)
            or not hasattr(piece.node, "adapter")
        ):
            yield from _walk(part, path, place)


def _lengths(top: Piece | None) -> Iterator[tuple[Length, Piece]]:
    numbers = count()
    for span, piece in _walk(top, (), lambda *span: span) if top else ():
        for part in piece.parts:
            is_unseen = type(part.node) is Derived and part.step is None and len(piece.parts) > 1
            if is_unseen and isinstance(shape := part.node.shape(), Integer):
                yield Length(span.path, part.plain, shape, next(numbers)), part
