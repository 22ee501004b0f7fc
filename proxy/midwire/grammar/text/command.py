"""A line of any words, of which the first is a command."""

import re
from typing import Any

from ...errors import EncodeError
from ...fields import shapes
from ...fields.paths import Fields
from ..base import Span
from ..format import Format
from .kinds import Name
from .word import KEEP_BYTES, as_bytes, as_text

_WORD = re.compile(rb"[^ ]+")
_SPACED_WORD = re.compile(rb"( *+)([^ ]+)")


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
        words = data.decode(errors=KEEP_BYTES).split(" ")
        return {"args": list(filter(None, words))[1:]}

    def encode(self, fields: Any, original: bytes | None = None, force: bool = False) -> bytes:
        line = self._first if original is None else original
        if not force:
            self._check(fields, line)
        args = fields.get("args", [])
        words = [_spelled(word) for word in (args if isinstance(args, list) else [args])]
        body = line.rstrip(b" ")
        first, *others = _SPACED_WORD.findall(body) or [(b"", b"")]
        gaps = [gap for gap, _ in others] + [b" "] * len(words)
        return b"".join([*first, *map(bytes.__add__, gaps, words), line[len(body) :]])

    def spans(self, data: bytes) -> list[Span]:
        places = [word.span() for word in _WORD.finditer(data)][1:]
        whole = [Span(("args",), places[0][0], places[-1][1])] if places else []
        return whole + [Span(("args", index), *place) for index, place in enumerate(places)]

    def _check(self, fields: Any, line: bytes) -> None:
        if not isinstance(fields, dict) or fields.keys() - {"args"}:
            raise EncodeError("its only field is args")
        args = fields.get("args", [])
        if not isinstance(args, list):
            raise EncodeError("args should be a list of words")
        had = set(self.decode(line)["args"])
        for word in map(as_text, args):
            if word not in had and (not word or " " in word or "\r" in word or "\n" in word):
                raise EncodeError("each of args should be one word")


def _spelled(word: Any) -> bytes:
    return as_bytes(as_text(word), "utf-8", True)
