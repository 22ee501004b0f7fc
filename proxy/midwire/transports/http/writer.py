"""The bytes for the heads and bodies that one peer is sent.

A body that is a message may be edited, and its `Content-Length` stands in the head before it. So
such a head is withheld until the body comes. A body that nobody edited leaves as it arrived.
"""

from contextlib import suppress
from typing import NamedTuple

from ...errors import FramingError
from ...grammar import HttpHead
from .bodies import Unsized, body_size
from .codings import coding_of, compress

_DIGESTS = ("content-md5", "digest", "content-digest", "repr-digest")


class Arrival(NamedTuple):
    """A whole body: the message that it is, and how that came."""

    content: bytes
    wire: bytes
    trailers: bytes


class LiveHead(HttpHead):
    """A head that a layer has just read, with what that layer knows of its body."""

    waits = False
    """Whether it is to be withheld."""
    arrival: Arrival | None = None


class HttpWriter:
    def __init__(self) -> None:
        self._head = HttpHead(b"")
        self._live: LiveHead | None = None
        self._size: int | Unsized = Unsized.UNTIL_CLOSE
        self._is_withheld = False

    def head(self, request: HttpHead, head: HttpHead, arrived: HttpHead) -> bytes:
        """`head` is `request` or answers it, and was `arrived` before its translation."""
        earlier = self.body(b"")
        self._head, self._size = head, Unsized.UNTIL_CLOSE
        self._live = arrived if isinstance(arrived, LiveHead) else None
        with suppress(FramingError):  # the layer that read it has complained
            self._size = body_size(request, head)
        if self._live:
            self._is_withheld = self._live.waits
        else:  # a recording does not say what kind of body follows
            self._is_withheld = isinstance(self._size, int) and self._size > 0
        return earlier if self._is_withheld else earlier + head

    def body(self, piece: bytes) -> bytes:
        """A piece of a body as it was on the wire."""
        if not self._is_withheld:
            return piece
        self._is_withheld = False
        return self._head.without("expect") + piece if piece else self._head

    def content(self, content: bytes) -> bytes:
        """A whole body, which has neither chunks nor a coding."""
        arrival = None
        if self._live:
            arrival, self._live.arrival = self._live.arrival, None
        if arrival and arrival.content is content:
            return self.body(arrival.wire)
        data = compress(content, coding_of(self._head))
        if self._size is Unsized.CHUNKED:
            chunk = b"%x\r\n%b\r\n" % (len(data), data) if data else b""
            return b"%b0\r\n%b\r\n" % (chunk, arrival.trailers if arrival else b"")
        if not self._is_withheld:
            return data
        self._is_withheld = False
        head = self._head.edited("content-length", lambda _: str(len(data)))
        for name in "expect", *_DIGESTS:
            head = head.without(name)
        return head + data
