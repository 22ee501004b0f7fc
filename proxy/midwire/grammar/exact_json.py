"""JSON that an edit leaves as it was, but for the values that changed.

Decoding is one call of a library. An edit walks the original text once, beside the patch, and
copies every stretch whose value is the same: white space, key order, repeated keys, escapes and
the spelling of numbers all survive.
"""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec

from ..errors import DecodeError, EncodeError
from ..fields.paths import FieldPath
from .base import Span
from .serialized.base import PastLimit
from .serialized.patch import Patch, patch_between, sole_change

__all__ = ["MAX_DEPTH", "PastLimit", "decode", "edit", "encode", "repeats_a_key", "spans"]

MAX_DEPTH = 128

_Scanner = Callable[[str, int], tuple[Any, int]]
_decode_strictly = msgspec.json.Decoder().decode
_decoder = json.JSONDecoder(strict=False)
_scan: _Scanner = _decoder.scan_once  # type: ignore[attr-defined]
_BLANKS = " \t\r\n"
_BYTE_ORDER_MARK = "\ufeff"
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_KEY = re.compile(rf"({_STRING})[{_BLANKS}]*:[{_BLANKS}]*", re.DOTALL)
_GAP = re.compile(f"[{_BLANKS}]*,?[{_BLANKS}]*")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_BRACKETS_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # signed: 1 and -1
_SURROGATE = re.compile("[\ud800-\udfff]")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


def decode(data: bytes) -> Any:
    """The value of any JSON text. The last of a repeated key counts. Raises DecodeError.

    As lenient as common peers are: NaN, control characters and invalid UTF-8 in strings are read.
    """
    if len(data) > MAX_DEPTH and _is_too_deep(data):
        raise PastLimit(f"JSON may be nested {MAX_DEPTH} deep at most")
    try:
        return _decode_strictly(data)
    except (msgspec.DecodeError, ValueError):  # the standard scanner is lenient, and tells where
        text = data.decode(errors="surrogateescape")
    try:
        value, end = _scan(text, _start(text))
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
    if original is not None:
        with suppress(DecodeError):
            return edit(value, decode(original), original, force)
    return _JsonWriter("", force).write(value).encode(errors="surrogateescape")


def edit(value: Any, was: Any, original: bytes, force: bool = False) -> bytes:
    """`encode`, for a caller that has already decoded `original` into `was`."""
    patch = patch_between(was, value)
    if patch is None:
        return original
    text = original.decode(errors="surrogateescape")
    start = _start(text)
    while change := sole_change(was, patch):  # what follows that member need not be read
        inner = _sole_member(text, start, change[0])
        if inner is None:
            break
        start, was, patch = inner, was[change[0]], change[1]
    spelling, end = _JsonWriter(text, force).rewrite(start, patch)
    return (text[:start] + spelling + text[end:]).encode(errors="surrogateescape")


def spans(data: bytes) -> list[Span]:
    """Where each value lies, parents first; of bad JSON, those before the fault."""
    text = data.decode("latin-1")  # a character for each byte
    found: list[Span] = []

    def visit(start: int, path: FieldPath) -> int:
        """Note the value at `start` and all inside it, and give its end."""
        if text[start] not in "[{":
            found.append(Span(path, start, end := _end_of(text, start)))
            return end
        slot, end, index = len(found), start + 1, 0
        found.append(Span(path, start, len(text)))
        while member := _member_after(text, start, end, index):
            key, head, value_start = member
            if isinstance(key, str) and not key.isascii():
                key = _scan(data[head:value_start].decode(errors="surrogateescape"), 0)[0]
            end, index = visit(value_start, (*path, key)), index + 1
        found[slot] = Span(path, start, end := _after_gap(text, end) + 1)
        return end

    with suppress(ValueError, IndexError):
        if not _is_too_deep(data):
            visit(len(data) - len(data.removeprefix(_BYTE_ORDER_MARK.encode()).lstrip()), ())
    return found[1:]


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


def _is_too_deep(data: bytes) -> bool:
    """Counts brackets outside strings. A pattern for strings would take longer than decoding."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = data.translate(_BRACKETS_AS_STEPS, _NOT_STRUCTURE)
    if marks.count(1) <= MAX_DEPTH:
        return False
    outside_strings = marks.replace(b'""', b"").split(b'"')[::2]
    brackets = b"".join(outside_strings).replace(b"\xff\x01", b"")  # `][` leads no deeper
    steps = memoryview(brackets).cast("b")
    return max(accumulate(steps), default=0) > MAX_DEPTH


def _end_of(text: str, start: int) -> int:
    return _decoder.raw_decode(text, start)[1]


def _after_gap(text: str, place: int) -> int:
    return _GAP.match(text, place).end()  # type: ignore[union-attr]


def _member_after(text: str, opening: int, end: int, index: int) -> tuple[Any, int, int] | None:
    """The next member of the container at `opening`: its key or `index`, its start, its value's."""
    head = _after_gap(text, end)
    if text[head] in "]}":
        return None
    if text[opening] == "[":
        return index, head, head
    if not (found := _KEY.match(text, head)):
        raise ValueError("a key is missing")
    return _scan(text, head)[0], head, found.end()


