"""The packets that hold one message.

45 MAP          standard
AE u32 MAP      the id stands in front, and overrides any in the map
MAP             untagged
B0 0B|0C [u32]  ping or pong, and the last id received
"""

import re
from typing import Any

import msgspec

from midwire import DecodeError, Fields
from midwire.fields.shapes import Shape
from midwire.grammar import Grammar, Span, exact_json, msgpack

STANDARD, EXTRACTED_ID, BATCH, EXTENSION = 0x45, 0xAE, 0x58, 0xB0
BODY_STARTS = {STANDARD: 1, EXTRACTED_ID: 5} | dict.fromkeys(msgpack.MAP_HEADERS, 0)
HEARTBEATS = {b"\xb0\x0b": "ping", b"\xb0\x0c": "pong"}
LARGEST_U32 = 0xFFFF_FFFF

_HEARTBEAT_STARTS = {name: start for start, name in HEARTBEATS.items()}
_COMMAND = re.compile(rb'(\xa7)command([\xa1-\xbf])|"command"\s*:\s*"([\w.]{1,31})"')


class Head(msgspec.Struct, gc=False):
    """As much of a message as naming and numbering need. The rest is skipped, not built."""

    command: str | None = None
    id: int | str | None = None
    type: str | None = None


_read_head = msgspec.msgpack.Decoder(Head).decode
_HEAD_KEYS = {
    msgpack.write_header("str", len(name), width) + name.encode(): name
    for name in Head.__struct_fields__
    for width in (0, 1, 2, 4)
}
_CONTAINERS = msgpack.MAP_HEADERS + msgpack.ARRAY_HEADERS


def head_of(data: bytes) -> Head:
    """What can be told of a packet, however damaged."""
    start = BODY_STARTS.get(data[0]) if data else None
    if start is None:
        return Head(HEARTBEATS.get(data[:2]))
    try:
        try:
            head = _read_head(data[start:])
        except (msgspec.ValidationError, UnicodeError):
            head = _odd_head(data[start:]) if data[start] in msgpack.MAP_HEADERS else Head()
    except (msgspec.DecodeError, DecodeError, RecursionError):
        head = _salvaged(data)
    if start == 5 <= len(data):
        head.id = int.from_bytes(data[1:5])
    return head


def head_of_text(data: bytes) -> Head:
    try:
        return _head_in(_ANY_TEXT.decode(data))
    except DecodeError:
        return _salvaged(data)


def body_of(packet: bytes) -> bytes:
    """The msgpack after the tag and any id."""
    return packet[BODY_STARTS.get(packet[0], 0) :] if packet else b""


def _odd_head(body: bytes) -> Head:
    """Of a map with a key or a value that `Head` does not take."""
    raws = list(map(bytes, msgpack.children(body)))
    entries = zip(map(_HEAD_KEYS.get, raws[::2]), raws[1::2], strict=True)
    found = {name: raw for name, raw in entries if name and raw[0] not in _CONTAINERS}
    return _head_in({name: msgpack.decode(raw) for name, raw in found.items()})


def _head_in(fields: Fields) -> Head:
    command = fields.get("command")
    return Head(command if type(command) is str else None, number_of(fields), fields.get("type"))


def _salvaged(data: bytes) -> Head:
    if not (found := _COMMAND.search(data)):
        return Head()
    name = found[3] or data[found.end() :][: found[2][0] - 0xA0]
    is_whole = not found[1] or len(name) == found[2][0] - 0xA0
    return Head(name.decode() if is_whole and re.fullmatch(rb"[\w.]+", name) else None)


def number_of(fields: Fields) -> int | None:
    """The id that counts the message. That of the server's `hello` is text, and counts nothing."""
    number = fields.get("id")
    return number if type(number) is int else None


def is_u32(value: Any) -> bool:
    return type(value) is int and 0 <= value <= LARGEST_U32


class _Envelope(Grammar):
    has_verbatim_text = True

    def __init__(self, command: str = "", shape: Shape = Grammar.shape) -> None:
        super().__init__()
        self.shape = shape
        self._command = {"command": command} if command else {}


