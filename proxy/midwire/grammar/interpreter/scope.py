"""Which earlier field an expression such as `this.header.length - 4`, or a lambda, reads."""

from collections.abc import Callable
from typing import Any

from ...fields.shapes import Boolean, Integer, Record, Shape
from .adapters import Copied
from .branches import Switch
from .derived import as_size
from .embedded import Embedded
from .internals import OUTER, ROOT
from .leaves import Computed, SeekNode
from .node import Node, Wrapper
from .records import Member, struct_in
from .values import Slot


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
        return found.key if isinstance(found, Slot) else None

    def derive_size(self, expression: Any) -> None:
        """Let the field that `expression` takes a size from be recomputed after an edit."""
        if member := self.size_member(expression):
            member.node = _as_size(member.node)

    def member(self, expression: Any) -> Member | None:
        """The member whose very value `expression` gives."""
        found = self._probe(expression, lambda member: member)
        return found if isinstance(found, Member) and type(found.node) is not _Key else None

    def _probe(self, expression: Any, stand_in: Callable[[Member], Any]) -> Any:
        try:
            return expression(_Context(self, stand_in))
        except Exception:
            return None


class _Key(Node):
    """Stands for one field of a `Format`'s record."""

    def __init__(self, holder: Embedded, key: str, shape: Shape) -> None:
        self.holder, self.key, self._shape = holder, key, shape

    def shape(self) -> Shape:
        return self._shape


def _as_size(node: Node) -> Node:
    if isinstance(node, _Key):
        node.holder.size_keys.add(node.key)
    elif isinstance(node, Switch):  # a length whose own width varies
        node.replace_ways(lambda way: _as_size(way) if _is_integer(way.shape()) else way)
    else:
        return as_size(node)
    return node


def _is_integer(shape: Shape | None) -> bool:
    return shape is not None and any(isinstance(option, Integer) for option in shape.options())


def _sample(member: Member) -> Any:
    shape = member.node.shape()
    if _is_integer(shape):
        return Slot(1, member)
    return isinstance(shape, Boolean) or (shape and shape.example())


class _Context:
    """Passes for Construct's context, and gives `stand_in(member)` for a member's value."""

    def __init__(self, scope: Scope, stand_in: Callable[[Member], Any]) -> None:
        self.__scope, self.__stand_in = scope, stand_in

    def __getitem__(self, name: str) -> Any:
        scope, stand_in = self.__scope, self.__stand_in
        if name in (OUTER, ROOT):
            return _Context((scope.outer if name == OUTER else scope.root) or scope, stand_in)
        member = {member.name: member for member in scope.members}[name]
        node = member.node
        if isinstance(node, Computed) and not isinstance(node, SeekNode):
            return node.field.func(self)
        while isinstance(node, Wrapper) and not isinstance(node, Copied):
            node = node.inner
        if isinstance(node, Copied):
            return _Context(Scope(None, [Member("value", node.inner, None)]), stand_in)
        shape = member.node.shape() if isinstance(node, Embedded) else None
        if isinstance(node, Embedded) and isinstance(shape, Record):
            keys = [Member(key, _Key(node, key, shape.fields[key]), key) for key in shape.fields]
            return _Context(Scope(None, keys), stand_in)
        struct = struct_in(member.node)
        return _Context(Scope(None, struct.members), stand_in) if struct else stand_in(member)

    __getattr__ = __getitem__
