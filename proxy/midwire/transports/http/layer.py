"""The packet layer for HTTP/1, until an upgrade.

A head is a `request` or `response` packet. A body goes on in `body` pieces as it arrives, chunks
and all, so its size does not matter. Only one that is a message, as JSON is, is collected, and
comes as one `content` packet with neither chunks nor compression. If it proves to be a stream, or
too large, what was collected becomes a `body` piece after all.

Any request may be the upgrade. A server's frames begin after its 101. A client may send its own
before that answer, or another request after a refusal, so its next bytes tell which: a masked frame
never begins with two ASCII characters.
"""

import enum
import re
from http import HTTPStatus

from ...errors import FramingError
from ...grammar import OTHER_SIDE, BodyFormat, HttpHead, Side
from ...grammar.http_bodies import is_json
from ...pipeline.exchanges import Exchanges
from ..layers import Packet, PacketLayer
from ..websocket import WebSocketLayer
from .bodies import BodyReader, Unsized, body_size, check_request, opens_tunnel
from .codings import coding_of, decompress, is_known
from .settings import HttpSettings
from .writer import Arrival, HttpWriter, LiveHead

MAX_HEAD = 1 << 16

_CHALLENGES = (HTTPStatus.UNAUTHORIZED, HTTPStatus.PROXY_AUTHENTICATION_REQUIRED)
_CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_BLANK_LINES = re.compile(rb"[\r\n]++")
_REQUEST_START = re.compile(rb"[\r\n]*+(?:[A-Za-z][\w-]*+(?: |\Z)|\Z)")
_TEXT_START = re.compile(rb"[\t\r\n -~]")
_SECOND_JSON_VALUE = re.compile(rb"[]}]\r?\n[\[{]")
_SECONDS_AFTER_A_LINE = 0.25


class _Reading(enum.Enum):
    HEAD = enum.auto()
    BODY = enum.auto()
    TUNNEL = enum.auto()
    """What comes is not HTTP/1, and passes unread."""


