"""Cutting a byte stream into messages, with no I/O."""

from collections.abc import Sequence
from typing import Protocol

from ..errors import FramingError, TooLarge

Packet = tuple[str, bytes]
"""A kind and its bytes. `binary` and `text` are messages; other kinds belong to the transport."""

_CROWDED = 128  # a shorter read seldom holds many messages


class Sendable(Protocol):
    @property
    def kind(self) -> str: ...
    @property
    def data(self) -> bytes: ...


class Framing:
    """Where messages end. This one takes the bytes as they come."""

    def measure(self, buffer: bytes | bytearray, start: int, searched: int) -> int:
        """The size of the message at `start`; if it is not all there, the least it can be.

        `buffer[:searched]` was offered before and held no whole message, so a scan may go on from
        there. Raises FramingError if the stream is past understanding.
        """
        return len(buffer) - start

    def awaited(self, lacking: int) -> str:
        """What a message waits for, in words, when it is at least `lacking` bytes short."""
        return f"at least {lacking:,} more byte{'s' * (lacking != 1)}"

    def whole_packets(self, data: bytes) -> tuple[list[Packet], int]:
        """The messages that `data` begins with and their size, if all can be found in one go."""
        return [], 0


class Delimiter(Framing):
    """Each message ends in `terminator`."""

    def __init__(self, terminator: bytes) -> None:
        self.terminator = terminator
        self._size = len(terminator)
        self._has_own_measure = type(self).measure is not Delimiter.measure

    def measure(self, buffer: bytes | bytearray, start: int, searched: int) -> int:
        end = buffer.find(self.terminator, max(0, searched - self._size) if searched else start)
        return end + self._size - start if end >= 0 else len(buffer) + 1 - start

    def awaited(self, lacking: int) -> str:
        return f"the terminator {repr(self.terminator).removeprefix('b')}"

    def whole_packets(self, data: bytes) -> tuple[list[Packet], int]:
        if self._has_own_measure:
            return [], 0
        end = self.terminator
        bodies = data.split(end)
        size = len(data) - len(bodies.pop())
        return [("binary", body + end) for body in bodies], size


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
        self._measure, self._whole_packets = framing.measure, framing.whole_packets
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
                if not (start or searched) and _CROWDED < available <= limit:
                    whole, start = self._whole_packets(buffer)  # type: ignore[arg-type]
                    packets += whole
                    if start == available:
                        break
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
