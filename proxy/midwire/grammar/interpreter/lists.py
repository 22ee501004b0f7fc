"""Repetition: `Array`, `GreedyRange` and `RepeatUntil`."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from construct import ListContainer, StopFieldError
from construct.core import evaluate

from ...fields.paths import ABSENT, FieldPath, same
from ...fields.shapes import ListOf, Shape
from .leaves import Skip, write_raw
from .node import Node
from .reader import Incomplete, Misfit, Piece, Reader
from .writer import Writer, refusal

# An element that takes no bytes is the only way for a claimed count to cost more than its message.
_STEPS_FOR_EMPTY = 32


class _Spared(Piece):
    """An element without its parts, which lay in bytes that end at `limit`."""

    __slots__ = ("limit",)
    limit: int


class Repeated(Node):
    def __init__(self, item: Node) -> None:
        self.item = item

    def children(self) -> Sequence[Node]:
        return (self.item,)

    def describe(self) -> Shape | None:
        return ListOf(self.item.shape() or Shape())

    def read(self, reader: Reader, context: Any) -> Piece:
        start = position = reader.position
        natives, plains, parts = ListContainer(), [], []
        if reader.progress and (self, start) in reader.progress:
            natives, plains, parts, reader.position = reader.progress.pop((self, start))
        read, keeps_pieces = self.item.read, reader.keeps_pieces
        is_sparing = reader.is_sparing and self.item.stands_alone
        try:
            for index in self._turns(reader, context, natives):
                position = reader.position
                context["_index"] = index
                part = read(reader, context)
                natives.append(part.native)
                plains.append(part.plain)
                if keeps_pieces:
                    if is_sparing:
                        part = _Spared(self, reader, position, part.native, part.plain)
                        part.limit = reader.end
                    part.step = index
                    parts.append(part)
                if reader.position <= position:
                    reader.spend(_STEPS_FOR_EMPTY)
                if reader.is_inflated:
                    reader.count_values(min(self._item_nodes, reader.position - position + 1))
        except Incomplete:
            if reader.progress is not None:
                reader.progress[self, start] = natives, plains, parts, position
            raise
        except Exception as error:
            if not self._ends_at(error, reader, position):
                raise Misfit.of(error, position).within(len(plains), parts) from None
        return Piece(self, reader, start, natives, plains, parts)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        if not isinstance(value, list):
            if write_raw(writer, value):
                return ListContainer()
            raise refusal(path, "is missing" if value is ABSENT else "should be a list")
        natives, parts = ListContainer(), old.parts if old else []
        if self.item.stands_alone and not writer.lies:
            known = writer.memory.get((self, path))
            if not (known and known[0] is value):
                pairs = enumerate(zip(value, _aligned(value, parts), strict=True))
                built = [self._alone(writer, *pair, context, (*path, i)) for i, pair in pairs]
                natives.extend(native for native, _ in built)
                known = writer.memory[self, path] = value, natives, b"".join(b for _, b in built)
            _, natives, data = known
            writer.put(data)
        else:
            for index, part in enumerate(_aligned(value, parts)):
                context["_index"] = index
                natives.append(self.item.write(writer, value[index], part, context, (*path, index)))
        self._check(writer, natives, context, path)
        return natives

    def outline(self) -> Node:
        return self.but(item=self.item.outline())

    def _alone(
        self, outer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> tuple[Any, bytes]:
        """The native value and the bytes of an element that stands alone."""
        if old and same(old.plain, value):
            return old.native, old.raw()
        if isinstance(old, _Spared):
            reader = Reader(old.data)
            reader.position, reader.end, reader.keeps_pieces = old.start, old.limit, True
            old = self.item.read(reader, context)
        writer, natives = Writer(outer.force, padded=outer.padded), []
        data = writer.settle(
            lambda: natives.append(self.item.write(writer, value, old, context, path))
        )
        outer.padded = writer.padded
        return natives[-1], data

    @cached_property
    def _item_nodes(self) -> int:
        return sum(1 for _ in self.item.descendants())

    def _turns(self, reader: Reader, context: Any, natives: list[Any]) -> Iterator[int]:
        """The index of each element that is still to be read."""
        raise NotImplementedError

    def _ends_at(self, error: Exception, reader: Reader, position: int) -> bool:
        return False

    def _check(self, writer: Writer, natives: list[Any], context: Any, path: FieldPath) -> None:
        pass


def _aligned(items: list[Any], parts: list[Piece]) -> Sequence[Piece | None]:
    """The piece that each element was read from, though others were removed or added."""
    if len(items) == len(parts):
        return parts
    by_value: dict[str, list[Piece]] = {}
    for part in reversed(parts):
        by_value.setdefault(repr(part.plain), []).append(part)
    return [twins.pop() if (twins := by_value.get(repr(item))) else None for item in items]


class Counted(Repeated):
    def __init__(self, item: Node, count: Any) -> None:
        super().__init__(item)
        self._count = count
        self.consults = callable(count)
        if not (self.consults or item.size is None):
            self.size = count * item.size

    def describe(self) -> Shape | None:
        item, count = self.item.shape() or Shape(), self._count
        return ListOf(item) if self.consults else ListOf(item, shortest=count, longest=count)

    def read(self, reader: Reader, context: Any) -> Piece:
        if reader.more and self.item.size:
            size = evaluate(self._count, context) * self.item.size
            if reader.position + size > reader.end:
                raise Incomplete(reader.position + size)
        return super().read(reader, context)

    def outline(self) -> Node:
        return super().outline() if self.size is None else Skip(self.size)

    def _turns(self, reader: Reader, context: Any, natives: list[Any]) -> Iterator[int]:
        if (count := evaluate(self._count, context)) < 0:
            raise Misfit(f"a count of {count}", reader.position)
        return iter(range(len(natives), count))

    def _check(self, writer: Writer, natives: list[Any], context: Any, path: FieldPath) -> None:
        writer.demand(
            evaluate(self._count, context), len(natives), path, is_fixed=not self.consults
        )


class Greedy(Repeated):
    """Ends before the first element that does not fit."""

    is_open_ended = True

    def read(self, reader: Reader, context: Any) -> Piece:
        reader.trying += 1
        try:
            return super().read(reader, context)
        finally:
            reader.trying -= 1

    def outline(self) -> Node:
        return self

    def _turns(self, reader: Reader, context: Any, natives: list[Any]) -> Iterator[int]:
        while reader.more or reader.position < reader.end:
            yield len(natives)

    def _ends_at(self, error: Exception, reader: Reader, position: int) -> bool:
        if not isinstance(error, StopFieldError):
            reader.position = position
        return not Misfit.of(error, position).final


class Until(Repeated):
    consults = True

    def __init__(self, item: Node, is_last: Any) -> None:
        super().__init__(item)
        self._is_last = is_last if callable(is_last) else lambda *_: is_last

    def outline(self) -> Node:
        return self

    def _turns(self, reader: Reader, context: Any, natives: list[Any]) -> Iterator[int]:
        yield len(natives)
        while not self._is_last(natives[-1], natives, context):
            yield len(natives)

    def _check(self, writer: Writer, natives: list[Any], context: Any, path: FieldPath) -> None:
        so_far = ListContainer()
        for native in () if writer.force else natives:
            so_far.append(native)
            if self._is_last(native, so_far, context):
                break
        else:
            so_far = natives if writer.force else None
        if so_far is None or len(so_far) != len(natives):
            raise refusal(path, "should end at its last element, and at no other")
