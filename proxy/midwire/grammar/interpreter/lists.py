"""Repetition: `Array`, `GreedyRange` and `RepeatUntil`."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import repeat
from typing import Any

from construct import ListContainer, StopFieldError

from ...fields.paths import ABSENT, FieldPath, same, unshared
from ...fields.shapes import ListOf, Shape
from ..internals import INDEX, evaluate
from .layouts import Layout
from .leaves import NumberNode, PassNode, SkipNode, StopNode, write_raw
from .node import Node, is_unchanged
from .reader import Incomplete, Match, MessageReader, Mismatch, Severity
from .values import view
from .writer import MessageWriter, refusal


class _ElementMatch(Match):
    """An element without its parts, which lay in bytes that end at `limit`."""

    __slots__ = ("limit",)
    limit: int


class _LazyList(ListContainer):  # type: ignore[misc]
    """Its first items are what `make` gives for their index, and are made only when looked at.

    An edit needs the matches and native values of few elements, and of a long list they cost much.
    """

    def __init__(self, stand_ins: Sequence[Any], make: Callable[[int], Any]) -> None:
        super().__init__(stand_ins)
        self._unmade, self._make = len(stand_ins), make

    def __getitem__(self, place: Any) -> Any:
        index = range(len(self))[place]
        if isinstance(index, range):
            return [self[each] for each in index]
        return self._make(index) if index < self._unmade else super().__getitem__(index)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __reversed__(self) -> Iterator[Any]:
        return map(self.__getitem__, reversed(range(len(self))))


class ListNode(Node):
    is_greedy = False
    """Whether it ends, and does not fail, at an element that does not fit or that says `StopIf`."""
    _layout: Layout | None = None
    """Of its item, if it has one and no function looks at the list while it is read."""

    def __init__(self, item: Node) -> None:
        self.item = item

    def children(self) -> Sequence[Node]:
        return (self.item,)

    def describe(self) -> Shape | None:
        return ListOf(self.item.shape() or Shape())

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = position = reader.position
        natives, plains, parts = ListContainer(), [], []
        if reader.progress and (self, start) in reader.progress:
            natives, plains, parts, reader.position = reader.progress.pop((self, start))
        read, keeps_matches = self.item.read, reader.keeps_matches
        drops_elements = reader.drops_elements and self.item.stands_alone
        try:
            if not keeps_matches:
                if run := self._read_run(reader, context, len(natives)):
                    natives += run
                    plains += run
            elif drops_elements and self._layout and (run := self._read_run(reader, context, 0)):
                parts = _LazyList(run, partial(self._read_in_run, reader.data, start))
                natives, plains = _LazyList(run, lambda index: parts[index].native), list(run)
            for index in self._turns(reader, context, natives):
                position = reader.position
                context[INDEX] = index
                part = read(reader, context)
                natives.append(part.native)
                plains.append(None if part.plain is ABSENT else part.plain)
                if keeps_matches:
                    if drops_elements:
                        part = _ElementMatch(self, reader, position, part.native, part.plain)
                        part.limit = reader.end
                    part.step = index
                    parts.append(part)
                reader.count_element(reader.position - position)
                if reader.is_inflated:
                    reader.count_values(min(self._item_nodes, reader.position - position + 1))
        except Incomplete:
            if reader.progress is not None:
                reader.progress[self, start] = natives, plains, parts, position
            raise
        except StopFieldError:
            if not self.is_greedy:
                raise
        except Exception as error:
            mismatch = Mismatch.of(error, position)
            if not self.is_greedy or mismatch.severity is Severity.FINAL:
                raise mismatch.within(len(plains), parts) from None
            reader.rewind(position)
        return Match(self, reader, start, natives, plains, parts)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        if not isinstance(value, list):
            if write_raw(writer, value):
                return ListContainer()
            raise refusal(path, "is missing" if value is ABSENT else "should be a list")
        natives, parts = ListContainer(), old.parts if old else []
        if self.item.stands_alone and not writer.false_lengths:
            known = writer.memory.get((self, path))
            if not (known and known[0] is value):
                built = self._all_alone(writer, value, old, context, path)
                known = writer.memory[self, path] = value, *built
            _, natives, data = known
            writer.put(data)
        else:
            for index, part in enumerate(_aligned(value, parts)):
                context[INDEX] = index
                natives.append(self.item.write(writer, value[index], part, context, (*path, index)))
        self._check(writer, natives, context, path)
        return natives

    def outline(self) -> Node:
        return self.but(item=self.item.outline(), _layout=None)

    def unwatch(self) -> None:
        super().unwatch()
        self._layout = Layout.of(self.item)

    def unwatched(self) -> Sequence[Node]:
        return (self.item,)

    def _read_run(self, reader: MessageReader, context: Any, done: int) -> Sequence[Any]:
        """The plain values of all the elements that can be had at once."""
        item, layout, start = self.item, self._layout, reader.position
        if type(item) is NumberNode:
            run = item.read_run(reader, self._most_in_run(reader, context) - done)
            reader.count_values(len(run))
            return run
        if layout is None:
            return ()
        count = min(self._most_in_run(reader, context) - done, reader.room_for(layout.values))
        records = layout.read_many(reader.data, start, min(reader.end, start + count * layout.size))
        reader.position += len(records) * layout.size
        reader.elements += len(records) * (1 + layout.elements)
        if reader.is_inflated:
            reader.count_values(len(records) * min(layout.values, layout.size + 1))
        return records

    def _read_in_run(self, data: bytes | bytearray, start: int, index: int) -> Match:
        size = self.item.size or 0
        return self._read_again(data, start + index * size, start + (index + 1) * size, {})

    def _read_again(self, data: bytes | bytearray, start: int, limit: int, context: Any) -> Match:
        reader = MessageReader(data)
        reader.position, reader.end, reader.keeps_matches = start, limit, True
        return self.item.read(reader, context)

    def _all_alone(
        self,
        outer: MessageWriter,
        items: list[Any],
        old: Match | None,
        context: Any,
        path: FieldPath,
    ) -> tuple[Any, bytes]:
        """The native value and the bytes of a list whose elements stand alone."""
        if not (old and items and len(items) == len(old.parts)) or outer.is_adapted:
            pairs = enumerate(zip(items, _aligned(items, old.parts if old else []), strict=True))
            built = [self._alone(outer, *pair, context, (*path, index)) for index, pair in pairs]
            return ListContainer(native for native, _ in built), b"".join(each for _, each in built)
        edited, pieces, copied = {}, list[bytes | bytearray](), old.start
        for index in unshared(old.plain, items):
            if not same(old.plain[index], items[index]):
                part = old.parts[index]
                edited[index], data = self._alone(
                    outer, items[index], part, context, (*path, index)
                )
                pieces += old.data[copied : part.start], data
                copied = part.end
        pieces.append(old.data[copied : old.parts[-1].end])
        natives = _LazyList(items, lambda at: edited[at] if at in edited else old.parts[at].native)
        return natives if self._layout else ListContainer(iter(natives)), b"".join(pieces)

    def _alone(
        self, outer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> tuple[Any, bytes]:
        """The native value and the bytes of an element that stands alone."""
        if old and is_unchanged(value, old) and not outer.is_adapted:
            return old.native, old.raw()
        if isinstance(old, _ElementMatch):
            old = self._read_again(old.data, old.start, old.limit, context)
        writer, natives = outer.for_element(), []
        data = writer.settle(
            lambda: natives.append(self.item.write(writer, value, old, context, path))
        )
        outer.padded = writer.padded
        return natives[-1], data

    @cached_property
    def _item_nodes(self) -> int:
        return sum(1 for _ in self.item.descendants())

    def _turns(self, reader: MessageReader, context: Any, natives: list[Any]) -> Iterator[int]:
        """The index of each element that is still to be read."""
        raise NotImplementedError

    def _most_in_run(self, reader: MessageReader, context: Any) -> int:
        """How many elements may be read without a look at each."""
        return 0

    def _check(
        self, writer: MessageWriter, natives: list[Any], context: Any, path: FieldPath
    ) -> None:
        pass


def _aligned(items: list[Any], parts: list[Match]) -> Sequence[Match | None]:
    """The match that each element was read from, though others were removed or added."""
    if len(items) == len(parts):
        return parts
    by_value: dict[str, list[Match]] = {}
    for part in reversed(parts):
        by_value.setdefault(repr(part.plain), []).append(part)
    return [twins.pop() if (twins := by_value.get(repr(item))) else None for item in items]


class ArrayNode(ListNode):
    def __init__(self, item: Node, count: Any) -> None:
        super().__init__(item)
        self._count = count
        self.consults, self.question = callable(count), count
        if not (self.consults or item.size is None):
            self.size = count * item.size

    def describe(self) -> Shape | None:
        item, count = self.item.shape() or Shape(), self._count
        return ListOf(item) if self.consults else ListOf(item, shortest=count, longest=count)

    def read(self, reader: MessageReader, context: Any) -> Match:
        may_fail_early = reader.trying and type(self.item) is not NumberNode
        if reader.more and self.item.size and not may_fail_early:
            size = evaluate(self._count, context) * self.item.size
            if reader.position + size > reader.end:
                raise Incomplete(reader.position + size)
        return super().read(reader, context)

    def items_in_order(self) -> Iterable[Node] | None:
        return None if self.consults else repeat(self.item, self._count)

    def outline(self) -> Node:
        if self.size is not None:
            return SkipNode(self.size)
        return _SkipItemsNode(self._count, self.item.size) if self.item.size else super().outline()

    def _most_in_run(self, reader: MessageReader, context: Any) -> int:
        return operator.index(evaluate(self._count, context))

    def _turns(self, reader: MessageReader, context: Any, natives: list[Any]) -> Iterator[int]:
        if (count := evaluate(self._count, context)) < 0:
            raise Mismatch(f"a count of {count}", reader.position)
        return iter(range(len(natives), count))

    def _check(
        self, writer: MessageWriter, natives: list[Any], context: Any, path: FieldPath
    ) -> None:
        writer.demand(
            evaluate(self._count, context), len(natives), path, is_fixed=not self.consults
        )


class _SkipItemsNode(PassNode):
    """Stands in an outline for a counted list whose elements have a fixed size."""

    size = None
    consults = True

    def __init__(self, count: Any, item_size: int) -> None:
        self.question, self._item_size = count, item_size

    def read(self, reader: MessageReader, context: Any) -> Match:
        size = operator.index(self.question(context)) * self._item_size
        return Match(self, reader, reader.advance(size), None, ABSENT)


class GreedyRangeNode(ListNode):
    """Ends before the first element that does not fit."""

    is_greedy = True

    def __init__(self, item: Node) -> None:
        super().__init__(item)
        passes_on_stop = not getattr(item, "takes_stop", True)
        has_stop = passes_on_stop and any(isinstance(node, StopNode) for node in item.children())
        self.is_open_ended = not has_stop

    def read(self, reader: MessageReader, context: Any) -> Match:
        reader.trying += 1
        try:
            return super().read(reader, context)
        finally:
            reader.trying -= 1

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        """The element that said `StopIf` has bytes, though it is not in the list."""
        try:
            natives = super().write(writer, value, old, context, path)
        except StopFieldError:
            return view(value)
        if old:
            writer.put(old.data[old.parts[-1].end if old.parts else old.start : old.end])
        return natives

    def outline(self) -> Node:
        return self

    def _turns(self, reader: MessageReader, context: Any, natives: list[Any]) -> Iterator[int]:
        while reader.more or reader.position < reader.end:
            yield len(natives)

    def _most_in_run(self, reader: MessageReader, context: Any) -> int:
        return reader.end


class RepeatUntilNode(ListNode):
    consults = True

    def __init__(self, item: Node, is_last: Any) -> None:
        super().__init__(item)
        self._is_last = is_last

    def outline(self) -> Node:
        return self

    def _turns(self, reader: MessageReader, context: Any, natives: list[Any]) -> Iterator[int]:
        yield len(natives)
        while not self._is_last(natives[-1], natives, context):
            yield len(natives)

    def _check(
        self, writer: MessageWriter, natives: list[Any], context: Any, path: FieldPath
    ) -> None:
        if not writer.force and self._length_read(natives, context) != len(natives):
            raise refusal(path, "should end at its last element, and at no other")

    def unwatched(self) -> Sequence[Node]:
        return ()

    def _length_read(self, natives: list[Any], context: Any) -> int | None:
        so_far = ListContainer()
        for index, native in enumerate(natives):
            context[INDEX] = index
            so_far.append(native)
            if self._is_last(native, so_far, context):
                return len(so_far)
        return None
