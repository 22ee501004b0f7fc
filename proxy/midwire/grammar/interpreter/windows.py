"""Parts whose extent is set from outside: by a length, a terminator or padding.

Whatever lies in a window after the value inside it is kept through an edit.
"""

from collections.abc import Sequence
from typing import Any

from construct.core import evaluate

from ...fields import shapes
from ...fields.paths import ABSENT, FieldPath
from ...fields.shapes import Shape
from .derived import Derived, as_size
from .leaves import Nothing, Skip
from .node import Node, Wrapper, inside, is_unchanged
from .reader import Incomplete, Misfit, Piece, Reader
from .values import Slot, native_like
from .writer import Writer, refusal


def _leftover(old: Piece | None, closing: int = 0) -> bytes:
    return bytes(old.data[old.parts[-1].end : old.end - closing]) if old else b""


class Window(Wrapper):
    """All that is left of the bytes."""

    def __init__(self, inner: Node) -> None:
        super().__init__(inner)
        self.size, self.is_open_ended = None, False

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        native = self.inner.write(writer, value, inside(old), context, path)
        writer.put(_leftover(old))
        return native

    def read(self, reader: Reader, context: Any) -> Piece:
        start = reader.position
        part = self.inner.read(reader, context)
        reader.position = reader.end
        return self.wrap(reader, start, part) if reader.keeps_pieces else part

    def outline(self) -> Node:
        return self.but(inner=Nothing())

    def _through(self, size: int, reader: Reader, context: Any) -> Piece:
        """Read `inner` from the next `size` bytes, and step over them all."""
        start, end, more = reader.advance(size), reader.end, reader.more
        reader.position, reader.end, reader.more = start, start + size, False
        try:
            part = self.inner.read(reader, context)
        finally:
            reader.end, reader.more = end, more
        reader.position = start + size
        return part


class Prefixed(Window):
    """`adjust` is added to the prefix to give the size."""

    def __init__(self, inner: Node, prefix: Node, adjust: int = 0) -> None:
        super().__init__(inner)
        self.prefix, self._adjust = as_size(prefix), adjust

    def children(self) -> Sequence[Node]:
        return self.prefix, self.inner

    def outline(self) -> Node:
        return _PrefixedOutline(self.prefix.children()[0], self._adjust)

    def describe(self) -> Shape | None:
        shape, most = self.inner.shape(), getattr(self.prefix.shape(), "maximum", None)
        if isinstance(shape, shapes.Bytes | shapes.Text) and shape.longest is None and most:
            shape.longest = most + self._adjust
        return shape

    def read(self, reader: Reader, context: Any) -> Piece:
        start = reader.position
        prefix = self.prefix.read(reader, context)
        part = self._through(prefix.native + self._adjust, reader, context)
        return Piece(self, reader, start, part.native, part.plain, [prefix, part])

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        stated = self.prefix.write(writer, ABSENT, old and old.parts[0], context, path)
        start = writer.stream.tell()
        native = super().write(writer, value, old, context, path)
        writer.demand(stated + self._adjust, writer.stream.tell() - start, path)
        return native


class _PrefixedOutline(Wrapper):
    def __init__(self, prefix: Node, adjust: int) -> None:
        super().__init__(prefix)
        self.size, self._adjust = None, adjust

    def read(self, reader: Reader, context: Any) -> Piece:
        piece = self.inner.read(reader, context)
        reader.advance(piece.native + self._adjust)
        piece.end = reader.position
        return piece

    def outline(self) -> Node:
        return self


class Sized(Window):
    """A size that is fixed, or that earlier fields give. `filler` makes up what is lacking."""

    def __init__(self, inner: Node, size: Any, filler: bytes | None) -> None:
        super().__init__(inner)
        self._size, self._filler = size, filler
        self.consults = callable(size)
        self.size = None if self.consults else size

    def describe(self) -> Shape | None:
        shape = self.inner.shape()
        if isinstance(shape, shapes.Bytes) and shape.longest is None and self.size is not None:
            shape.shortest, shape.longest = 0 if self._filler else self.size, self.size
        return shape

    def read(self, reader: Reader, context: Any) -> Piece:
        start = reader.position
        return self.wrap(
            reader, start, self._through(evaluate(self._size, context), reader, context)
        )

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        size, start = evaluate(self._size, context), writer.stream.tell()
        native = self.inner.write(writer, value, inside(old), context, path)
        if isinstance(size, Slot) or (self.consults and writer.force):
            writer.put(_leftover(old))
            if self._filler and isinstance(size, Slot):
                lacking = (size.offset - writer.stream.tell() + start) % size.scale
                writer.pad(lacking, self._filler, b"", path)
        elif self._filler:
            writer.pad(size - writer.stream.tell() + start, self._filler, _leftover(old), path)
        writer.demand(size, writer.stream.tell() - start, path, is_fixed=not self.consults)
        return native

    def outline(self) -> Node:
        return super().outline() if self.size is None else Skip(self.size)


