"""Values of a fixed size, cut apart by one `struct` call and put together by one expression.

A layout writes that expression once, as `dataclasses` writes an `__init__`. A record with an enum
and some bits becomes

    lambda v0, v1, v2: {"id": v0, "kind": kinds[v1], "state": {"team": v2 >> 4 & 0xF}}

It knows where each field lies, and nothing of what an enum, a flag or a string means. Those it
looks up in a table of what the field's own node makes of the same bytes. Where a node objects, the
layout gives up and the nodes read it all. So every check and every error is still their own.
"""

import struct
from collections.abc import Callable
from functools import cached_property, partial
from itertools import repeat, starmap
from typing import Any, cast

from .adapters import EnumNode, FlagsNode, StringNode, ValidatorNode
from .derived import ConstNode, TagNode
from .leaves import BitFieldNode, FlagNode, GreedyBytesNode, IntegerNode, NumberNode, PassNode
from .node import Node
from .reader import MessageReader, Mismatch
from .recoded import BitwiseNode
from .windows import PaddedNode, SizedNode, StrippedNode

_MOST_VALUES = 256
_MOST_REMEMBERED_BYTES = 4096
_UNSIGNED_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}
_NUMBERS = (NumberNode, IntegerNode, BitFieldNode)
_MEANINGS = (EnumNode, FlagsNode, FlagNode, StringNode, ValidatorNode, ConstNode, TagNode)
_SELF_CONTAINED = (*_NUMBERS, *_MEANINGS, SizedNode, StrippedNode, GreedyBytesNode)
"""The same bytes give these the same value, wherever they stand."""