class Packet(_Envelope):
    """A binary message. An edit keeps its tag, as long as that tag can hold the fields."""

    def decode(self, data: bytes) -> Fields:
        start = BODY_STARTS.get(data[0]) if data else None
        if start is None:
            return _decode_heartbeat(data)
        if len(data) < start:
            raise DecodeError("the packet ends inside its id", "id", 1)
        fields = _decode_map(data, start)
        if start != 5:
            return fields
        if "id" not in fields:
            return {"id": int.from_bytes(data[1:5]), **fields}
        fields["id"] = int.from_bytes(data[1:5])
        return fields

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        if original and original[0] in BODY_STARTS:
            return self.edit(fields, self.decode(original), original, force)
        fields = fields if original else self._command | fields
        return _encode_heartbeat(fields) or b"\x45" + msgpack.encode(fields, None, force)

    def edit(self, fields: Fields, was: Fields, original: bytes, force: bool = False) -> bytes:
        start = BODY_STARTS.get(original[0])
        if start is None:
            return self.encode(fields, original, force)
        body = original[start:]
        if start != 5:
            return original[:start] + msgpack.edit(fields, was, body, force)
        inner = _as_in_the_map(was, body)
        if not is_u32(fields.get("id")):
            return b"\x45" + msgpack.edit(fields, inner, body, force)
        header = b"\xae" + int.to_bytes(fields["id"], 4)
        if "id" not in inner:
            fields = {key: value for key, value in fields.items() if key != "id"}
        elif original.startswith(header):
            fields = fields | {"id": inner["id"]}
        return header + msgpack.edit(fields, inner, body, force)

    def may_hold_text(self, data: bytes, text: bytes) -> bool:
        return data.find(text) >= 0 or data[:2] in HEARTBEATS

    def spans(self, data: bytes) -> list[Span]:
        start = BODY_STARTS.get(data[0]) if data else None
        if start is not None:
            return [Span(("id",), 1, 5)] * (start == 5 <= len(data)) + [
                Span(path, a + start, b + start) for path, a, b in msgpack.spans(data[start:])
            ]
        spans = [Span(("command",), 1, 2), Span(("last_id",), 2, 6)]
        return [span for span in spans if span.end <= len(data) and data[:2] in HEARTBEATS]


class TextMessage(_Envelope):
    """A WebSocket text message, which holds JSON."""

    def decode(self, data: bytes) -> Fields:
        fields = exact_json.decode(data)
        if type(fields) is not dict:
            raise DecodeError("not a JSON object")
        return fields

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        return exact_json.encode(fields if original else self._command | fields, original, force)

    def spans(self, data: bytes) -> list[Span]:
        return exact_json.spans(data)


_ANY_TEXT = TextMessage()


class _InnerId(msgspec.Struct, gc=False):
    id: int | msgspec.UnsetType = msgspec.UNSET


def _as_in_the_map(fields: Fields, body: bytes) -> Fields:
    """The fields of an `AE` packet, with the map's own id, if any, in place of the header's."""
    try:
        number = msgspec.msgpack.decode(body, type=_InnerId).id
    except (msgspec.DecodeError, UnicodeError):
        return _decode_map(body)
    if number is msgspec.UNSET:
        return {key: value for key, value in fields.items() if key != "id"}
    return fields | {"id": number}


def _decode_map(data: bytes, start: int = 0) -> Fields:
    try:
        fields = msgpack.decode(data[start:])
    except DecodeError as error:
        raise DecodeError(error.reason, error.field, error.offset + start) from None
    if type(fields) is not dict:
        raise DecodeError("not a msgpack map", offset=start)
    return fields


def _decode_heartbeat(data: bytes) -> Fields:
    if not data:
        raise DecodeError("the packet is empty", "tag")
    if data[0] != EXTENSION:
        raise DecodeError(f"no message has the tag {data[0]:#04x}", "tag")
    if data[:2] not in HEARTBEATS:
        raise DecodeError("the extension is neither ping nor pong", "command", 1)
    if len(data) not in (2, 6):
        raise DecodeError("should be four bytes, or none", "last_id", 2)
    fields: Fields = {"command": HEARTBEATS[data[:2]]}
    return fields | {"last_id": int.from_bytes(data[2:])} if data[2:] else fields


def _encode_heartbeat(fields: Fields) -> bytes | None:
    command = fields.get("command")
    if command not in ("ping", "pong") or fields.keys() - {"command", "last_id"}:
        return None
    start = _HEARTBEAT_STARTS[command]
    if "last_id" not in fields:
        return start
    return start + fields["last_id"].to_bytes(4) if is_u32(fields["last_id"]) else None
