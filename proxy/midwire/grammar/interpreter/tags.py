"""Naming a message by a glance, where its tag always stands at the same bytes."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from ...fields.paths import ABSENT
from ..internals import outermost_context
from .adapters import RawCopyNode
from .choices import SelectNode
from .derived import ConstNode, MessageLengthNode
from .node import Node
from .reader import FAILURES, Match, MessageReader
from .recoded import BitwiseNode
from .records import Member, MembersNode, StructNode
from .windows import PrefixedNode, WindowNode

_MOST_REMEMBERED = 1024
_SHORTEST_MAGIC = 2


class FixedTag(NamedTuple):
    """`value_of` gives the key of the message that has these bytes at `start:end`."""

    start: int
    end: int
    value_of: Callable[[bytes], Any]


def switch_tag(whole: Node, tag: Member) -> FixedTag | None:
    """The field that a `Switch` goes by, unless its place varies or it depends on others."""
    for start, node in _fixed_places(whole, 0):
        in_bits = (
            isinstance(node, BitwiseNode)
            and isinstance(node.inner, StructNode)
            and tag in node.inner.members
        )
        is_alone = node.size and not any(each.consults for each in node.descendants())
        if (node is tag.node or in_bits) and is_alone:
            reader = _tag_reader(node, tag.name if in_bits else None)
            return FixedTag(start, start + (node.size or 0), lru_cache(_MOST_REMEMBERED)(reader))
    return None


def _tag_reader(holder: Node, name: str | None) -> Callable[[bytes], Any]:
    def read(data: bytes) -> Any:
        try:
            native = holder.read(MessageReader(data), outermost_context({}, parsing=True)).native
        except FAILURES:
            return ABSENT
        return native[name] if name else native

    return read


def select_tag(whole: Node, select: SelectNode) -> FixedTag | None:
    """A place where each branch of `select` has a `Const` that no other has."""
    for start in (start for start, node in _fixed_places(whole, 0) if node is select):
        constants = [_constants(branch, start) for branch in select.branches]
        for place in constants[0]:
            branches = {each[place]: index for index, each in enumerate(constants) if place in each}
            if len(branches) == len(constants):
                return FixedTag(*place, branches.get)
    return None


def has_magic(whole: Node) -> bool:
    """Whether constant bytes at fixed places tell the start of a message from other bytes."""
    return sum(end - start for start, end in _constants(whole, 0)) >= _SHORTEST_MAGIC


def _constants(branch: Node, start: int) -> dict[tuple[int, int], bytes]:
    places = _fixed_places(branch, start)
    return {
        (at, at + node.size): node.spellings[0]
        for at, node in places
        if isinstance(node, ConstNode) and node.size and node.spellings
    }


def _fixed_places(node: Node, start: int) -> Iterator[tuple[int, Node]]:
    """The nodes that always start at the same byte."""
    yield start, node
    if isinstance(node, MembersNode):
        for child in node.children():
            yield from _fixed_places(child, start)
            if child.size is None:
                break
            start += child.size
    elif isinstance(node, PrefixedNode):
        if node.prefix.size:
            yield from _fixed_places(node.inner, start + node.prefix.size)
    elif isinstance(node, WindowNode | RawCopyNode | MessageLengthNode):
        yield from _fixed_places(node.inner, start)


class ByTagNode(Node):
    """An outline that looks at the tag, and goes on with the outline of that message."""

    def __init__(self, tag: FixedTag, outlines: dict[Any, Node], otherwise: Node) -> None:
        self._tag, self._outlines, self._otherwise = tag, outlines, otherwise

    def read(self, reader: MessageReader, context: Any) -> Match:
        tag, start = self._tag, reader.position
        if start + tag.end > reader.end:
            return self._otherwise.read(reader, context)  # it knows what is worth waiting for
        key = tag.value_of(bytes(reader.data[start + tag.start : start + tag.end]))
        return self._outlines.get(key, self._otherwise).read(reader, context)
