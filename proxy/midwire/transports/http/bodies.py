"""Where the body of an HTTP/1 message ends (RFC 9112, sections 6 and 7).

If midwire and the server disagreed about that, a client could hide a request inside a body. So a
request that could be read in two ways is refused. A response is read as a browser reads it.
No complaint quotes the wire, which may hold a secret.
"""

import enum
import re

from ...errors import FramingError
from ...grammar import HttpHead

LONGEST_LINE = 1 << 13
"""A chunk's size with its extensions, or one trailer."""

_TOKEN = rb"[!#$%&'*+.^_`|~0-9A-Za-z-]++"
_REQUEST_LINE = re.compile(rb"[\r\n]*+%b [^\x00-\x20]++ HTTP/1\.\d\r?\n" % _TOKEN)
_HEADER_LINES = re.compile(rb"(?:%b:(?:[^\r\n\x00]++|\r?\n[ \t])*+\r?\n)*+\r?\n" % _TOKEN)
_FOLDED_LENGTH = re.compile(rb"\n[ \t]++(?:content-length|transfer-encoding)[ \t]*+:", re.I)
_TRAILER = re.compile(rb"%b:[^\r\n\x00]*+\r\n" % _TOKEN)
_CHUNK_SIZE = re.compile(rb"0*([0-9A-Fa-f]{1,15})[ \t]*+(?:;[^\r\n\x00]*+)?\r\n")
_LENGTH = re.compile(r"0*([0-9]{1,18})(?:[ \t]*,[ \t]*0*\1)*")  # it may be repeated
_TRANSFER_CODINGS = {"gzip", "x-gzip", "deflate", "compress"}


class Unsized(enum.Enum):
    CHUNKED = enum.auto()
    UNTIL_CLOSE = enum.auto()


def check_request(head: HttpHead) -> None:
    """Raises FramingError."""
    first = _REQUEST_LINE.match(head)
    if not first:
        raise FramingError("the request is not valid HTTP: its first line is malformed")
    if not _HEADER_LINES.fullmatch(head, first.end()):
        raise FramingError("the request is not valid HTTP: a header line is malformed")
    if len(head.values("host")) > 1:
        raise FramingError("the request is not valid HTTP: it has two Host headers")
    if _FOLDED_LENGTH.search(head):
        raise _ambiguous("it is stated on an indented line")
    if codings := head.tokens("transfer-encoding"):
        if head.values("content-length"):
            raise _ambiguous("it has both Transfer-Encoding and Content-Length")
        if head.version == "HTTP/1.0":
            raise _ambiguous("HTTP/1.0 has no Transfer-Encoding")
        if codings[-1] != "chunked" or not _TRANSFER_CODINGS.issuperset(codings[:-1]):
            raise _ambiguous("its Transfer-Encoding is not chunked")
    else:
        body_size(head, head)


def body_size(request: HttpHead, head: HttpHead) -> int | Unsized:
    """Of the body behind `head`, which is `request` or answers it. Raises FramingError."""
    is_response = bool(head.status)
    if is_response and (
        head.status < 200
        or head.status in (204, 304)
        or request.method == "HEAD"
        or opens_tunnel(request, head)
    ):
        return 0
    codings = head.tokens("transfer-encoding")
    if codings and codings != ["identity"]:
        return Unsized.CHUNKED if codings[-1] == "chunked" else Unsized.UNTIL_CLOSE
    lengths = head.values("content-length")
    if not lengths:
        return Unsized.UNTIL_CLOSE if is_response else 0
    number = _LENGTH.fullmatch(",".join(lengths))
    if not number:
        raise _ambiguous("its Content-Length is not one number")
    return int(number[1])


def opens_tunnel(request: HttpHead, response: HttpHead) -> bool:
    """Whether what follows `response` is neither HTTP/1 nor WebSocket."""
    if response.status == 101:
        upgrade = response.tokens("upgrade") or request.tokens("upgrade")
        return bool(upgrade) and "websocket" not in upgrade
    return request.method == "CONNECT" and 200 <= response.status < 300


def _ambiguous(reason: str) -> FramingError:
    return FramingError(f"the length of an HTTP message is ambiguous: {reason}")


class _Next(enum.Enum):
    """The line of a chunked body that comes after the data."""

    SIZE = enum.auto()
    END_OF_CHUNK = enum.auto()
    TRAILER = enum.auto()


class BodyReader:
    """Follows one body. With `keeps`, it collects the content without the chunks' framing."""

    def __init__(self, size: int | Unsized, *, keeps: bool) -> None:
        self.size, self.keeps = size, keeps
        self.content, self.trailers = bytearray(), bytearray()
        self.is_whole = False
        self._left = size if isinstance(size, int) else 0
        self._next = _Next.SIZE

    def read(self, buffer: bytearray) -> int:
        """How much of `buffer` is the next piece. A line counts once it is whole and checked.

        Raises FramingError.
        """
        if self.size is Unsized.UNTIL_CLOSE:
            self._left = len(buffer)
        place = self._read_data(buffer, 0)
        if self.size is not Unsized.CHUNKED:
            self.is_whole = isinstance(self.size, int) and not self._left
            return place
        while not self.is_whole and place < len(buffer):
            end = buffer.find(b"\n", place, place + LONGEST_LINE) + 1
            if not end:
                if len(buffer) - place >= LONGEST_LINE:
                    raise FramingError(f"a chunk's line is longer than {LONGEST_LINE:,} bytes")
                break
            self._read_line(bytes(buffer[place:end]))
            place = self._read_data(buffer, end)
        return place

    def _read_data(self, buffer: bytearray, start: int) -> int:
        end = min(start + self._left, len(buffer))
        self._left -= end - start
        if self.keeps:
            self.content += buffer[start:end]
        return end

    def _read_line(self, line: bytes) -> None:
        if self._next is _Next.SIZE and (size := _CHUNK_SIZE.fullmatch(line)):
            self._left = int(size[1], 16)
            self._next = _Next.END_OF_CHUNK if self._left else _Next.TRAILER
        elif self._next is _Next.END_OF_CHUNK and line == b"\r\n":
            self._next = _Next.SIZE
        elif self._next is _Next.TRAILER and line == b"\r\n":
            self.is_whole = True
        elif self._next is _Next.TRAILER and _TRAILER.fullmatch(line):
            if self.keeps:
                self.trailers += line
        else:
            raise FramingError("a chunk of an HTTP body is malformed")
