"""WebSocket as a framing: the handshake, then whole messages and control frames. No I/O.

It answers nothing for a peer, and knows no game. Compression is not negotiated through the proxy,
so an edit cannot disturb a compressor's state; `inflate` is for reading other people's captures.
"""

import contextlib
import re
from collections.abc import Generator, Sequence
from http import HTTPStatus
from typing import Any

import h11
from websockets.exceptions import PayloadTooBig, ProtocolError
from websockets.frames import (  # type: ignore[attr-defined]
    Close,
    CloseCode,
    Frame,
    Opcode,
    apply_mask,
)

from ..address import Address
from ..errors import FramingError, TooLarge
from ..grammar import Framing, Side
from .framer import Framer, Packet, Sendable
from .peer import Peer

MAX_HEAD = 1 << 16

_OPCODES = {"text": Opcode.TEXT, "binary": Opcode.BINARY, "ping": Opcode.PING, "pong": Opcode.PONG}
_OPCODES["close-frame"] = Opcode.CLOSE
_KINDS = {opcode: kind for kind, opcode in _OPCODES.items()}
_PLAIN_KINDS = {0x80 | Opcode.TEXT: "text", 0x80 | Opcode.BINARY: "binary"}
_MASKED, _TWO_BYTE_SIZE = 0x80, 126
_COMPRESSED = 0x40
_FIRST_CONTROL = 8
_LONGEST_CONTROL = 125
_FRAGMENT_ROOM = 8  # times the size limit, which is enough for one byte in each frame
_KEPT_HEADERS = (b"host", b"upgrade", b"sec-websocket-key", b"sec-websocket-protocol")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_REQUEST_START = re.compile(rb"[A-Z]+(?: |\Z)")
_HOST = re.compile(rb"^(host:[ \t]*)[^\r\n]*", re.I | re.M)
_EXTENSIONS = re.compile(rb"^sec-websocket-extensions:(?:[^\n]|\n[ \t])*+\n", re.I | re.M)
_TARGET = re.compile(rb"\A(\S+ )\S+")

_Parser = Generator[None, None, Any]


