"""The duties of a WebSocket endpoint, which a proxy leaves to its peers. No I/O."""

from collections import deque

from ..grammar import Side
from ..pipeline.message import Event
from ..transports import Packet
from .handshake import asks_upgrade, fresh_response, is_interim, is_upgrade

_NORMAL_CLOSURE = (1000).to_bytes(2)
_MOST_UNANSWERED = 64


class Endpoint:
    def __init__(self, side: Side) -> None:
        self.is_upgraded = False
        self.is_response_recorded = False
        self.unanswered: deque[bytes] = deque(maxlen=_MOST_UNANSWERED)
        """The requests, ours or the peer's, that have had no response."""
        self._side = side
        self._has_closed = False
        self._peers_close: bytes | None = None

    @property
    def owes_upgrade(self) -> bool:
        return self._side == "server" and any(map(asks_upgrade, self.unanswered))

    def fit(self, packets: list[Packet]) -> list[Packet]:
        """Recorded packets as they are to be sent: a server's frames follow a response, always."""
        fitted = []
        if self.owes_upgrade and not (packets and packets[0][0] in ("response", "body")):
            fitted.append(self._respond(None))
        for kind, data in packets:
            if kind == "request":
                self.unanswered.append(data)
            elif kind == "close-frame":
                self._has_closed = True
            if kind != "response":
                fitted.append((kind, data))
            elif not self.is_upgraded:
                fitted.append(self._respond(data))
        return fitted

    def hear(self, event: Event) -> Event | None:
        """Take note of the peer's event. Returns the reply to it, if one is due at once."""
        if event.kind == "request":
            self.unanswered.append(event.data)
        elif event.kind == "response":
            self._note_response(event.data)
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

    def _respond(self, recorded: bytes | None) -> Packet:
        response = fresh_response(recorded, self.unanswered[0] if self.unanswered else b"")
        self._note_response(response)
        return "response", response

    def _note_response(self, response: bytes) -> None:
        self.is_upgraded = is_upgrade(response)
        if self.is_upgraded:
            self.unanswered.clear()
        elif self.unanswered and not is_interim(response):
            self.unanswered.popleft()
