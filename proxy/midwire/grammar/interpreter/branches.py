"""Alternatives: `Switch`, `IfThenElse`, `Select` and `LazyBound`."""

from collections.abc import Callable, Sequence
from typing import Any

from ...errors import EncodeError
from ...fields.paths import ABSENT, FieldPath, same
from ...fields.shapes import Either, Shape
from .derived import Constant
from .node import Node, inside, is_empty, is_unchanged
from .reader import Incomplete, Misfit, Piece, Reached, Reader, Severity
from .writer import Tolerance, Writer, refusal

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
        if not reader.keeps_pieces:
            return part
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
        if writer.force and is_unchanged(value, old):
            way = _way_of(old) or way
        if not (way.has_value or writer.force):
            if not (is_empty(value) or is_unchanged(value, old) or writer.is_adapted):
                raise refusal(path, "is not sent while the other fields are as they are")
            writer.tolerate(path, Tolerance.RECOMPUTED)
        return way.write(writer, value, inside(old) if _way_of(old) is way else None, context, path)

    def replace_ways(self, replace: Callable[[Node], Node]) -> None:
        new = {way: replace(way) for way in self.ways}
        self.cases = {key: new[way] for key, way in self.cases.items()}
        self.default, self.ways = new[self.default], list(new.values())

    def outline(self) -> Node:
        cases = {key: case.outline() for key, case in self.cases.items()}
        return Switch(self.key, cases, self.default.outline())


class Select(Fork):
    consults = True

    def __init__(self, ways: Sequence[Node]) -> None:
        super().__init__(ways)
        self.is_open_ended = any(way.is_open_ended or way.size == 0 for way in ways)

    def read(self, reader: Reader, context: Any) -> Piece:
        start = reader.position
        misfits: list[Misfit] = reader.progress.pop((self, start), []) if reader.progress else []
        reader.trying += 1
        try:
            for way in self.ways[len(misfits) :]:
                try:
                    piece = self._take(way, reader, context)
                except Exception as error:
                    misfits.append(Misfit.of(error, start))
                    if misfits[-1].severity is Severity.FINAL:
                        raise
                    reader.rewind(start)
                else:
                    if reader.goal is self:
                        raise Reached(len(misfits))
                    return piece
        except Incomplete:
            if reader.progress is not None:
                reader.progress[self, start] = misfits
            raise
        finally:
            reader.trying -= 1
        if not misfits:
            raise Misfit("fits none of the alternatives", start)
        furthest = max(misfits, key=lambda misfit: misfit.offset)
        if sum(misfit.offset == furthest.offset for misfit in misfits) > 1:
            raise Misfit("fits none of the alternatives", furthest.offset)
        if reader.goal is self:
            raise Reached(misfits.index(furthest))
        furthest.severity = Severity.MISMATCH
        raise furthest

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        start, errors = writer.stream.tell(), []
        attempt = self, path, id(value), old
        if attempt in writer.failed:
            raise writer.failed[attempt]
        is_nothing = value is ABSENT or value is None
        for way in sorted(self.ways, key=lambda way: _way_of(old) is not way):
            is_other = isinstance(way, Constant) and not same(way.value, value)
            if (is_other or not way.has_value) and not is_nothing:
                continue
            part = inside(old) if _way_of(old) is way else None
            waiting, patches = len(writer.afterwards), len(writer.patches)
            try:
                return way.write(writer, value, part, context, path)
            except EncodeError as error:
                errors.append(error)
                writer.undo(start)
                del writer.afterwards[waiting:], writer.patches[patches:]
        failure = errors[0] if errors else refusal(path, "fits none of the alternatives")
        if isinstance(value, dict | list) and not writer.is_adapted:
            writer.failed[attempt] = failure
        raise failure


class Recursion(Node):
    """A part that holds itself. Shapes cannot, so from here down any value is allowed."""

    consults = True
    target: Node

    def describe(self) -> Shape | None:
        return Shape(secret=any(node.secret for node in self.target.descendants()))

    def read(self, reader: Reader, context: Any) -> Piece:
        if reader.depth >= MAX_DEPTH:
            raise Misfit(f"is nested more than {MAX_DEPTH} deep", reader.position, Severity.FINAL)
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
