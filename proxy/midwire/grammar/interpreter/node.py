"""A part of a grammar, which reads, writes and describes itself."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

from construct import this

from ...errors import EncodeError
from ...fields.paths import ABSENT, FieldPath, same
from ...fields.shapes import Shape
from ..base import Span
from ..internals import outermost_context
from .lookups import looked_at
from .reader import Match, MessageReader
from .writer import MessageWriter


class Node:
    doc = ""
    secret = False
    size: int | None = None
    """In bytes, or in bits inside `Bitwise`, if it never varies."""
    needs_value = True
    """Whether building it takes a value."""
    is_open_ended = False
    """Whether only the end of the bytes tells where it ends."""
    consults = False
    """Whether this node itself looks at earlier fields when it reads."""
    question: Any = this
    """If it consults, the function or expression by which it does. `this` allows for any way."""
    looks_ahead = False
    """Whether this node itself looks at other fields when it is built."""
    is_canonical = False
    """Whether each of its values has only one spelling."""
    is_watched = True
    """Whether a function of the grammar may be shown its native value while it decodes."""

    @cached_property
    def stands_alone(self) -> bool:
        """Whether its bytes and its value depend on nothing but each other."""
        is_tied = self.consults or self.looks_ahead
        return not is_tied and all(child.stands_alone for child in self.children())

    @cached_property
    def has_value(self) -> bool:
        return self.shape() is not None

    def read(self, reader: MessageReader, context: Any) -> Match:
        raise NotImplementedError

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        """Write a plain value or ABSENT, spelled as in `old`. Returns the native value."""
        raise NotImplementedError

    def describe(self) -> Shape | None:
        """A new shape, or None if this never holds a value."""
        raise NotImplementedError

    def shape(self) -> Shape | None:
        if shape := self.describe():
            shape.doc = self.doc or shape.doc
            shape.secret |= self.secret
        return shape

    def children(self) -> Sequence["Node"]:
        return ()

    def fields_in_order(self) -> Sequence[tuple[Any, "Node"]]:
        """The key and the node of each member, if its value is a record of just those.

        The key is None for a member that has none, and `...` for one whose fields are spread.
        """
        return ()

    def items_in_order(self) -> Iterable["Node"] | None:
        """The node of each element, if its value is a list of just those."""
        return None

    def for_reading(self) -> "Node":
        """Itself, or a node inside it that reads alike while no matches are kept."""
        return self

    def unwatch(self) -> None:
        """Be told that only its plain value is of use, unless matches are kept."""
        self.is_watched = False
        for child in self.unwatched():
            child.unwatch()

    def looks_at(self) -> set[FieldPath]:
        """The places in its context that it, or a node inside it, may look at when it reads."""
        own = looked_at(self.question) if self.consults else set()
        return own.union(*(child.looks_at() for child in self.children()))

    def unwatched(self) -> Sequence["Node"]:
        """The children whose native values it only passes on, and no function is shown."""
        return ()

    def unspelled(self) -> set[str | type]:
        """What a search of its value may find, and one of its bytes would miss.

        That is each name for a number, `int` for the digits of a number, and `object` for anything.
        """
        return {each for child in self.children() for each in child.unspelled()}

    def outline(self) -> "Node":
        """A node that steps over the same bytes as cheaply as can be, and gives no value."""
        return self

    def place(self, match: Match, start: int, end: int) -> tuple[int, int]:
        """Where `start:end` among the parts of `match` lies among the bytes that it read."""
        return start, end

    def inner_spans(self, match: Match) -> Sequence[Span]:
        """The fields inside `match` that have no matches, counted from its start."""
        return ()

    def descendants(self) -> Iterator["Node"]:
        yield self
        for child in self.children():
            yield from child.descendants()

    def but(self, **changes: Any) -> Self:
        twin = copy.copy(self)
        vars(twin).update(changes)
        return twin

    def wrap(self, reader: MessageReader, start: int, part: Match) -> Match:
        """A match for the bytes since `start`, with the value of `part`."""
        if reader.keeps_matches:
            return Match(self, reader, start, part.native, part.plain, [part])
        part.data, part.start, part.end = reader.data, start, reader.position
        return part


class WrapperNode(Node):
    """Has the value of `inner`, and by default its bytes and its matches too."""

    def __init__(self, inner: Node) -> None:
        self.inner = inner
        self.size = inner.size
        self.needs_value = inner.needs_value
        self.is_open_ended = inner.is_open_ended

    def read(self, reader: MessageReader, context: Any) -> Match:
        return self.inner.read(reader, context)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        return self.inner.write(writer, value, old, context, path)

    def describe(self) -> Shape | None:
        return self.inner.shape()

    def children(self) -> Sequence[Node]:
        return (self.inner,)

    def outline(self) -> Node:
        return self.inner.outline()


def inside(old: Match | None) -> Match | None:
    """What a wrapper's `inner` read."""
    return old and old.parts[-1]


def is_unchanged(value: Any, old: Match | None) -> bool:
    """A list has None where a struct would leave a field out."""
    if old is None:
        return False
    return same(old.plain, value) or (value is None and old.plain is ABSENT)


def is_empty(value: Any) -> bool:
    """Whether nothing is lost if it is not sent."""
    return value in (ABSENT, None, b"", "", [])


def spellings(node: Node, values: Iterable[Any]) -> list[bytes]:
    """The bytes of each plain value. None at all, if other bytes could mean one of them too."""
    try:
        return [spelling(node, value) for value in values] if node.is_canonical else []
    except EncodeError:
        return []


def spelling(node: Node, value: Any) -> bytes:
    writer, context = MessageWriter(force=False), outermost_context({}, parsing=False)
    return writer.settle(lambda: node.write(writer, value, None, context, ()))


def with_example(shape: Shape, value: Any) -> Shape:
    """`shape`, for a field that takes only some of the values that its type allows."""
    vars(shape)["example"] = lambda: copy.deepcopy(value)
    return shape


def unseen_value(node: Node, old: Match | None) -> Any:
    """What to write for a part that has no name."""
    if old:
        return old.plain
    shape = node.shape() if node.needs_value else None
    return shape.example() if shape else ABSENT
