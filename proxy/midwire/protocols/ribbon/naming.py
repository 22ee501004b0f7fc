"""A packet's name and id, read without decoding the rest, however damaged that is."""

import re
from contextlib import suppress
from typing import Any

from construct import Struct

from midwire import DecodeError, Fields, Message, Side
from midwire.grammar import Json, MsgPack

UNNUMBERED = frozenset({"new", "resume", "hello", "die", "nope", "ping", "pong"})
EXTRACTED_ID = b"\xae"
LONGEST_NAME = 100

_BODY_STARTS = {0x45: 1, 0xAE: 5} | dict.fromkeys(MsgPack(Struct()).first_bytes, 0)
_EXTENSIONS = {b"\xb0\x0b": "ping", b"\xb0\x0c": "pong"}
_JSON_LEAD = b"\xef\xbb\xbf \t\r\n"
_NOT_COMMANDS = ("batch", "Buffer")
_COMMAND = re.compile(rb'\xa7command([\xa1-\xbf])|"command"\s*:\s*"([\w.]{1,31})"')
_pick_from_msgpack = MsgPack().picker("command", "id", "type")
_pick_from_json = Json().picker("command", "id")


class _Latest:
    """A cache of one packet's label, as each is named and then at once numbered."""

    data: bytes | None = None
    label: Fields


_latest = _Latest()


def name_of(data: bytes, sender: Side, state: dict[str, Any]) -> str | None:
    if data[:1] == b"\x58":
        return "batch"
    label = _latest.label = _label_of(data)
    _latest.data = data
    name = label.get("command")
    if type(name) is not str:
        return "Buffer" if label.get("type") == "Buffer" else None
    return name if 0 < len(name) <= LONGEST_NAME and name not in _NOT_COMMANDS else None


def number_of(message: Message, data: bytes) -> int | None:
    """The id in `data`, a version of `message`. That of the server's `hello` is text, and no id."""
    if data[:1] == EXTRACTED_ID and len(data) >= 5:
        return int.from_bytes(data[1:5])
    number = None
    if data is _latest.data:
        number = _latest.label.get("id")
    elif message.decodes and data is message.data:
        number = message.view.get("id")
    elif message.type.grammar.has_verbatim_text:
        number = _label_of(data).get("id")
    else:  # its keys may be in an earlier packet
        with suppress(DecodeError):
            number = message.type.grammar.decode(data).get("id")
    return number if type(number) is int else None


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
