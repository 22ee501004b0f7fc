"""Framings that put a header before each message, and those that `--framing` names."""

import re
from collections.abc import Sequence
from typing import Literal

from ..errors import DecodeError, EncodeError, FramingError, UsageError, suggest
from ..fields.paths import Difference, Fields
from ..fields.shapes import Integer
from .base import Grammar, Length, Span
from .framing import Delimiter, Framing
from .varint import LONGEST_VARINT, read_varint, write_varint

MAX_TEXT_HEADER = 8192

_Buffer = bytes | bytearray


class SizeHeader(Framing):
    """A header tells the size of the body that follows. The grammar sees only the body."""

    largest = 2**31 - 1

    def read(self, buffer: _Buffer, start: int) -> tuple[int, int] | None:
        """Where the header ends and the size that it gives; None if it is not all there.

        Raises FramingError.
        """
        raise NotImplementedError

    def write(self, size: int, old: bytes = b"") -> bytes:
        """The header for a body of `size` bytes, spelled as the `old` one if there was one."""
        raise NotImplementedError

    def measure(self, buffer: _Buffer, start: int, searched: int) -> int:
        found = self.read(buffer, start)
        return found[0] + found[1] - start if found else len(buffer) + 1 - start

    def body_start(self, data: bytes) -> int:
        """0 if it has no header."""
        try:
            found = self.read(data, 0)
        except FramingError:
            return 0
        return found[0] if found else 0


class FixedHeader(SizeHeader):
    def __init__(self, width: int, order: Literal["big", "little"]) -> None:
        self._width, self._order = width, order
        self.largest = 256**width - 1

    def read(self, buffer: _Buffer, start: int) -> tuple[int, int] | None:
        end = start + self._width
        return (end, int.from_bytes(buffer[start:end], self._order)) if end <= len(buffer) else None

    def write(self, size: int, old: bytes = b"") -> bytes:
        return size.to_bytes(self._width, self._order)


class VarintHeader(SizeHeader):
    """As protobuf's `writeDelimitedTo`."""

    def read(self, buffer: _Buffer, start: int) -> tuple[int, int] | None:
        head = bytes(buffer[start : start + LONGEST_VARINT])
        try:
            size, width = read_varint(head, 0, len(head))
        except DecodeError as error:
            if len(head) < LONGEST_VARINT:
                return None
            raise FramingError(error.reason) from None
        return start + width, size

    def write(self, size: int, old: bytes = b"") -> bytes:
        return write_varint(size, old)


class ContentLength(SizeHeader):
    """Header lines and then an empty one, as in the Language Server and Debug Adapter protocols."""

    _NAME = re.compile(rb"[\w-]*+(?::|\Z)")
    _END = re.compile(rb"\n\r?\n")
    _SIZE = re.compile(rb"^content-length:[ \t]*+(\d{1,18})[ \t]*+\r?$", re.I | re.MULTILINE)
    _NEXT_MESSAGE = re.compile(rb"content-length:", re.I)

    def measure(self, buffer: _Buffer, start: int, searched: int) -> int:
        """Other bytes, such as a server's stray print, go on as one message that is flagged."""
        try:
            return super().measure(buffer, start, searched)
        except FramingError:
            following = self._NEXT_MESSAGE.search(buffer, start + 1)
            return (following.start() if following else len(buffer)) - start

    def read(self, buffer: _Buffer, start: int) -> tuple[int, int] | None:
        if not self._NAME.match(buffer, start, start + MAX_TEXT_HEADER):
            raise FramingError("a message does not begin with a header such as Content-Length")
        end = self._END.search(buffer, start, start + MAX_TEXT_HEADER)
        if end is None:
            if len(buffer) - start < MAX_TEXT_HEADER:
                return None
            raise FramingError(f"a message's headers are longer than {MAX_TEXT_HEADER:,} bytes")
        size = self._SIZE.search(buffer[start : end.end()])
        if size is None:
            raise FramingError("a message's headers have no Content-Length")
        return end.end(), int(size[1])

    def write(self, size: int, old: bytes = b"") -> bytes:
        found = self._SIZE.search(old)
        if found is None:
            return b"Content-Length: %d\r\n\r\n" % size
        width = len(found[1]) if found[1].startswith(b"0") else 1
        return b"%b%0*d%b" % (old[: found.start(1)], width, size, old[found.end(1) :])


