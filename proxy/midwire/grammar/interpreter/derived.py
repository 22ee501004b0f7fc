"""Fields that follow from the others: lengths, counts, checksums, constants and type tags."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from ...fields.paths import ABSENT, FieldPath, same
from ...fields.shapes import Choice, Integer, Shape
from .adapters import AdapterNode
from .node import Node, WrapperNode, inside, is_unchanged, spellings, with_example
from .reader import Incomplete, Match, MessageReader, Mismatch, Reached
from .values import TracedInt, plain
from .writer import MessageWriter, Tolerance, refusal


class _DerivedMatch(Match):
    __slots__ = ("context",)
    context: Any


class DerivedNode(WrapperNode):
    """Is built from `rule`, or from the size of what it measures, unless a value is forced."""

    is_size = False

    def __init__(self, inner: Node, rule: Callable[[Any], Any] | None = None) -> None:
        super().__init__(inner)
        self.rule, self.looks_ahead = rule, rule is not None
        self.needs_value = False

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        part = self.inner.read(reader, context)
        if not reader.keeps_matches:
            return part
        match = _DerivedMatch(self, reader, start, part.native, part.plain, [part])
        match.context = context
        return match

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        if value is None and writer.is_adapted:
            value = ABSENT
        is_given = value is not ABSENT and not is_unchanged(value, old)
        if old in writer.false_lengths:
            value, is_given = self._wrapped(writer.false_lengths[old]), True
        if is_given and writer.force:
            return self.inner.write(writer, value, inside(old), context, path)
        key = self, path
        if value is ABSENT:
            value = old.plain if old else self._inner_shape.example()
        right = writer.solved.get(key, value)
        if self.rule and not (self.is_size and key in writer.solved):
            try:
                right = self._by_rule(context, old)
            except Exception:  # it may need what comes later, such as the bytes of a RawCopy
                if not self.is_size:
                    writer.finishers.append(lambda: self._revise(writer, key, right, context, old))
        if not (is_given and old):
            writer.tolerate(path, Tolerance.RECOMPUTED)
        elif not (same(right, value) or writer.is_adapted):
            writer.refuse_derived(path)
        native = self._write_inner(writer, right, inside(old), context, path)
        if not (self.is_size and type(right) is int):
            return native
        if self._may_round:
            writer.size_tests[key] = lambda size: self._reads_back(size, context)
        return TracedInt(right, key)

    def describe(self) -> Shape | None:
        if shape := self.inner.shape():
            shape.derived = True
        return shape

    def for_reading(self) -> Node:
        return self.inner.for_reading() if type(self) is DerivedNode else self

    def unspelled(self) -> set[str | type]:
        return set() if self.is_size else self.inner.unspelled()

    @cached_property
    def _inner_shape(self) -> Shape:
        return self.inner.shape() or Shape()

    @cached_property
    def _may_round(self) -> bool:
        """Whether it goes through the grammar's own code, such as an adapter that counts words."""
        return any(type(node) is AdapterNode for node in self.inner.descendants())

    def _reads_back(self, size: int, context: Any) -> bool:
        writer = MessageWriter(force=False)
        try:
            data = writer.settle(lambda: self.inner.write(writer, size, None, context, ()))
            return bool(self.inner.read(MessageReader(data), context).native == size)
        except Exception:
            return False

    def _wrapped(self, value: Any) -> Any:
        """Under force, a length that is too wide loses its high bits, as it would in C."""
        shape = self._inner_shape
        if not (isinstance(shape, Integer) and type(value) is int) or shape.minimum is None:
            return value
        if shape.maximum is None:
            return value % (1 << 64) if value < 0 else value
        return (value - shape.minimum) % (shape.maximum - shape.minimum + 1) + shape.minimum

    def _write_inner(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        shape = self._inner_shape
        if writer.force and not is_unchanged(value, old):
            value = self._wrapped(value)
        elif self.is_size and isinstance(shape, Integer) and not shape.allows(value):
            limits = shape.describe().removeprefix("integer, ")
            if not is_unchanged(value, old):
                raise refusal(path, f"would need a length of {value}, where {limits} fits")
        return self.inner.write(writer, value, old, context, path)

    def _by_rule(self, context: Any, old: Match | None) -> Any:
        """A value that the peer got wrong stays so, unless the edit bears on it."""
        assert self.rule
        right = plain(self.rule(context))
        if isinstance(old, _DerivedMatch) and not same(right, old.plain):
            with suppress(Exception):
                return old.plain if same(right, plain(self.rule(old.context))) else right
        return right

    def _revise(
        self, writer: MessageWriter, key: Any, guess: Any, context: Any, old: Match | None
    ) -> None:
        try:
            right = self._by_rule(context, old)
        except Exception:
            if writer.force:  # what it needs was forced into nonsense
                return
            raise
        if not same(right, guess):
            writer.revise(key, right)


class VerifiedNode(DerivedNode):
    """A `Const` or a `Checksum`: a message in which it is wrong does not decode."""

    consults = True

    def __init__(self, inner: Node, rule: Callable[[Any], Any]) -> None:
        super().__init__(inner, rule)
        self._expected, self.looks_ahead = rule, False

    def read(self, reader: MessageReader, context: Any) -> Match:
        match = super().read(reader, context)
        if match.native != (expected := self._expected(context)):
            wrong = Mismatch(f"is {match.plain!r}, and should be {plain(expected)!r}", match.start)
            if self.consults:  # a wrong `Const` is common, as it tells messages apart
                wrong.expected = b"".join(spellings(self.inner, [plain(expected)]))
            raise wrong
        return match


class ConstNode(VerifiedNode):
    consults = False

    def __init__(self, inner: Node, value: Any) -> None:
        super().__init__(inner, lambda context: value)
        self.value = plain(value)

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        try:
            return super().read(reader, context)
        except Incomplete as shortage:
            if shortage.needed is not None and self.spellings:
                reader.demand_one_of(self.spellings, start)
            raise

    @cached_property
    def spellings(self) -> list[bytes]:
        """Its bytes, if no others would do."""
        return spellings(self.inner, [self.value])

    def describe(self) -> Shape | None:
        shape = super().describe()
        return shape and with_example(shape, self.value)

    def outline(self) -> Node:
        """After a wrong magic number, no length can be trusted."""
        return self


class TagNode(VerifiedNode):
    """The value that named the message."""

    consults = False

    def __init__(self, inner: Node, value: Any) -> None:
        super().__init__(inner, lambda context: value)
        self._value = plain(value)

    def describe(self) -> Shape | None:
        shape = super().describe()
        if isinstance(shape, Choice):
            shape.choices = [self._value]
        return shape

    read = (
        DerivedNode.read
    )  # naming has checked it, and one that was forced is shown as it went out


def as_size(node: Node) -> Node:
    """`node`, as the length or count of something else."""
    if isinstance(node, VerifiedNode):
        return node
    size = node if isinstance(node, DerivedNode) else DerivedNode(node)
    size.is_size = True
    return size


class MessageLengthNode(WrapperNode):
    """Holds the field that gives the length of the whole message, or of all that follows."""

    def __init__(
        self, inner: Node, length_in: Callable[[Any], int], *, counts_all: bool, adjust: int
    ) -> None:
        super().__init__(inner)
        self._length_in, self._counts_all, self._adjust = length_in, counts_all, adjust

    def read(self, reader: MessageReader, context: Any) -> Match:
        part = self.inner.read(reader, context)
        if reader.goal is self:
            size = self._length_in(part.native) + self._adjust
            size += 0 if self._counts_all else reader.tell()
            if size < reader.tell():
                raise Mismatch("the length is less than the header's", part.start)
            raise Reached(size)
        return part

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        native = self.inner.write(writer, value, old, context, path)
        start = 0 if self._counts_all else writer.stream.tell()

        def measure() -> None:
            stated = self._length_in(native)
            if isinstance(stated, TracedInt):
                writer.demand(stated + self._adjust, writer.stream.seek(0, 2) - start, path)

        writer.finishers.insert(0, measure)
        return native
