"""Which earlier field an expression such as `this.header.length - 4`, or a lambda, reads."""

from collections.abc import Callable
from typing import Any

from ...fields.shapes import Boolean, Integer, Record, Shape
from ..internals import OUTER, ROOT
from .adapters import RawCopyNode
from .choices import SwitchNode
from .derived import as_size
from .formats import FormatNode
from .leaves import ComputedNode, SeekNode
from .node import Node, WrapperNode
from .records import Member, struct_in
from .values import TracedInt


class Scope:
    """The members of a struct that have been translated so far."""

    def __init__(
        self, outer: "Scope | None", members: list[Member], is_rooted: bool = True
    ) -> None:
        self.outer = outer
        self.root: Scope | None = (outer and outer.root) or (self if is_rooted else None)
        self.members = members

    def size_member(self, expression: Any) -> Member | None:
        """The member from which `expression` works out a size, in a way that can be reversed."""
        found = self._probe(expression, _sample)
        return found.key if isinstance(found, TracedInt) else None

    def derive_size(self, expression: Any) -> None:
        """Let the field that `expression` takes a size from be recomputed after an edit."""
        if member := self.size_member(expression):
            member.node = _as_size(member.node)

    def member(self, expression: Any) -> Member | None:
        """The member whose very value `expression` gives."""
        found = self._probe(expression, lambda member: member)
        return found if isinstance(found, Member) and type(found.node) is not _KeyNode else None

    def _probe(self, expression: Any, stand_in: Callable[[Member], Any]) -> Any:
        try:
            return expression(_ProbeContext(self, stand_in))
        except Exception:
            return None


class _KeyNode(Node):
    """Stands for one field of a `Format`'s record."""

    def __init__(self, holder: FormatNode, key: str, shape: Shape) -> None:
        self.holder, self.key, self._shape = holder, key, shape

    def shape(self) -> Shape:
        return self._shape


def _as_size(node: Node) -> Node:
    if isinstance(node, _KeyNode):
        node.holder.size_keys.add(node.key)
    elif isinstance(node, SwitchNode):  # a length whose own width varies
        node.replace_branches(
            lambda branch: _as_size(branch) if _is_integer(branch.shape()) else branch
        )
    else:
        return as_size(node)
    return node


def _is_integer(shape: Shape | None) -> bool:
    return shape is not None and any(isinstance(option, Integer) for option in shape.options())


def _sample(member: Member) -> Any:
    shape = member.node.shape()
    if _is_integer(shape):
        return TracedInt(1, member)
    return isinstance(shape, Boolean) or (shape and shape.example())


class _ProbeContext:
    """Passes for Construct's context, and gives `stand_in(member)` for a member's value."""

    def __init__(self, scope: Scope, stand_in: Callable[[Member], Any]) -> None:
        self.__scope, self.__stand_in = scope, stand_in

    def __getitem__(self, name: str) -> Any:
        scope, stand_in = self.__scope, self.__stand_in
        if name in (OUTER, ROOT):
            return _ProbeContext((scope.outer if name == OUTER else scope.root) or scope, stand_in)
        member = {member.name: member for member in scope.members}[name]
        node = member.node
        if isinstance(node, ComputedNode) and not isinstance(node, SeekNode):
            return node.field.func(self)
        while isinstance(node, WrapperNode) and not isinstance(node, RawCopyNode):
            node = node.inner
        if isinstance(node, RawCopyNode):
            return _ProbeContext(Scope(None, [Member("value", node.inner, None)]), stand_in)
        shape = member.node.shape() if isinstance(node, FormatNode) else None
        if isinstance(node, FormatNode) and isinstance(shape, Record):
            keys = [
                Member(key, _KeyNode(node, key, shape.fields[key]), key) for key in shape.fields
            ]
            return _ProbeContext(Scope(None, keys), stand_in)
        struct = struct_in(member.node)
        return _ProbeContext(Scope(None, struct.members), stand_in) if struct else stand_in(member)

    __getattr__ = __getitem__
