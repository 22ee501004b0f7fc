"""JSON that an edit leaves as it was, but for the values that changed.

Decoding is one call of the standard scanner. Encoding walks the original text beside the new
value, and copies every stretch whose value is the same: white space, key order, repeated keys,
escapes and the spelling of numbers all survive.
"""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import accumulate
from typing import Any, NamedTuple

from ..errors import DecodeError, EncodeError
from ..fields.paths import FieldPath, same
from .base import Span

__all__ = ["MAX_DEPTH", "PastLimit", "decode", "encode", "repeats_a_key", "spans"]

MAX_DEPTH = 128

_Scanner = Callable[[str, int], tuple[Any, int]]
_decoder = json.JSONDecoder(strict=False)
_scan: _Scanner = _decoder.scan_once  # type: ignore[attr-defined]
_BLANKS = " \t\r\n"
_BYTE_ORDER_MARK = "\ufeff"
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_KEY = re.compile(rf"({_STRING})[{_BLANKS}]*:[{_BLANKS}]*", re.DOTALL)
_GAP = re.compile(f"[{_BLANKS}]*,?[{_BLANKS}]*")
_ALL_BUT_BRACKETS = re.compile(rf'(?:{_STRING}?|[^"\[\]{{}}]++)++', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


class PastLimit(DecodeError):
    """Text that may well be JSON, but is too deep or holds too long a number."""


def decode(data: bytes) -> Any:
    """The value of any JSON text. The last of a repeated key counts. Raises DecodeError.

    As lenient as common peers are: NaN, control characters and invalid UTF-8 in strings are read.
    """
    text = data.decode(errors="surrogateescape")
    if len(text) > MAX_DEPTH and _is_too_deep(text):
        raise PastLimit(f"JSON may be nested {MAX_DEPTH} deep at most")
    try:
        value, end = _scan(text, 0 if text[:1] == "{" else _start(text))
    except StopIteration as stop:
        raise DecodeError("expecting value", offset=_size(text[: stop.value])) from None
    except json.JSONDecodeError as error:
        reason = error.msg.lower().removesuffix(" at").removesuffix(" starting")
        raise DecodeError(reason, offset=_size(text[: error.pos])) from None
    except ValueError:
        digits = sys.get_int_max_str_digits()
        raise PastLimit(f"an integer may have {digits:,} digits at most") from None
    if text[end:].strip(_BLANKS):
        raise DecodeError("text follows the JSON value", offset=_size(text[:end]))
    return value


def encode(value: Any, original: bytes | None = None, force: bool = False) -> bytes:
    """`value` as JSON, spelled as in `original` wherever it is the same. Raises EncodeError.

    With `force`, bytes go raw between quotes, and whatever else JSON lacks is written as a string.
    """
    try:
        old = decode(original or b"")
    except DecodeError:
        original = None
    text = (original or b"").decode(errors="surrogateescape")
    writer = _Writer(text, force)
    if original is None:
        text = writer.write(value)
    else:
        start, end = _start(text), len(text.rstrip(_BLANKS))
        text = (
            text[:start] + writer.rewrite(_Member(None, old, start, start, end), value) + text[end:]
        )
    return text.encode(errors="surrogateescape")


def spans(data: bytes) -> list[Span]:
    """Where each value lies, parents first; of bad JSON, those before the fault."""
    text = data.decode("latin-1")  # a character for each byte
    found: list[Span] = []

    def visit(start: int, path: FieldPath) -> None:
        for member in _members(text, start) if text[start] in "[{" else ():
            key = member.key
            if isinstance(key, str) and not key.isascii():
                key = _scan(data[member.head : member.start].decode(errors="surrogateescape"), 0)[0]
            found.append(Span((*path, key), member.start, member.end))
            visit(member.start, (*path, key))

    with suppress(ValueError, IndexError):
        if not _is_too_deep(text):
            visit(len(data) - len(data.removeprefix(_BYTE_ORDER_MARK.encode()).lstrip()), ())
    return found


def repeats_a_key(data: bytes) -> bool:
    """Whether JSON holds a value that `decode` leaves out, since a later key shadows it."""
    repeats = []

    def note(pairs: list[tuple[str, Any]]) -> None:
        repeats.append(len(dict(pairs)) < len(pairs))

    text = data.decode(errors="surrogateescape")
    with suppress(ValueError):
        json.JSONDecoder(strict=False, object_pairs_hook=note).raw_decode(text, _start(text))
    return any(repeats)


def _start(text: str) -> int:
    return len(text) - len(text.removeprefix(_BYTE_ORDER_MARK).lstrip(_BLANKS))


def _size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))


def _is_too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return False
    steps = map({"[": 1, "{": 1, "]": -1, "}": -1}.__getitem__, _ALL_BUT_BRACKETS.sub("", text))
    return max(accumulate(steps), default=0) > MAX_DEPTH


class _Member(NamedTuple):
    """An element, or a key and its value. The key starts at `head`, and the value at `start`."""

    key: Any
    value: Any
    head: int
    start: int
    end: int


def _members(text: str, opening: int) -> Iterator[_Member]:
    is_object, end, index = text[opening] == "{", opening + 1, 0
    while text[head := _GAP.match(text, end).end()] not in "]}":  # type: ignore[union-attr]
        key, start = index, head
        if is_object:
            if not (found := _KEY.match(text, head)):
                return
            key, start = _scan(text, head)[0], found.end()
        value, end = _decoder.raw_decode(text, start)
        index += 1
        yield _Member(key, value, head, start, end)


