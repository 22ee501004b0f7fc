"""Constructs that the interpreter does not know, and so lets Construct run.

Such a part has no spans and no ranges inside it. It may look at other fields and other bytes, so
its old bytes are kept only if they mean the same in their new place. And as Construct's `build`
loses whatever `parse` ignored, an edit is laid over the old bytes wherever that reads back alike.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...errors import EncodeError
from ...fields.paths import ABSENT, FieldPath, same
from ...fields.shapes import Shape
from ..internals import build, nested_context, parse
from .leaves import LeafNode
from .node import is_unchanged
from .reader import Match, MessageReader
from .values import native_like, plain
from .writer import MessageWriter, Tolerance, refusal


class ForeignNode(LeafNode):
    consults = True

    def __init__(self, field: Any, secret: bool = False) -> None:
        super().__init__(field, Shape(optional=field.flagbuildnone, secret=secret))
        self.needs_value = not field.flagbuildnone

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        native = parse(self.field, reader, context)
        match = Match(self, reader, start, native, ABSENT)
        if native is not None or self.needs_value:
            match.plain = plain(native)
            reader.position = match.end  # lazy values seek as they are read
        return match

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        start = writer.stream.tell()
        if not (old and is_unchanged(value, old)):
            return self._edit(writer, value, old, context, path)
        writer.put(old.raw())
        again = self._read_back(writer, start, context)
        if again and same(again.plain, old.plain):
            return old.native
        writer.undo(start)
        with suppress(EncodeError):
            native = self._edit(writer, value, old, context, path)
            if self._read_back(writer, start, context):
                return native
        writer.undo(start)  # it may need the bytes after it, so only the whole message can tell
        writer.put(old.raw())
        return old.native

    def _edit(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        start = writer.stream.tell()
        writer.tolerate(path, Tolerance.RESPELLED)
        rebuilt = self._rebuilt(writer, old, context) if old else None
        native = self._write_anew(writer, value, old, context, path)
        built = self._read_back(writer, start, context)
        if old and rebuilt is not None and rebuilt != old.raw():
            data = writer.since(start)
            for blend in [*_blends(old.raw(), rebuilt, data), data]:
                writer.undo(start)
                writer.put(blend)
                again = self._read_back(writer, start, context)
                readings = [value, built.plain] if built else [value]
                if again and (not built or any(same(again.plain, each) for each in readings)):
                    return again.native
        return built.native if built else native

    def _rebuilt(self, writer: MessageWriter, old: Match, context: Any) -> bytes | None:
        """What Construct would build of the old value."""
        start = writer.stream.tell()
        try:
            build(self.field, native_like(old.plain, old.native), writer.stream, context)
            return writer.since(start)
        except Exception:
            return None
        finally:
            writer.undo(start)

    def _read_back(self, writer: MessageWriter, start: int, context: Any) -> Match | None:
        with writer.stream.getbuffer() as written, suppress(Exception):
            writer.stream.seek(min(writer.stream.tell(), len(written)))  # a build may overshoot
            reader = MessageReader(written)  # type: ignore[arg-type]
            reader.position = start
            return self.read(reader, context)
        return None


def _blends(old: bytes, rebuilt: bytes, new: bytes) -> Iterator[bytes]:
    """`new`, with what sets the `old` bytes apart from the `rebuilt` old value."""
    if len(old) == len(rebuilt) == len(new):
        triples = zip(old, rebuilt, new, strict=True)
        yield bytes(kept if before == after else after for kept, before, after in triples)
    elif rebuilt and rebuilt in old:
        yield old.replace(rebuilt, new, 1)


class UnionNode(ForeignNode):
    """Several readings of the same bytes. The one that was edited is written over them."""

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        if not (old and isinstance(value, dict)):
            return super().write(writer, value, old, context, path)
        writer.tolerate(path, Tolerance.RESPELLED)
        edited = [key for key in value if not same(old.plain.get(key), value[key])]
        if not edited:
            writer.put(old.raw())
            return old.native
        if len(edited) > 1 and not writer.force:
            raise refusal(path, "is a Union; edit only one of its members")
        key, start = edited[0], writer.stream.tell()
        member = next((each for each in self.field.subcons if each.name == key), None)
        if member is None:
            raise refusal((*path, key), "is not a member of the Union")
        inner = nested_context(context, {}, writer.stream, is_rooted=True)
        inner.update(dict(dict.items(old.native)))
        reader = MessageReader(old.data)
        reader.position = old.start
        was = ForeignNode(member).read(reader, inner)
        if was.end > old.end:
            raise refusal(path, "is a Union that reads on into the next fields; edit those")
        ForeignNode(member).write(writer, value[key], was, inner, (*path, key))
        writer.put(old.data[was.end : old.end])
        again = self._read_back(writer, start, context)
        return again.native if again else native_like(value, old.native)
