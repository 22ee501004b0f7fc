"""The packet layer for HTTP/1.1, up to the request that upgrades a connection to WebSocket.

Heads and bodies are passed on as the bytes that arrived; h11 only checks them and finds their
ends. Any request may be the upgrade, as after a login or a 401. A server's frames begin after its
101. A client may send its own before that answer, or another request after a refusal, so its next
bytes tell which: a masked frame never begins with two ASCII characters.
"""

import enum
import re
from collections import deque
from http import HTTPStatus
from typing import NamedTuple

import h11

from ..address import Address
from ..errors import FramingError
from ..grammar import Side
from .layers import Packet, PacketLayer
from .websocket import WebSocketLayer

MAX_HEAD = 1 << 16

_MOST_UNANSWERED = 1024
_CHALLENGES = (HTTPStatus.UNAUTHORIZED, HTTPStatus.PROXY_AUTHENTICATION_REQUIRED)
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_REQUEST_START = re.compile(rb"[A-Z]+(?: |\Z)")
_UPGRADE = re.compile(rb"^upgrade:", re.I | re.M)
_HOST = re.compile(rb"^(host:[ \t]*)([^\r\n]*)", re.I | re.M)
_EXTENSIONS = re.compile(rb"^sec-websocket-extensions:(?:[^\n]|\n[ \t])*+\n", re.I | re.M)
_TARGET = re.compile(rb"\A(\S+ )(\S+)")


class RequestHead(NamedTuple):
    """What routing and the reading of a response need to know of a request."""

    method: bytes
    target: str
    host: str
    asks_upgrade: bool

    @classmethod
    def of(cls, head: bytes) -> "RequestHead":
        method, _, rest = head.partition(b" ")
        host = _HOST.search(head)
        return cls(
            method,
            rest.partition(b" ")[0].decode("latin-1"),
            host[2].strip().decode("latin-1") if host else "",
            bool(_UPGRADE.search(head)),
        )


_USUAL_REQUEST = RequestHead(b"GET", "/", "", asks_upgrade=True)


class _Reading(enum.Enum):
    HEAD = enum.auto()
    BODY = enum.auto()
    ANYTHING = enum.auto()
    """What came was not HTTP after all."""


