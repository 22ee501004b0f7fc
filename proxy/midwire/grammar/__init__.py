"""All that is needed to teach midwire a protocol."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .as_field import AsField
from .base import Grammar, Length, Span, Undecodable
from .compose import unnamed
from .definition.batches import Batch, Part
from .definition.define import define
from .definition.framings import Datagram, FixedSize, LengthPrefix
from .definition.mender import Mender
from .format import Format, Truncated
from .framing import Delimiter, Framing
from .headers import FRAMINGS, SizeHeader
from .http_bodies import BodyFormat
from .http_head import HttpHead
from .interpreter.adapters import Enumeration
from .interpreter.grammar import StructGrammar
from .interpreter.translate import Secret
from .json import Json
from .message_type import MAX_PARTS, OTHER_SIDE, SIDES, MessageType, Partial, Side
from .pictures import Bars, Grid, Mark, Picture, Timeline
from .protocol import Codec, Protocol
from .serialized.base import PastLimit
from .transform import Transform, Zlib

if TYPE_CHECKING:
    from .cbor import Cbor
    from .envelope import Envelope, Forms
    from .msgpack import MsgPack
    from .protobuf import Protobuf
    from .socketio import SocketIo, SocketIoAttachment

__all__ = [
    "FRAMINGS",
    "MAX_PARTS",
    "OTHER_SIDE",
    "SIDES",
    "AsField",
    "Bars",
    "Batch",
    "BodyFormat",
    "Cbor",
    "Codec",
    "Datagram",
    "Delimiter",
    "Enumeration",
    "Envelope",
    "FixedSize",
    "Format",
    "Forms",
    "Framing",
    "Grammar",
    "Grid",
    "HttpHead",
    "Json",
    "Length",
    "LengthPrefix",
    "Mark",
    "Mender",
    "MessageType",
    "MsgPack",
    "Part",
    "Partial",
    "PastLimit",
    "Picture",
    "Protobuf",
    "Protocol",
    "Secret",
    "Side",
    "SizeHeader",
    "SocketIo",
    "SocketIoAttachment",
    "Span",
    "StructGrammar",
    "Timeline",
    "Transform",
    "Truncated",
    "Undecodable",
    "Zlib",
    "define",
    "unnamed",
]

_IMPORTED_ON_USE = {
    "Cbor": ".cbor",
    "Envelope": ".envelope",
    "Forms": ".envelope",
    "MsgPack": ".msgpack",
    "Protobuf": ".protobuf",
    "SocketIo": ".socketio",
    "SocketIoAttachment": ".socketio",
}


def __getattr__(name: str) -> Any:
    """Some formats are imported on first use, so that other protocols start no later for them."""
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_IMPORTED_ON_USE[name], __name__), name)
