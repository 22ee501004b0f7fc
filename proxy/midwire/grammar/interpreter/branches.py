"""Alternatives: `Switch`, `IfThenElse`, `Select` and `LazyBound`."""

from collections.abc import Callable, Sequence
from typing import Any

from ...errors import EncodeError
from ...fields.paths import ABSENT, FieldPath, same
from ...fields.shapes import Either, Shape
from .derived import Constant
from .node import Node, inside, is_unchanged
from .reader import Misfit, Piece, Reached, Reader
from .writer import Writer, refusal

MAX_DEPTH = 64


class _Taken(Piece):
    __slots__ = ("way",)
    way: Node


def _way_of(old: Piece | None) -> Node | None:
    return old.way if isinstance(old, _Taken) else None


class Fork(Node):
    construct: Any = None

    def __init__(self, ways: Sequence[Node]) -> None:
        self.ways = ways
        self.needs_value = all(way.needs_value for way in ways)

    def children(self) -> Sequence[Node]:
        return self.ways

    def describe(self) -> Shape | None:
        found = [way.shape() for way in self.ways]
        options = list(filter(None, found))
        if not options:
            return None
        shape = options[0] if len(options) == 1 else Either(options)
        shape.optional |= None in found
        return shape

    def _take(self, way: Node, reader: Reader, context: Any) -> Piece:
        start = reader.position
        part = way.read(reader, context)
        piece = _Taken(self, reader, start, part.native, part.plain, [part])
        piece.way = way
        return piece


class Switch(Fork):
    consults = True

    def __init__(self, key: Callable[[Any], Any], cases: dict[Any, Node], default: Node) -> None:
        super().__init__([*cases.values(), default])
        self.key, self.cases, self.default = key, cases, default
        self.is_open_ended = any(case.is_open_ended for case in cases.values())

    def read(self, reader: Reader, context: Any) -> Piece:
        key = self.key(context)
        if reader.goal is self:
            raise Reached(key)
        return self._take(self.cases.get(key, self.default), reader, context)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        way = self.cases.get(self.key(context), self.default)
        if writer.force and is_unchanged(None if value is ABSENT else value, old):
            way = _way_of(old) or way
        is_new = value not in (ABSENT, None, b"", "", []) and not is_unchanged(value, old)
        if is_new and not writer.force and way.shape() is None:
            raise refusal(path, "is not sent while the other fields are as they are")
        return way.write(writer, value, inside(old) if _way_of(old) is way else None, context, path)

    def outline(self) -> Node:
        cases = {key: case.outline() for key, case in self.cases.items()}
        return Switch(self.key, cases, self.default.outline())


class Select(Fork):
    consults = is_loose = True

    def __init__(self, ways: Sequence[Node]) -> None:
        super().__init__(ways)
        self.is_open_ended = any(way.is_open_ended or way.size == 0 for way in ways)

    def read(self, reader: Reader, context: Any) -> Piece:
        start, misfits = reader.position, []
        reader.trying += 1
        try:
            for way in self.ways:
                try:
                    piece = self._take(way, reader, context)
                except Exception as error:
                    misfits.append(misfit := Misfit.of(error, start))
                    if misfit.final:
                        raise
                    reader.spend(1 + reader.position - start)
                    reader.position = start
                else:
                    if reader.goal is self:
                        raise Reached(len(misfits))
                    return piece
        finally:
            reader.trying -= 1
        furthest = max(misfits, key=lambda misfit: misfit.offset)
        if sum(misfit.offset == furthest.offset for misfit in misfits) > 1:
            raise Misfit("fits none of the alternatives", furthest.offset)
        if reader.goal is self:
            raise Reached(misfits.index(furthest))
        raise furthest

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        start, errors = writer.stream.tell(), []
        is_empty = value is ABSENT or value is None
        for way in sorted(self.ways, key=lambda way: _way_of(old) is not way):
            is_other = isinstance(way, Constant) and not same(way.value, value)
            if (is_other or way.shape() is None) and not is_empty:
                continue
            part = inside(old) if _way_of(old) is way else None
            waiting = len(writer.afterwards)
            try:
                return way.write(writer, value, part, context, path)
            except EncodeError as error:
                errors.append(error)
                writer.undo(start)
                del writer.afterwards[waiting:]
        raise errors[0] if errors else refusal(path, "fits none of the alternatives")


class Recursion(Node):
    """A part that holds itself. Shapes cannot, so from here down any value is allowed."""

    consults = True
    target: Node

    def describe(self) -> Shape | None:
        return Shape(secret=any(node.secret for node in self.target.descendants()))

    def read(self, reader: Reader, context: Any) -> Piece:
        if reader.depth >= MAX_DEPTH:
            raise Misfit(f"is nested more than {MAX_DEPTH} deep", reader.position, final=True)
        reader.spend()
        reader.depth += 1
        try:
            return self.target.read(reader, context)
        finally:
            reader.depth -= 1

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        return self.target.write(writer, value, old, context, path)
