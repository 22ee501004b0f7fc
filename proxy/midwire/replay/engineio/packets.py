"""The little that a replay has to know of Engine.IO's packets and requests."""

import re

from ...grammar import HttpHead

CLOSE, PING, PONG, UPGRADE, NOOP = b"1", b"2", b"3", b"5", b"6"
SEPARATOR = b"\x1e"
PROBE, PROBE_ANSWER = b"2probe", b"3probe"

NO_POLLING = (
    "--listen cannot serve a Socket.IO client that polls, as its requests come in no fixed order; "
    'give the client `transports: ["websocket"]`, both to record and to replay'
)

_OPEN_OR_CONNECT = re.compile(rb"(0|40(?:/[^,]*+,)?)\{")
_ID = re.compile(rb'"([sp]id)"\s*+:\s*+"([!#-\[\]-~]{1,200})"')


def is_engine_request(request: HttpHead) -> bool:
    query = request.query
    is_known = query.get("EIO") == "4" and query.get("transport") in ("polling", "websocket")
    return is_known and request.method in ("GET", "POST") and "j" not in query


def is_polling(request: HttpHead) -> bool:
    return is_engine_request(request) and request.query["transport"] == "polling"


def ids_in(packet: bytes) -> dict[bytes, bytes]:
    """The ids that a server's packet gives out, each by a key that says what it is the id of."""
    start = _OPEN_OR_CONNECT.match(packet)
    return {start[1] + key: value for key, value in _ID.findall(packet)} if start else {}


def session_id_in(packet: bytes) -> str:
    return ids_in(packet).get(b"0sid", b"").decode()
