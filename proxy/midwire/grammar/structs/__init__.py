"""Ordinary Construct structs as a protocol. `midwire.grammar` exports these when first asked."""

from .adapters import Enumeration
from .definition import define
from .discovery import discover
from .framings import Datagram, FixedSize, LengthPrefix
from .grammar import Length, StructGrammar
from .translate import Secret

__all__ = [
    "Datagram",
    "Enumeration",
    "FixedSize",
    "Length",
    "LengthPrefix",
    "Secret",
    "StructGrammar",
    "define",
    "discover",
]
