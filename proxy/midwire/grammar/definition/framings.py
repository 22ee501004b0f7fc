"""The ready-made ways to tell where a message ends."""

from collections.abc import Callable
from functools import reduce
from operator import getitem
from typing import Any

from construct import Construct

from ...errors import FramingError, UsageError, suggest
from ..framing import Delimiter, Framing
from ..interpreter import windows
from ..interpreter.derived import MessageLength, as_size
from ..interpreter.node import Node
from ..interpreter.reader import FAILURES, Incomplete, Reached, Reader
from ..interpreter.records import Member, Struct, struct_in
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
    """`message` with the bytes of its framing, and any that it leaves unread."""
    if isinstance(framing, Delimiter):
        return windows.Terminated(message, framing.terminator, 1)
    if isinstance(framing, FixedSize):
        return windows.Sized(message, framing.size, b"\0")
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
            message = windows.Prefixed(message, prefix, framing.adjust - own)
    return windows.Window(message)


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
    holder.node = MessageLength(
        holder.node,
        lambda native: reduce(getitem, steps, native),
        counts_all=framing.counts_all,
        adjust=framing.adjust,
    )


def members_of(node: Node) -> list[Member]:
    """The members of a struct and of the structs in it, the outermost first."""
    found = list(struct.members) if isinstance(struct := struct_in(node), Struct) else []
    for member in found:
        found += getattr(struct_in(member.node), "members", ())
    return found


class Parsed(Framing):
    """Finds the end of each message by reading as little of it as the grammar allows.

    Bytes whose end cannot be found, as after an unknown type, go on together as one bad message.
    The next to arrive may be more of it, and to edit them as a message would corrupt the stream.
    So `go_adrift` is called and nothing more is cut; without it, a magic number tells them apart.
    """

    def __init__(
        self,
        outline: Node,
        goal: Node | None,
        context: Callable[[], Any],
        go_adrift: Callable[[], None] | None,
    ) -> None:
        self._outline, self._goal, self._context = outline, goal, context
        self._go_adrift, self._is_lost = go_adrift, False
        self._reader: Reader | None = None

    def measure(self, buffer: bytes | bytearray, start: int, searched: int) -> int:
        if self._is_lost and self._go_adrift:
            self._go_adrift()  # only now, as what was cut from the last read is named afterwards
            return len(buffer) - start
        try:
            return self.size_at(buffer, start, searched)
        except FramingError:
            self._is_lost = True
            return len(buffer) - start

    def size_at(self, buffer: bytes | bytearray, start: int, searched: int) -> int:
        """As `measure`, but raises FramingError where that gives up."""
        reader = self._reader
        if searched and reader:
            reader.data, reader.position, reader.end = buffer, 0, len(buffer)
        else:
            reader = Reader(buffer, start)
            reader.more, reader.goal, reader.progress = True, self._goal, {}
        self._reader = None
        try:
            size: int = self._outline.read(reader, self._context()).end - start
        except Reached as reached:
            size = reached.answer
        except Incomplete as shortage:
            if shortage.needed is None:
                raise FramingError from None
            self._reader = reader if searched else None  # at first, the bytes will yet be moved
            size = shortage.needed - start
        except FAILURES:
            raise FramingError from None
        if size < 1:
            raise FramingError
        return size
