"""All that is needed to teach midwire a protocol."""

from typing import TYPE_CHECKING

from ..deferred import exported_later
from .base import Grammar, Span, Undecodable
from .framing import Delimiter, Framer, Framing, Packet, Sendable
from .message_type import OTHER_SIDE, SIDES, MessageType, Partial, Side, mask
from .pictures import Bars, Grid, Mark, Picture, Timeline
from .protocol import Codec, Protocol

if TYPE_CHECKING:
    from .structs import (
        Datagram,
        Enumeration,
        FixedSize,
        Length,
        LengthPrefix,
        Secret,
        StructGrammar,
        define,
    )

__all__ = [
    "OTHER_SIDE",
    "SIDES",
    "Bars",
    "Codec",
    "Datagram",
    "Delimiter",
    "Enumeration",
    "FixedSize",
    "Framer",
    "Framing",
    "Grammar",
    "Grid",
    "Length",
    "LengthPrefix",
    "Mark",
    "MessageType",
    "Packet",
    "Partial",
    "Picture",
    "Protocol",
    "Secret",
    "Sendable",
    "Side",
    "Span",
    "StructGrammar",
    "Timeline",
    "Undecodable",
    "define",
    "mask",
]

if not TYPE_CHECKING:  # the built-in protocols start sooner without the reader of ordinary structs
    __getattr__ = exported_later(__name__, dict.fromkeys(__all__, ".structs"))
