"""A tree of nodes, as the engine's `Grammar`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple, cast

from ...errors import DecodeError, EncodeError
from ...fields.paths import ABSENT, FieldPath, Fields, same
from ...fields.shapes import Integer, Record
from ..base import Grammar, Span
from .adapters import Adapted
from .derived import Derived
from .internals import outermost_context
from .node import Node
from .reader import FAILURES, Misfit, Piece, Reader, explain
from .verify import verify
from .writer import Writer

_MOST_REMEMBERED = 4096
_MOST_NOTES = 3

_Placer = Callable[[int, int], tuple[int, int]]


class Length(NamedTuple):
    """A length or count that is not a field: that of the field at `path`, or of the message."""

    path: FieldPath
    value: int
    shape: Integer
    number: int


class StructGrammar(Grammar):
    """`state` is what Construct's `parse` would be given as keyword arguments."""

    def __init__(self, root: Node, state: dict[str, Any]) -> None:
        super().__init__()
        self.root = root
        self.shape = root.shape() or Record()
        self.bind(state)

    def bind(self, state: dict[str, Any]) -> None:
        self._parsing = outermost_context(state, parsing=True)
        self._building = outermost_context(state, parsing=False)
        self._notes: dict[int, tuple[str, ...]] = {}
        """Of the latest messages, by the hash of their bytes, so that none is decoded twice."""

    def decode(self, data: bytes) -> Fields:
        reader = Reader(data)
        try:
            value = self.root.read(reader, self._parsing).plain
        except FAILURES as error:
            raise Misfit.of(error, 0).as_decode_error() from None
        if reader.position < reader.end:
            reader.skip_to(reader.end)
        if len(self._notes) >= _MOST_REMEMBERED:
            self._notes.clear()
        self._notes[hash(data)] = _unread_notes(reader.unread) if reader.unread else ()
        return cast(Fields, None if value is ABSENT else value)

    def notes(self, data: bytes) -> list[str]:
        if hash(data) not in self._notes:
            with suppress(DecodeError):
                self.decode(data)
        return list(self._notes.get(hash(data), ()))

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        old = self._pieces_if_any(original, is_sparing=True)
        if old and original is not None and same(old.plain, fields):
            return original
        writer = Writer(force)
        data = self._write(writer, fields, old)
        if not force:
            try:
                read = self.decode(data)
            except DecodeError as error:
                raise EncodeError(f"the message would no longer decode: {error}") from None
            verify(fields, read, old.plain if old else None, writer.tolerances)
        return data

    def spans(self, data: bytes) -> list[Span]:
        try:
            found: list[tuple[FieldPath, Piece]] = [((), self._pieces(data))]
        except FAILURES as error:
            found = Misfit.of(error, 0).read
        spans = []
        for top_path, top in found:
            for path, piece, place in _walk(top, top_path):
                if piece.step is not None and piece.plain is not ABSENT:
                    spans.append(Span(path, *place(piece.start, piece.end)))
                for steps, start, end in piece.node.inner_spans(piece):
                    extent = place(piece.start + start, piece.start + end)
                    spans.append(Span((*path, *steps), *extent))
        return spans

    def lengths(self, data: bytes) -> list[Length]:
        """The lengths in a message that are not fields, as of `Prefixed` and of the framing."""
        return [length for length, _ in _lengths(self._pieces_if_any(data))]

    def with_length(self, data: bytes, length: Length, value: int) -> bytes:
        """`data` with a false value for one of its `lengths`. Any checksum is still right."""
        old = self._pieces(data)
        piece = list(_lengths(old))[length.number][1]
        return self._write(Writer(True, {piece: value}), old.plain, old)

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


def _unread_notes(unread: list[tuple[int, int]]) -> tuple[str, ...]:
    notes = [
        f"the grammar leaves {size:,} byte{'s' * (size != 1)} unread at byte {start}"
        for start, size in unread[:_MOST_NOTES]
    ]
    if len(unread) > _MOST_NOTES:
        notes[-1] += f", and more in {len(unread) - _MOST_NOTES:,} other places"
    return tuple(notes)


def _walk(top: Piece, top_path: FieldPath) -> Iterator[tuple[FieldPath, Piece, _Placer]]:
    """Every piece, parents first, with what turns its offsets into the message's.

    Those inside an adapter's value have no path, and are left out.
    """
    waiting: list[tuple[FieldPath, Piece, _Placer]] = [(top_path, top, lambda *span: span)]
    while waiting:
        path, piece, place = waiting.pop()
        if piece.step is not None:
            path = (*path, piece.step)
        yield path, piece, place
        for part in reversed(piece.parts):
            if isinstance(piece.node, Adapted) and isinstance(part.plain, dict | list):
                continue
            inner = place if part.data is piece.data else _placer_inside(piece, place)
            waiting.append((path, part, inner))


def _placer_inside(piece: Piece, outer: _Placer) -> _Placer:
    return lambda start, end: outer(*piece.node.place(piece, start, end))


def _lengths(top: Piece | None) -> Iterator[tuple[Length, Piece]]:
    if top is None:
        return
    numbers = count()
    for path, piece, _ in _walk(top, ()):
        for part in piece.parts:
            is_unseen = type(part.node) is Derived and part.step is None and len(piece.parts) > 1
            if is_unseen and isinstance(shape := part.node.shape(), Integer):
                yield Length(path, part.plain, shape, next(numbers)), part
