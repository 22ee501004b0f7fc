"""Engine.IO 4, which carries Socket.IO: its own packets, and the requests of its sessions."""

import base64
import re

from .http_head import HttpHead

__all__ = ["NOOP", "SEPARATOR", "UPGRADE", "is_polling"]

CLOSE, PING, PONG, UPGRADE, NOOP = b"1", b"2", b"3", b"5", b"6"
PROBE, PROBE_ANSWER = b"2probe", b"3probe"
SERVER_HOUSEKEEPING = (PING, PROBE_ANSWER, NOOP)
SEPARATOR = b"\x1e"

# What peers take in one body by default: python-engineio counts packets, npm's engine.io bytes.
MOST_PACKETS_IN_A_BODY = 16
MOST_BYTES_IN_A_BODY = 1_000_000

_OPEN_OR_CONNECT = re.compile(rb"(0|40(?:/[^,]*+,)?)\{")
_ID = re.compile(rb'"([sp]id)"\s*+:\s*+"([!#-\[\]-~]{1,200})"')


def is_session_request(request: HttpHead) -> bool:
    """JSONP polling, which has `j`, wraps its packets in a script and passes as plain HTTP."""
    query = request.query
    is_known = query.get("EIO") == "4" and query.get("transport") in ("polling", "websocket")
    return is_known and request.method in ("GET", "POST") and "j" not in query


def is_polling(request: HttpHead) -> bool:
    return is_session_request(request) and request.query["transport"] == "polling"


def as_post(poll: HttpHead) -> HttpHead:
    return HttpHead(poll.replace(b"GET", b"POST", 1))


def as_text(attachment: bytes) -> bytes:
    """Its form in a body, where only text can go."""
    return b"b" + base64.b64encode(attachment)


def ids_in(packet: bytes) -> dict[bytes, bytes]:
    """The ids that a server's packet gives out, each by a key that says what it is the id of."""
    start = _OPEN_OR_CONNECT.match(packet)
    return {start[1] + key: value for key, value in _ID.findall(packet)} if start else {}


def session_id_in(packet: bytes) -> str:
    return ids_in(packet).get(b"0sid", b"").decode()
