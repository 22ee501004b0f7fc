"""Fields for protocols that are text: a line of words, and the kinds of word."""

from .command import Command
from .delimited import Delimited
from .kinds import Bit, Code, Decimal, Hexadecimal, Name, Names, Quoted, Rest
from .word import Word
from .words import Words

__all__ = [
    "Bit",
    "Code",
    "Command",
    "Decimal",
    "Delimited",
    "Hexadecimal",
    "Name",
    "Names",
    "Quoted",
    "Rest",
    "Word",
    "Words",
]
