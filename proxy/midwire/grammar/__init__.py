"""All that is needed to teach midwire a protocol."""

from .base import Grammar, Span, Undecodable
from .definition.define import define
from .definition.framings import Datagram, FixedSize, LengthPrefix
from .format import Format, Truncated
from .framing import Delimiter, Framer, Framing, Packet, Sendable
from .interpreter.adapters import Enumeration
from .interpreter.grammar import Length, StructGrammar
from .interpreter.translate import Secret
from .message_type import OTHER_SIDE, SIDES, MessageType, Partial, Side, mask
from .pictures import Bars, Grid, Mark, Picture, Timeline
from .protocol import Codec, Protocol

__all__ = [
    "OTHER_SIDE",
    "SIDES",
    "Bars",
    "Codec",
    "Datagram",
    "Delimiter",
    "Enumeration",
    "FixedSize",
    "Format",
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
    "Truncated",
    "Undecodable",
    "define",
    "mask",
]
