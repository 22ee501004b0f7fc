"""The duties of an HTTP and WebSocket endpoint, which a proxy leaves to its peers. No I/O."""

from collections import deque

from ..grammar import HttpHead, Side
from ..pipeline.exchanges import MOST_UNANSWERED
from ..pipeline.message import Event
from ..transports import Packet
from .handshake import fresh_response, is_upgrade

HTTP_KINDS = ("request", "response", "body", "content", "opaque")
"""The packets that need no upgrade before them."""

_NORMAL_CLOSURE = (1000).to_bytes(2)


class Endpoint:
    def __init__(self, side: Side) -> None:
        self.is_upgraded = False
        self.expects_continue = False
        """Whether our latest packet is a head that the server may answer without its body."""
        self.unanswered: deque[HttpHead] = deque(maxlen=MOST_UNANSWERED)
        """The requests, ours or the peer's, that have had no response."""
        self._side = side
        self._has_closed = False
        self._peers_close: bytes | None = None

    @property
    def owes_upgrade(self) -> bool:
        is_asked = bool(self.unanswered) and self.unanswered[0].names_websocket
        return self._side == "server" and is_asked

    def fit(self, packets: list[Packet]) -> list[Packet]:
        """Recorded packets as they are to be sent: a server's frames follow a response, always."""
        fitted = []
        if self.owes_upgrade and not (packets and packets[0][0] in HTTP_KINDS):
            fitted.append(self._respond(None))
        for kind, data in packets:
            self.expects_continue = False
            if kind == "request":
                fitted.append(self._ask(HttpHead.of(data)))
            elif kind != "response":
                self._has_closed |= kind == "close-frame"
                fitted.append((kind, data))
            elif not self.is_upgraded:
                fitted.append(self._respond(data))
        return fitted

    def hear(self, event: Event) -> Event | None:
        """Take note of the peer's event. Returns the reply to it, if one is due at once."""
        if event.kind == "request":
            self.unanswered.append(HttpHead.of(event.data))
        elif event.kind == "response":
            self._note_response(HttpHead.of(event.data))
        elif event.kind == "close-frame":
            self._peers_close = event.data
        elif event.kind == "ping" and not self._has_closed:
            return Event("pong", event.connection, event.time, self._side, data=event.data)
        return None

    def close_frame_due(self) -> Packet | None:
        """When the recording has no more."""
        if self._has_closed or not self.is_upgraded:
            return None
        code = _NORMAL_CLOSURE if self._peers_close is None else self._peers_close[:2]
        return "close-frame", code

    def _ask(self, request: HttpHead) -> Packet:
        self.expects_continue = bool(request.values("expect"))
        self.unanswered.append(request)
        return "request", request

    def _respond(self, recorded: bytes | None) -> Packet:
        request = self.unanswered[0] if self.unanswered else HttpHead(b"")
        response = fresh_response(recorded, request)
        self._note_response(response)
        return "response", response

    def _note_response(self, response: HttpHead) -> None:
        self.is_upgraded = is_upgrade(response)
        if self.is_upgraded:
            self.unanswered.clear()
        elif self.unanswered and not response.is_interim:
            self.unanswered.popleft()
