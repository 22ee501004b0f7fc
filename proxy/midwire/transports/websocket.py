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
from websockets.frames import Close, CloseCode, Frame, Opcode
from websockets.streams import StreamReader

from ..address import Address
from ..errors import FramingError, TooLarge
from ..grammar import Framer, Framing, Packet, Sendable, Side
from .leg import Leg

MAX_HEAD = 1 << 16

_OPCODES = {"text": Opcode.TEXT, "binary": Opcode.BINARY, "ping": Opcode.PING, "pong": Opcode.PONG}
_OPCODES["close-frame"] = Opcode.CLOSE
_KINDS = {opcode: kind for kind, opcode in _OPCODES.items()}
_LONGEST_CONTROL = 125
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_REQUEST_START = re.compile(rb"[A-Z]+(?: |\Z)")
_HOST = re.compile(rb"^(host:[ \t]*)[^\r\n]*", re.I | re.M)
_EXTENSIONS = re.compile(rb"^sec-websocket-extensions:[^\n]*\n", re.I | re.M)
_TARGET = re.compile(rb"\A(\S+ )\S+")

_Parser = Generator[None, None, Any]


class _Fragmented(bytes):
    """A message that came in several frames. Unless it is edited, it leaves in the same ones."""

    sizes: list[int]


class _Reader(StreamReader):
    """Remembers the frame that is being read, so that a malformed one can be passed on."""

    def __init__(self) -> None:
        super().__init__()
        self.taken: list[bytes | bytearray] = []

    def read_exact(self, n: int) -> Generator[None, None, Any]:
        data = yield from super().read_exact(n)
        self.taken.append(data)
        return data


class WebSocketFramer(Framer):
    """Reads what `peer` sends, and writes to it. A written request is aimed at `upstream`."""

    def __init__(
        self, peer: Side, limit: int, upstream: Address | None = None, *, handshake: bool = True
    ) -> None:
        super().__init__(Framing(), limit)
        self.headers: dict[bytes, bytes] = {}
        """Of the handshake that was read, by lower-case name."""
        self._peer = peer
        self._upstream = upstream
        self._reader = _Reader()
        self._packets: list[Packet] = []
        self._extensions: list[Any] = []
        self._parser = self._read_all() if handshake else self._read_frames()

    def inflate(self) -> None:
        """Expect `permessage-deflate`. The widest window reads whatever was negotiated."""
        from websockets.extensions.permessage_deflate import PerMessageDeflate

        self._extensions.append(PerMessageDeflate(False, False, 15, 15))

    def feed(self, data: bytes) -> list[Packet]:
        self._reader.feed_data(data)
        try:
            next(self._parser, None)
        except FramingError as error:
            self.failure = error
        packets, self._packets = self._packets, []
        return packets

    def finish(self) -> list[Packet]:
        """A frame that was cut short goes on as it is: it never was a message."""
        rest = b"".join([*self._reader.taken, self._reader.buffer])
        self._reader.taken.clear()
        self._reader.discard()
        return [("opaque", rest)] if rest else []

    def pack(self, packets: Sequence[Sendable]) -> bytes:
        return b"".join([self.wrap(packet.kind, packet.data) for packet in packets])

    def wrap(self, kind: str, data: bytes) -> bytes:
        opcode, mask = _OPCODES.get(kind), self._peer == "server"
        if opcode is None:
            return self._aim(data) if kind == "request" else data
        if type(data) is not _Fragmented:
            return Frame(opcode, data).serialize(mask=mask)
        frames, start = [], 0
        for count, size in enumerate(data.sizes, 1):
            frames.append(Frame(opcode, data[start : start + size], count == len(data.sizes)))
            opcode, start = Opcode.CONT, start + size
        return b"".join(frame.serialize(mask=mask) for frame in frames)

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

    def _read_all(self) -> _Parser:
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
        yield from self._read_frames()

    def _read_head(self, http: h11.Connection) -> _Parser:
        buffer, searched = self._reader.buffer, 0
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
        self.headers = dict(head.headers)
        if isinstance(head, h11.Request):
            self.target = head.target.decode("latin-1")
        self._packets.append(("request" if self._peer == "client" else "response", raw))
        return head

    def _read_refusal(self, http: h11.Connection) -> _Parser:
        """Pass the body on, and end with it: the connection will carry no WebSocket."""
        with contextlib.suppress(h11.ProtocolError):
            while not isinstance(event := http.next_event(), h11.EndOfMessage):
                if event is h11.NEED_DATA:
                    while not self._reader.buffer:
                        yield
                    http.receive_data(self._take_all("body"))
            self.is_done = True
        yield from self._pass_on("body")

    def _pass_on(self, kind: str) -> _Parser:
        while True:
            if self._reader.buffer:
                self._take_all(kind)
            yield

    def _take_all(self, kind: str) -> bytes:
        self._packets.append((kind, data := bytes(self._reader.buffer)))
        self._reader.discard()
        return data

    def _read_frames(self) -> _Parser:
        try:
            yield from self._read_messages()
        except PayloadTooBig:
            raise TooLarge(self._limit) from None
        except ProtocolError as error:
            self.complaint = f"a malformed WebSocket frame ({error}); the rest is passed on unread"
        self._packets += self.finish()
        yield from self._pass_on("opaque")

    def _read_messages(self) -> _Parser:
        reader, masked = self._reader, self._peer == "client"
        kind, joined, sizes = "", bytearray(), list[int]()
        while True:
            room = max(self._limit - len(joined), _LONGEST_CONTROL)
            frame = yield from Frame.parse(
                reader.read_exact, mask=masked, max_size=room, extensions=self._extensions
            )
            opcode, data = frame.opcode, frame.data
            if opcode >= Opcode.CLOSE:
                self._packets.append((_KINDS[opcode], bytes(data)))
            elif (opcode is Opcode.CONT) != bool(sizes):
                raise ProtocolError("fragments out of order")
            elif len(joined) + len(data) > self._limit or len(sizes) > self._limit // 8:
                raise TooLarge(self._limit)
            elif frame.fin and not sizes:
                self._packets.append((_KINDS[opcode], bytes(data)))
            else:
                kind = _KINDS.get(opcode, kind)
                joined += data
                sizes.append(len(data))
                if frame.fin:
                    self._packets.append((kind, message := _Fragmented(joined)))
                    message.sizes, joined, sizes = sizes, bytearray(), []
            reader.taken.clear()


class WebSocketLeg(Leg):
    framer: WebSocketFramer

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