class HttpLayer(PacketLayer):
    """Reads what `peer` sends, and packs what it is sent."""

    wraps = awaits_handshake = True

    def __init__(
        self, peer: Side, websocket: WebSocketLayer, settings: HttpSettings | None = None
    ) -> None:
        super().__init__()
        self._peer, self._websocket = peer, websocket
        self._settings = settings or HttpSettings()
        self._limit = websocket.limit
        self._head_kind = "request" if peer == "client" else "response"
        self._exchanges, self._writer = Exchanges(), HttpWriter()
        self._reading = _Reading.HEAD
        self._searched = 0
        self._complaint: FramingError | None = None
        self._ready: list[Packet] = []
        """Packets that follow the one given last."""
        self._head: LiveHead | None = None
        self._body = BodyReader(0, keeps=False)
        self._claim: BodyFormat | None = None
        self._collected = bytearray()
        """A body that is to be a message, as far as it has come."""
        self._is_refusal = False
        self._packed: tuple[HttpHead, HttpHead] | None = None
        """The latest head that the peer was sent, after its request."""

    @property
    def buffered(self) -> int:
        return len(self._buffer) + len(self._collected) + len(self._ready)

    @property
    def patience(self) -> float:  # type: ignore[override]
        """A stream of JSON values, as from a `watch`, has a line for each."""
        is_after_line = self._body.content.endswith(b"}\n")
        return (
            _SECONDS_AFTER_A_LINE
            if is_after_line and not self._may_edit()
            else PacketLayer.patience
        )

    def begins_tls(self) -> bool:
        return bool(self._buffer) and self.tls_watch.claims(self._buffer, 0)

    def peek_request(self) -> HttpHead | None:
        """The first request once it is whole, left for `next_packet`. Raises FramingError."""
        return self._find_head() if self._buffer else None

    def next_packet(self) -> Packet | None:
        if self._ready:
            return self._ready.pop(0)
        if self._complaint:
            raise self._complaint
        if self.successor or not self._buffer:
            return None
        if self._reading is _Reading.TUNNEL:
            return "opaque", self.take_unread()
        if self._head is None and self.begins_tls():
            return self.tls_watch.packet()
        try:
            return self._read_head() if self._reading is _Reading.HEAD else self._read_body()
        except FramingError as error:
            may_be_request = self._reading is _Reading.BODY or _TEXT_START.match(self._buffer)
            if self._head is None or (self._peer == "client" and may_be_request):
                self._complaint = error
                raise
            return self._give_up(error)

    def awaited(self) -> str:
        if self._reading is _Reading.BODY:
            return "the rest of an HTTP body"
        return f"the blank line that ends an HTTP {self._head_kind}'s head"

    def release(self) -> bool:
        """A body of a stated length will end. Any other may be a stream, which never does."""
        if self._reading is _Reading.TUNNEL:  # it has become one meanwhile
            return True
        if not self._collected or isinstance(self._body.size, int):
            return False
        self._ready += self._stop_collecting("it paused, as a stream does")
        return True

    def take_unread(self) -> bytes:
        collected = bytes(self._collected)
        self._collected.clear()
        return collected + super().take_unread()

    def finish(self) -> list[Packet]:
        """Half a head is still given as a head, so that its secrets are known for such."""
        packets, self._ready = self._ready, []
        if self._reading is _Reading.BODY:
            self._reading = _Reading.TUNNEL
            if self._collected and self._body.size is Unsized.UNTIL_CLOSE:
                return packets + self._whole_body()
            kind = "body"
        else:
            is_head = self._reading is _Reading.HEAD and self._begins_like_http()
            kind = self._head_kind if is_head else "opaque"
        rest = self.take_unread()
        if rest or (kind == "body" and self._head and self._head.waits):
            packets.append((kind, LiveHead(rest) if kind == self._head_kind else rest))
        return packets

    def pack(self, kind: str, data: bytes) -> bytes:
        if kind in ("request", "response"):
            return self._pack_head(HttpHead.of(data))
        if kind == "content":
            return self._writer.content(data)
        return self._writer.body(self._websocket.pack(kind, data))

    def pack_dropped(self, kind: str) -> bytes | None:
        """A message's head has to be followed by some body."""
        if kind != "content":
            return None
        claim = self._settings.claim(*self._packed) if self._packed else None
        return self._writer.content(claim.filler if claim else b"")

    def too_large_notice(self) -> bytes:
        return b"" if self.awaits_handshake else self._websocket.too_large_notice()

    def refusal(self, status: int, reason: str) -> bytes:
        earlier_requests = len(self._exchanges.unanswered) - (self._reading is _Reading.BODY)
        if earlier_requests or self._peer == "server":
            return b""  # it would be taken for the answer to another request
        body = f"{reason}\n".encode()
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nConnection: close\r\n"
            f"Content-Type: text/plain; charset=utf-8\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        return head.encode() + body

    def _pack_head(self, head: HttpHead) -> bytes:
        request = self._exchanges.note(OTHER_SIDE[self._peer], head)
        self._packed = request, head
        self.is_done = self._is_refusal = False
        if head.is_http2_preface or opens_tunnel(request, head):
            self._reading, self.awaits_handshake = _Reading.TUNNEL, True
        return self._writer.head(request, self._settings.outgoing(request, head), head)

    # Heads

    def _begins_like_http(self) -> bool:
        if self._peer == "client":
            return bool(_REQUEST_START.match(self._buffer, 0, 64))
        return b"HTTP/".startswith(self._buffer[:64].lstrip(b"\r\n")[:5])

    def _find_head(self) -> LiveHead | None:
        buffer = self._buffer
        if not self._begins_like_http():
            hint = " (it looks like TLS)" if buffer[0] in (0x15, 0x16) else ""
            raise FramingError(f"the {self._head_kind} is not HTTP{hint}")
        blanks = _BLANK_LINES.match(buffer)
        start = max(self._searched, blanks.end() if blanks else 0)
        end = _END_OF_HEAD.search(buffer, start, MAX_HEAD)
        if not end:
            if len(buffer) >= MAX_HEAD:
                raise FramingError(f"the HTTP head is larger than {MAX_HEAD:,} bytes")
            self._searched = max(0, len(buffer) - 2)
            return None
        head = LiveHead(bytes(buffer[: end.end()]))
        if self._peer == "server":
            if not head.status:
                raise FramingError("the response is not valid HTTP: it has no status")
        elif not head.is_http2_preface:
            check_request(head)
            if self._exchanges.is_full:
                raise FramingError("too many HTTP requests are unanswered")
        return head

    def _read_head(self) -> Packet | None:
        if self._peer == "client" and self._head and not self._begins_like_http():
            if self._head.names_websocket:
                self.successor = self._websocket
                return None
            if self._head.values("upgrade") or self._head.method == "CONNECT":
                self._reading = _Reading.TUNNEL
                return self.next_packet()
        if self._head and (blanks := _BLANK_LINES.match(self._buffer)):  # some end a body so
            piece = bytes(blanks[0])
            del self._buffer[: len(piece)]
            return "body", piece
        head = self._find_head()
        if head is None:
            return None
        del self._buffer[: len(head)]
        self._head, self._searched = head, 0
        request = self._exchanges.note(self._peer, head)
        if head.is_http2_preface or opens_tunnel(request, head):
            self._reading = _Reading.TUNNEL
        elif head.status == HTTPStatus.SWITCHING_PROTOCOLS:
            self.awaits_handshake, self.successor = False, self._websocket
        else:
            self.awaits_handshake = not (head is request and head.names_websocket)
            is_error = head.status >= 400 and head.status not in _CHALLENGES
            self._is_refusal = is_error and request.names_websocket
            try:
                self._begin_body(request, head)
            except FramingError as error:
                self._ready.append(self._give_up(error))
        return self._head_kind, head

    def _give_up(self, error: FramingError) -> Packet:
        self._reading = _Reading.TUNNEL
        if self._collected:
            self._ready.append(("opaque", self.take_unread()))
        return "error", f"{error}; the rest is passed on unread".encode()

    # Bodies

    def _begin_body(self, request: HttpHead, head: LiveHead) -> None:
        size = head.size = body_size(request, head)
        if not size:
            self._end_body()
            return
        self._reading, self._body = _Reading.BODY, BodyReader(size, keeps=False)
        self._claim = self._settings.claim(request, head)
        if not (self._claim or is_json(head.media_type)):
            return
        if reason := self._why_unreadable(head, size):
            self._ready += self._tell_unread(reason)
            return
        self._body.keeps = True
        head.waits = isinstance(size, int) and self._may_edit()
        if head.waits and "100-continue" in head.tokens("expect") and not self._buffer:
            # The server cannot ask for the body, as it gets the head only with the body.
            if len(self._exchanges.unanswered) == 1:
                self._ready.append(("reply", _CONTINUE))
            else:
                head.waits = False

    def _why_unreadable(self, head: HttpHead, size: int | Unsized) -> str:
        if isinstance(size, int) and size > self._limit:
            return self._too_large()
        if head.status == HTTPStatus.PARTIAL_CONTENT:
            return "it is only a range"
        if not is_known(coding_of(head)) or head.tokens("transfer-encoding") not in (
            [],
            ["chunked"],
        ):
            return "it has another coding than gzip or deflate"
        if size is Unsized.CHUNKED and head.values("content-length"):
            return "it has both Transfer-Encoding and Content-Length"
        return ""

    def _read_body(self) -> Packet | None:
        body = self._body
        known = len(body.content)
        size = body.read(self._buffer)
        piece = bytes(self._buffer[:size])
        del self._buffer[:size]
        if body.is_whole:
            self._end_body()
        if not body.keeps:
            return ("body", piece) if piece else None
        self._collected += piece
        if body.is_whole:
            self._ready += self._whole_body()
        elif len(self._collected) > self._limit:
            self._ready += self._stop_collecting(self._too_large())
        elif self._is_json_stream(max(0, known - 3)):
            self._ready += self._stop_collecting("it is a stream of JSON values")
        return self._ready.pop(0) if self._ready else None

    def _is_json_stream(self, start: int) -> bool:
        assert self._head
        if self._claim or isinstance(self._body.size, int) or coding_of(self._head):
            return False
        return bool(_SECOND_JSON_VALUE.search(self._body.content, start))

    def _whole_body(self) -> list[Packet]:
        head, body = self._head, self._body
        assert head
        if isinstance(body.size, int) and not head.waits and self._may_edit():
            return self._stop_collecting("its length had been sent already")
        try:
            content = decompress(bytes(body.content), coding_of(head), self._limit)
        except ValueError as error:
            return self._stop_collecting(str(error))
        wire = self._take_collected()
        if not content:
            return [("body", wire)]
        head.arrival = Arrival(content, wire, bytes(body.trailers))
        return [("content", content)]

    def _stop_collecting(self, reason: str) -> list[Packet]:
        return [*self._tell_unread(reason), ("body", self._take_collected())]

    def _take_collected(self) -> bytes:
        collected = bytes(self._collected)
        self._collected.clear()
        self._body.content.clear()
        self._body.keeps = False
        return collected

    def _tell_unread(self, reason: str) -> list[Packet]:
        if not self._may_edit():
            return []
        return [("error", f"an HTTP body meets no rule or plugin, as {reason}".encode())]

    def _too_large(self) -> str:
        return f"it is larger than {self._limit:,} bytes (see --max-message-size)"

    def _end_body(self) -> None:
        self._reading = _Reading.HEAD
        self.is_done = self._is_refusal and not self._exchanges.unanswered

    def _may_edit(self) -> bool:
        return self._settings.may_edit(self._peer, is_claimed=self._claim is not None)