class Layout:
    """Gives the plain value of a node. Where that node would not, it raises Mismatch."""

    def __init__(self, node: Node) -> None:
        self.size = node.size or 0
        self.values = self.elements = 0
        """How many values it makes, and how many of those are in lists. Both are limited."""
        self._order = ""
        self._codes: list[str] = []
        self._variables: list[str] = []
        self._constants: dict[str, Any] = {}
        self._checks: list[str] = []
        self._expression = self._value(node, None)

    @classmethod
    def of(cls, node: Node) -> "Layout | None":
        try:
            return cls(node)
        except _NoLayout:
            return None

    def read(self, data: bytes | bytearray, start: int) -> Any:
        return self._assemble(*self._struct.unpack_from(data, start))

    def read_many(self, data: bytes | bytearray, start: int, end: int) -> list[Any]:
        """One value after another, until the bytes run out or a node objects."""
        places = range(start, end - self.size + 1, self.size)
        values: list[Any] = []
        try:  # noqa: SIM105 (`suppress` costs as much as three records)
            values += starmap(self._assemble, map(self._struct.unpack_from, repeat(data), places))
        except Mismatch:
            pass
        return values

    @cached_property
    def _struct(self) -> struct.Struct:
        return struct.Struct((self._order or ">") + "".join(self._codes))

    @cached_property
    def _assemble(self) -> Callable[..., Any]:
        """Its source has only the grammar's keys, quoted, and names and numbers made here."""
        body = self._expression
        if self._checks:
            body = f"({', '.join(self._checks)}, {body})[-1]"
        source = f"lambda {', '.join(self._variables)}: {body}"
        return cast(Callable[..., Any], eval(source, self._constants))

    def _value(self, node: Node, bits: "_Bits | None") -> str:
        """The expression for the next field, which lies among `bits` or else among the bytes."""
        self.values += 1
        node = node.for_reading()
        if not node.size or node.size < 0 or self.values > _MOST_VALUES:
            raise _NoLayout
        if node.fields_in_order():
            return self._record(node, bits)
        if items := node.items_in_order():
            elements = [self._value(item, bits) for item in items]
            self.elements += len(elements)
            return f"[{', '.join(elements)}]"
        if bits:
            return self._from_bits(node, bits.take(node.size))
        return self._from_bytes(node, node.size)

    def _record(self, node: Node, bits: "_Bits | None") -> str:
        entries = []
        for key, field in node.fields_in_order():
            if _is_padding(field):
                self._skip(field.size or 0, bits)
            elif key is None:
                self._checks.append(self._value(field, bits))
            elif key is ...:
                entries.append(f"**{self._value(field, bits)}")
            else:
                entries.append(f"{str(key)!r}: {self._value(field, bits)}")
        return f"{{{', '.join(entries)}}}"

    def _from_bytes(self, node: Node, size: int) -> str:
        if type(node) is NumberNode:
            return self._number(node.field.fmtstr[0], node.field.fmtstr[1], size)
        if type(node) is IntegerNode:
            number = self._unsigned(size, "little" if node.field.swapped else "big")
            return _signed(number, 8 * size) if node.field.signed else number
        if type(node) is SizedNode and type(node.inner) is GreedyBytesNode:
            return self._variable(f"{size}s")
        if type(node) is BitwiseNode and node.inner.size == 8 * size:
            name = f"bits{len(self._variables)}"
            self._checks.append(f"({name} := {self._unsigned(size, 'big')})")
            return self._value(node.inner, _Bits(name, 8 * size))
        return self._meaning(node, self._variable(f"{size}s"), bytes)

    def _from_bits(self, node: Node, number: str) -> str:
        if type(node) is BitFieldNode:
            return _signed(number, node.field.length) if node.field.signed else number
        return self._meaning(node, number, partial(_as_bits, node.size or 0))

    def _meaning(self, node: Node, raw: str, as_bytes: Callable[[Any], bytes]) -> str:
        if any(type(each) not in _SELF_CONTAINED or each.consults for each in node.descendants()):
            raise _NoLayout
        value = f"{self._constant(_Meanings(node, as_bytes))}[{raw}]"
        has_flags = any(type(each) is FlagsNode for each in node.descendants())
        return f"{value}.copy()" if has_flags else value

    def _number(self, order: str, code: str, size: int) -> str:
        """One `struct` call has one byte order, so a number in another gets a call of its own."""
        if size > 1 and not self._order:
            self._order = order
        if size == 1 or order == self._order:
            return self._variable(code)
        unpack = self._constant(struct.Struct(order + code).unpack)
        return f"{unpack}({self._variable(f'{size}s')})[0]"

    def _unsigned(self, size: int, order: str) -> str:
        if size in _UNSIGNED_CODES:
            return self._number("<" if order == "little" else ">", _UNSIGNED_CODES[size], size)
        return f"{self._constant(int.from_bytes)}({self._variable(f'{size}s')}, {order!r})"

    def _skip(self, size: int, bits: "_Bits | None") -> None:
        if bits:
            bits.take(size)
        else:
            self._codes.append(f"{size}x")

    def _variable(self, code: str) -> str:
        self._codes.append(code)
        self._variables.append(f"v{len(self._variables)}")
        return self._variables[-1]

    def _constant(self, value: Any) -> str:
        name = f"c{len(self._constants)}"
        self._constants[name] = value
        return name


class _NoLayout(Exception):
    pass


class _Bits:
    """The number called `name`, of which the lowest `left` bits are still to be taken."""

    def __init__(self, name: str, left: int) -> None:
        self._name, self._left = name, left

    def take(self, count: int) -> str:
        self._left -= count
        return f"({self._name} >> {self._left} & {(1 << count) - 1:#x})"


class _Meanings(dict[Any, Any]):
    """The plain value that `node` reads, by what was cut out for it."""

    def __init__(self, node: Node, as_bytes: Callable[[Any], bytes]) -> None:
        self._node, self._as_bytes = node, as_bytes

    def __missing__(self, raw: Any) -> Any:
        reader = MessageReader(self._as_bytes(raw))
        reader.trying = 1  # whether a value out of range may pass depends on where it stands
        try:
            value = self._node.read(reader, {}).plain
        except Exception as error:
            raise Mismatch.of(error, 0) from None
        if reader.unread:
            raise Mismatch("has bytes that no field reads", 0)
        if len(self) * reader.end < _MOST_REMEMBERED_BYTES:
            self[raw] = value
        return value


def _signed(number: str, bits: int) -> str:
    sign = 1 << bits - 1
    return f"(({number} ^ {sign:#x}) - {sign:#x})"


def _as_bits(count: int, number: int) -> bytes:
    return bytes(map(int, f"{number:0{count}b}"))


def _is_padding(node: Node) -> bool:
    return type(node) is PaddedNode and type(node.inner) is PassNode and (node.size or 0) > 0
