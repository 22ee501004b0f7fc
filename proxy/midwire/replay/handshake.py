"""Recorded HTTP heads, made fit for a new connection."""

import re

from websockets.utils import accept_key, generate_key

from ..address import Address
from ..grammar import HttpHead
from ..pipeline.connection import Connection
from ..pipeline.message import Event

_REQUEST = (
    b"GET / HTTP/1.1\r\nHost: %b\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Version: 13\r\n\r\n"
)
_RESPONSE = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"
_PROTOCOL = "sec-websocket-protocol"


def fresh_request(recorded: bytes | None, server: Address | None) -> bytes:
    from ..transports.http import aimed_at

    head = HttpHead(recorded or _REQUEST % (server.authority if server else "localhost").encode())
    head = aimed_at(head, server)  # the layer would too, but a recording of the replay not show it
    return head.with_header("Sec-WebSocket-Key", generate_key()) if head.names_websocket else head


def fresh_response(recorded: bytes | None, request: HttpHead) -> HttpHead:
    """The answer to `request`. Any but the upgrade to WebSocket stays as it is."""
    head = HttpHead(recorded or _RESPONSE)
    if not is_upgrade(head):
        return head
    head = head.with_header("Sec-WebSocket-Accept", accept_key(request.header("sec-websocket-key")))
    head = head.without("sec-websocket-extensions")
    # A client hangs up on a subprotocol that it did not offer, and some do if they get none.
    offered, chosen = re.findall(r"[^,\s]+", request.header(_PROTOCOL)), head.header(_PROTOCOL)
    if chosen in offered:
        return head
    if offered and (chosen or not recorded):
        return head.with_header("Sec-WebSocket-Protocol", offered[0])
    return head.without(_PROTOCOL)


def relocated(response: Event, live: Connection) -> bytes:
    """A recorded response that names the replay's address where it named the recorded server."""
    from ..transports.http import Site, Translation

    recorded = response.connection
    if not (response.data and recorded.server and live.server):
        return response.data
    translation = Translation(Site.at(live.server), Site.at(recorded.server))
    return translation.response(HttpHead(response.data))


def is_upgrade(response: HttpHead) -> bool:
    return response.status == 101 and (response.names_websocket or not response.values("upgrade"))


def target_of(request: bytes) -> str:
    return HttpHead.of(request).target


def with_target(request: bytes, target: str) -> bytes:
    return HttpHead.of(request).with_target(target)