FRAMINGS: dict[str, Framing | None] = {
    "u8": FixedHeader(1, "big"),
    "u16be": FixedHeader(2, "big"),
    "u16le": FixedHeader(2, "little"),
    "u32be": FixedHeader(4, "big"),
    "u32le": FixedHeader(4, "little"),
    "varint": VarintHeader(),
    "line": Delimiter(b"\n", b"\r\n"),
    "nul": Delimiter(b"\0"),
    "content-length": ContentLength(),
    "none": None,
}


def framing_named(name: str) -> Framing | None:
    """Raises UsageError."""
    if name.lower() not in FRAMINGS:
        raise UsageError(f"there is no framing {name!r}; {suggest(name, FRAMINGS)}")
    return FRAMINGS[name.lower()]


class WithHeader(Grammar):
    """A message that is `header` and then `body`."""

    def __init__(self, header: SizeHeader, body: Grammar) -> None:
        super().__init__()
        self._header, self._body = header, body
        self.shape, self.has_verbatim_text = body.shape, body.has_verbatim_text
        self.own_words = body.own_words
        self.has_one_spelling = body.has_one_spelling and isinstance(header, FixedHeader)

    def decode(self, data: bytes) -> Fields:
        start = self._checked_start(data)
        try:
            return self._body.decode(data[start:])
        except DecodeError as error:
            raise type(error)(error.reason, error.field, start + error.offset) from None

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        if original is None:
            return self._framed(self._body.encode(fields, None, force), b"")
        start = self._header.body_start(original)
        return self._framed(self._body.encode(fields, original[start:], force), original[:start])

    def edit(self, fields: Fields, was: Fields, original: bytes, force: bool = False) -> bytes:
        start = self._header.body_start(original)
        return self._framed(self._body.edit(fields, was, original[start:], force), original[:start])

    def edit_and_decode(
        self, fields: Fields, was: Fields, original: bytes, changes: Sequence[Difference]
    ) -> tuple[bytes, Fields | None]:
        start = self._header.body_start(original)
        body, read = self._body.edit_and_decode(fields, was, original[start:], changes)
        return self._framed(body, original[:start]), read

    def may_hold_text(self, data: bytes, text: bytes) -> bool:
        return self._body.may_hold_text(data, text)

    def spans(self, data: bytes) -> list[Span]:
        at = self._header.body_start(data)
        return [
            Span(path, at + start, at + end) for path, start, end in self._body.spans(data[at:])
        ]

    def notes(self, data: bytes) -> list[str]:
        return self._body.notes(data[self._header.body_start(data) :])

    def lengths(self, data: bytes) -> Sequence[Length]:
        body = data[self._header.body_start(data) :]
        own = Length((), len(body), Integer(0, self._header.largest), -1)
        return [own, *self._body.lengths(body)]

    def with_length(self, data: bytes, length: Length, value: int) -> bytes:
        start = self._header.body_start(data)
        if length.number >= 0:
            return self._framed(self._body.with_length(data[start:], length, value), data[:start])
        return self._header_for(value, data[:start]) + data[start:]

    def _checked_start(self, data: bytes) -> int:
        """A datagram, or what a plugin has put in a message's place, may have any header."""
        try:
            found = self._header.read(data, 0)
        except FramingError as error:
            raise DecodeError(str(error)) from None
        if found is None:
            raise DecodeError("the message ends inside its length", offset=len(data))
        start, size = found
        if size != len(data) - start:
            raise DecodeError(f"it claims a size of {size:,}; {len(data) - start:,} bytes follow")
        return start

    def _framed(self, body: bytes, old_header: bytes) -> bytes:
        return self._header_for(len(body), old_header) + body

    def _header_for(self, size: int, old: bytes) -> bytes:
        if size > self._header.largest:
            raise EncodeError(f"the framing holds at most {self._header.largest:,} bytes")
        return self._header.write(size, old)