class Terminated(Window):
    """Ends at `terminator`, which counts only at a multiple of `unit` bytes from the start."""

    def __init__(self, inner: Node, terminator: bytes, unit: int, *, required: bool = True) -> None:
        super().__init__(inner)
        self.terminator, self._unit, self._required = terminator, unit, required

    def read(self, reader: Reader, context: Any) -> Piece:
        start, closing = reader.position, len(self.terminator)
        searched = reader.progress.pop((self, start), start) if reader.progress else start
        end = self._find(reader.data, start, searched, reader.end)
        if end < 0:
            if reader.more:
                if reader.progress is not None:
                    reader.progress[self, start] = max(start, reader.end - closing)
                raise Incomplete(reader.end + 1)
            if self._required:
                raise Misfit(f"does not end in {self.terminator!r}", start)
            end, closing = reader.end, 0
        part = self._through(end - start, reader, context)
        reader.position += closing
        return self.wrap(reader, start, part)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        start = writer.stream.tell()
        native = self.inner.write(writer, value, inside(old), context, path)
        closing = self.terminator if not old or old.raw().endswith(self.terminator) else b""
        writer.put(_leftover(old, len(closing)) + closing)
        written = writer.since(start)
        if not writer.force and 0 <= self._find(written, 0, 0, len(written)) < len(written) - len(
            closing
        ):
            raise refusal(path, f"cannot hold {self.terminator!r}, which ends it")
        return native

    def _find(self, data: bytes | bytearray, start: int, searched: int, end: int) -> int:
        found = data.find(self.terminator, searched, end)
        while found >= 0 and (found - start) % self._unit:
            found = data.find(self.terminator, found + 1, end)
        return found


class Shortened(Window):
    """`OffsettedEnd`: all that is left, but for the last few bytes."""

    def __init__(self, inner: Node, offset: Any) -> None:
        super().__init__(inner)
        self._offset, self.is_open_ended, self.consults = offset, True, callable(offset)

    def read(self, reader: Reader, context: Any) -> Piece:
        if reader.more:
            raise Incomplete(None)
        start = reader.position
        size = reader.end + evaluate(self._offset, context) - start
        return self.wrap(reader, start, self._through(size, reader, context))


class Stripped(Window):
    """`NullStripped`: all that is left, but for the padding at its end."""

    def __init__(self, inner: Node, pad: bytes) -> None:
        super().__init__(inner)
        self._pad, self.is_open_ended = pad, True

    def read(self, reader: Reader, context: Any) -> Piece:
        start, data = reader.position, reader.read()
        size = len(data.rstrip(self._pad))
        reader.position = start
        part = self._through(min(size + -size % len(self._pad), len(data)), reader, context)
        reader.position = start + len(data)
        return self.wrap(reader, start, part)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        start = writer.stream.tell()
        native = self.inner.write(writer, value, inside(old), context, path)
        if old and (padding := _leftover(old)):
            lacking = old.end - old.start - writer.stream.tell() + start
            writer.pad(lacking, self._pad[:1], padding, path)
        return native


class Aligned(Wrapper):
    def __init__(self, inner: Node, modulus: Any, filler: bytes) -> None:
        super().__init__(inner)
        self._modulus, self._filler = modulus, filler
        self.consults = callable(modulus)
        self.size = (
            None if self.consults or inner.size is None else inner.size + -inner.size % modulus
        )

    def read(self, reader: Reader, context: Any) -> Piece:
        start = reader.position
        part = self.inner.read(reader, context)
        reader.advance((start - reader.position) % evaluate(self._modulus, context))
        return self.wrap(reader, start, part)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        start = writer.stream.tell()
        native = self.inner.write(writer, value, inside(old), context, path)
        lacking = (start - writer.stream.tell()) % evaluate(self._modulus, context)
        writer.pad(lacking, self._filler, _leftover(old), path)
        return native

    def outline(self) -> Node:
        return self.but(inner=self.inner.outline())


class Elsewhere(Wrapper):
    """`Peek`, or `Pointer` if there is an `offset`: bytes that are read and not stepped over."""

    consults = is_loose = True

    def __init__(self, inner: Node, offset: Any = None) -> None:
        super().__init__(inner)
        self._offset, self.size, self.is_open_ended = offset, 0, False
        self.needs_value = inner.needs_value and offset is not None

    def describe(self) -> Shape | None:
        if shape := self.inner.shape():
            shape.derived |= self._offset is None
        return shape

    def read(self, reader: Reader, context: Any) -> Piece:
        start = reader.position
        reader.spend()
        try:
            self._seek(reader, context)
            part = self.inner.read(reader, context)
        except Misfit as misfit:
            if misfit.final or self._offset is not None:
                raise
            part = Nothing().read(reader, context)
        reader.spend(abs(part.end - part.start))
        reader.position = start
        return self.wrap(reader, start, part)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        is_recomputed = self._offset is not None and isinstance(self.inner, Derived)
        if old and not is_recomputed and (value is ABSENT or is_unchanged(value, old)):
            return old.native
        if self._offset is None:
            if old and not writer.force:
                raise refusal(path, "is a copy of the bytes after it; edit their fields")
            return native_like(value)
        native, data = writer.aside(
            lambda: self.inner.write(writer, value, inside(old), context, path)
        )

        def patch() -> None:
            self._seek(writer.stream, context)
            writer.pad(writer.stream.tell() - writer.stream.seek(0, 2), b"\0", b"", path)
            self._seek(writer.stream, context)
            writer.put(data)

        writer.afterwards.append(patch)
        return native

    def outline(self) -> Node:
        return self

    def _seek(self, stream: Any, context: Any) -> None:
        if self._offset is not None:
            offset = evaluate(self._offset, context)
            stream.seek(offset, 2 if offset < 0 else 0)
