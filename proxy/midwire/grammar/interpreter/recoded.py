"""Parts that are read from other bytes than those on the wire: bits, or what was compressed."""

import codecs
import copy
import importlib
import io
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import construct
from construct.lib import bits2bytes, bytes2bits

from ...fields.paths import FieldPath
from ..internals import build, parse
from .formats import FormatNode
from .leaves import GreedyBytesNode, SkipNode
from .node import Node, WrapperNode, inside
from .reader import MAX_INFLATED, Incomplete, Match, MessageReader, Mismatch, Severity, explain
from .writer import MessageWriter, refusal

_FIRST_GUESS = 16
_ONE_STREAM = ("zlib", "lz4.frame")
"""These ignore what follows their stream, where the others take it for another."""
_MODULES = {"zlib": "zlib", "gzip": "gzip", "bzip2": "bz2", "bz2": "bz2", "lzma": "lzma"}


class RecodedNode(WrapperNode):
    """`shell` is the construct that turns the bytes into those that `inner` reads, and back."""

    def __init__(self, inner: Node, shell: Any, size: int | None = None) -> None:
        super().__init__(inner)
        self.shell = copy.copy(shell)
        self.shell.subcon = construct.GreedyBytes
        self.size, self.is_open_ended = size, size is None
        self.consults = size is None

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        if self.size and start + self.size > reader.end:
            raise reader.shortage(self.size)
        decoded = reader.over(self._unpack(reader, context))
        if isinstance(self.shell, construct.ProcessXor):  # alone in keeping the outer offsets
            decoded.base = reader.base - start
        match = self._read_from(decoded, start, reader, context)
        decoded.skip_to(decoded.end)
        for _, size in decoded.unread or ():
            reader.note_unread(start, size)
        return match

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        part = inside(old)

        def write_contents() -> Any:
            native = self.inner.write(writer, value, part, context, path)
            writer.keep(self._unread(part) if part else b"")
            return native

        native, data = writer.aside(write_contents)
        try:
            self._pack(writer, data, old, context)
        except Exception as error:
            raise refusal(path, f"cannot be built: {explain(error)}") from None
        return native

    def outline(self) -> Node:
        return self if self.size is None else SkipNode(self.size)

    def place(self, match: Match, start: int, end: int) -> tuple[int, int]:
        return match.start, match.end

    def unwatched(self) -> Sequence[Node]:
        return (self.inner,)

    def unspelled(self) -> set[str | type]:
        return {object}

    def _read_from(
        self, decoded: MessageReader, start: int, reader: MessageReader, context: Any
    ) -> Match:
        try:
            part = self.inner.read(decoded, context)
        except Mismatch as mismatch:
            match = Match(self, reader, start, None, None)
            mismatch.offset, mismatch.read = (
                self.place(match, mismatch.offset, mismatch.offset)[0],
                [],
            )
            raise
        finally:
            reader.absorb(decoded)
        return self.wrap(reader, start, part)

    def _unread(self, part: Match) -> bytes:
        return bytes(part.data[part.end :])

    def _unpack(self, reader: MessageReader, context: Any) -> bytes:
        return bytes(parse(self.shell, reader, context))

    def _pack(self, writer: MessageWriter, data: bytes, old: Match | None, context: Any) -> None:
        """The old bytes are kept if they still unpack to `data`; a key may have changed."""
        if old and data == old.parts[0].data:
            with suppress(Exception):
                if self._unpack(MessageReader(old.raw()), context) == data:
                    writer.put(old.raw())
                    return
        build(self.shell, data, writer.stream, context)


