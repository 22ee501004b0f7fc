"""All that is needed to teach midwire a protocol."""

from .base import Grammar, Span, Undecodable
from .framing import Delimiter, Framer, Framing, Packet, Sendable
from .message_type import OTHER_SIDE, SIDES, MessageType, Partial, Side, mask
from .pictures import Bars, Grid, Mark, Picture, Timeline
from .protocol import Codec, Protocol

__all__ = [
    "OTHER_SIDE",
    "SIDES",
    "Bars",
    "Codec",
    "Delimiter",
    "Framer",
    "Framing",
    "Grammar",
    "Grid",
    "Mark",
    "MessageType",
    "Packet",
    "Partial",
    "Picture",
    "Protocol",
    "Sendable",
    "Side",
    "Span",
    "Timeline",
    "Undecodable",
    "mask",
]
