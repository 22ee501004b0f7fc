"""Any construct as a `Grammar`, for the formats that hold other fields."""

from typing import Any

from construct import Renamed

from .base import Grammar
from .format import Format
from .interpreter.grammar import StructGrammar
from .interpreter.translate import Translator


def unnamed(field: Any) -> Any:
    """`field` without the wrappers that give it a name and a docstring."""
    while isinstance(field, Renamed):
        field = field.subcon
    return field


def as_grammar(field: Any) -> Grammar:
    """A `Format` is one already, and the interpreter runs all else. It sees no outer field."""
    inner = unnamed(field)
    return inner if isinstance(inner, Format) else StructGrammar(Translator()(field), {})
