"""A recorded WebSocket handshake, made fit for a new connection."""

import re

from websockets.utils import accept_key, generate_key

from ..address import Address

_REQUEST = (
    b"GET / HTTP/1.1\r\nHost: %b\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Version: 13\r\n\r\n"
)
_RESPONSE = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"
_PROTOCOL = b"Sec-WebSocket-Protocol"


def fresh_request(recorded: bytes | None, server: Address | None) -> bytes:
    head = recorded or _REQUEST % (server.authority if server else "localhost").encode()
    if not asks_upgrade(head):
        return head
    return _with_header(head, b"Sec-WebSocket-Key", generate_key().encode())


def fresh_response(recorded: bytes | None, request: bytes) -> bytes:
    """The answer to `request`. A recorded refusal stays as it is."""
    head = recorded or _RESPONSE
    if not is_upgrade(head):
        return head
    accept = accept_key(_value(request, b"Sec-WebSocket-Key").decode("latin-1"))
    head = _with_header(head, b"Sec-WebSocket-Accept", accept.encode())
    head = _with_header(head, b"Sec-WebSocket-Extensions", None)
    # A client hangs up on a subprotocol that it did not offer, and some do if they get none.
    offered = re.findall(rb"[^,\s]+", _value(request, _PROTOCOL))
    chosen = _header(_PROTOCOL).search(head)
    if chosen and chosen[1].strip() in offered:
        return head
    return _with_header(
        head, _PROTOCOL, offered[0] if offered and (chosen or not recorded) else None
    )


def asks_upgrade(request: bytes) -> bool:
    return bool(_value(request, b"Upgrade"))


def is_interim(response: bytes) -> bool:
    return response[9:10] == b"1"


def is_upgrade(response: bytes) -> bool:
    return response[9:12] == b"101"


def target_of(request: bytes) -> str:
    return b"".join(request.split(b" ", 2)[1:2]).decode("latin-1")


def with_target(request: bytes, target: str) -> bytes:
    return request.replace(target_of(request).encode("latin-1"), target.encode("latin-1"), 1)


def _header(name: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"^%b:([^\n]*)\n" % name, re.IGNORECASE | re.MULTILINE)


def _value(head: bytes, name: bytes) -> bytes:
    return b",".join(value.strip() for value in _header(name).findall(head))


def _with_header(head: bytes, name: bytes, value: bytes | None) -> bytes:
    line = b"" if value is None else b"%b: %b\r\n" % (name, value)
    return _header(name).sub(b"", head).rstrip(b"\r\n") + b"\r\n" + line + b"\r\n"
