"""JSON as a Construct field."""

import re
from collections.abc import Callable
from typing import Any

from . import exact_json
from .base import Span
from .serialized.base import EndFinder, Serialized

_LEAD = re.compile(rb"[ \t\r\n\xef\xbb\xbf]*+")
_WORD = re.compile(rb"true|false|null|NaN|-?Infinity|-?\d++(?:\.\d++)?+(?:[eE][-+]?\d++)?+")
_START_OF_A_WORD = re.compile(rb"[-+.\dEe]*+|tru?|t|fal?s?|f|nul?|n|Na?|-?I[nfit]{,6}")
_INSIDE_A_STRING = rb'(?:[^"\\]++|\\.)*+'
_REST_OF_A_STRING = re.compile(_INSIDE_A_STRING, re.DOTALL)
_UP_TO_A_BRACKET = re.compile(
    rb'(?:[-+.,:\d \t\r\nEINaefilnrstuy]++|"' + _INSIDE_A_STRING + rb'")*+', re.DOTALL
)
_CHARACTER = re.compile(rb"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|[^\\]", re.DOTALL)
_LONGEST_WORD = 5000  # more digits than are ever read


class Json(Serialized):
    """Any JSON value. `schema` is one field, or the named fields of an object.

    White space before the value belongs to it. That after it belongs to the next field.
    """

    is_text = True
    has_bin = False
    map_name = "a JSON object"

    def __init__(self, *schema: Any) -> None:
        super().__init__(*schema)
        starts = b"{" if self.is_map else b'{["-0123456789tfnNI'
        self.first_bytes = starts + b" \t\r\n\xef"

    def load(self, data: bytes) -> Any:
        return exact_json.decode(data)

    def dump(self, value: Any, force: bool) -> bytes:
        return exact_json.encode(value, None, force)

    def rewrite(self, value: Any, was: Any, original: bytes, force: bool) -> bytes:
        return exact_json.edit(value, was, original, force)

    def locate(self, data: bytes) -> list[Span]:
        return exact_json.spans(data)

    def end_finder(self) -> EndFinder:
        return _JsonEnd()

    def places_in(self, spelling: bytes, contents: bytes) -> Callable[[int], int] | None:
        if b"\\" not in spelling:
            return super().places_in(spelling, contents)
        places, stored, closing = [], bytearray(), spelling.rindex(b'"')
        for found in _CHARACTER.finditer(spelling, spelling.index(b'"') + 1, closing):
            character = found[0]
            if len(character) > 1:
                character = exact_json.decode(b'"%s"' % character).encode(errors="replace")
            stored += character
            places += [found.start()] * len(character)
        return [*places, closing].__getitem__ if stored == contents else None


class _JsonEnd:
    """Counts brackets outside strings. The decoder checks the rest."""

    def __init__(self) -> None:
        self._depth = 0
        self._is_in_string = False
        self._passed = 0
        self._undecided = b""

    def feed(self, chunk: bytes) -> int | None:
        data, place = self._undecided + chunk, 0
        while place < len(data):
            if self._is_in_string:
                place = _past(_REST_OF_A_STRING, data, place)
                if data[place : place + 1] != b'"':
                    break
                self._is_in_string = False
            else:
                place = _past(_UP_TO_A_BRACKET if self._depth else _LEAD, data, place)
                character = data[place : place + 1]
                if not character:
                    break
                if character == b'"':
                    self._is_in_string = True
                elif character in b"[{":
                    self._depth += 1
                elif self._depth:
                    # Any other character is a fault, which ends the value too.
                    self._depth = self._depth - 1 if character in b"]}" else 0
                elif _may_go_on(data[place : place + _LONGEST_WORD]):
                    break
                else:
                    word = _WORD.match(data, place)
                    return self._passed + (word.end() if word else place + 1)
            place += 1
            is_whole = not self._depth and not self._is_in_string
            if is_whole or self._depth > exact_json.MAX_DEPTH:
                return self._passed + place
        self._passed += place
        self._undecided = data[place:]
        return None


def _past(pattern: re.Pattern[bytes], data: bytes, place: int) -> int:
    return pattern.match(data, place).end()  # type: ignore[union-attr]


def _may_go_on(rest: bytes) -> bool:
    return len(rest) < _LONGEST_WORD and bool(_START_OF_A_WORD.fullmatch(rest))
