"""Parts whose extent is set from outside: by a length, a terminator or padding.

Whatever lies in a window after the value inside it is kept through an edit.
"""

from collections.abc import Sequence
from typing import Any

from construct import StopFieldError

from ...fields import shapes
from ...fields.paths import ABSENT, FieldPath
from ...fields.shapes import Shape
from ..internals import evaluate
from .derived import as_size
from .leaves import PassNode, SkipNode
from .node import Node, WrapperNode, inside
from .reader import Incomplete, Match, MessageReader, Mismatch
from .values import TracedInt
from .writer import MessageWriter, UnnamedPath, refusal

_LONGEST_PREVIEW = 256
_BYTES_SEARCHED_IN_A_STEP = 256
_MOST_ROUNDING = 512
"""The largest unit that an adapter is expected to count a length in."""


def _leftover(old: Match | None, closing: int = 0) -> bytes:
    return bytes(old.data[old.parts[-1].end : old.end - closing]) if old else b""


def _is_filled_by(inner: Node) -> bool:
    """Whether a window around it holds one spelling of its value, and nothing else."""
    return inner.is_canonical and inner.is_open_ended


class WindowNode(WrapperNode):
    """All that is left of the bytes."""

    def __init__(self, inner: Node) -> None:
        super().__init__(inner)
        self.size, self.is_open_ended = None, False

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        patches = len(writer.patches)
        native = self.inner.write(writer, value, inside(old), context, path)
        writer.keep(_leftover(old))
        writer.apply_patches(patches)
        return native

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        part = self.inner.read(reader, context)
        if reader.position != reader.end:
            self._skip_rest(reader, reader.end)
        return self.wrap(reader, start, part)

    def outline(self) -> Node:
        return self.but(inner=PassNode())

    def unwatched(self) -> Sequence[Node]:
        return (self.inner,)

    def _through(self, size: int, reader: MessageReader, context: Any) -> Match:
        """Read `inner` from the next `size` bytes, and step over them all."""
        start, end, more = reader.position, reader.end, reader.more
        stop = start + size
        if size < 0 or (stop > end and size):
            if more and size > 0:
                raise Incomplete(min(stop, self._preview(reader, context, end) or stop))
            raise reader.shortage(size)
        reader.end, reader.more = stop, False
        try:
            part = self.inner.read(reader, context)
            if reader.position != stop:
                self._skip_rest(reader, stop)
        except StopFieldError:
            reader.position = stop
            raise
        finally:
            reader.end, reader.more = end, more
        return part

    def _skip_rest(self, reader: MessageReader, stop: int) -> None:
        reader.skip_to(stop)

    def _preview(self, reader: MessageReader, context: Any, certain: int) -> int | None:
        """Fail if the bytes up to `certain` rule out this alternative, though more are to come.

        Otherwise say how far they must reach before they might. Only the start is looked at, so
        that a large window is not read again and again.
        """
        start, end, progress = reader.position, reader.end, reader.progress
        if not reader.trying or certain < start:
            return None
        reader.end, reader.progress = min(certain, start + _LONGEST_PREVIEW), None
        try:
            self.inner.read(reader, context)
        except Incomplete as shortage:
            return shortage.needed if reader.end == certain else None
        finally:
            reader.end, reader.progress = end, progress
        return None


class PrefixedNode(WindowNode):
    """`adjust` is added to the prefix to give the size."""

    def __init__(self, inner: Node, prefix: Node, adjust: int = 0) -> None:
        super().__init__(inner)
        self.prefix, self._adjust = as_size(prefix), adjust
        self._number = prefix.for_reading()
        self.is_canonical = prefix.is_canonical and _is_filled_by(inner)

    def children(self) -> Sequence[Node]:
        return self.prefix, self.inner

    def outline(self) -> Node:
        return _PrefixedOutlineNode(self.prefix.children()[0], self._adjust)

    def describe(self) -> Shape | None:
        shape, most = self.inner.shape(), getattr(self.prefix.shape(), "maximum", None)
        if isinstance(shape, shapes.Bytes | shapes.Text) and shape.longest is None and most:
            shape.longest = most + self._adjust
        return shape

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        prefix = (self.prefix if reader.keeps_matches else self._number).read(reader, context)
        part = self._through(prefix.native + self._adjust, reader, context)
        match = self.wrap(reader, start, part)
        if reader.keeps_matches:
            match.parts.insert(0, prefix)
        return match

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        stated = self.prefix.write(writer, ABSENT, old and old.parts[0], context, UnnamedPath(path))
        start = writer.stream.tell()
        native = super().write(writer, value, old, context, path)
        writer.demand(stated + self._adjust, writer.stream.tell() - start, path)
        return native


