"""A line of any words, of which the first is a command."""

import re
from collections.abc import Iterable
from itertools import chain, repeat
from typing import Any

from ...errors import EncodeError
from ...fields import shapes
from ...fields.paths import FieldPath, Fields
from ..base import Span
from ..format import Format
from .kinds import Name
from .word import KEEP_BYTES, as_bytes, as_text

_WORD = re.compile(rb"[^ ]+")
_FIRST = re.compile(" *[^ ]*")
_GAP = re.compile(" +")
_SEPARATOR = re.compile("[ \r\n]")


class Command(Format):
    """Its one field, `args`, lists the words after the first. A new line begins with `name`.

    An edit keeps the first word, and the spaces before each of the others.
    """

    is_text = is_map = has_verbatim_text = True

    def __init__(self, name: str, *, is_secret: bool = False) -> None:
        super().__init__()
        self._first = name.upper().encode()
        args = shapes.ListOf(Name.shape, optional=True, secret=is_secret)
        self.shape = shapes.Record({"args": args})

    def decode(self, data: bytes) -> Fields:
        words = list(filter(None, data.decode(errors=KEEP_BYTES).split(" ")))
        del words[:1]
        return {"args": words}

    def encode(self, fields: Any, original: bytes | None = None, force: bool = False) -> bytes:
        line = self._first if original is None else original
        words = _as_list(fields.get("args", []))
        if set(map(type, words)) != {str}:
            words = [word if type(word) is str else as_text(word) for word in words]
        joined = " ".join(["", *words])
        text = line.decode(errors=KEEP_BYTES)
        if not force:
            _check(fields, words, joined, text)
        first = _FIRST.match(text)[0]  # type: ignore[index]
        rest = text[len(first) :]
        spaces = rest[len(rest.rstrip(" ")) :]
        if "  " in rest:
            gaps = chain(_GAP.findall(rest.removesuffix(spaces)), repeat(" "))
            rest = "".join(map(str.__add__, gaps, words))
        else:
            rest = joined
        return as_bytes(first + rest + spaces, "utf-8", force)

    def keeps_scalar(self, fields: Fields, path: FieldPath) -> bool:
        return True

    def spans(self, data: bytes) -> list[Span]:
        places = [word.span() for word in _WORD.finditer(data)][1:]
        whole = [Span(("args",), places[0][0], places[-1][1])] if places else []
        return whole + [Span(("args", index), *place) for index, place in enumerate(places)]


def _check(fields: Fields, words: list[str], joined: str, old_line: str) -> None:
    if fields.keys() - {"args"}:
        raise EncodeError("its only field is args")
    if not isinstance(fields.get("args", []), list):
        raise EncodeError("args should be a list of words")
    new_words: Iterable[str] = ()
    if joined.count(" ") > len(words) or "\r" in joined or "\n" in joined:
        new_words = set(words).difference(old_line.split(" "))
    if not all(words) or any(map(_SEPARATOR.search, new_words)):
        raise EncodeError("each of args should be one word")


def _as_list(args: Any) -> list[Any]:
    return args if isinstance(args, list) else [args]
