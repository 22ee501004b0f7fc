"""Framing by the grammar itself."""

from collections.abc import Callable
from typing import Any

from ...errors import FramingError
from ..framing import Framing
from .node import Node
from .reader import FAILURES, Incomplete, MessageReader, Reached


class GrammarFraming(Framing):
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
        lose_step: Callable[[], None] | None,
    ) -> None:
        self._outline, self._goal, self._context = outline, goal, context
        self._lose_step, self._is_lost = lose_step, False
        self._reader: MessageReader | None = None
        self._ends_in: Callable[[bytes], bool] | None = None
        """Tells from the bytes after `_reader.end` when a `Format` is worth reading again."""

    def measure(self, buffer: bytes | bytearray, start: int, searched: int) -> int:
        if self._is_lost and self._lose_step:
            self._lose_step()  # not sooner, so that the bad message still gets its own error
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
            arrived = bytes(buffer[reader.end :]) if self._ends_in else b""
            reader.data, reader.position, reader.end = buffer, 0, len(buffer)
            if self._ends_in and not self._ends_in(arrived):
                return len(buffer) + 1
        else:
            reader = MessageReader(buffer, start)
            reader.more, reader.goal, reader.progress = True, self._goal, {}
        self._reader = None
        try:
            self._outline.read(reader, self._context())
            size: int = reader.position - start
        except Reached as reached:
            size = reached.answer
        except Incomplete as shortage:
            if shortage.needed is None:
                raise FramingError from None
            self._reader = reader if searched else None  # at first, the bytes will yet be moved
            self._ends_in = shortage.ends_in
            size = max(shortage.needed, len(buffer) + 1) - start
        except FAILURES:
            raise FramingError from None
        if size < 1:
            raise FramingError
        return size
