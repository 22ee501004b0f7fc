"""The packet layer for WebSocket (RFC 6455): whole messages and control frames.

It answers nothing for a peer. Compression is not negotiated through the proxy, so an edit cannot
disturb a compressor's state; `inflate` is for reading other people's captures.

A frame's head is read here, and not by `websockets`, whose parser neither keeps the frame as it
came nor says how much it lacks, and takes three times as long:

    FIN RSV1 RSV2 RSV3 opcode:4 | MASK size:7 | size:16 or :64, if 126 or 127 | key:32, if MASK
"""

from websockets.frames import (  # type: ignore[attr-defined]
    Close,
    CloseCode,
    Frame,
    Opcode,
    apply_mask,
)

from ..errors import TooLarge
from ..grammar import Framing, Side
from .deflate import Inflater
from .layers import Packet, PacketLayer

_FIN, _COMPRESSED, _RESERVED, _CONTROL, _OPCODE = 0x80, 0x40, 0x70, 0x08, 0x0F
_MASKED, _SIZE = 0x80, 0x7F
_CONTINUATION, _CLOSE = 0, 8
_KINDS = {1: "text", 2: "binary", _CLOSE: "close-frame", 9: "ping", 10: "pong"}
_OPCODES = {kind: Opcode(opcode) for opcode, kind in _KINDS.items()}
_LONGEST_CONTROL = 125
_WIDER_SIZES = {126: 2, 127: 8}
_FRAGMENT_ROOM = 8  # times the size limit, which is enough for one byte in each frame


class WebSocketLayer(PacketLayer):
    """Reads the frames that `peer` sends, and makes those that it is sent."""

    wraps = True
    buffered = 0

    def __init__(self, peer: Side, limit: int, *, inflate: bool = False) -> None:
        super().__init__()
        self._mask_bit = _MASKED if peer == "client" else 0
        self.limit = limit
        self._inflater = Inflater(limit) if inflate else None
        self._wanted = 2
        """The least that the first frame in the buffer can be."""
        self._is_broken = False
        self._latest: bytes | None = None
        self._latest_frames = b""
        # A message that is not yet whole: its frames so far, and what they hold.
        self._fragments = bytearray()
        self._payload = bytearray()

    def receive(self, data: bytes) -> None:
        self._buffer += data
        self.buffered += len(data)

    def next_packet(self) -> Packet | None:
        if self._is_broken:
            return ("opaque", self.take_unread()) if self.buffered else None
        try:
            while len(self._buffer) >= self._wanted:
                if packet := self._read_frame():
                    return packet
        except ValueError as error:
            self._is_broken = True
            complaint = f"a malformed WebSocket frame ({error}); the rest is passed on unread"
            return "error", complaint.encode()
        return None

    def awaited(self) -> str:
        if not self._buffer:
            return "the last fragment of a WebSocket message"
        lacking = self._wanted - len(self._buffer)
        return f"the rest of a WebSocket frame, {Framing().awaited(lacking)}"

    def take_unread(self) -> bytes:
        rest = self._take_fragments() + super().take_unread()
        self._wanted, self.buffered = 2, 0
        return rest

    def finish(self) -> list[Packet]:
        """Frames that were cut short go on as they are: they never were a message."""
        rest = self.take_unread()
        return [("opaque", rest)] if rest else []

    def pack(self, kind: str, data: bytes) -> bytes:
        if kind not in _OPCODES:
            return data
        return Frame(_OPCODES[kind], data).serialize(mask=not self._mask_bit)

    def as_it_came(self, data: bytes) -> bytes | None:
        frames = self._latest_frames if data is self._latest else None
        self._latest, self._latest_frames = None, b""
        return frames

    def too_large_notice(self) -> bytes:
        close = Close(CloseCode.MESSAGE_TOO_BIG, "message too big for midwire")
        return self.pack("close-frame", close.serialize())

    def _read_frame(self) -> Packet | None:
        """The packet that the buffer's first frame completes, if any. Raises ValueError."""
        buffer = self._buffer
        flags, size, start = buffer[0], buffer[1] & _SIZE, 2
        if buffer[1] & _MASKED != self._mask_bit:
            raise ValueError("incorrect masking")
        if size > _LONGEST_CONTROL:
            start += _WIDER_SIZES[size]
            if len(buffer) < start:
                self._wanted = start
                return None
            size = int.from_bytes(buffer[2:start])
        self._check(flags, size)
        if self._mask_bit:
            start += 4
        end = start + size
        if len(buffer) < end:
            self._wanted = end
            return None
        if self._fragments and flags & _OPCODE == _CLOSE:
            # The message will never be whole, and no fragment may follow the Close frame.
            return "opaque", self._take_fragments()

        frame = bytes(buffer[:end])
        payload = frame[start:]
        if self._mask_bit:
            payload = apply_mask(payload, frame[start - 4 : start])
        if self._inflater and not flags & _CONTROL:
            first_flags = self._fragments[0] if self._fragments else flags
            if first_flags & _COMPRESSED:
                payload = self._inflater.inflate(payload, is_last=bool(flags & _FIN))
        del buffer[:end]
        self._wanted = 2
        if not flags & _FIN or flags & _OPCODE == _CONTINUATION:
            return self._add_fragment(frame, payload)
        self.buffered -= end
        self._latest, self._latest_frames = payload, frame
        return _KINDS[flags & _OPCODE], payload

    def _check(self, flags: int, size: int) -> None:
        opcode = flags & _OPCODE
        if opcode not in _KINDS and opcode != _CONTINUATION:
            raise ValueError("invalid opcode")
        if flags & _RESERVED:
            may_be_compressed = self._inflater and opcode != _CONTINUATION and not flags & _CONTROL
            if not (may_be_compressed and flags & _RESERVED == _COMPRESSED):
                raise ValueError("reserved bits must be 0")
        if flags & _CONTROL:
            if size > _LONGEST_CONTROL or not flags & _FIN:
                raise ValueError("a control frame must be short and whole")
        elif (opcode == _CONTINUATION) != bool(self._fragments):
            raise ValueError("fragments out of order")
        elif size + len(self._payload) > self.limit:
            raise TooLarge(self.limit)

    def _add_fragment(self, frame: bytes, payload: bytes) -> Packet | None:
        is_too_fine = len(self._fragments) > _FRAGMENT_ROOM * self.limit
        self._fragments += frame
        self._payload += payload
        if is_too_fine or len(self._payload) > self.limit:
            raise TooLarge(self.limit)
        if not frame[0] & _FIN:
            return None
        kind = _KINDS[self._fragments[0] & _OPCODE]
        self._latest = bytes(self._payload)
        self._latest_frames = self._take_fragments()
        return kind, self._latest

    def _take_fragments(self) -> bytes:
        fragments = bytes(self._fragments)
        self.buffered -= len(fragments)
        self._fragments.clear()
        self._payload.clear()
        return fragments
