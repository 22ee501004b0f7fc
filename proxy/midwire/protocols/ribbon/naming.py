"""A packet's name and id, read without decoding the rest, however damaged that is."""

import re
from functools import lru_cache
from typing import Any

from midwire import DecodeError, Fields, Side
from midwire.grammar import Json, MsgPack
from midwire.grammar.msgpack import MAP_HEADERS

UNNUMBERED = frozenset({"new", "resume", "hello", "die", "nope", "ping", "pong"})
EXTRACTED_ID = b"\xae"
LONGEST_NAME = 100

_BODY_STARTS = {0x45: 1, 0xAE: 5} | dict.fromkeys(MAP_HEADERS, 0)
_EXTENSIONS = {b"\xb0\x0b": "ping", b"\xb0\x0c": "pong"}
_JSON_LEAD = b"\xef\xbb\xbf \t\r\n"
_NOT_COMMANDS = ("batch", "Buffer", "msgpackr")
# A record's definition, in its short and long form, and the start of bundled strings.
_MSGPACKR_STARTS = (b"\xd4\x72", b"\xd5\x72", b"\xd6\x62")
_RECORD_IDS = range(0x40, 0x80)
_COMMAND = re.compile(rb'\xa7command([\xa1-\xbf])|"command"\s*:\s*"([\w.]{1,31})"')
_pick_from_msgpack = MsgPack().picker("command", "id", "type")
_pick_from_json = Json().picker("command", "id")


def name_of(data: bytes, sender: Side, state: dict[str, Any]) -> str | None:
    if data[:1] == b"\x58":
        return "batch"
    if _is_msgpackr(data, state):
        state["has_met_msgpackr"] = True
        return "msgpackr"
    label = _label_of(data)
    name = label.get("command")
    if type(name) is not str:
        return "Buffer" if label.get("type") == "Buffer" else None
    return name if 0 < len(name) <= LONGEST_NAME and name not in _NOT_COMMANDS else None


def number_of(data: bytes) -> int | None:
    """The id that counts the message. That of the server's `hello` is text, and counts nothing."""
    if data[:1] == EXTRACTED_ID and len(data) >= 5:
        return int.from_bytes(data[1:5])
    number = _label_of(data).get("id")
    return number if type(number) is int else None


@lru_cache(maxsize=1)  # a packet is named, and then numbered
def _label_of(data: bytes) -> Fields:
    start = _BODY_STARTS.get(data[0]) if data else None
    try:
        if start is not None:
            return _pick_from_msgpack(data[start:])
        if data.lstrip(_JSON_LEAD)[:1] == b"{":
            return _pick_from_json(data)
    except DecodeError:
        return {"command": _command_in_damaged(data)}
    return {"command": _EXTENSIONS.get(data[:2])}


def _command_in_damaged(body: bytes) -> str | None:
    found = _COMMAND.search(body)
    if not found:
        return None
    if found[2]:
        return found[2].decode()
    size = found[1][0] - 0xA0
    name = body[found.end() : found.end() + size]
    return name.decode() if len(name) == size and re.fullmatch(rb"[\w.]+", name) else None


def _is_msgpackr(data: bytes, state: dict[str, Any]) -> bool:
    start = _BODY_STARTS.get(data[0], 0) if data else 0
    if not 0 < start < len(data):
        return False
    if data[start] in _RECORD_IDS:
        return "has_met_msgpackr" in state
    return data.startswith(_MSGPACKR_STARTS, start)