class WebSocketFramer(Framer):
    """Reads what `peer` sends, and writes to it. A written request is aimed at `upstream`."""

    def __init__(
        self, peer: Side, limit: int, upstream: Address | None = None, *, handshake: bool = True
    ) -> None:
        super().__init__(Framing(), limit)
        self.headers: dict[bytes, bytes] = {}
        """Those of the handshake that was read which an answer may need, by lower-case name."""
        self.awaits_handshake = handshake
        self._peer = peer
        self._upstream = upstream
        self._position = 0
        """How much of the buffer belongs to the frame that is being read."""
        self._fragments = bytearray()
        """The frames so far of a message that is not yet whole."""
        self._kind, self._payload = "", bytearray()
        self._arrived: dict[int, tuple[Packet, bytes | bytearray]] = {}
        """The frames of the last read's messages, by the identity of their payloads."""
        self._relayed = dict(self._arrived)
        self._packets: list[Packet] = []
        self._extensions: list[Any] = []
        self._is_between_messages = False
        self._parser = self._read_frames()

    def inflate(self) -> None:
        """Expect `permessage-deflate`, and relay nothing.

        The widest window reads whatever was negotiated.
        """
        from websockets.extensions.permessage_deflate import PerMessageDeflate

        self._extensions.append(PerMessageDeflate(False, True, 15, 15))

    def relay_from(self, source: Framer) -> None:
        if isinstance(source, WebSocketFramer):
            self._relayed = source._arrived

    def feed(self, data: bytes) -> list[Packet]:
        self._arrived.clear()
        taken = self._take_plain_frames(data) if self._is_between_messages else 0
        if taken < len(data):
            self._buffer += data[taken:]
            self._is_between_messages = False
            try:
                next(self._parser, None)
            except FramingError as error:
                self.failure = error
        packets, self._packets = self._packets, []
        return packets

    def _take_plain_frames(self, data: bytes) -> int:
        """Take each leading frame that is a whole, small message, and say where the last ends.

        `Frame.parse` has nothing to check in these, and would take three times as long.
        """
        masked, start, available = self._peer == "client", 0, len(data)
        while start + 4 < available and (kind := _PLAIN_KINDS.get(data[start])):
            size, body = data[start + 1] ^ (_MASKED if masked else 0), start + 2
            if size == _TWO_BYTE_SIZE:
                size, body = data[body] << 8 | data[body + 1], body + 2
            elif size > _TWO_BYTE_SIZE:
                break
            end = body + size + (4 if masked else 0)
            if end > available or size > self._limit:
                break
            payload = data[end - size : end]
            if masked:
                payload = apply_mask(payload, data[body : body + 4])
            self._packets.append(packet := (kind, payload))
            if not self._extensions:
                self._arrived[id(payload)] = packet, data[start:end]
            start = end
        return start

    def finish(self) -> list[Packet]:
        """Frames that were cut short go on as they are: they never were a message."""
        rest = bytes(self._fragments) + self._take_all()
        self._fragments.clear()
        return [("opaque", rest)] if rest else []

    def close(self) -> None:
        """Free the buffers now: the parser and this framer refer to each other."""
        self._parser.close()

    def pack(self, packets: Sequence[Sendable]) -> bytes:
        """A message that is passed on untouched leaves in the very frames that it came in."""
        arrived, frames = self._relayed, []
        for packet in packets:
            kind, data = packet.kind, packet.data
            known = arrived.get(id(data))
            frames.append(known[1] if known and known[0][0] == kind else self.wrap(kind, data))
        return b"".join(frames)

    def wrap(self, kind: str, data: bytes) -> bytes:
        if kind in _OPCODES:
            return Frame(_OPCODES[kind], data).serialize(mask=self._peer == "server")
        return self._aim(data) if kind == "request" else data

    def _aim(self, request: bytes) -> bytes:
        request = _EXTENSIONS.sub(b"", request)
        if upstream := self._upstream:
            usual = 443 if upstream.secure else 80
            host = upstream.authority.removesuffix(f":{usual}").encode()
            request = _HOST.sub(lambda line: line[1] + host, request, count=1)
            if upstream.target:
                request = _TARGET.sub(lambda line: line[1] + self._joined(line[0]), request)
        return request

    def _joined(self, request_line: bytes) -> bytes:
        """The upstream's path. The client's query is kept unless the upstream has its own."""
        assert self._upstream
        target, query = self._upstream.target.encode(), request_line.partition(b"?")[2]
        return target + b"?" + query if query and b"?" not in target else target

    def _read_handshake(self) -> _Parser:
        http = h11.Connection(h11.SERVER if self._peer == "client" else h11.CLIENT, MAX_HEAD)
        if self._peer == "server":
            # h11 reads a response only once it has seen a request go out.
            http.send(
                h11.Request(method="GET", target="/", headers=[("host", ""), ("upgrade", "x")])
            )
            http.send(h11.EndOfMessage())
        head = yield from self._read_head(http)
        while isinstance(head, h11.InformationalResponse) and head.status_code != 101:
            head = yield from self._read_head(http)
        if isinstance(head, h11.Response):
            yield from self._read_refusal(http)
        elif isinstance(head, h11.Request) and b"upgrade" not in self.headers:
            yield from self._pass_on("body")

    def _read_head(self, http: h11.Connection) -> _Parser:
        buffer, searched = self._buffer, 0
        while not (end := _END_OF_HEAD.search(buffer, searched, MAX_HEAD)):
            if len(buffer) >= MAX_HEAD:
                raise FramingError(f"the HTTP head is larger than {MAX_HEAD:,} bytes")
            if buffer and not _REQUEST_START.match(buffer) and not b"HTTP/".startswith(buffer[:5]):
                hint = " (it looks like TLS)" if buffer[0] in (0x15, 0x16) else ""
                raise FramingError(f"the WebSocket handshake is not HTTP{hint}")
            searched = max(0, len(buffer) - 2)
            yield
        raw = bytes(buffer[: end.end()])
        del buffer[: len(raw)]
        try:
            http.receive_data(raw)
            head = http.next_event()
        except h11.ProtocolError as error:  # its text may quote a header, and so a secret
            cause = re.split(r":|bytearray|b'", str(error))[0].strip()
            raise FramingError(f"the WebSocket handshake is not valid HTTP: {cause}") from None
        assert isinstance(head, h11.Request | h11.Response | h11.InformationalResponse)
        self.headers = {name: value for name, value in head.headers if name in _KEPT_HEADERS}
        if isinstance(head, h11.Request):
            self.target = head.target.decode("latin-1")
        self._packets.append(("request" if self._peer == "client" else "response", raw))
        return head

    def _read_refusal(self, http: h11.Connection) -> _Parser:
        """Pass the body on, and end with it: the connection will carry no WebSocket."""
        with contextlib.suppress(h11.ProtocolError):
            while not isinstance(event := http.next_event(), h11.EndOfMessage):
                if event is h11.NEED_DATA:
                    while not self._buffer:
                        yield
                    self._packets.append(("body", data := self._take_all()))
                    http.receive_data(data)
            self.is_done = True
        yield from self._pass_on("body")

    def _pass_on(self, kind: str) -> _Parser:
        while True:
            if self._buffer:
                self._packets.append((kind, self._take_all()))
            yield

    def _take_all(self) -> bytes:
        data = bytes(self._buffer)
        self._buffer.clear()
        return data

    def _read_exact(self, size: int) -> Generator[None, None, bytearray]:
        """Leaves the bytes in the buffer, so that a frame can be passed on as it came."""
        start = self._position
        self._position = end = start + size
        while len(self._buffer) < end:
            yield
        return self._buffer[start:end]

    def _read_frames(self) -> _Parser:
        buffer, masked, read_exact = self._buffer, self._peer == "client", self._read_exact
        limit, continuation = self._limit, Opcode.CONT
        room = max(limit, _LONGEST_CONTROL)
        if self.awaits_handshake:
            yield from self._read_handshake()
            self.awaits_handshake = False
        try:
            while True:
                while not buffer:
                    self._is_between_messages = not self._fragments
                    yield
                inflaters = self._extensions if buffer[0] & _COMPRESSED or self._fragments else None
                frame = yield from Frame.parse(
                    read_exact, mask=masked, max_size=room, extensions=inflaters
                )
                opcode, end = frame.opcode, self._position
                is_whole = frame.fin and opcode is not continuation and not self._fragments
                if (is_whole and len(frame.data) <= limit) or opcode >= _FIRST_CONTROL:
                    self._packets.append(packet := (_KINDS[opcode], bytes(frame.data)))
                    if not self._extensions:
                        self._arrived[id(packet[1])] = packet, buffer[:end]
                else:
                    self._add_fragment(frame, buffer[:end])
                    room = max(limit - len(self._payload), _LONGEST_CONTROL)
                del buffer[:end]
                self._position = 0
        except PayloadTooBig:
            raise TooLarge(limit) from None
        except ProtocolError as error:
            self.complaint = f"a malformed WebSocket frame ({error}); the rest is passed on unread"
        self._packets += self.finish()
        yield from self._pass_on("opaque")

    def _add_fragment(self, frame: Frame, wire: bytearray) -> None:
        joined, fragments, limit = self._payload, self._fragments, self._limit
        if (frame.opcode is Opcode.CONT) != bool(fragments):
            raise ProtocolError("fragments out of order")
        if len(joined) + len(frame.data) > limit or len(fragments) > _FRAGMENT_ROOM * limit:
            raise TooLarge(limit)
        self._kind = _KINDS.get(frame.opcode, self._kind)
        joined += frame.data
        fragments += wire
        if frame.fin:
            self._packets.append(packet := (self._kind, bytes(joined)))
            self._arrived[id(packet[1])] = packet, fragments
            self._payload, self._fragments = bytearray(), bytearray()


class WebSocketPeer(Peer):
    framer: WebSocketFramer

    def close(self, *, reset: bool = False) -> None:
        super().close(reset=reset)
        self.framer.close()

    def send_farewell(self) -> None:
        if self.framer.headers.get(b"upgrade"):
            close = Close(CloseCode.MESSAGE_TOO_BIG, "message too big for midwire")
            self.stream.write(self.framer.wrap("close-frame", close.serialize()))

    def refuse(self, status: int, reason: str) -> None:
        body = f"{reason}\n".encode()
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nConnection: close\r\n"
            f"Content-Type: text/plain; charset=utf-8\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        self.stream.write(head.encode() + body)
