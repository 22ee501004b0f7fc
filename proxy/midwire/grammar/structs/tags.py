"""Naming a message by a glance, where its tag always stands at the same bytes."""

from functools import lru_cache, reduce
from operator import getitem
from typing import Any

from .adapters import Copied
from .derived import MessageLength
from .node import Node
from .reader import Misfit, Piece, Reader, outermost_context
from .records import Member, Row, Struct, struct_in
from .windows import Prefixed, Window

NO_TAG = object()
_MOST_REMEMBERED = 1024


class FixedTag:
    """`holder` reads the bytes `start:end`, and `names` lead from its value to the tag."""

    def __init__(self, start: int, holder: Node, names: tuple[str, ...]) -> None:
        self.start, self.end = start, start + (holder.size or 0)
        self._holder, self._names = holder, names
        self.value_of = lru_cache(_MOST_REMEMBERED)(self._value_of)

    def _value_of(self, data: bytes) -> Any:
        try:
            piece = self._holder.read(Reader(data), outermost_context({}, parsing=True))
        except Misfit:
            return NO_TAG
        return reduce(getitem, self._names, piece.native)


def fixed_tag(node: Node, tag: Member, start: int = 0) -> FixedTag | None:
    """Where `tag` is in `node`, unless that varies or reading it takes other fields."""
    if isinstance(node, Row):
        for member in node.members:
            if member is not tag and tag.node in member.node.descendants():
                return fixed_tag(member.node, tag, start)
            if member is tag:
                return _alone(start, tag.node, ())
            if member.node.size is None:
                return None
            start += member.node.size
        return None
    if isinstance(node, Prefixed):
        return fixed_tag(node.inner, tag, start + node.prefix.size) if node.prefix.size else None
    if isinstance(node, Window | Copied | MessageLength):
        return fixed_tag(node.inner, tag, start)
    bits = struct_in(node)
    is_member = isinstance(bits, Struct) and tag in bits.members and node.children()[:1] == (bits,)
    return _alone(start, node, (tag.name,)) if is_member and tag.name else None


def _alone(start: int, holder: Node, names: tuple[str, ...]) -> FixedTag | None:
    is_alone = holder.size and not any(node.consults for node in holder.descendants())
    return FixedTag(start, holder, names) if is_alone else None


class ByTag(Node):
    """An outline that looks at the tag, and goes on with the outline of that message."""

    def __init__(self, tag: FixedTag, outlines: dict[Any, Node], otherwise: Node) -> None:
        self._tag, self._outlines, self._otherwise = tag, outlines, otherwise

    def read(self, reader: Reader, context: Any) -> Piece:
        tag, start = self._tag, reader.position
        if start + tag.end > reader.end:
            raise reader.shortage(tag.end)
        key = tag.value_of(bytes(reader.data[start + tag.start : start + tag.end]))
        return self._outlines.get(key, self._otherwise).read(reader, context)
