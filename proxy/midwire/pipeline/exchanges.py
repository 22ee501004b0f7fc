"""Which request an HTTP response answers."""

from collections import deque

from ..grammar import HttpHead, Side

MOST_UNANSWERED = 1024

_UPGRADE = HttpHead(b"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n")
"""Stands for a request that a capture lacks."""


class Exchanges:
    """One connection's HTTP. It is shown each head once, in order."""

    def __init__(self) -> None:
        self.unanswered: deque[HttpHead] = deque(maxlen=MOST_UNANSWERED)
        self._latest: dict[Side, tuple[HttpHead, HttpHead]] = {}

    def note(self, sender: Side, head: HttpHead) -> HttpHead:
        """Returns the request that `head` answers, or is."""
        if sender == "client":
            request = head
            self.unanswered.append(head)
        elif not self.unanswered:
            request = _UPGRADE
        else:
            request = self.unanswered[0] if head.is_interim else self.unanswered.popleft()
        self._latest[sender] = request, head
        return request

    def latest(self, sender: Side) -> tuple[HttpHead, HttpHead]:
        """The request, and the head, that the latest body from `sender` belongs to."""
        return self._latest.get(sender, (_UPGRADE, _UPGRADE))
