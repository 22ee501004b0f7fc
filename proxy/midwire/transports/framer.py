"""Cutting a byte stream into messages, with no I/O."""

from collections.abc import Sequence
from typing import Protocol

from ..errors import FramingError, TooLarge
from ..grammar import Framing

Packet = tuple[str, bytes]
"""A kind and its bytes. `binary` and `text` are messages; other kinds belong to the transport."""


class Sendable(Protocol):
    @property
    def kind(self) -> str: ...
    @property
    def data(self) -> bytes: ...


class Framer:
    """Turns what one peer sends into packets, and packets into what that peer is sent."""

    failure: FramingError | None = None
    """Set once the stream cannot go on. The packets before the fault are still returned."""
    complaint = ""
    """Why the stream has turned `opaque`."""
    is_done = False
    """Whether the peer has said all that it can, though it may keep the stream open."""
    awaits_handshake = False
    target = ""
    """The path that a WebSocket client asked for."""

    def __init__(self, framing: Framing, limit: int) -> None:
        self._measure = framing.measure
        self._limit = limit
        self._buffer = bytearray()
        self._wanted = 0

    def feed(self, data: bytes) -> list[Packet]:
        buffer: bytes | bytearray = data
        searched = len(self._buffer)
        if searched:
            buffer = self._buffer
            buffer += data
            if len(buffer) < self._wanted:
                return []
        packets: list[Packet] = []
        measure, limit, start, available = self._measure, self._limit, 0, len(buffer)
        try:
            while start < available:
                size = measure(buffer, start, searched)
                if size > limit:
                    raise TooLarge(limit)
                if start + size > available:
                    self._wanted = size
                    break
                if size < 1:
                    raise FramingError(f"the framing gave a message of {size} bytes")
                if searched:  # the kept bytes are used up, so go on in plain bytes
                    packets.append(("binary", bytes(buffer[:size])))
                    buffer, available, searched = bytes(buffer[size:]), available - size, 0
                    self._buffer = bytearray()
                else:
                    packets.append(("binary", buffer[start : start + size]))  # type: ignore[arg-type]
                    start += size
        except FramingError as error:
            self.failure = error
        except Exception as error:
            self.failure = FramingError(f"the framing raised {type(error).__name__}")
        if not searched and start < available:
            self._buffer += buffer[start:]
        return packets

    def finish(self) -> list[Packet]:
        """What is left when the stream ends: a `partial` packet, if it ended inside a message."""
        rest, self._buffer = bytes(self._buffer), bytearray()
        return [("partial", rest)] if rest else []

    def relay_from(self, source: "Framer") -> None:
        """Be told that what is packed here was mostly read by `source`."""

    def pack(self, packets: Sequence[Sendable]) -> bytes:
        return b"".join([packet.data for packet in packets])
