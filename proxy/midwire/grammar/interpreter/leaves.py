"""Values that Construct reads and builds. One that is unchanged keeps its very bytes."""

import struct
from dataclasses import replace
from typing import Any, Literal

import construct
from construct import StopFieldError

from ...fields import shapes
from ...fields.paths import ABSENT, FieldPath
from ...fields.shapes import Shape
from ..internals import build, evaluate, parse
from .node import Node, is_unchanged
from .reader import Incomplete, Match, MessageReader, Mismatch, Severity, explain
from .values import plain, try_native
from .writer import MessageWriter, Tolerance, refusal

_LONGEST_VARINT = 32
_ZIGZAG = type(construct.ZigZag)


def write_raw(writer: MessageWriter, value: Any) -> bool:
    """Under force, bytes or text go out as they are in place of any field, and so does nothing."""
    if not (writer.force and (value is ABSENT or value is None or isinstance(value, bytes | str))):
        return False
    if isinstance(value, bytes | str):
        writer.put(value.encode(errors="surrogatepass") if isinstance(value, str) else value)
    return True


class LeafNode(Node):
    def __init__(self, field: Any, shape: Shape, size: int | None = None) -> None:
        self.field = field
        self.size = size
        self._shape = shape
        self.is_canonical = size is not None and isinstance(shape, shapes.Integer)

    def describe(self) -> Shape | None:
        return replace(self._shape, always_fits=True)

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        if self.size and start + self.size > reader.end:
            raise reader.shortage(self.size)
        native = parse(self.field, reader, context)
        return Match(self, reader, start, native, plain(native))

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        if old and is_unchanged(value, old):
            writer.put(old.raw())
            return old.native
        if type(self._shape) is shapes.Number:  # a float is rounded to its width
            writer.tolerate(path, Tolerance.RESPELLED)
        return self._write_anew(writer, value, old, context, path)

    def unspelled(self) -> set[str | type]:
        if self.size == 1:  # too few digits to be worth finding
            return set()
        return {int if isinstance(self._shape, shapes.Number) else object}

    def _write_anew(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        if value is ABSENT and self.needs_value and not writer.force:
            raise refusal(path, "is missing")
        start, shape = writer.stream.tell(), self._shape

        def build_here(native: Any) -> Any:
            if writer.stream.tell() != start:  # an earlier try failed halfway
                writer.undo(start)
            return build(self.field, native, writer.stream, context)

        try:
            is_free = writer.force and not isinstance(shape, shapes.Boolean)
            if not (is_free or (shape.admits(value) and shape.allows(value))):
                raise ValueError
            return try_native(build_here, value, old and old.native)
        except Exception as error:
            writer.undo(start)
            if write_raw(writer, value):
                return value
            reason = f"should be {shape.describe()}{', even with force' * writer.force}"
            raise refusal(path, reason if shape.types else f"fails: {explain(error)}") from None

    def outline(self) -> Node:
        return self if self.size is None else SkipNode(self.size)


def integer(bits: int, signed: bool) -> Shape:
    lowest = -(1 << bits - 1) if signed else 0
    return shapes.Integer(lowest, lowest + (1 << bits) - 1)


class NumberNode(LeafNode):
    """A `FormatField`. Most of most messages is these, so they are read in place."""

    def __init__(self, field: Any) -> None:
        code = field.fmtstr[1]
        kinds = {"?": shapes.Boolean(), **dict.fromkeys("efd", shapes.Number())}
        shape = kinds.get(code) or integer(8 * field.length, code.islower())
        super().__init__(field, shape, field.length)
        self._length: int = field.length
        self._unpack = struct.Struct(field.fmtstr).unpack_from

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        if start + self._length > reader.end:
            raise reader.shortage(self._length)
        reader.position = start + self._length
        value = self._unpack(reader.data, start)[0]
        return Match(self, reader, start, value, value)

    def read_run(self, reader: MessageReader, most: int) -> tuple[Any, ...]:
        """As many values in a row as the bytes hold, up to `most`."""
        count = max(0, min(most, (reader.end - reader.position) // self.field.length))
        order, code = self.field.fmtstr
        start = reader.advance(count * self.field.length)
        return struct.unpack_from(f"{order}{count}{code}", reader.data, start) if count else ()


class IntegerNode(LeafNode):
    """A `BytesInteger` of a fixed size and order."""

    def __init__(self, field: Any) -> None:
        super().__init__(field, integer(8 * field.length, field.signed), field.length)
        self._order: Literal["little", "big"] = "little" if field.swapped else "big"

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.advance(self.field.length)
        data = reader.data[start : reader.position]
        value = int.from_bytes(data, self._order, signed=self.field.signed)
        return Match(self, reader, start, value, value)


class BitFieldNode(LeafNode):
    """A `BitsInteger` of a fixed size, most significant bit first."""

    def __init__(self, field: Any) -> None:
        super().__init__(field, integer(field.length, field.signed), field.length)

    def read(self, reader: MessageReader, context: Any) -> Match:
        start, value = reader.advance(self.field.length), 0
        for bit in reader.data[start : reader.position]:
            value = value << 1 | bit
        if self.field.signed and reader.data[start]:
            value -= 1 << self.field.length
        return Match(self, reader, start, value, value)


class FlagNode(LeafNode):
    def __init__(self) -> None:
        super().__init__(construct.Flag, shapes.Boolean(), 1)

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.advance(1)
        value = reader.data[start] != 0
        return Match(self, reader, start, value, value)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        if writer.force and type(value) is int and 0 <= value < 256:
            writer.put(bytes([value]))
            return bool(value)
        return super().write(writer, value, old, context, path)


class VarIntNode(LeafNode):
    """`VarInt` or `ZigZag`, whose parse takes quadratic time if nothing bounds it."""

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        value = size = 0
        for byte in reader.data[start : min(start + _LONGEST_VARINT, reader.end)]:
            value |= (byte & 0x7F) << 7 * size
            size += 1
            if byte < 0x80:
                reader.position = start + size
                if isinstance(self.field, _ZIGZAG):
                    value = value >> 1 ^ -(value & 1)
                return Match(self, reader, start, value, value)
        if size == _LONGEST_VARINT:
            raise Mismatch(f"a varint runs on past {_LONGEST_VARINT} bytes", start)
        raise reader.shortage(size + 1)


class GreedyBytesNode(LeafNode):
    """`GreedyBytes`."""

    is_open_ended = True

    def __init__(self) -> None:
        super().__init__(construct.GreedyBytes, shapes.Bytes())
        self.is_canonical = True

    def unspelled(self) -> set[str | type]:
        return set()

    def read(self, reader: MessageReader, context: Any) -> Match:
        if reader.more:
            raise Incomplete(None)
        start = reader.position
        if start < reader.end:
            reader.position = reader.end
        value = bytes(reader.data[start : reader.end])
        return Match(self, reader, start, value, value)


class PassNode(Node):
    """`Pass`."""

    size: int | None = 0
    needs_value = False

    def describe(self) -> Shape | None:
        return None

    def read(self, reader: MessageReader, context: Any) -> Match:
        return Match(self, reader, reader.position, None, ABSENT)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        return None


class SkipNode(PassNode):
    """Stands for anything of a fixed size in an outline."""

    def __init__(self, size: int) -> None:
        self.size = self._size = size

    def read(self, reader: MessageReader, context: Any) -> Match:
        return Match(self, reader, reader.advance(self._size), None, ABSENT)


class EndNode(PassNode):
    """`Terminated`."""

    def read(self, reader: MessageReader, context: Any) -> Match:
        if not reader.more and (left := reader.end - reader.position) > 0:
            raise Mismatch(f"{left:,} more byte{'s' * (left != 1)} than expected", reader.position)
        return super().read(reader, context)


class ErrorNode(PassNode):
    """`Error`, or a case that the grammar does not know."""

    size = None

    def __init__(self, reason: str, *, final: bool) -> None:
        self._reason = reason
        self._severity = Severity.FINAL if final else Severity.MISMATCH

    def read(self, reader: MessageReader, context: Any) -> Match:
        raise Mismatch(self._reason, reader.position, self._severity)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        if not writer.force:
            raise refusal(path, f"cannot be built: {self._reason}")


class CheckNode(PassNode):
    consults = True

    def __init__(self, test: Any) -> None:
        self.question = test

    def read(self, reader: MessageReader, context: Any) -> Match:
        if not evaluate(self.question, context):
            raise Mismatch(f"fails {self._spelling()}", reader.position)
        return super().read(reader, context)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        def check() -> None:
            if not evaluate(self.question, context):
                raise refusal(path, f"would fail {self._spelling()}")

        if not writer.force:
            writer.finishers.append(check)

    def outline(self) -> Node:
        return PassNode()

    def _spelling(self) -> str:
        code = getattr(self.question, "__code__", None)
        line = getattr(code, "co_firstlineno", None)
        return f"the Check on line {line}" if type(line) is int else f"the Check {self.question}"


class StopNode(PassNode):
    """`StopIf`."""

    size = None
    consults = True

    def __init__(self, test: Any) -> None:
        self.question = test

    def read(self, reader: MessageReader, context: Any) -> Match:
        if evaluate(self.question, context):
            raise StopFieldError
        return super().read(reader, context)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        if evaluate(self.question, context):
            raise StopFieldError


class ComputedNode(PassNode):
    """`Computed`, `Tell` or `Index`: a value that has no bytes."""

    consults = True

    def __init__(self, field: Any) -> None:
        self.field = field
        self.question = getattr(field, "func", self.question)

    def describe(self) -> Shape | None:
        return Shape(derived=True)

    def unspelled(self) -> set[str | type]:
        return {object}

    def read(self, reader: MessageReader, context: Any) -> Match:
        native = parse(self.field, reader, context)
        value = ABSENT if native is None else plain(native)
        return Match(self, reader, reader.position, native, value)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        native = build(self.field, None, writer.stream, context)
        is_set = value is not ABSENT and not is_unchanged(value, old)
        if old and is_set and not (writer.force or writer.is_adapted or value == plain(native)):
            writer.refuse(path, "is computed from other fields; edit those")
        writer.tolerate(path, Tolerance.RECOMPUTED)
        return native

    def outline(self) -> Node:
        return PassNode()


class SeekNode(ComputedNode):
    """The bytes that it passes over are kept."""

    size = None

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        offset = parse(self.field, reader, context)
        reader.spend(max(0, start - reader.position))
        return Match(self, reader, start, offset, offset)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        writer.tolerate(path, Tolerance.RECOMPUTED)
        target, whence = evaluate(self.field.at, context), evaluate(self.field.whence, context)
        if whence == 2:  # the end is not written yet, but it is as far off as it was
            target = old.end - old.start if old else 0
        if whence != 0:
            target = max(0, target + writer.stream.tell())
        past_the_end = max(0, old.end - len(old.data)) if old else 0
        lacking = target - past_the_end - writer.stream.seek(0, 2)
        writer.pad(lacking, b"\0", old.raw() if old else b"", path)
        return writer.stream.seek(target)

    def outline(self) -> Node:
        return self
