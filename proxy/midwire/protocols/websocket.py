"""No grammar: a WebSocket message is a JSON or msgpack object, other text, or other bytes."""

from contextlib import suppress

from midwire import Connection, DecodeError, EncodeError, Fields, Side
from midwire.grammar import Codec, MessageType, Span, msgpack

from .raw import Chunk
from .untyped import (
    NamingCodec,
    Notation,
    TextGrammar,
    TextType,
    UntypedProtocol,
    json_notation,
    starts_like_json_object,
)


class _TextFrame(TextGrammar):
    def decode(self, data: bytes) -> Fields:
        try:
            return {"text": data.decode()}
        except UnicodeDecodeError as error:
            raise DecodeError("a text message must be UTF-8", "text", error.start) from None

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        data = self.text_of(fields, force)
        if not (force or _is_utf8(data)):
            raise EncodeError("a text message must be UTF-8")
        return data

    def spans(self, data: bytes) -> list[Span]:
        return [Span(("text",), 0, len(data))]


def _is_utf8(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data


def _repeats_a_key(data: bytes) -> bool:
    paths = [span.path for span in msgpack.spans(data)]
    return len(set(paths)) < len(paths)


class _Binary(Chunk):
    def conceal_bytes(self, data: bytes) -> bytes:
        """It may be a msgpack array, with objects inside."""
        with suppress(DecodeError):
            if isinstance(value := msgpack.decode(data), list):
                data = msgpack.encode(self.conceal(value), data)
        return super().conceal_bytes(data)


_JSON_TEXT, _JSON_BINARY = json_notation("text"), json_notation("binary")
_MSGPACK = Notation(msgpack.decode, msgpack.encode, msgpack.spans, _repeats_a_key, "binary")
_TEXT = TextType(_TextFrame())
_BINARY = _Binary("binary", "Bytes that are not a JSON or msgpack object.")


class _WebSocketCodec(NamingCodec):
    def identify(self, data: bytes, sender: Side, kind: str) -> MessageType:
        if kind == "text":
            is_json = starts_like_json_object(data) and _is_utf8(data)
            return (is_json and self.object_type(_JSON_TEXT, data, sender)) or _TEXT
        if data and data[0] in msgpack.MAP_HEADERS:
            return self.object_type(_MSGPACK, data, sender) or _BINARY
        is_json = starts_like_json_object(data)
        return (is_json and self.object_type(_JSON_BINARY, data, sender)) or _BINARY

    def type_named(self, name: str, sender: Side) -> MessageType:
        plain = {"text": _TEXT, "binary": _BINARY}.get(name)
        return plain or self.new_object_type(name, sender, self.model(sender).notation)


class WebSocket(UntypedProtocol):
    name = "websocket"
    doc = "WebSocket messages; a JSON or msgpack object has its fields, the rest `text` or `data`"
    transport = "websocket"

    def codec(self, connection: Connection) -> Codec:
        return _WebSocketCodec(connection, _JSON_TEXT)


protocol = WebSocket()
