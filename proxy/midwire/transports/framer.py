"""The packet layer for a byte stream whose protocol says where messages end."""

from ..errors import FramingError, TooLarge
from ..grammar import Framing
from .hello import RECORD_TYPES, TELLING_BYTES
from .layers import Packet, PacketLayer
from .unframed import HOLD_SECONDS


class Framer(PacketLayer):
    """Whole messages are sliced out of the read that brought them.

    Only an unfinished one is copied, to a buffer that grows, and `measure` goes on from where it
    stopped. So time is linear in the size of a message, however it trickles in.
    """

    buffered = 0

    def __init__(self, framing: Framing, limit: int) -> None:
        super().__init__()
        self._framing = framing
        self._limit = limit
        self._data: bytes | bytearray = b""
        self._start = 0
        self._searched = 0
        """How much of an unfinished message `measure` has seen."""
        self._wanted = 1
        """The least that the next message can be."""

    @property
    def patience(self) -> float:  # type: ignore[override]
        return HOLD_SECONDS if self.tls_watch.is_holding else PacketLayer.patience

    def receive(self, data: bytes) -> None:
        self._data += data
        self.buffered += len(data)

    def next_packet(self) -> Packet | None:
        data, start, available = self._data, self._start, self.buffered
        if available < self._wanted:
            return None
        if data[start] in RECORD_TYPES and self.tls_watch.claims(data, start):
            return self.tls_watch.packet()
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
            if self._data[0] in RECORD_TYPES and available < TELLING_BYTES:
                self._wanted = min(size, TELLING_BYTES)  # it may yet turn out to be TLS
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

    def release(self) -> bool:
        return self.tls_watch.release()

    def finish(self) -> list[Packet]:
        held = self.feed(b"") if self.release() else []
        return held + super().finish()

    def peek(self) -> bytes:
        return bytes(self._data[self._start :])

    def take_unread(self) -> bytes:
        rest = self.peek()
        self._data, self._wanted = b"", 1
        self.buffered = self._start = self._searched = 0
        return rest
