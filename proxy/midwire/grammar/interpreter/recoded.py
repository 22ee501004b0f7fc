"""Parts that are read from other bytes than those on the wire: bits, or what was compressed."""

import copy
import importlib
import zlib
from collections.abc import Callable
from typing import Any

import construct
from construct.lib import bits2bytes, bytes2bits

from ...errors import EncodeError
from ...fields.paths import FieldPath
from .leaves import Skip
from .node import Node, Wrapper, inside
from .reader import MAX_INFLATED, Incomplete, Misfit, Piece, Reader, explain
from .writer import Writer, refusal

_FIRST_GUESS = 16
_INFLATERS: dict[str, Callable[[], Any]] = {
    "zlib": zlib.decompressobj,
    "gzip": lambda: zlib.decompressobj(16 + zlib.MAX_WBITS),
    "bzip2": lambda: importlib.import_module("bz2").BZ2Decompressor(),
    "lzma": lambda: importlib.import_module("lzma").LZMADecompressor(),
}


class Recoded(Wrapper):
    """`shell` is the construct that turns the bytes into those that `inner` reads, and back."""

    def __init__(self, inner: Node, shell: Any, size: int | None = None) -> None:
        super().__init__(inner)
        self.shell = copy.copy(shell)
        self.shell.subcon = construct.GreedyBytes
        self.size, self.is_open_ended = size, size is None
        self.consults = size is None

    def read(self, reader: Reader, context: Any) -> Piece:
        start = reader.position
        if self.size and start + self.size > reader.end:
            raise reader.shortage(self.size)
        return self._read_from(reader.over(self._decode(reader, context)), start, reader, context)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        part = inside(old)
        native, data = writer.aside(lambda: self.inner.write(writer, value, part, context, path))
        try:
            self._encode(writer, data, old, context)
        except EncodeError:
            raise
        except Exception as error:
            raise refusal(path, f"cannot be built: {explain(error)}") from None
        return native

    def outline(self) -> Node:
        return self if self.size is None else Skip(self.size)

    def place(self, piece: Piece, start: int, end: int) -> tuple[int, int]:
        return piece.start, piece.end

    def _read_from(self, decoded: Reader, start: int, reader: Reader, context: Any) -> Piece:
        try:
            part = self.inner.read(decoded, context)
        except Misfit as misfit:
            piece = Piece(self, reader, start, None, None)
            misfit.offset, misfit.read = self.place(piece, misfit.offset, misfit.offset)[0], []
            raise
        finally:
            reader.absorb(decoded)
        return self.wrap(reader, start, part)

    def _decode(self, reader: Reader, context: Any) -> bytes:
        data: bytes = self.shell._parse(reader, context, "")
        return data

    def _encode(self, writer: Writer, data: bytes, old: Piece | None, context: Any) -> None:
        if part := inside(old):
            data += part.data[part.end :]
        self.shell._build(data, writer.stream, context, "")


class Compressed(Recoded):
    def _read_from(self, decoded: Reader, start: int, reader: Reader, context: Any) -> Piece:
        decoded.inflated_from(reader.position - start)
        return super()._read_from(decoded, start, reader, context)

    def _decode(self, reader: Reader, context: Any) -> bytes:
        if self.shell.encoding not in _INFLATERS:
            return super()._decode(reader, context)
        start, inflater = reader.position, _INFLATERS[self.shell.encoding]()
        data: bytes = inflater.decompress(reader.read(), reader.inflatable + 1)
        reader.inflatable -= len(data)
        if reader.inflatable < 0:
            raise Misfit(f"inflates to more than {MAX_INFLATED >> 20} MiB", start, final=True)
        if not inflater.eof:
            raise Misfit("the compressed bytes are cut short", reader.position)
        return data

    def _encode(self, writer: Writer, data: bytes, old: Piece | None, context: Any) -> None:
        if old and data == old.parts[0].raw():
            writer.put(old.raw())
        else:
            super()._encode(writer, data, old, context)


class Bits(Recoded):
    """`Bitwise`. Inside it, each bit is a byte."""

    def __init__(self, inner: Node, shell: Any) -> None:
        super().__init__(inner, shell, None if inner.size is None else inner.size // 8)
        self.is_open_ended = inner.is_open_ended

    def read(self, reader: Reader, context: Any) -> Piece:
        """Where the size varies, ever more bytes are unpacked until they are enough."""
        start, size = reader.position, self.size or _FIRST_GUESS
        while True:
            end = min(start + size, reader.end)
            bits = reader.over(bytes2bits(reader.data[start:end]))
            bits.more = reader.more or end < reader.end
            try:
                piece = self._read_from(bits, start, reader, context)
            except Incomplete as shortage:
                if end == reader.end:
                    raise Incomplete(shortage.needed and start - -shortage.needed // 8) from None
                size *= 2
            else:
                if bits.position % 8:
                    raise Misfit("the bits do not add up to whole bytes", start)
                piece.end = reader.position = start + bits.position // 8
                return piece

    def place(self, piece: Piece, start: int, end: int) -> tuple[int, int]:
        return piece.start + start // 8, piece.start - -end // 8

    def _encode(self, writer: Writer, data: bytes, old: Piece | None, context: Any) -> None:
        writer.put(bits2bytes(data + bytes(-len(data) % 8) if writer.force else data))
