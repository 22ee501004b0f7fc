"""The packet layer for a byte stream whose protocol says where messages end."""

from ..errors import FramingError, TooLarge
from ..grammar import Framing
from .layers import Packet, PacketLayer


class Framer(PacketLayer):
    """Whole messages are sliced out of the read that brought them.

    Only an unfinished one is copied, to a buffer that grows, and `measure` goes on from where it
    stopped. So time is linear in the size of a message, however it trickles in.
    """

    buffered = 0

    def __init__(self, framing: Framing, limit: int) -> None:
        self._framing = framing
        self._limit = limit
        self._data: bytes | bytearray = b""
        self._start = 0
        self._searched = 0
        """How much of an unfinished message `measure` has seen."""
        self._wanted = 1
        """The least that the next message can be."""

    def receive(self, data: bytes) -> None:
        self._data += data
        self.buffered += len(data)

    def next_packet(self) -> Packet | None:
        data, start, available = self._data, self._start, self.buffered
        if available < self._wanted:
            return None
        try:
            size = self._framing.measure(data, start, self._searched)
        except FramingError:
            raise
        except Exception as error:
            raise FramingError(f"the framing raised {type(error).__name__}") from None
        if size > self._limit:
            raise TooLarge(self._limit)
        if size < 1:
            raise FramingError(f"the framing gave a message of {size} bytes")
        if size > available:
            if not self._searched:
                self._data, self._start = bytearray(data[start:]), 0
            self._searched, self._wanted = available, size
            return None
        if not isinstance(data, bytes):
            self._data = data = bytes(data)
            self._searched, self._wanted = 0, 1
        self.buffered -= size
        if size == available:
            self._data, self._start = b"", 0
        else:
            self._start += size
        return "binary", data[start : start + size]

    def awaited(self) -> str:
        return self._framing.awaited(self._wanted - self.buffered)

    def peek(self) -> bytes:
        return bytes(self._data[self._start :])

    def take_unread(self) -> bytes:
        rest = self.peek()
        self._data, self._wanted = b"", 1
        self.buffered = self._start = self._searched = 0
        return rest