class CompressedNode(RecodedNode):
    """Construct would inflate without a limit."""

    def __init__(self, inner: Node, shell: Any) -> None:
        super().__init__(inner, shell)
        self._module: str | None = "lz4.frame"
        if isinstance(shell, construct.Compressed):
            name = shell.encoding
            self._module = _MODULES.get(name) or _MODULES.get(codecs.lookup(name).name)

    def _read_from(
        self, decoded: MessageReader, start: int, reader: MessageReader, context: Any
    ) -> Match:
        decoded.inflated_from(reader.position - start)
        return super()._read_from(decoded, start, reader, context)

    def _unpack(self, reader: MessageReader, context: Any) -> bytes:
        if self._module is None:  # a codec such as base64
            return super()._unpack(reader, context)
        start, compressed = reader.position, reader.read()
        try:
            data, trailing = self._inflate(compressed, reader.inflatable + 1)
        except Exception as error:
            reason = "are cut short" if isinstance(error, EOFError) else f"are bad: {error}"
            raise Mismatch(f"the compressed bytes {reason}", start, Severity.CRASH) from None
        reader.inflatable -= len(data)
        if reader.inflatable < 0:
            raise Mismatch(f"inflates to more than {MAX_INFLATED >> 20} MiB", start, Severity.FINAL)
        if trailing:
            reader.note_unread(reader.position - len(trailing), len(trailing))
        return data

    def _pack(self, writer: MessageWriter, data: bytes, old: Match | None, context: Any) -> None:
        if old and data == old.parts[0].data:
            writer.put(old.raw())
            return
        super()._pack(writer, data, None, context)
        if old and self._module in _ONE_STREAM:
            writer.put(self._inflate(old.raw(), MAX_INFLATED + 1)[1])

    def _inflate(self, compressed: bytes, most: int) -> tuple[bytes, bytes]:
        """Up to `most` bytes, and any that are ignored after the stream."""
        module = importlib.import_module(str(self._module))
        if self._module not in _ONE_STREAM:
            if not compressed:
                return module.decompress(b""), b""
            with module.open(io.BytesIO(compressed)) as file:
                return file.read(most), b""
        inflater = zlib.decompressobj() if module is zlib else module.LZ4FrameDecompressor()
        data = inflater.decompress(compressed, most)
        if not inflater.eof and len(data) < most:
            raise EOFError
        return data, inflater.unused_data or b""


class BitwiseNode(RecodedNode):
    """`Bitwise`. Inside it, each bit is a byte."""

    def __init__(self, inner: Node, shell: Any) -> None:
        super().__init__(inner, shell, None if inner.size is None else inner.size // 8)
        self.is_open_ended, self.consults = inner.is_open_ended, False

    def read(self, reader: MessageReader, context: Any) -> Match:
        """Where the size varies, ever more bytes are unpacked until they are enough."""
        start, size = reader.position, self.size or _FIRST_GUESS
        while True:
            end = min(start + size, reader.end)
            bits = reader.over(bytes2bits(reader.data[start:end]))
            bits.more = reader.more or end < reader.end
            try:
                match = self._read_from(bits, start, reader, context)
            except Incomplete as shortage:
                if end == reader.end:
                    raise Incomplete(
                        shortage.needed and start + _bytes_for(shortage.needed)
                    ) from None
                size *= 2
            else:
                if bits.position % 8:
                    raise Mismatch("the bits do not add up to whole bytes", start)
                match.end = reader.position = start + bits.position // 8
                return match

    def place(self, match: Match, start: int, end: int) -> tuple[int, int]:
        return match.start + start // 8, match.start + _bytes_for(end)

    def unspelled(self) -> set[str | type]:
        has_text = any(
            isinstance(each, GreedyBytesNode | FormatNode) for each in self.descendants()
        )
        return {object} if has_text else {int, *self.inner.unspelled()}

    def _unread(self, part: Match) -> bytes:
        return b""  # more may have been unpacked than were needed

    def _pack(self, writer: MessageWriter, data: bytes, old: Match | None, context: Any) -> None:
        writer.put(bits2bytes(data + bytes(-len(data) % 8) if writer.force else data))


def _bytes_for(bits: int) -> int:
    return (bits + 7) // 8
