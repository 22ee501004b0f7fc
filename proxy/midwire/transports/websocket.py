"""The packet layer for WebSocket: whole messages and control frames, after the handshake.

It answers nothing for a peer. Compression is not negotiated through the proxy, so an edit cannot
disturb a compressor's state; `inflate` is for reading other people's captures.
"""

from collections.abc import Generator

from websockets.exceptions import PayloadTooBig, ProtocolError
from websockets.extensions import Extension
from websockets.frames import Close, CloseCode, Frame, Opcode

from ..errors import TooLarge
from ..grammar import Framing, Side
from .deflate import Inflater
from .layers import Packet, PacketLayer

_OPCODES = {
    "text": Opcode.TEXT,
    "binary": Opcode.BINARY,
    "ping": Opcode.PING,
    "pong": Opcode.PONG,
    "close-frame": Opcode.CLOSE,
}
_KINDS = {opcode: kind for kind, opcode in _OPCODES.items()}
_CONTINUATION, _FIRST_CONTROL = Opcode.CONT, Opcode.CLOSE
_LONGEST_CONTROL = 125
_FRAGMENT_ROOM = 8  # times the size limit, which is enough for one byte in each frame


class WebSocketLayer(PacketLayer):
    """Reads the frames that `peer` sends, and makes those that it is sent."""

    wraps = True

    def __init__(self, peer: Side, limit: int, *, inflate: bool = False) -> None:
        super().__init__()
        self._is_masked = peer == "client"
        self._limit = limit
        self._extensions: list[Extension] = [Inflater(limit)] if inflate else []
        self._wanted = 0
        """How much of the buffer the first frame takes, as far as is known."""
        self._is_broken = False
        self._latest: bytes | None = None
        self._latest_frames = b""
        # A message that is not yet whole: its frames so far, and what they hold.
        self._fragments = bytearray()
        self._kind, self._payload = "", bytearray()

    @property
    def buffered(self) -> int:
        return len(self._fragments) + len(self._buffer)

    def next_packet(self) -> Packet | None:
        try:
            while self._buffer and len(self._buffer) >= self._wanted:
                if self._is_broken:
                    return "opaque", self.take_unread()
                if packet := self._read_frame():
                    return packet
        except PayloadTooBig:
            raise TooLarge(self._limit) from None
        except ProtocolError as error:
            self._is_broken, self._wanted = True, 0
            complaint = f"a malformed WebSocket frame ({error}); the rest is passed on unread"
            return "error", complaint.encode()
        return None

    def awaited(self) -> str:
        if not self._buffer:
            return "the last fragment of a WebSocket message"
        lacking = self._wanted - len(self._buffer)
        return f"the rest of a WebSocket frame, {Framing().awaited(lacking)}"

    def take_unread(self) -> bytes:
        self._wanted = 0
        return self._take_fragments() + super().take_unread()

    def finish(self) -> list[Packet]:
        """Frames that were cut short go on as they are: they never were a message."""
        rest = self.take_unread()
        return [("opaque", rest)] if rest else []

    def pack(self, kind: str, data: bytes) -> bytes:
        if kind not in _OPCODES:
            return data
        return Frame(_OPCODES[kind], data).serialize(mask=not self._is_masked)

    def as_it_came(self, data: bytes) -> bytes | None:
        frames = self._latest_frames if data is self._latest else None
        self._latest, self._latest_frames = None, b""
        return frames

    def too_large_notice(self) -> bytes:
        close = Close(CloseCode.MESSAGE_TOO_BIG, "message too big for midwire")
        return self.pack("close-frame", close.serialize())

    def _read_frame(self) -> Packet | None:
        """The packet that the first frame of the buffer completes, if it is there and does."""
        frame = self._parse()
        if frame is None:
            return None
        opcode, wire = frame.opcode, self._buffer[: self._wanted]
        if self._fragments and opcode is Opcode.CLOSE:
            # The message will never be whole, and no fragment may follow the Close frame.
            return "opaque", self._take_fragments()
        if opcode < _FIRST_CONTROL:
            if (opcode is _CONTINUATION) != bool(self._fragments):
                raise ProtocolError("fragments out of order")
            if len(self._payload) + len(frame.data) > self._limit:
                raise TooLarge(self._limit)
            if len(self._fragments) > _FRAGMENT_ROOM * self._limit:
                raise TooLarge(self._limit)
        del self._buffer[: self._wanted]
        self._wanted = 0
        if frame.fin and opcode is not _CONTINUATION:
            self._latest, self._latest_frames = bytes(frame.data), bytes(wire)
            return _KINDS[opcode], self._latest
        self._kind = _KINDS.get(opcode, self._kind)
        self._payload += frame.data
        self._fragments += wire
        if not frame.fin:
            return None
        self._latest = bytes(self._payload)
        self._latest_frames = self._take_fragments()
        return self._kind, self._latest

    def _parse(self) -> Frame | None:
        """An unfinished frame is parsed afresh, once the bytes that it lacked are there."""
        self._wanted = 0
        room = max(self._limit - len(self._payload), _LONGEST_CONTROL)
        parser = Frame.parse(
            self._read_exact, mask=self._is_masked, max_size=room, extensions=self._extensions
        )
        try:
            next(parser)
        except StopIteration as done:
            frame: Frame = done.value
            return frame
        return None

    def _read_exact(self, size: int) -> Generator[None, None, bytearray]:
        """Leaves the bytes in the buffer, so that a frame can be passed on as it came."""
        start = self._wanted
        self._wanted = end = start + size
        if len(self._buffer) < end:
            yield
        return self._buffer[start:end]

    def _take_fragments(self) -> bytes:
        fragments = bytes(self._fragments)
        self._fragments.clear()
        self._payload.clear()
        return fragments
