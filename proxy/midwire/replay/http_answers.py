"""The peer's HTTP heads and bodies, the nth recorded one beside the nth live one. No I/O.

Each pair tells which cookies and tokens are new. A check compares their content types, and the
bodies that are no messages: without chunks and compression, and in flat memory.
"""

import hashlib
import zlib
from collections import deque
from contextlib import suppress

from ..capture import MaskedEvent
from ..errors import FramingError
from ..grammar import HttpHead
from ..grammar.http_bodies import JsonBody
from ..pipeline.connection import Connection
from ..pipeline.exchanges import MOST_UNANSWERED
from ..pipeline.message import Item, Message
from .comparator import Comparator
from .cookies import Cookies
from .renewals import Renewals

_KEPT_BYTES = 1 << 20
_MOST_KEPT = 16
_MOST_INFLATED = 64 << 20
"""Of one piece."""
_GZIP_OR_ZLIB = 47
_NEVER_SENT_BACK = ("date", "expires", "last-modified", "content-length", "sec-websocket-accept")
_ANY_REQUEST = HttpHead(b"GET / HTTP/1.1\r\n\r\n")


class _Answer:
    """A head, and its body as far as that has come."""

    def __init__(self, head: HttpHead, request: HttpHead, room: int) -> None:
        from ..transports.http.bodies import BodyReader, Unsized, body_size

        self.head, self.request = head, request
        self.message: Message | None = None
        self.start, self.size, self.digest = b"", 0, hashlib.sha256()
        self.is_readable = True
        self._room, self._wire = room, bytearray()
        size: int | Unsized = Unsized.UNTIL_CLOSE
        with suppress(FramingError):
            size = body_size(request, head)
        self._reader = BodyReader(size, keeps=True)
        self.is_whole, self._ends_with_stream = not size, size is Unsized.UNTIL_CLOSE
        coding = head.header("content-encoding").lower()
        is_deflated = coding in ("gzip", "x-gzip", "deflate")
        self._inflater = zlib.decompressobj(_GZIP_OR_ZLIB) if is_deflated else None
        self.coding = "" if is_deflated or coding == "identity" else coding
        """One that is not taken off."""

    def take(self, item: Item) -> None:
        if isinstance(item, Message):
            self.message, self.is_whole, self.is_readable = item, True, False
        elif item.kind == "eof":
            self.is_whole |= self._ends_with_stream
        elif not self.is_whole:
            self.is_readable &= not isinstance(item, MaskedEvent)
            try:
                self._read(item.data)
            except (FramingError, zlib.error):
                self.is_readable = False

    def _read(self, piece: bytes) -> None:
        self._wire += piece
        del self._wire[: self._reader.read(self._wire)]
        content, self.is_whole = bytes(self._reader.content), self._reader.is_whole
        self._reader.content.clear()
        if self._inflater and self.is_readable:
            content = self._inflater.decompress(content, _MOST_INFLATED)
            self.is_readable = not self._inflater.unconsumed_tail
        self.start += content[: self._room - len(self.start)]
        self.size += len(content)
        self.digest.update(content)


class HttpAnswers:
    def __init__(self, connection: Connection, comparator: Comparator) -> None:
        self._comparator = comparator
        self._cookies = Cookies.of(connection)
        self._renewals = Renewals.of(connection)
        self._recorded: deque[_Answer] = deque(maxlen=MOST_UNANSWERED)
        self._live: deque[_Answer] = deque(maxlen=MOST_UNANSWERED)
        self._heads_are_paired = False

    @property
    def bytes_owed(self) -> int:
        """Of a live body that has begun and was recorded whole. At least 1 until it ends."""
        if not (self._recorded and self._live and self._recorded[0].is_whole):
            return 0
        if self._recorded[0].message:  # it is awaited as a message
            return 0
        return max(1, self._recorded[0].size - self._live[0].size)

    def expect(self, item: Item) -> None:
        self._take(self._recorded, item, _ANY_REQUEST)

    def arrive(self, item: Item, request: HttpHead | None) -> None:
        """If `item` is a response, it answers `request`."""
        self._take(self._live, item, request or _ANY_REQUEST)

    def give_up(self) -> None:
        """Compare the body that is owed as far as it has come."""
        if self.bytes_owed:
            self._conclude()

    def finish(self) -> None:
        while self._recorded and self._live:
            self._conclude()

    def _take(self, answers: deque[_Answer], item: Item, request: HttpHead) -> None:
        if item.kind in ("request", "response"):
            head, room = HttpHead.of(item.data), _KEPT_BYTES * (len(answers) < _MOST_KEPT)
            answers.append(_Answer(head, request if head.status else head, room))
        elif answers and item.kind in ("body", "content", "eof"):
            answers[-1].take(item)
        while self._recorded and self._live:
            self._pair_heads()
            if not all(each[0].is_whole or len(each) > 1 for each in (self._recorded, self._live)):
                break
            self._conclude()

    def _pair_heads(self) -> None:
        recorded, live = self._recorded[0].head, self._live[0].head
        if self._heads_are_paired or not live.status:
            return
        self._heads_are_paired = True
        self._cookies.learn(recorded, live)
        for name in set(recorded.names) - set(_NEVER_SENT_BACK):
            for old, new in zip(recorded.values(name), live.values(name), strict=False):
                if old != new:
                    self._renewals.learn_from_text(old.encode("latin-1"), new.encode("latin-1"))

    def _conclude(self) -> None:
        self._pair_heads()
        recorded, live = self._recorded.popleft(), self._live.popleft()
        self._heads_are_paired = False
        old, new = recorded.head, live.head
        if (old.status, old.method, old.path) != (new.status, new.method, new.path):
            return  # that is the difference, and the rest follows from it
        if new.status:
            self._learn(recorded, live)
        if old.media_type != new.media_type:
            was, now = old.media_type or "none", new.media_type or "none"
            text = f"its content type was {was}, and is {now}"
            self._comparator.changed_http(live.request, "(content-type)", text)
        elif text := _difference(recorded, live):
            self._comparator.changed_http(live.request, "(body)", text)

    def _learn(self, recorded: _Answer, live: _Answer) -> None:
        old, new = recorded.message, live.message
        if old and new and isinstance(new.type, JsonBody) and not (old.error or new.error):
            self._renewals.learn_from_fields(old, new.as_arrived())
        elif recorded.start != live.start and live.head.media_type.startswith("text/"):
            self._renewals.learn_from_text(recorded.start, live.start)


def _difference(recorded: _Answer, live: _Answer) -> str:
    """It quotes neither body, as one may hold a secret."""
    if not (recorded.is_readable and live.is_readable and recorded.coding == live.coding):
        return ""
    shared = min(len(recorded.start), len(live.start))
    if recorded.start[:shared] != live.start[:shared]:
        offset = next(n for n in range(shared) if recorded.start[n] != live.start[n])
        return f"its body differs from byte {offset:,} on"
    is_shorter = live.is_whole and live.size < recorded.size  # a recording may end in mid-stream
    if is_shorter or (recorded.is_whole and live.size != recorded.size):
        return f"its body had {recorded.size:,} bytes, and has {live.size:,}"
    if recorded.is_whole and recorded.digest.digest() != live.digest.digest():
        return f"its body differs after byte {shared:,}"
    return ""
