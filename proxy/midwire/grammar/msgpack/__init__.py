"""msgpack that edits exactly: whatever an edit leaves alone keeps its bytes.

A str that is not UTF-8 decodes with surrogate escapes, an array that is a key as a tuple, and an
extension as `Ext`, or as a datetime if it is a timestamp.
"""

from ...errors import DecodeError
from ...fields.paths import Fields
from ...fields.shapes import Shape
from ..base import Grammar, Span
from .headers import ARRAY_HEADERS, MAP_HEADERS, Header, count_values, read_header, write_header
from .reading import MAX_DEPTH, MAX_VALUES, Ext, children, decode, is_ordinary, spans
from .writing import encode, respell

__all__ = [
    "ARRAY_HEADERS",
    "MAP_HEADERS",
    "MAX_DEPTH",
    "MAX_VALUES",
    "Ext",
    "Header",
    "MsgPack",
    "children",
    "count_values",
    "decode",
    "decode_map",
    "encode",
    "is_ordinary",
    "read_header",
    "respell",
    "spans",
    "write_header",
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
