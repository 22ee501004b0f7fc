"""A tree of nodes, as the engine's `Grammar`."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple

from ...errors import DecodeError, EncodeError
from ...fields.paths import ABSENT, FieldPath, Fields, differences, same, value_at
from ...fields.shapes import Integer, Record, Shape
from ..base import Grammar, Span
from .derived import Derived
from .node import Node
from .reader import FAILURES, Misfit, Piece, Reader, explain, outermost_context
from .writer import Writer, refusal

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
        self._is_loose = any(node.is_loose for node in root.descendants())
        self.bind(state)

    def bind(self, state: dict[str, Any]) -> None:
        self._parsing = outermost_context(state, parsing=True)
        self._building = outermost_context(state, parsing=False)

    def decode(self, data: bytes) -> Fields:
        try:
            fields: Fields = self.root.read(Reader(data), self._parsing).plain
        except FAILURES as error:
            raise Misfit.of(error, 0).as_decode_error() from None
        return fields

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        old = self._pieces_if_any(original, is_sparing=True)
        data = self._write(Writer(force), fields, old)
        if self._is_loose and not force:
            self._read_back(data, fields, old.plain if old else None)
        return data

    def spans(self, data: bytes) -> list[Span]:
        try:
            found: list[tuple[FieldPath, Piece]] = [((), self._pieces(data))]
        except FAILURES as error:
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

    def _read_back(self, data: bytes, fields: Fields, before: Fields | None) -> None:
        """Refuse bytes that the peer would not take for `fields`."""
        try:
            found = self.decode(data)
        except DecodeError as error:
            raise EncodeError(f"the message would no longer decode: {error}") from None
        for path, given, read in differences(fields, found) if before else ():
            around = [self.shape.at(fields, path[: depth + 1]) for depth in range(len(path))]
            if given is not ABSENT and not any(shape.derived for shape in around):
                _compare(path, around[-1], value_at(before, path), given, read)

    def _pieces(self, data: bytes, is_sparing: bool = False) -> Piece:
        reader = Reader(data)
        reader.keeps_pieces, reader.is_sparing = True, is_sparing
        return self.root.read(reader, self._parsing)

    def _pieces_if_any(self, data: bytes | None, is_sparing: bool = False) -> Piece | None:
        try:
            return None if data is None else self._pieces(data, is_sparing)
        except FAILURES:
            return None

    def _write(self, writer: Writer, fields: Fields, old: Piece | None) -> bytes:
        try:
            return writer.settle(lambda: self.root.write(writer, fields, old, self._building, ()))
        except EncodeError:
            raise
        except FAILURES as error:
            raise EncodeError(explain(error)) from None


def _compare(path: FieldPath, shape: Shape, was: Any, given: Any, read: Any) -> None:
    """A value that reads back otherwise is a fault, unless it was only rounded or respelled."""
    if same(given, was):
        if shape.types and read is not ABSENT:  # an untyped one may be a view of the edited bytes
            raise refusal(path, "would change too, with this edit")
    elif read is ABSENT:
        if given not in (None, b"", "", []):
            raise refusal(path, "would not reach the peer")
    elif type(given) is type(read) is not float:
        is_exact = isinstance(shape, Integer) and shape.minimum is not None
        if is_exact or same(read, was):
            raise refusal(path, "would not reach the peer as it was set")


def _walk(piece: Piece, path: FieldPath, place: _Placer) -> Iterator[tuple[Span, Piece]]:
    """Every piece, but for those inside an adapter's value, which have no path."""
    path = path if piece.step is None else (*path, piece.step)
    yield Span(path, *place(piece.start, piece.end)), piece
    for steps, start, end in piece.node.inner_spans(piece):
        inner = Piece(piece.node, Reader(piece.data), piece.start + start, None, ABSENT)
        inner.step = steps[-1]
        yield Span((*path, *steps), *place(piece.start + start, piece.start + end)), inner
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