class HttpLayer(PacketLayer):
    """Reads what `peer` sends. A request that it packs is aimed at `upstream`."""

    wraps = awaits_handshake = True

    def __init__(
        self, peer: Side, websocket: WebSocketLayer, upstream: Address | None = None
    ) -> None:
        super().__init__()
        self._is_client = peer == "client"
        self._head_kind = "request" if self._is_client else "response"
        self._websocket = websocket
        self._upstream = upstream
        self._reading = _Reading.HEAD
        self._parser: h11.Connection | None = None
        """For the latest head and its body."""
        self._searched = 0
        self._unanswered: deque[RequestHead] = deque(maxlen=_MOST_UNANSWERED)
        self._is_refusal = False

    def peek_request(self) -> RequestHead | None:
        """The first request once it is whole, left for `next_packet`. Raises FramingError."""
        head = self._find_head()
        if head is None:
            return None
        _parse_head(h11.Connection(h11.SERVER, MAX_HEAD), head)
        return RequestHead.of(head)

    def next_packet(self) -> Packet | None:
        if self.successor or not self._buffer:
            return None
        if self._reading is _Reading.ANYTHING:
            return "opaque", self.take_unread()
        is_first = self._parser is None
        try:
            return self._read_head() if self._reading is _Reading.HEAD else self._read_body()
        except FramingError as error:
            if is_first:
                raise
            self._reading = _Reading.ANYTHING
            return "error", f"{error}; the rest is passed on unread".encode()

    def awaited(self) -> str:
        return f"the blank line that ends an HTTP {self._head_kind}'s head"

    def finish(self) -> list[Packet]:
        """Half a head is still given as a head, so that its secrets are known for such."""
        kind = self._head_kind if self._begins_like_http() else "opaque"
        rest = self.take_unread()
        return [(kind, rest)] if rest else []

    def pack(self, kind: str, data: bytes) -> bytes:
        if kind != "request":
            return self._websocket.pack(kind, data)
        self._unanswered.append(request := RequestHead.of(data))
        return self._aim(_EXTENSIONS.sub(b"", data), request)

    def too_large_notice(self) -> bytes:
        return b"" if self.awaits_handshake else self._websocket.too_large_notice()

    def refusal(self, status: int, reason: str) -> bytes:
        body = f"{reason}\n".encode()
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nConnection: close\r\n"
            f"Content-Type: text/plain; charset=utf-8\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        return head.encode() + body

    def _aim(self, head: bytes, request: RequestHead) -> bytes:
        upstream = self._upstream
        if upstream is None:
            return head
        usual_port = 443 if upstream.secure else 80
        host = upstream.authority.removesuffix(f":{usual_port}").encode()
        head = _HOST.sub(lambda line: line[1] + host, head, count=1)
        if not (upstream.target and request.asks_upgrade):
            return head
        target, query = upstream.target.encode(), request.target.partition("?")[2]
        if query and b"?" not in target:
            target += b"?" + query.encode("latin-1")
        return _TARGET.sub(lambda line: line[1] + target, head)

    def _begins_like_http(self) -> bool:
        return bool(_REQUEST_START.match(self._buffer)) or b"HTTP/".startswith(self._buffer[:5])

    def _find_head(self) -> bytes | None:
        buffer = self._buffer
        if end := _END_OF_HEAD.search(buffer, self._searched, MAX_HEAD):
            return bytes(buffer[: end.end()])
        if len(buffer) >= MAX_HEAD:
            raise FramingError(f"the HTTP head is larger than {MAX_HEAD:,} bytes")
        if not self._begins_like_http():
            hint = " (it looks like TLS)" if buffer[0] in (0x15, 0x16) else ""
            raise FramingError(f"the WebSocket handshake is not HTTP{hint}")
        self._searched = max(0, len(buffer) - 2)
        return None

    def _read_head(self) -> Packet | None:
        has_asked_upgrade = self._is_client and not self.awaits_handshake
        if has_asked_upgrade and not _REQUEST_START.match(self._buffer):
            self.successor = self._websocket
            return None
        head = self._find_head()
        if head is None:
            return None
        if self._is_client:
            self._parser = self._parse_request(head)
        else:
            self._parser = self._parse_response(head)
        del self._buffer[: len(head)]
        self._searched = 0
        if self._reading is _Reading.BODY:
            self._find_end_of_body()
        return self._head_kind, head

    def _parse_request(self, head: bytes) -> h11.Connection:
        parser = h11.Connection(h11.SERVER, MAX_HEAD)
        _parse_head(parser, head)
        self.awaits_handshake = not RequestHead.of(head).asks_upgrade
        self._reading = _Reading.BODY
        return parser

    def _parse_response(self, head: bytes) -> h11.Connection:
        request = self._unanswered[0] if self._unanswered else _USUAL_REQUEST
        is_tunnel = request.method == b"CONNECT" and head[9:10] == b"2"
        method = "HEAD" if request.method == b"HEAD" or is_tunnel else "GET"
        # h11 reads a response only once it has seen a request go out.
        parser = h11.Connection(h11.CLIENT, MAX_HEAD)
        parser.send(
            h11.Request(method=method, target="/", headers=[("host", ""), ("upgrade", "x")])
        )
        parser.send(h11.EndOfMessage())
        response = _parse_head(parser, head)
        if isinstance(response, h11.Response):
            if self._unanswered:
                self._unanswered.popleft()
            self._is_refusal = request.asks_upgrade and response.status_code not in _CHALLENGES
            self._reading = _Reading.BODY
        elif isinstance(response, h11.InformationalResponse) and response.status_code == 101:
            self.awaits_handshake = False
            self.successor = self._websocket
        return parser

    def _read_body(self) -> Packet:
        assert self._parser
        self._parser.receive_data(bytes(self._buffer))
        size = len(self._buffer) - self._find_end_of_body()
        body = bytes(self._buffer[:size])
        del self._buffer[:size]
        return "body", body

    def _find_end_of_body(self) -> int:
        """How many of the bytes that the parser was given lie past the body."""
        assert self._parser
        try:
            while not isinstance(event := self._parser.next_event(), h11.EndOfMessage):
                if event is h11.NEED_DATA:
                    return 0
        except h11.ProtocolError:
            raise FramingError("an HTTP body is malformed") from None
        self._reading, self.is_done = _Reading.HEAD, self._is_refusal
        return len(self._parser.trailing_data[0])


def _parse_head(parser: h11.Connection, head: bytes) -> object:
    try:
        parser.receive_data(head)
        return parser.next_event()
    except h11.ProtocolError as error:  # its text may quote a header, and so a secret
        cause = re.split(r":|bytearray|b'", str(error))[0].strip()
        raise FramingError(f"the WebSocket handshake is not valid HTTP: {cause}") from None