def _is_same(old: Any, new: Any) -> bool:
    if isinstance(old, dict | list):  # `==` takes 1 for True; with `repr` it is exact, and all C
        return old == new and repr(old) == repr(new)
    return same(old, new)


class _Writer:
    """Writes new values in the manner of `text`, and copies old ones out of it."""

    def __init__(self, text: str, force: bool) -> None:
        self._text, self._force = text, force
        self._comma, self._colon = (", ", ": ") if '": ' in text else (",", ":")
        self._escapes_all = text.isascii() and "\\u" in text
        self._keeps_bad_bytes = not text.isascii() and bool(_UNDECODED_BYTE.search(text))

    def rewrite(self, old: _Member, new: Any) -> str:
        if _is_same(old.value, new):
            return self._text[old.start : old.end]
        if old.value and isinstance(old.value, dict) and isinstance(new, dict):
            return self._rewrite_object(old, new)
        if old.value and isinstance(old.value, list) and isinstance(new, list):
            return self._rewrite_array(old, new)
        return self.write(new)

    def write(self, value: Any) -> str:
        """With a stack of its own, since a fuzzer's value may be nested to any depth."""
        pieces: list[str] = []
        open_ids: set[int] = set()
        stack: list[tuple[Iterator[tuple[str, Any]], str, int]] = [(iter([("", value)]), "", 0)]
        while stack:
            for head, item in stack[-1][0]:
                if not isinstance(item, dict | list | tuple):
                    pieces += head, self._scalar(item)
                    continue
                if id(item) in open_ids:
                    raise EncodeError("a value holds itself")
                open_ids.add(id(item))
                opening, closing = "{}" if isinstance(item, dict) else "[]"
                pieces += head, opening
                stack.append((self._headed(item), closing, id(item)))
                break
            else:
                _, closing, closed = stack.pop()
                pieces.append(closing)
                open_ids.discard(closed)
        return "".join(pieces)

    def _headed(self, container: Any) -> Iterator[tuple[str, Any]]:
        for index, item in enumerate(container):
            comma = self._comma if index else ""
            if isinstance(container, dict):
                yield comma + self._key(item), container[item]
            else:
                yield comma, item

    def _rewrite_object(self, old: _Member, new: dict[Any, Any]) -> str:
        text, members = self._text, list(_members(self._text, old.start))
        last = {member.key: member for member in members}
        kept: list[tuple[int | None, str]] = []
        for index, member in enumerate(members):
            if (key := member.key) not in new:
                continue
            # Peers differ on which of a repeated key counts, so an edit goes to all of them.
            is_untouched = member is not last[key] and _is_same(last[key].value, new[key])
            value = self.rewrite(member, member.value if is_untouched else new[key])
            kept.append((index, text[member.head : member.start] + value))
        kept += [(None, self._key(key) + self.write(new[key])) for key in new if key not in last]
        return self._join(old, members, kept)

    def _rewrite_array(self, old: _Member, new: list[Any]) -> str:
        members = list(_members(self._text, old.start))
        kept: list[tuple[int | None, str]] = []
        index = 0
        for position, item in enumerate(new):
            # While the lengths differ, an element that does not match was removed or added.
            spare = len(members) - index - (len(new) - position)
            while spare > 0 and not _is_same(members[index].value, item):
                index, spare = index + 1, spare - 1
            if spare < 0 and not (index < len(members) and _is_same(members[index].value, item)):
                kept.append((None, self.write(item)))
            else:
                kept.append((index, self.rewrite(members[index], item)))
                index += 1
        return self._join(old, members, kept)

    def _join(
        self, old: _Member, members: list[_Member], kept: list[tuple[int | None, str]]
    ) -> str:
        """Each old member comes after the comma and the white space that it had."""
        text = self._text
        usual = text[members[0].end : members[1].head] if len(members) > 1 else self._comma
        pieces = [text[old.start : members[0].head]]
        for position, (index, spelling) in enumerate(kept):
            if position:
                pieces.append(
                    text[members[index - 1].end : members[index].head] if index else usual
                )
            pieces.append(spelling)
        return "".join(pieces) + text[members[-1].end : old.end]

    def _key(self, key: Any) -> str:
        if not (isinstance(key, str) or self._force):
            raise EncodeError(f"a JSON key is text, not {type(key).__name__}")
        spelling = self._scalar(key)
        return (spelling if spelling[0] == '"' else f'"{spelling}"') + self._colon

    def _scalar(self, value: Any) -> str:
        if isinstance(value, str):
            return _SURROGATE.sub(
                self._surrogate, json.dumps(value, ensure_ascii=self._escapes_all)
            )
        if type(value) is int:
            return str(Decimal(value))  # `str` refuses a long one
        if value is None or isinstance(value, int | float):
            return json.dumps(value)
        if not self._force:
            raise EncodeError(f"JSON cannot hold {type(value).__name__}")
        if isinstance(value, bytes | bytearray):
            return json.dumps(value.decode(errors="surrogateescape"), ensure_ascii=False)
        return self._scalar(str(value))

    def _surrogate(self, found: re.Match[str]) -> str:
        is_byte = self._keeps_bad_bytes and _UNDECODED_BYTE.match(found[0])
        return found[0] if is_byte else json.dumps(found[0])[1:-1]
