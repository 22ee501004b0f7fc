"""From the arguments of `Words` to the words of its line."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import construct

from ...errors import EncodeError, UsageError
from ...fields import shapes
from ..base import Span
from ..compose import as_grammar
from ..interpreter.translate import Secret
from .word import KEEP_BYTES, Word


class LineField(NamedTuple):
    name: str | None
    """None for a keyword, which is the same in every message."""
    word: Word
    shape: shapes.Shape


class Keyword(Word):
    """A fixed word in any letter case, such as a command. New messages get the first spelling."""

    def __init__(self, spellings: Sequence[str]) -> None:
        super().__init__()
        self.spellings = spellings
        self.pattern = f"(?i:{'|'.join(map(re.escape, spellings))})"
        self.expected = repr(spellings[0])


class _Encoded(Word):
    """Any other construct, such as `Json()`, as a word."""

    def __init__(self, field: Any, encoding: str, *, is_last: bool) -> None:
        super().__init__()
        self._grammar, self._encoding = as_grammar(field), encoding
        self.pattern = "(?s:.+)" if is_last else "[^ ]+"
        self.expected = "a value"
        self.shape = self._grammar.shape
        self.has_verbatim_text = self._grammar.has_verbatim_text

    def to_value(self, text: str) -> Any:
        return self._grammar.decode(self._bytes(text))

    def spell(self, value: Any, old: str | None, force: bool) -> str:
        data = self._grammar.encode(value, None if old is None else self._bytes(old), force)
        text = data.decode(self._encoding, KEEP_BYTES)
        if not (force or re.fullmatch(self.pattern, text)):
            raise EncodeError("a value that is not the last in its line cannot hold a space")
        return text

    def inner_spans(self, text: str) -> list[Span]:
        return self._grammar.spans(self._bytes(text))

    def _bytes(self, text: str) -> bytes:
        return text.encode(self._encoding, KEEP_BYTES)


def line_fields(arguments: Sequence[Any], encoding: str, forbidden: str) -> list[LineField]:
    """Raises UsageError."""
    fields = []
    encoded = [each for each in arguments if _is_encoded(each)]
    for argument in arguments:
        if isinstance(argument, str | tuple):
            keyword = Keyword([argument] if isinstance(argument, str) else argument)
            fields.append(LineField(None, keyword, keyword.shape))
            continue
        if not getattr(argument, "name", None):
            raise UsageError('Words takes text and named fields: Words("MOVE", "x" / Decimal())')
        word, traits = _unwrapped(argument)
        if not isinstance(word, Word):
            word = _Encoded(word, encoding, is_last=argument is encoded[-1])
        shape = (
            word.shape if isinstance(word, _Encoded) else _in_line(word.shape, encoding, forbidden)
        )
        fields.append(LineField(argument.name, word, replace(shape, doc=argument.docs, **traits)))
    return fields


def _is_encoded(argument: Any) -> bool:
    is_field = isinstance(argument, construct.Construct)
    return is_field and not isinstance(_unwrapped(argument)[0], Word)


def _unwrapped(field: Any) -> tuple[Any, dict[str, Any]]:
    """The construct inside any name, `Secret` and `Optional`, and what those say of its shape."""
    traits: dict[str, Any] = {}
    while True:
        if isinstance(field, construct.Renamed):
            field = field.subcon
        elif isinstance(field, Secret):
            field, traits["secret"] = field.subcon, True
        elif isinstance(field, construct.Select) and field.subcons[1:] == [construct.Pass]:
            field, traits["optional"] = field.subcons[0], True
        else:
            return field, traits


def _in_line(shape: shapes.Shape, encoding: str, forbidden: str) -> shapes.Shape:
    """`shape`, where all text is in `encoding` and cannot hold what would end the line."""
    if isinstance(shape, shapes.Text) and not shape.alphabet:
        characters = "".join(dict.fromkeys(shape.forbidden + forbidden))
        return replace(shape, encoding=encoding, forbidden=characters)
    if isinstance(shape, shapes.ListOf):
        return replace(shape, item=_in_line(shape.item, encoding, forbidden))
    if isinstance(shape, shapes.Record):
        inner = {name: _in_line(each, encoding, forbidden) for name, each in shape.fields.items()}
        return replace(shape, fields=inner)
    return shape
