"""`Peek` and `Pointer`: bytes that are read and not stepped over."""

from typing import Any

from ...fields.paths import ABSENT, FieldPath
from ...fields.shapes import Shape
from ..internals import evaluate
from .node import Node, WrapperNode, inside, is_unchanged
from .reader import Match, MessageReader, Mismatch, Severity
from .values import native_like
from .writer import MessageWriter, Tolerance, refusal


class LookasideNode(WrapperNode):
    consults = True

    def __init__(self, inner: Node) -> None:
        super().__init__(inner)
        self.size, self.is_open_ended = 0, False

    def outline(self) -> Node:
        return self


class PeekNode(LookasideNode):
    """Has no value if `inner` does not fit."""

    def __init__(self, inner: Node) -> None:
        super().__init__(inner)
        self.needs_value = False

    def describe(self) -> Shape | None:
        if shape := self.inner.shape():
            shape.derived = True
        return shape

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        reader.trying += 1
        try:
            part = self.inner.read(reader, context)
        except Exception as error:
            if Mismatch.of(error, start).severity is not Severity.MISMATCH:
                raise
            part = Match(self, reader, reader.position, None, ABSENT)
        finally:
            reader.trying -= 1
        reader.rewind(start)
        return self.wrap(reader, start, part)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        writer.tolerate(path, Tolerance.RECOMPUTED)
        if old and (value is ABSENT or is_unchanged(value, old)):
            return old.native
        if old and not (writer.force or writer.is_adapted):
            raise refusal(path, "is a copy of the bytes after it; edit their fields")
        return native_like(value)


class _PointerMatch(Match):
    __slots__ = ("is_last",)
    is_last: bool
    """Whether the value ends where its window does."""


class PointerNode(LookasideNode):
    """An edit is written over the bytes that it points at, once they are all there.

    A pointer that is given the stream of an outer struct may reach out of its window.
    """

    def __init__(self, inner: Node, offset: Any, *, leaves_window: bool) -> None:
        super().__init__(inner)
        self._offset, self._leaves_window = offset, leaves_window

    def read(self, reader: MessageReader, context: Any) -> Match:
        start, end = reader.position, reader.end
        offset = evaluate(self._offset, context)
        if self._leaves_window:
            reader.end = len(reader.data)
        try:
            reader.seek(offset, 2 if offset < 0 else 0)
            part = self.inner.read(reader, context)
            is_last = reader.position == reader.end
        finally:
            reader.end = end
        reader.spend(1 + abs(part.end - part.start))
        reader.seek(start - reader.base)
        match = _PointerMatch(self, reader, start, part.native, part.plain, [part])
        match.is_last = is_last
        return match

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        part = inside(old)
        if part and value is ABSENT and self.needs_value:
            value = part.plain
        native, data = writer.aside(lambda: self.inner.write(writer, value, part, context, path))
        if part and data == part.raw():
            return part.native if is_unchanged(value, part) else native
        is_last = isinstance(old, _PointerMatch) and old.is_last
        overwritten = part.data[part.end : part.start + len(data)] if part else b""
        if any(overwritten) and not (is_last or writer.force):
            raise refusal(path, "would grow over the bytes after it")
        offset = evaluate(self._offset, context)

        def patch() -> None:
            end = writer.stream.seek(0, 2)
            start = max(0, end + offset) if offset < 0 else offset
            if part and is_last and start + len(part.raw()) == end:
                writer.undo(start)
            writer.pad(start - writer.stream.seek(0, 2), b"\0", b"", path)
            writer.stream.seek(start)
            writer.put(data)

        here = writer.stream.tell()
        if 0 <= offset <= here - len(data):  # now too, for a checksum that is yet to come
            writer.stream.seek(offset)
            writer.put(data)
            writer.stream.seek(here)
        (writer.finishers if self._leaves_window else writer.patches).append(patch)
        return native
