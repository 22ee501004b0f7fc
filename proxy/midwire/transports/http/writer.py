"""The bytes for the heads and bodies that one peer is sent.

A body that is a message may be edited, and its `Content-Length` stands in the head before it. So
such a head is withheld until the body comes. A body that nobody edited leaves as it arrived.
"""

from contextlib import suppress
from typing import NamedTuple

from ...errors import FramingError
from ...grammar import HttpHead
from ...grammar.http_head import remove
from .bodies import Unsized, body_size
from .codings import coding_of, compress

_VOIDED_BY_AN_EDIT = dict.fromkeys(
    ("content-md5", "digest", "content-digest", "repr-digest"), remove
)


class Arrival(NamedTuple):
    """A whole body: the message that it is, and how that came."""

    content: bytes
    wire: bytes
    trailers: bytes


class LiveHead(HttpHead):
    """A head that a layer has just read, with what that layer knows of its body."""

    size: int | Unsized = 0
    waits = False
    """Whether it is to be withheld."""
    arrival: Arrival | None = None


class HttpWriter:
    def __init__(self) -> None:
        self._head = HttpHead(b"")
        self._arrived = self._head
        self._size: int | Unsized = Unsized.UNTIL_CLOSE
        self._is_withheld = False

    def head(self, request: HttpHead, head: HttpHead, arrived: HttpHead) -> bytes:
        """`head` is `request` or answers it, and was `arrived` before its translation."""
        earlier = self.body(b"")
        self._head, self._arrived, self._size = head, arrived, Unsized.UNTIL_CLOSE
        if isinstance(arrived, LiveHead):
            self._size, self._is_withheld = arrived.size, arrived.waits
        else:  # a recording does not say what kind of body follows
            with suppress(FramingError):
                self._size = body_size(request, arrived)
            self._is_withheld = isinstance(self._size, int) and self._size > 0
        return earlier if self._is_withheld else earlier + head

    def body(self, piece: bytes) -> bytes:
        """A piece of a body as it was on the wire."""
        if not self._is_withheld:
            return piece
        self._is_withheld = False
        if piece and self._arrived.values("expect"):  # there is nothing left to ask
            return self._head.without("expect") + piece
        return self._head + piece

    def content(self, content: bytes) -> bytes:
        """A whole body, which has neither chunks nor a coding."""
        arrival = None
        if isinstance(self._arrived, LiveHead):
            arrival, self._arrived.arrival = self._arrived.arrival, None
        if arrival and arrival.content is content:
            return self.body(arrival.wire)
        data = compress(content, coding_of(self._arrived))
        if self._size is Unsized.CHUNKED:
            chunk = b"%x\r\n%b\r\n" % (len(data), data) if data else b""
            return b"%b0\r\n%b\r\n" % (chunk, arrival.trailers if arrival else b"")
        length = str(len(data))
        self._head = self._head.edited({"content-length": lambda _: length, **_VOIDED_BY_AN_EDIT})
        return self.body(data)
