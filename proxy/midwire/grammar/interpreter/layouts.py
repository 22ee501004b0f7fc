"""Fields of a fixed size in a row, cut apart by one `struct` call.

A layout knows where each field lies, and nothing of what an enum or a flag means. It looks those
up in a table of what the field's own node has made of the same bytes before. Where a table has no
answer it raises KeyError, the nodes read the bytes, and the layout learns from their result. So
every check and every error is still the nodes' own.
"""

import struct
from collections.abc import Iterable, Sequence
from typing import Any

from .adapters import EnumNode, FlagsNode
from .derived import ConstNode
from .leaves import BitFieldNode, FlagNode, GreedyBytesNode, IntegerNode, NumberNode, PassNode
from .node import Node
from .recoded import BitwiseNode
from .windows import PaddedNode, SizedNode

Field = tuple[Any, Node]
"""Its key, or None if it has none, and its node."""

_MOST_LEARNED = 4096
_NUMBERS = (NumberNode, IntegerNode, BitFieldNode)


class Meaning:
    """Turns what was cut out of the bytes into the value of a field."""

    def value(self, raw: Any) -> Any:
        raise NotImplementedError

    def learn(self, raw: Any, value: Any) -> None:
        raise NotImplementedError


class _Learned(Meaning):
    def __init__(self) -> None:
        self._values: dict[Any, Any] = {}

    def value(self, raw: Any) -> Any:
        value = self._values[raw]
        return value.copy() if type(value) is dict else value

    def learn(self, raw: Any, value: Any) -> None:
        if len(self._values) < _MOST_LEARNED:
            self._values[raw] = value.copy() if type(value) is dict else value


class _RecordMeaning(Meaning):
    """`meanings` are those of the fields that are more than what is cut out for them."""

    def __init__(self) -> None:
        self.meanings: list[tuple[Any, Meaning]] = []

    def value(self, raw: Any) -> Any:
        record = self._cut(raw)
        for key, meaning in self.meanings:
            record[key] = meaning.value(record[key])
        return record

    def learn(self, raw: Any, value: Any) -> None:
        record = self._cut(raw)
        for key, meaning in self.meanings:
            meaning.learn(record[key], value[key])

    def _cut(self, raw: bytes) -> dict[Any, Any]:
        raise NotImplementedError


class ByteLayout(_RecordMeaning):
    def __init__(self) -> None:
        super().__init__()
        self._keys: list[Any] = []
        self._order = self._codes = ""
        self._unpack = struct.Struct("").unpack

    def add(self, key: Any, node: Node) -> bool:
        """Take the next field, if one `struct` call can."""
        if _is_padding(node):
            self._codes += f"{node.size}x"
        elif key is None or not node.size:
            return False
        elif type(node) is NumberNode:
            order, code = node.field.fmtstr
            if node.size > 1 and self._order not in ("", order):
                return False
            self._order = order if node.size > 1 else self._order
            self._codes += code
            self._keys.append(key)
        else:
            meaning = _meaning_of(node)
            if not (meaning or _is_bytes(node)):
                return False
            if meaning:
                self.meanings.append((key, meaning))
            self._codes += f"{node.size}s"
            self._keys.append(key)
        self._unpack = struct.Struct((self._order or ">") + self._codes).unpack
        return True

    def _cut(self, raw: bytes) -> dict[Any, Any]:
        return dict(zip(self._keys, self._unpack(raw)))  # noqa: B905 (`strict` doubles its cost)


class _BitLayout(_RecordMeaning):
    def __init__(self, bits: int) -> None:
        super().__init__()
        self._shift = bits
        self._places: list[tuple[Any, int, int]] = []

    def add(self, key: Any, node: Node) -> bool:
        if not node.size:
            return False
        self._shift -= node.size
        if _is_padding(node):
            return True
        if key is None or not _can_be_learned(node):
            return False
        self._places.append((key, self._shift, (1 << node.size) - 1))
        if type(node) is not BitFieldNode or node.field.signed:
            self.meanings.append((key, _Learned()))
        return True

    def _cut(self, raw: bytes) -> dict[Any, Any]:
        bits = int.from_bytes(raw)
        return {key: bits >> shift & mask for key, shift, mask in self._places}


def _meaning_of(node: Node) -> Meaning | None:
    if type(node) not in _NUMBERS and _can_be_learned(node):
        return _Learned()
    if type(node) is BitwiseNode and node.size and node.inner.size == 8 * node.size:
        return _filled(_BitLayout(8 * node.size), node.inner.fields_in_order())
    return _filled(ByteLayout(), node.fields_in_order())


def _filled(layout: ByteLayout | _BitLayout, fields: Sequence[Field]) -> Meaning | None:
    return layout if fields and all(layout.add(*field) for field in fields) else None


def _can_be_learned(node: Node) -> bool:
    """Whether the same bytes always give the same value, wherever they stand."""
    if type(node) in (EnumNode, FlagsNode, ConstNode):
        return _are_raw(node.children())
    return type(node) in (FlagNode, *_NUMBERS)


def _are_raw(nodes: Iterable[Node]) -> bool:
    return all(type(node) in _NUMBERS or _is_bytes(node) for node in nodes)


def _is_bytes(node: Node) -> bool:
    return type(node) is SizedNode and type(node.inner) is GreedyBytesNode


def _is_padding(node: Node) -> bool:
    return type(node) is PaddedNode and type(node.inner) is PassNode and (node.size or 0) > 0
