"""Values that Construct reads and builds. One that is unchanged keeps its very bytes."""

import struct
from contextlib import suppress
from dataclasses import replace
from typing import Any

import construct
from construct import StopFieldError

from ...fields import shapes
from ...fields.paths import ABSENT, FieldPath, same
from ...fields.shapes import Shape
from .node import Node, is_unchanged
from .reader import Incomplete, Misfit, Piece, Reader, explain
from .values import native_like, plain
from .writer import Writer, refusal

_LONGEST_VARINT = 32


def write_raw(writer: Writer, value: Any) -> bool:
    """Under force, bytes or text go out as they are in place of any field, and so does nothing."""
    if not (writer.force and (value is ABSENT or value is None or isinstance(value, bytes | str))):
        return False
    if isinstance(value, bytes | str):
        writer.put(value.encode(errors="surrogatepass") if isinstance(value, str) else value)
    return True


class Leaf(Node):
    def __init__(self, field: Any, shape: Shape, size: int | None = None) -> None:
        self.field = field
        self.size = size
        self._shape = shape

    def describe(self) -> Shape | None:
        return replace(self._shape)

    def read(self, reader: Reader, context: Any) -> Piece:
        start = reader.position
        if self.size and start + self.size > reader.end:
            raise reader.shortage(self.size)
        native = self.field._parse(reader, context, "")
        return Piece(self, reader, start, native, plain(native))

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        if old and is_unchanged(value, old) and self._copies(writer, old, context):
            return old.native
        if value is ABSENT and self.needs_value and not writer.force:
            raise refusal(path, "is missing")
        start, shape = writer.stream.tell(), self._shape
        try:
            is_free = writer.force and not isinstance(shape, shapes.Boolean)
            if not (is_free or (shape.admits(value) and shape.allows(value))):
                raise ValueError
            native = native_like(value, old and old.native)
            return self.field._build(native, writer.stream, context, "")
        except Exception as error:
            writer.undo(start)
            if write_raw(writer, value):
                return value
            reason = f"should be {shape.describe()}{', even with force' * writer.force}"
            raise refusal(path, reason if shape.types else f"fails: {explain(error)}") from None

    def outline(self) -> Node:
        return self if self.size is None else Skip(self.size)

    def _copies(self, writer: Writer, old: Piece, context: Any) -> bool:
        writer.put(old.raw())
        return True


def integer(bits: int, signed: bool) -> Shape:
    lowest = -(1 << bits - 1) if signed else 0
    return shapes.Integer(lowest, lowest + (1 << bits) - 1)


class Packed(Leaf):
    """A `FormatField`. Most of most messages is these, so they are read in place."""

    def __init__(self, field: Any) -> None:
        code = field.fmtstr[1]
        kinds = {"?": shapes.Boolean(), **dict.fromkeys("efd", shapes.Number())}
        shape = kinds.get(code) or integer(8 * field.length, code.islower())
        super().__init__(field, shape, field.length)
        self._unpack = struct.Struct(field.fmtstr).unpack_from

    def read(self, reader: Reader, context: Any) -> Piece:
        start = reader.advance(self.field.length)
        value = self._unpack(reader.data, start)[0]
        return Piece(self, reader, start, value, value)


class Flag(Leaf):
    def __init__(self) -> None:
        super().__init__(construct.Flag, shapes.Boolean(), 1)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        if writer.force and type(value) is int and 0 <= value < 256:
            writer.put(bytes([value]))
            return bool(value)
        return super().write(writer, value, old, context, path)


class Varying(Leaf):
    """`VarInt` or `ZigZag`, whose parse takes quadratic time if nothing bounds it."""

    def read(self, reader: Reader, context: Any) -> Piece:
        start = reader.position
        ahead = reader.data[start : min(start + _LONGEST_VARINT, reader.end)]
        if not ahead or (ahead[0] > 127 and min(ahead) > 127):
            if len(ahead) == _LONGEST_VARINT:
                raise Misfit(f"a varint runs on past {_LONGEST_VARINT} bytes", start)
            raise reader.shortage(len(ahead) + 1)
        return super().read(reader, context)


class Foreign(Leaf):
    """A construct of which nothing is known. It may look at other fields, or at other bytes."""

    consults = is_loose = True

    def __init__(self, field: Any, secret: bool = False) -> None:
        super().__init__(field, Shape(optional=field.flagbuildnone, secret=secret))
        self.needs_value = not field.flagbuildnone

    def _copies(self, writer: Writer, old: Piece, context: Any) -> bool:
        """Only if the old bytes mean the same in their new place, which a pointer may not."""
        start = writer.stream.tell()
        writer.put(old.raw())
        with writer.stream.getbuffer() as written, suppress(Exception):
            reader = Reader(written)  # type: ignore[arg-type]
            reader.position = start
            if same(self.read(reader, context).plain, old.plain):
                return True
        writer.undo(start)
        return False