class _PrefixedOutlineNode(WrapperNode):
    def __init__(self, prefix: Node, adjust: int) -> None:
        super().__init__(prefix)
        self.size, self._adjust = None, adjust

    def read(self, reader: MessageReader, context: Any) -> Match:
        match = self.inner.read(reader, context)
        reader.advance(match.native + self._adjust)
        match.end = reader.position
        return match

    def outline(self) -> Node:
        return self


class SizedNode(WindowNode):
    """A size that is fixed, or that earlier fields give. `filler` makes up what is lacking."""

    def __init__(self, inner: Node, size: Any, filler: bytes | None) -> None:
        super().__init__(inner)
        self._size, self._filler = size, filler
        self.consults, self.question = callable(size), size
        self.size = None if self.consults else size
        contents = inner.inner if isinstance(inner, StrippedNode) else inner
        self.is_canonical = not self.consults and _is_filled_by(contents)

    def describe(self) -> Shape | None:
        shape = self.inner.shape()
        if isinstance(shape, shapes.Bytes) and shape.longest is None and self.size is not None:
            shape.shortest, shape.longest = 0 if self._filler else self.size, self.size
        return shape

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        size = self._size(context) if self.consults else self._size
        return self.wrap(reader, start, self._through(size, reader, context))

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        size, start = evaluate(self._size, context), writer.stream.tell()
        patches = len(writer.patches)
        native = self.inner.write(writer, value, inside(old), context, path)
        if isinstance(size, TracedInt) or (self.consults and writer.force):
            writer.keep(_leftover(old))
            if self._filler and isinstance(size, TracedInt):
                written = writer.stream.tell() - start
                fillers = range(max(abs(size.scale), _MOST_ROUNDING))
                lacking = next((n for n in fillers if writer.can_state(size, written + n)), 0)
                writer.pad(lacking, self._filler, b"", path)
        elif self._filler:
            writer.pad(size - writer.stream.tell() + start, self._filler, _leftover(old), path)
        writer.apply_patches(patches)
        writer.demand(size, writer.stream.tell() - start, path, is_fixed=not self.consults)
        return native

    def outline(self) -> Node:
        return super().outline() if self.size is None else SkipNode(self.size)

    def _skip_rest(self, reader: MessageReader, stop: int) -> None:
        if reader.data[reader.position : stop].strip(self._filler):
            reader.skip_to(stop)
        reader.position = stop


