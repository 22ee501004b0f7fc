"""Which request an HTTP response answers."""

from collections import deque

from ..grammar import HttpHead, Side

MOST_UNANSWERED = 1 << 15
MOST_UNANSWERED_BYTES = 8 << 20

_UNKNOWN = HttpHead(b"GET / HTTP/1.1\r\n\r\n")
"""Stands for a request that a capture lacks, or that was never made, as before a 408."""


class Exchanges:
    """One connection's HTTP. It is shown each head once, in order."""

    def __init__(self) -> None:
        self.unanswered: deque[HttpHead] = deque()
        self._size = 0
        self._latest: dict[Side, tuple[HttpHead, HttpHead]] = {}

    @property
    def is_full(self) -> bool:
        """Whether another request would make it forget the oldest."""
        return len(self.unanswered) >= MOST_UNANSWERED or self._size >= MOST_UNANSWERED_BYTES

    def note(self, sender: Side, head: HttpHead) -> HttpHead:
        """Returns the request that `head` answers, or is."""
        if sender == "client":
            while self.is_full:
                self._take_oldest()
            request = head
            self.unanswered.append(head)
            self._size += len(head)
        elif not self.unanswered:
            request = _UNKNOWN
        else:
            request = self.unanswered[0] if head.is_interim else self._take_oldest()
        self._latest[sender] = request, head
        return request

    def latest(self, sender: Side) -> tuple[HttpHead, HttpHead]:
        """The request, and the head, that the latest body from `sender` belongs to."""
        return self._latest.get(sender, (_UNKNOWN, _UNKNOWN))

    def _take_oldest(self) -> HttpHead:
        self._size -= len(self.unanswered[0])
        return self.unanswered.popleft()
