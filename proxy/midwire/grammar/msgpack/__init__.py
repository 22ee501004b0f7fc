"""msgpack that edits exactly: whatever an edit leaves alone keeps its bytes.

A str that is not UTF-8 decodes with surrogate escapes, an array that is a key as a tuple, and an
extension as `Ext`, or as a datetime if it is a timestamp.
"""

from ...errors import DecodeError
from ...paths import Fields
from ...shapes import Shape
from ..base import Grammar, Span
from .headers import MAP_HEADERS, Header, read_header
from .reading import MAX_DEPTH, MAX_VALUES, Ext, decode, spans
from .writing import encode, respell

__all__ = [
    "MAP_HEADERS",
    "MAX_DEPTH",
    "MAX_VALUES",
    "Ext",
    "Header",
    "MsgPack",
    "decode",
    "decode_map",
    "encode",
    "read_header",
    "respell",
    "spans",
]


def decode_map(data: bytes, start: int = 0) -> Fields:
    fields = decode(data, start)
    if type(fields) is not dict:
        raise DecodeError("not a msgpack map", offset=start)
    return fields


class MsgPack(Grammar):
    """A message that is one msgpack map."""

    def __init__(self, shape: Shape = Grammar.shape) -> None:
        super().__init__()
        self.shape = shape

    def decode(self, data: bytes) -> Fields:
        return decode_map(data)

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        return encode(fields, original, force)

    def spans(self, data: bytes) -> list[Span]:
        return spans(data)
