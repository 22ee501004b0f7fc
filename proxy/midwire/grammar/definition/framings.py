"""The ready-made ways to tell where a message ends."""

from functools import reduce
from operator import getitem
from typing import Any

from construct import Construct

from ...errors import UsageError, suggest
from ..framing import Framing
from ..interpreter import windows
from ..interpreter.derived import MessageLengthNode, as_size
from ..interpreter.node import Node
from ..interpreter.records import Member, StructNode, struct_in
from ..interpreter.scope import Scope
from ..interpreter.translate import Translator


class Datagram(Framing):
    """Each message is a UDP datagram."""


class FixedSize(Framing):
    """Each message is `size` bytes, padded with zeros."""

    def __init__(self, size: int) -> None:
        if type(size) is not int or size < 1:
            raise UsageError("FixedSize takes a number of bytes, as FixedSize(16)")
        self.size = size

    def measure(self, buffer: bytes | bytearray, start: int, searched: int) -> int:
        return self.size


class LengthPrefix:
    """Each message states its length.

    `field` is an integer construct that stands before the grammar's bytes, or the name of a field
    in the grammar. It counts the bytes after it, or after the header struct that holds it; with
    `counts_all`, the whole message. `adjust` is added for what it leaves out, such as a checksum.
    """

    def __init__(self, field: Any, *, counts_all: bool = False, adjust: int = 0) -> None:
        if not isinstance(field, str | Construct):
            raise UsageError('write LengthPrefix(Int16ub), or name a field: LengthPrefix("length")')
        self.field, self.counts_all, self.adjust = field, counts_all, adjust


AnyFraming = Framing | LengthPrefix


def framed(message: Node, framing: AnyFraming | None) -> Node:
    """`message` with its length or padding, and any bytes that it leaves unread."""
    if isinstance(framing, FixedSize):
        return windows.SizedNode(message, framing.size, b"\0")
    if isinstance(framing, LengthPrefix):
        if isinstance(framing.field, str):
            _mark_length(message, framing)
        else:
            prefix = Translator()(framing.field)
            own = prefix.size if framing.counts_all else 0
            if own is None:
                raise UsageError(
                    "a length of varying size that counts itself must be a field of the grammar: "
                    'LengthPrefix("length", counts_all=True)'
                )
            message = windows.PrefixedNode(message, prefix, framing.adjust - own)
    return windows.WindowNode(message)


def _mark_length(message: Node, framing: LengthPrefix) -> None:
    name, *steps = framing.field.split(".")
    members = members_of(message)
    holder = next((member for member in members if member.name == name), None)
    length = holder and Scope(None, [holder]).size_member(lambda c: reduce(getitem, steps, c[name]))
    if not (holder and length):
        names = [member.name for member in members if member.name]
        raise UsageError(
            f"LengthPrefix: no integer field is {framing.field!r}; {suggest(name, names)}"
        )
    length.node = as_size(length.node)
    holder.node = MessageLengthNode(
        holder.node,
        lambda native: reduce(getitem, steps, native),
        counts_all=framing.counts_all,
        adjust=framing.adjust,
    )


def members_of(node: Node) -> list[Member]:
    """The members of a struct and of the structs in it, the outermost first."""
    found = list(struct.members) if isinstance(struct := struct_in(node), StructNode) else []
    for member in found:
        found += getattr(struct_in(member.node), "members", ())
    return found