class Union(Foreign):
    """Several readings of the same bytes. The one that was edited is written over them."""

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        if not (old and isinstance(value, dict)):
            return super().write(writer, value, old, context, path)
        edited = {key: value[key] for key in value if not same(old.plain.get(key), value[key])}
        if not edited:
            writer.put(old.raw())
            return old.native
        if len(edited) > 1 and not writer.force:
            raise refusal(path, "is a Union; edit only one of its members")
        start, before = writer.stream.tell(), {key: old.native.get(key) for key in edited}
        super().write(writer, edited, None, context, path)
        if (size := len(self.field.build(before))) > old.end - old.start:
            raise refusal(path, "is a Union that reads on into the next fields; edit those")
        writer.put(old.raw()[size:])
        with suppress(Exception):
            return self.field.parse(writer.since(start))
        return native_like(value, old.native)


class Rest(Leaf):
    """`GreedyBytes`."""

    is_open_ended = True

    def __init__(self) -> None:
        super().__init__(construct.GreedyBytes, shapes.Bytes())

    def read(self, reader: Reader, context: Any) -> Piece:
        if reader.more:
            raise Incomplete(None)
        start, reader.position = reader.position, reader.end
        value = bytes(reader.data[start : reader.end])
        return Piece(self, reader, start, value, value)


class Nothing(Node):
    """`Pass`."""

    size: int | None = 0
    needs_value = False

    def describe(self) -> Shape | None:
        return None

    def read(self, reader: Reader, context: Any) -> Piece:
        return Piece(self, reader, reader.position, None, None)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        return None


class Skip(Nothing):
    """Stands for anything of a fixed size in an outline."""

    def __init__(self, size: int) -> None:
        self.size = self._size = size

    def read(self, reader: Reader, context: Any) -> Piece:
        return Piece(self, reader, reader.advance(self._size), None, None)


class End(Nothing):
    """`Terminated`."""

    def read(self, reader: Reader, context: Any) -> Piece:
        if not reader.more and (left := reader.end - reader.position):
            raise Misfit(f"{left:,} more byte{'s' * (left != 1)} than expected", reader.position)
        return super().read(reader, context)


class Refusal(Nothing):
    """`Error`, or a case that the grammar does not know."""

    size = None

    def __init__(self, reason: str, *, final: bool) -> None:
        self._reason, self._final = reason, final

    def read(self, reader: Reader, context: Any) -> Piece:
        raise Misfit(self._reason, reader.position, final=self._final)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        if not writer.force:
            raise refusal(path, f"cannot be built: {self._reason}")


class Check(Nothing):
    consults = True

    def __init__(self, test: Any) -> None:
        self._test = test

    def read(self, reader: Reader, context: Any) -> Piece:
        if not construct.core.evaluate(self._test, context):
            raise Misfit(f"fails {self._spelling()}", reader.position)
        return super().read(reader, context)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        def check() -> None:
            if not construct.core.evaluate(self._test, context):
                raise refusal(path, f"would fail {self._spelling()}")

        if not writer.force:
            writer.afterwards.append(check)

    def outline(self) -> Node:
        return Nothing()

    def _spelling(self) -> str:
        code = getattr(self._test, "__code__", None)
        line = getattr(code, "co_firstlineno", None)
        return f"the Check on line {line}" if isinstance(line, int) else f"the Check {self._test}"


class Stop(Nothing):
    """`StopIf`."""

    size = None
    consults = is_loose = True

    def __init__(self, test: Any) -> None:
        self._test = test

    def read(self, reader: Reader, context: Any) -> Piece:
        if construct.core.evaluate(self._test, context):
            raise StopFieldError
        return super().read(reader, context)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        if construct.core.evaluate(self._test, context):
            raise StopFieldError


class Computed(Nothing):
    """`Computed`, `Tell` or `Index`: a value that has no bytes."""

    consults = True

    def __init__(self, field: Any) -> None:
        self.field = field

    def describe(self) -> Shape | None:
        return Shape(derived=True)

    def read(self, reader: Reader, context: Any) -> Piece:
        native = self.field._parse(reader, context, "")
        return Piece(self, reader, reader.position, native, plain(native))

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        if old and not (writer.force or value is ABSENT or is_unchanged(value, old)):
            raise refusal(path, "is computed from other fields; edit those")
        return self.field._build(None, writer.stream, context, "")

    def outline(self) -> Node:
        return Nothing()
