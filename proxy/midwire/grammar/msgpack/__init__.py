"""msgpack that edits exactly: whatever an edit leaves alone keeps its bytes.

A str that is not UTF-8 decodes with surrogate escapes, an array that is a key as a tuple, and an
extension as `Ext`, or as a `Timestamp` if it is one.
"""

from ..serialized.base import PastLimit
from .field import MsgPack
from .headers import ARRAY_HEADERS, MAP_HEADERS, ValueHeader, read_header, write_header
from .reading import MAX_CONTAINERS, MAX_DEPTH, children, decode, spans
from .values import DistinctKey, Ext, Timestamp
from .writing import edit, encode

__all__ = [
    "ARRAY_HEADERS",
    "MAP_HEADERS",
    "MAX_CONTAINERS",
    "MAX_DEPTH",
    "DistinctKey",
    "Ext",
    "MsgPack",
    "PastLimit",
    "Timestamp",
    "ValueHeader",
    "children",
    "decode",
    "edit",
    "encode",
    "read_header",
    "spans",
    "write_header",
]
