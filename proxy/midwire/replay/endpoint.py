"""The duties of a WebSocket endpoint, which a proxy leaves to its peers. No I/O."""

from ..grammar import Side
from ..pipeline.message import Event
from ..transports import Packet
from .handshake import fresh_response, is_upgrade

_NORMAL_CLOSURE = (1000).to_bytes(2)


class Endpoint:
    """`request` holds a client's headers, if midwire is the server."""

    def __init__(self, side: Side, request: dict[bytes, bytes]) -> None:
        self.has_response = self.is_upgraded = False
        self._side, self._request = side, request
        self._has_closed = False
        self._peers_close: bytes | None = None

    @property
    def owes_response(self) -> bool:
        return self._side == "server" and not self.has_response

    def fit(self, packets: list[Packet]) -> list[Packet]:
        """Recorded packets as they are to be sent: a server begins with a response, always."""
        self._has_closed |= any(kind == "close-frame" for kind, _ in packets)
        if not self.owes_response:
            return packets
        recorded = next((data for kind, data in packets if kind == "response"), None)
        response = fresh_response(recorded, self._request)
        self.has_response, self.is_upgraded = True, is_upgrade(response)
        return [("response", response), *(each for each in packets if each[0] != "response")]

    def hear(self, event: Event) -> Event | None:
        """Take note of the peer's event. Returns the reply to it, if one is due at once."""
        if event.kind == "response":
            self.has_response, self.is_upgraded = True, is_upgrade(event.data)
        elif event.kind == "close-frame":
            self._peers_close = event.data
        elif event.kind == "ping" and not self._has_closed:
            return Event("pong", event.connection, event.time, self._side, data=event.data)
        return None

    def farewell(self) -> list[Packet]:
        """The close frame that is still due when the recording has no more."""
        if self._has_closed or not self.is_upgraded:
            return []
        code = _NORMAL_CLOSURE if self._peers_close is None else self._peers_close[:2]
        return self.fit([("close-frame", code)])
