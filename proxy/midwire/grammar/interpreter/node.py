"""A part of a grammar, which reads, writes and describes itself.

Construct's own parse forgets where a field lay and how it was spelled, and its build cannot be told
to lie. So each of its combinators has a node here that keeps both; Construct still reads and builds
the values at the leaves, and runs the adapters.
"""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

from ...fields.paths import ABSENT, FieldPath, same
from ...fields.shapes import Shape
from ..base import Span
from .reader import Piece, Reader
from .writer import Writer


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
    looks_ahead = False
    """Whether this node itself looks at other fields when it is built."""
    is_loose = False
    """Whether what it writes may read back as something else, depending on the bytes around it."""

    @cached_property
    def stands_alone(self) -> bool:
        """Whether its bytes and its value depend on nothing but each other."""
        is_tied = self.consults or self.looks_ahead
        return not is_tied and all(child.stands_alone for child in self.children())

    def read(self, reader: Reader, context: Any) -> Piece:
        raise NotImplementedError

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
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

    def outline(self) -> "Node":
        """A node that steps over the same bytes as cheaply as can be, and gives no value."""
        return self

    def place(self, piece: Piece, start: int, end: int) -> tuple[int, int]:
        """Where `start:end` among the parts of `piece` lies among the bytes that it read."""
        return start, end

    def inner_spans(self, piece: Piece) -> Sequence[Span]:
        """The fields inside `piece` that have no pieces, counted from its start."""
        return ()

    def descendants(self) -> Iterator["Node"]:
        yield self
        for child in self.children():
            yield from child.descendants()

    def but(self, **changes: Any) -> Self:
        twin = copy.copy(self)
        vars(twin).update(changes)
        return twin


class Wrapper(Node):
    """Has the value of `inner`, and by default its bytes and its pieces too."""

    def __init__(self, inner: Node) -> None:
        self.inner = inner
        self.size = inner.size
        self.needs_value = inner.needs_value
        self.is_open_ended = inner.is_open_ended

    def read(self, reader: Reader, context: Any) -> Piece:
        return self.inner.read(reader, context)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        return self.inner.write(writer, value, old, context, path)

    def describe(self) -> Shape | None:
        return self.inner.shape()

    def children(self) -> Sequence[Node]:
        return (self.inner,)

    def outline(self) -> Node:
        return self.inner.outline()

    def wrap(self, reader: Reader, start: int, part: Piece) -> Piece:
        return Piece(self, reader, start, part.native, part.plain, [part])


def inside(old: Piece | None) -> Piece | None:
    """What a wrapper's `inner` read."""
    return old and old.parts[-1]


def is_unchanged(value: Any, old: Piece | None) -> bool:
    return old is not None and same(old.plain, value)


def with_example(shape: Shape, value: Any) -> Shape:
    """`shape`, for a field that takes only some of the values that its type allows."""
    vars(shape)["example"] = lambda: copy.deepcopy(value)
    return shape


def unseen_value(node: Node, old: Piece | None) -> Any:
    """What to write for a part that has no name."""
    if old:
        return old.plain
    shape = node.shape() if node.needs_value else None
    return shape.example() if shape else ABSENT
