"""Messages that only wrap others. Handlers and the log are given what is inside."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import construct as c

from ...errors import EncodeError
from ...fields import shapes
from ...fields.paths import ABSENT, FieldPath, Fields, replaced_all
from ..interpreter.node import Node, WrapperNode
from ..interpreter.reader import Match, MessageReader
from ..interpreter.translate import Translator
from ..interpreter.writer import MessageWriter

_PartFinder = Callable[[Any, FieldPath], list[tuple[FieldPath, Any]]]


class Part(c.Subconstruct):  # type: ignore[misc]
    """Marks a message inside another: `"commands" / GreedyRange(Part(Command))`.

    A part of plain bytes is named by the protocol's own grammar.
    """


class Batch(NamedTuple):
    """How to take apart a batch whose parts are no `Part` fields."""

    split: Callable[[Fields], list[bytes]]
    """The bytes of each part. Raises DecodeError."""
    join: Callable[[Fields, list[Any]], Fields]
    """The fields with other parts in their places. None is one that was dropped."""


class _PartShape(shapes.Bytes):
    pass


class _PartNode(WrapperNode):
    """Reads as far as the part's grammar does, and has those bytes as its value."""

    def __init__(self, inner: Node) -> None:
        super().__init__(inner)
        self._is_bytes = isinstance(inner.shape(), shapes.Bytes)

    def describe(self) -> shapes.Shape:
        return _PartShape()

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        piece = self.inner.read(reader, context)
        if self._is_bytes:
            return piece
        return Match(self, reader, start, piece.raw(), piece.raw())

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        if self._is_bytes:  # so that a length in front of it is recomputed
            return self.inner.write(writer, value, old, context, path)
        if not isinstance(value, bytes):
            raise EncodeError("a part of a batch is bytes")
        writer.put(value)
        return value

    def children(self) -> tuple[Node, ...]:
        return (self.inner,)


class PartTranslator(Translator):
    def __call__(self, field: Any) -> Node:
        node = super().__call__(field)
        return _PartNode(node) if isinstance(field, Part) else node


def has_own_grammar(part: Part) -> bool:
    return not isinstance(Translator()(part.subcon).shape(), shapes.Bytes)


def batch_of(shape: shapes.Shape) -> Batch | None:
    """The batch that a message of this shape is, if it has `Part` fields."""
    if not _holds_part(shape):
        return None

    find = _part_finder(shape)

    def split(fields: Fields) -> list[bytes]:
        return [part for _, part in find(fields, ())]

    def join(fields: Fields, parts: list[bytes | None]) -> Fields:
        edits = []
        for (path, _), part in zip(find(fields, ()), parts, strict=True):
            edits.append((path, part) if part is not None else _removal(path))
        joined: Fields = replaced_all(fields, edits)
        return joined

    return Batch(split, join)


def _holds_part(shape: shapes.Shape) -> bool:
    return isinstance(shape, _PartShape) or any(map(_holds_part, shape.children()))


def _part_finder(shape: shapes.Shape) -> _PartFinder:
    """A function that lists the parts in a value, and looks only where some may be."""
    if isinstance(shape, _PartShape):
        return lambda value, path: [(path, value)]
    finders = {id(each): _part_finder(each) for each in shape.children() if _holds_part(each)}
    finder_of = cache(_part_finder)

    def find(value: Any, path: FieldPath) -> list[tuple[FieldPath, Any]]:
        resolved = shape.resolve(value)
        if resolved is not shape:
            return finder_of(resolved)(value, path)
        found = []
        if isinstance(value, dict | list):
            for step in value if isinstance(value, dict) else range(len(value)):
                if finder := finders.get(id(shape.child(step))):
                    found += finder(value[step], (*path, step))
        return found

    return find


def _removal(path: FieldPath) -> tuple[FieldPath, Any]:
    """A dropped part takes with it the element of a list that holds it."""
    for length in range(len(path), 0, -1):
        if isinstance(path[length - 1], int):
            return path[:length], ABSENT
    return path, b""
