"""HTTP bodies as messages: JSON in every protocol, and whatever a protocol claims as its own."""

from functools import lru_cache
from typing import NamedTuple

from ..errors import DecodeError
from ..fields.paths import Fields
from .base import Grammar, Span
from .json import Json
from .message_type import MAX_PARTS, MessageType

JSON_BODY = "http"
"""The name of a JSON body, unless one of its keys names it."""

_VALUE = "value"
_JSON = Json()


class BodyFormat(NamedTuple):
    """How a protocol's own messages lie in an HTTP body. Each is read as a text frame is."""

    separator: bytes = b""
    """What stands between two of them. With none, the body is one message."""
    filler: bytes = b""
    """The body that is sent when all of them are dropped."""


class ClaimedBody(MessageType):
    """A batch of the messages in a body that the protocol has claimed."""

    is_batch = True

    def __init__(self, format: BodyFormat) -> None:
        super().__init__("batch", _Bytes(), kind="content")
        self._separator = format.separator

    def split(self, data: bytes) -> list[bytes]:
        separators = data.count(self._separator) if self._separator else 0
        if separators >= MAX_PARTS:
            raise DecodeError(f"more than {MAX_PARTS:,} entries")
        return data.split(self._separator) if separators else [data]

    def join(self, original: bytes, parts: list[bytes | None]) -> bytes:
        return self._separator.join(part for part in parts if part is not None)


class JsonBody(MessageType):
    """A body that is none of the protocol's own messages, so its codec is not asked about it."""


@lru_cache(1024)
def json_body(name: str = JSON_BODY) -> JsonBody:
    return JsonBody(name, _JsonRecord(), doc="The JSON body of an HTTP message.", kind="content")


def is_json(media_type: str) -> bool:
    return media_type.endswith(("/json", "+json"))


class _Bytes(Grammar):
    def decode(self, data: bytes) -> Fields:
        return {"data": data}


class _JsonRecord(Grammar):
    """An object's keys are the fields. Any other value is the one field `value`."""

    has_verbatim_text = True

    def decode(self, data: bytes) -> Fields:
        value = _JSON.decode(data)
        return value if type(value) is dict else {_VALUE: value}

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        is_bare = original and not _is_object(original) and fields.keys() == {_VALUE}
        return _JSON.encode(fields[_VALUE] if is_bare else fields, original, force)

    def edit(self, fields: Fields, was: Fields, original: bytes, force: bool = False) -> bytes:
        if _is_object(original):
            return _JSON.edit(fields, was, original, force)
        return self.encode(fields, original, force)

    def spans(self, data: bytes) -> list[Span]:
        spans = _JSON.spans(data)
        if _is_object(data):
            return spans
        inner = [span._replace(path=(_VALUE, *span.path)) for span in spans]
        return [Span((_VALUE,), 0, len(data)), *inner]


def _is_object(data: bytes) -> bool:
    return data.lstrip(b" \t\r\n\xef\xbb\xbf").startswith(b"{")