def _sole_member(text: str, opening: int, step: Any) -> int | None:
    """Where the value at a key or index starts, unless that key may stand there twice."""
    end, index = opening + 1, 0
    while text[opening] in "[{" and (member := _member_after(text, opening, end, index)):
        key, _, start = member
        if key != step:
            end, index = _end_of(text, start), index + 1
        elif type(key) is int:
            return start
        else:
            is_plain = key.isascii() and key.isidentifier() and text.find("\\u00", start) < 0
            return start if is_plain and text.find(f'"{key}"', start) < 0 else None
    return None


class _JsonMember(NamedTuple):
    """An element, or a key and its value. The key starts at `head`, and the value at `start`."""

    key: Any
    head: int
    start: int
    end: int
    spelling: str
    """Of the value, after the edit."""


class _JsonWriter:
    """Writes new values in the manner of `text`, and copies old ones out of it."""

    def __init__(self, text: str, force: bool) -> None:
        self._text, self._force = text, force

    # Each of these searches the whole text, and most edits need none of them.

    @cached_property
    def _comma(self) -> str:
        return ", " if '": ' in self._text else ","

    @cached_property
    def _colon(self) -> str:
        return self._comma.replace(",", ":")

    @cached_property
    def _escapes_all(self) -> bool:
        return self._text.isascii() and "\\u" in self._text

    @cached_property
    def _keeps_bad_bytes(self) -> bool:
        return not self._text.isascii() and bool(_UNDECODED_BYTE.search(self._text))

    def rewrite(self, start: int, patch: Patch | None) -> tuple[str, int]:
        """The new spelling of the value at `start`, and where the old one ends."""
        text = self._text
        if patch is None:
            end = _end_of(text, start)
            return text[start:end], end
        if patch.inside is None or text[start] != ("{" if patch.sources is None else "["):
            return self.write(patch.new), _end_of(text, start)
        members = self._members(start, patch.inside)
        end = _after_gap(text, members[-1].end if members else start + 1) + 1
        if not members:
            return self.write(patch.new), end
        if patch.sources is None:
            kept = self._entries(members, patch.new, patch.inside)
        else:
            kept = self._elements(members, patch.new, patch.sources)
        inside = self._join(members, kept)
        return text[start : members[0].head] + inside + text[members[-1].end : end], end

    def write(self, value: Any) -> str:
        """With a stack of its own, since a fuzzer's value may be nested to any depth."""
        if not isinstance(value, dict | list | tuple):
            return self._scalar(value)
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

    def _members(self, opening: int, patches: dict[Any, Patch]) -> list[_JsonMember]:
        """A patch is applied to the first of a repeated key; `_entries` sees to the others."""
        members: list[_JsonMember] = []
        waiting, end = dict(patches), opening + 1
        while found := _member_after(self._text, opening, end, len(members)):
            key, head, start = found
            spelling, end = self.rewrite(start, waiting.pop(key, None))
            members.append(_JsonMember(key, head, start, end, spelling))
        return members

    def _entries(
        self, members: list[_JsonMember], new: dict[Any, Any], patches: dict[Any, Patch]
    ) -> list[tuple[int | None, str]]:
        """Peers differ on whether the first or the last of a repeated key counts.

        So an edit goes to both, and any between them are left out.
        """
        last = {member.key: member for member in members}
        repeated: dict[Any, str] = {}
        kept: list[tuple[int | None, str]] = []
        for index, member in enumerate(members):
            key, spelling = member.key, member.spelling
            if key not in new or (key in repeated and member is not last[key]):
                continue
            if key in patches and key not in repeated and member is not last[key]:
                repeated[key] = self.rewrite(last[key].start, patches[key])[0]
            kept.append(
                (index, self._text[member.head : member.start] + repeated.get(key, spelling))
            )
        kept += [(None, self._key(key) + self.write(new[key])) for key in new if key not in last]
        return kept

    def _elements(
        self, members: list[_JsonMember], new: list[Any], sources: list[int | None]
    ) -> list[tuple[int | None, str]]:
        kept: list[tuple[int | None, str]] = []
        for item, source in zip(new, sources, strict=True):
            if source is None or source >= len(members):  # fewer, under a key that is repeated
                kept.append((None, self.write(item)))
            else:
                kept.append((source, members[source].spelling))
        return kept

    def _join(self, members: list[_JsonMember], kept: list[tuple[int | None, str]]) -> str:
        """Each old member comes after the comma and the white space that it had."""
        text = self._text
        usual = text[members[0].end : members[1].head] if len(members) > 1 else self._comma
        pieces = []
        for position, (index, spelling) in enumerate(kept):
            if position:
                pieces.append(
                    text[members[index - 1].end : members[index].head] if index else usual
                )
            pieces.append(spelling)
        return "".join(pieces)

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