class PaddedNode(SizedNode):
    """Unlike that of a `FixedSized`, its value can see past its end, though not stop there."""

    def _through(self, size: int, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        if size < 0:
            raise reader.shortage(size)
        part = self.inner.read(reader, context)
        if reader.position - start > size:
            raise Mismatch(f"is longer than the {size:,} bytes that it is padded to", start)
        reader.advance(start + size - reader.position)
        return part


class TerminatedNode(WindowNode):
    """Ends at `terminator`, which counts only at a multiple of `unit` bytes from the start."""

    is_included = False
    """Whether the value has the terminator in it."""
    is_consumed = True
    """If not, the terminator is left for the next field."""

    def __init__(self, inner: Node, terminator: bytes, unit: int, *, required: bool = True) -> None:
        super().__init__(inner)
        self.terminator, self._unit, self._required = terminator, unit, required
        self.is_canonical = required and _is_filled_by(inner)

    def read(self, reader: MessageReader, context: Any) -> Match:
        start, closing = reader.position, len(self.terminator)
        searched = reader.progress.pop((self, start), start) if reader.progress else start
        end = self._find(reader.data, start, searched, reader.end)
        if end >= 0:
            after = end + closing if self.is_consumed else end
            end += closing if self.is_included else 0
        elif reader.more:
            self._preview(reader, context, reader.end - closing + 1)
            if reader.progress is not None:
                reader.progress[self, start] = max(start, reader.end - closing)
            raise Incomplete(reader.end + 1)
        elif self._required:
            reader.spend(max(0, reader.end - start) // _BYTES_SEARCHED_IN_A_STEP)
            raise Mismatch(f"does not end in {self.terminator!r}", start)
        else:
            after = max(start, reader.end)
            end = after - (after - start) % self._unit
        part = self._through(end - start, reader, context)
        reader.position = after
        return self.wrap(reader, start, part)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        start, patches = writer.stream.tell(), len(writer.patches)
        native = self.inner.write(writer, value, inside(old), context, path)
        closing = self.terminator if self.is_consumed and not self.is_included else b""
        if old and self._find(old.data, old.start, old.start, old.end) < 0:
            closing = b""
        writer.keep(_leftover(old, len(closing)))
        writer.apply_patches(patches)
        writer.put(closing)
        if not writer.force:
            written = writer.since(start)
            found = self._find(written, 0, 0, len(written))
            if 0 <= found < len(written) - len(self.terminator):
                raise refusal(path, f"cannot hold {self.terminator!r}, which ends it")
        return native

    def _find(self, data: bytes | bytearray, start: int, searched: int, end: int) -> int:
        found = data.find(self.terminator, searched, end)
        while found >= 0 and (found - start) % self._unit:
            found = data.find(self.terminator, found + 1, end)
        return found


class OffsettedEndNode(WindowNode):
    """`OffsettedEnd`: all that is left, but for the last few bytes."""

    def __init__(self, inner: Node, offset: Any) -> None:
        super().__init__(inner)
        self._offset, self.is_open_ended, self.consults = offset, True, callable(offset)

    def read(self, reader: MessageReader, context: Any) -> Match:
        if reader.more:
            raise Incomplete(None)
        start = reader.position
        size = reader.end + evaluate(self._offset, context) - start
        return self.wrap(reader, start, self._through(size, reader, context))


class StrippedNode(WindowNode):
    """`NullStripped`: all that is left, but for the padding at its end."""

    def __init__(self, inner: Node, pad: bytes) -> None:
        super().__init__(inner)
        self._pad, self.is_open_ended = pad, True

    def read(self, reader: MessageReader, context: Any) -> Match:
        start, data = reader.position, reader.read()
        size = len(data.rstrip(self._pad))
        reader.position = start
        part = self._through(min(size + -size % len(self._pad), len(data)), reader, context)
        reader.position = start + len(data)
        return self.wrap(reader, start, part)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        start, patches = writer.stream.tell(), len(writer.patches)
        native = self.inner.write(writer, value, inside(old), context, path)
        if old and (padding := _leftover(old)):
            lacking = old.end - old.start - writer.stream.tell() + start
            writer.pad(lacking, self._pad[:1], padding, path)
        writer.apply_patches(patches)
        return native


class AlignedNode(WrapperNode):
    def __init__(self, inner: Node, modulus: Any, filler: bytes) -> None:
        super().__init__(inner)
        self._modulus, self._filler = modulus, filler
        self.consults = callable(modulus)
        self.size = (
            None if self.consults or inner.size is None else inner.size + -inner.size % modulus
        )

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        part = self.inner.read(reader, context)
        reader.advance((start - reader.position) % evaluate(self._modulus, context))
        return self.wrap(reader, start, part)

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        start = writer.stream.tell()
        native = self.inner.write(writer, value, inside(old), context, path)
        lacking = (start - writer.stream.tell()) % evaluate(self._modulus, context)
        writer.pad(lacking, self._filler, _leftover(old), path)
        return native

    def outline(self) -> Node:
        return self.but(inner=self.inner.outline())

    def unwatched(self) -> Sequence[Node]:
        return (self.inner,)
