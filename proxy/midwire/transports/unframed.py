"""The packet layer for a byte stream with no framing, where each read is one message.

A read may end anywhere, even inside a pattern that a rule replaces. So a tail that could be the
start of such a pattern is held back for the next read. It might as well be the end of a prompt,
which nothing follows until it is answered, so it is held only for a moment.
"""

import re
from collections.abc import Callable, Sequence

from .hello import RECORD_TYPES
from .layers import Packet, PacketLayer

HOLD_SECONDS = 0.25
_MISSED = (
    f"a pattern to replace was missed, as its halves came more than {HOLD_SECONDS:g} s apart"
).encode()


class Unframed(PacketLayer):
    patience = HOLD_SECONDS

    def __init__(self, patterns: Callable[[], Sequence[bytes]]) -> None:
        """`patterns` gives those that must stay whole just now."""
        super().__init__()
        self._patterns = patterns
        self._data = b""
        self._is_released = False
        self._released = b""
        """The start of a pattern that has left already."""

    @property
    def buffered(self) -> int:
        return len(self._data)

    def receive(self, data: bytes) -> None:
        self._data += data

    def next_packet(self) -> Packet | None:
        data = self._data
        if not data:
            return None
        if data[0] in RECORD_TYPES and self.tls_watch.claims(data, 0):
            return self.tls_watch.packet()
        patterns = self._patterns()
        if self._released and self._completes_released(patterns):
            return "error", _MISSED
        if self._is_released:
            self._is_released = False
            self._released += data
            end = len(data)
        else:
            end = _start_of_tail(data, patterns) if patterns else len(data)
        self._data = data[end:]
        return ("binary", data[:end]) if end else None

    def release(self) -> bool:
        self._is_released = not self.tls_watch.release()
        return True

    def take_unread(self) -> bytes:
        data, self._data = self._data, b""
        return data

    def finish(self) -> list[Packet]:
        rest = self.take_unread()
        return [("binary", rest)] if rest else []

    def _completes_released(self, patterns: Sequence[bytes]) -> bool:
        released, self._released = self._released, b""
        joined = released + self._data
        for pattern in patterns:
            first_across = max(0, len(released) - len(pattern) + 1)
            if 0 <= joined.find(pattern, first_across) < len(released):
                return True
        if any(pattern.startswith(joined) for pattern in patterns):
            self._released = released  # still undecided
            self._is_released = True  # it is too late for this one to be whole
        return False


def _start_of_tail(data: bytes, patterns: Sequence[bytes]) -> int:
    """Where the longest end of `data` begins that more bytes could make a pattern of."""
    starts = []
    for pattern in patterns:
        start = data.find(pattern[:1], max(0, len(data) - len(pattern) + 1))
        while 0 <= start < len(data):
            if pattern.startswith(data[start:]):
                starts.append(start)
            start = data.find(pattern[:1], start + 1)
    if not starts:
        return len(data)
    # A pattern that is whole must not lose its end to the tail, as `aa` would its second `a`.
    any_pattern = b"|".join(map(re.escape, sorted(patterns, key=len, reverse=True)))
    first = min(starts)
    for found in re.finditer(any_pattern, data):
        if found.end() > first:
            starts = [start for start in starts if not found.start() < start < found.end()]
    return min(starts, default=len(data))
