"""The secrets that a run has seen, so that they are hidden wherever it repeats them.

Searching a message for each in turn would slow down with every token that a server hands out. So
once there are more than a few, the message is read as machine words, and each word is looked up
among those that the secrets contain. A secret that is long enough must cover one whole word.

Forgetting the oldest would let page cursors push the password out. So secrets are grouped by where
they were found, and only the largest groups lose any: those between their first and their latest.
"""

import html
import json
import re
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterator
from itertools import compress, count
from typing import Any, AnyStr
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from .blanks import Patch, overwritten

SHORTEST = 6  # a shorter one would match by chance
LONGEST = 4096
MOST = 10_000

_FEW = 24
_BACKSLASH = ord("\\")
_ORDINARY = re.compile(
    r"success(ful)?|succeeded|fail(ed|ure)|(in)?valid|(in)?correct|expired|revoked|missing|denied"
    r"|granted|accepted|rejected|allowed|forbidden|required|optional|(en|dis)abled|(in)?active"
    r"|pending|complete(d)?|changed|updated|refresh|unknown|undefined|anonymous|default|bearer"
    r"|(un)?authori[sz]ed|(un)?authenticated|password|secret|string|public|private|<hidden>",
    re.IGNORECASE,
)
_PLAIN_WORDS = re.compile(r"(?:(?:[A-Z]?[a-z]{1,14}+|[A-Z]{1,14}+)(?:[ _-]|$))++")
_SCHEME = re.compile(r"(?:bearer|basic|token|bot) +", re.IGNORECASE)
_RANDOM_WORD = re.compile(r"(?<![^\s,;=&])(?=[^\s,;=&\d]*+\d)[^\s,;=&]{12,}")
_NEEDS_NO_ESCAPE = re.compile(r"[\w.-]*", re.ASCII)
_PACKED_NUMBER = re.compile(rb"\xce.{4}|\xcf.{8}", re.DOTALL)


def is_plain_words(text: str) -> bool:
    return bool(_PLAIN_WORDS.fullmatch(text))


class KnownSecrets:
    def __init__(self) -> None:
        self._groups: dict[str, str] = {}
        """The group of each secret, oldest first."""
        self._unindexed: list[str] = []
        self._index = _WordIndex()
        self._starts = _StartIndex()
        self._has_escapes = False
        self.is_empty = True
        self.longest = 0

    def add(self, value: Any, group: str = "", *, is_vague: bool = False) -> None:
        """With `is_vague`, a value that reads as ordinary words is taken for such."""
        if type(value) is int and value.bit_length() < 256:
            value = str(value)
        elif isinstance(value, bytes):
            value = value[:LONGEST].decode(errors="surrogateescape")
        if not isinstance(value, str) or len(value) < SHORTEST:
            return
        text = value[:LONGEST].strip()
        if scheme := _SCHEME.match(text):
            text, is_vague = text[scheme.end() :], False
        if is_vague and is_plain_words(text):
            return
        self._add(text, group)
        if not _NEEDS_NO_ESCAPE.fullmatch(text):
            readings = unquote(text), unquote_plus(text), _from_json(text), html.unescape(text)
            for part in (*readings, *_RANDOM_WORD.findall(text)):
                self._add(part, group)

    def holds_number(self, number: float) -> bool:
        return 10 ** (SHORTEST - 2) < abs(number) < 1 << 256 and f"{number}" in self._groups

    def may_occur_in(self, data: bytes) -> bool:
        """Whether `data`, or any text that it spells with escapes, may hold one."""
        if self._unindexed:
            self._catch_up()
        if len(self._index.spellings) > _FEW:
            if any(self._index.find(data)):
                return True
        else:
            for spelling in self._index.spellings:
                if data.rfind(spelling) >= 0:
                    return True
        return _BACKSLASH in data and (self._has_escapes or b"\\u00" in data)

    def unfinished_at(self, data: bytes) -> int:
        """Where a secret starts that the end of `data` may have cut off, or else that end."""
        if self._unindexed:
            self._catch_up()
        return self._starts.find(data)

    def overwrite(self, value: AnyStr) -> AnyStr:
        if self.is_empty or len(value) < SHORTEST:
            return value
        return overwritten(value, self.patches(_narrow(value) if isinstance(value, str) else value))

    def patches(self, data: bytes) -> list[Patch]:
        if not self.may_occur_in(data):
            return []
        patches = []
        for start, end in sorted(set(self._index.find(data))):
            found = data[start:end]
            if found.isdigit() and (
                data[start - 1 : start].isdigit() or data[end : end + 1].isdigit()
            ):
                continue  # part of a longer number
            if _PACKED_NUMBER.fullmatch(found):
                start += 1  # its msgpack header
            patches.append((start, b"*" * (end - start)))
        return patches

    def _add(self, text: str, group: str) -> None:
        if text in self._groups or len(text) < SHORTEST or "***" in text:
            return
        if _ORDINARY.fullmatch(text) or not text.strip(text[0]):
            return
        if len(self._groups) == MOST:
            self._make_room()
        self._groups[text] = group[-64:].rstrip("0123456789")
        self._unindexed.append(text)
        self.is_empty, self.longest = False, max(self.longest, len(text))

    def _make_room(self) -> None:
        members: dict[str, list[str]] = {}
        for text, group in self._groups.items():
            members.setdefault(group, []).append(text)
        for texts in sorted(members.values(), key=len)[::-1]:
            kept = len(texts) // 4
            for text in texts[kept : len(texts) - kept]:
                del self._groups[text]
            if len(self._groups) <= MOST * 3 // 4:
                break
        self._index, self._starts = _WordIndex(), _StartIndex()
        self._unindexed = list(self._groups)

    def _catch_up(self) -> None:
        for text in self._unindexed:
            self._has_escapes |= not _NEEDS_NO_ESCAPE.fullmatch(text)
            spellings = _spellings(text)
            self._starts.add(spellings, self._groups[text])
            for spelling in spellings:
                self._index.add(spelling)
        self._unindexed = []


class _StartIndex:
    """The spellings in order, to find one of which only the start has come.

    Ordinary text must seldom end like that. So three characters count for the first secrets of a
    group, and one more with each tenfold growth of it.
    """

    def __init__(self) -> None:
        self._spellings: list[tuple[bytes, int]] = []
        """Each with how many of its bytes count."""
        self._group_sizes: Counter[str] = Counter()
        self._alphabet = b""
        self._longest = 0

    def add(self, spellings: set[bytes], group: str) -> None:
        self._group_sizes[group] += 1
        needed = 2 + len(str(self._group_sizes[group]))
        for spelling in spellings:
            insort(self._spellings, (spelling, needed))
            self._alphabet += bytes(set(spelling.translate(None, self._alphabet)))
            self._longest = max(self._longest, len(spelling))

    def find(self, data: bytes) -> int:
        """Where the longest such start is at the end of `data`, or else that end."""
        tail = data[-self._longest :]
        for size in range(len(tail) - len(tail.rstrip(self._alphabet)), 2, -1):
            start = tail[-size:]
            place = bisect_left(self._spellings, (start + b"\0",))
            for spelling, needed in self._spellings[place : place + 1]:
                if size >= needed and spelling.startswith(start):
                    return len(data) - size
        return len(data)


class _WordIndex:
    """Long spellings by their last 8-byte words, and short ones by their last 4-byte words."""

    _READINGS = (("Q", 8, 8), ("I", 4, 2))
    """A word's `struct` code, its width, and the distance between the words that are read."""

    def __init__(self) -> None:
        self.spellings: set[bytes] = set()
        self._places: dict[str, dict[int, tuple[tuple[int, int], ...]]] = {"Q": {}, "I": {}}
        """For each word, its offset in a spelling that has it, and that spelling's size."""

    def add(self, spelling: bytes) -> None:
        self.spellings.add(spelling)
        size = len(spelling)
        code, width, stride = self._READINGS[0 if size >= 15 else 1]
        places = self._places[code]
        for offset in range(size - width - stride + 1, size - width + 1):
            word = memoryview(spelling)[offset : offset + width].cast(code)[0]  # type: ignore[call-overload]
            if (offset, size) not in (others := places.get(word, ())):
                places[word] = (*others, (offset, size))

    def find(self, data: bytes) -> Iterator[tuple[int, int]]:
        """The start and end of each spelling in `data`, in no order."""
        for code, width, stride in self._READINGS:
            places = self._places[code]
            if not places:
                continue
            for first in range(0, width, stride):
                whole = memoryview(data)[first:]
                words = whole[: len(whole) - len(whole) % width].cast(code)  # type: ignore[call-overload]
                for number in compress(count(), map(places.__contains__, words)):
                    for offset, size in places[words[number]]:
                        start = first + number * width - offset
                        if start >= 0 and data[start : start + size] in self.spellings:
                            yield start, min(start + size, len(data))


def _from_json(text: str) -> str:
    """What `text` means, if it was found between the quotes of JSON that nothing decoded."""
    try:
        return str(json.loads(f'"{text}"'))
    except ValueError:
        return text


def _narrow(text: str) -> bytes:
    """The low byte of each character, so that offsets stay. For Latin-1, that is its encoding."""
    return text.encode() if text.isascii() else text.encode("utf-32-le", "surrogatepass")[::4]


def _spellings(text: str) -> set[bytes]:
    if _NEEDS_NO_ESCAPE.fullmatch(text):
        if not (text.isdigit() and 1 << 16 <= int(text[:21]) < 1 << 64):
            return {text.encode()}
        from ..grammar import msgpack  # loaded only when used

        return {text.encode(), msgpack.encode(int(text[:21]))}
    try:
        data = text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        data = text.encode(errors="surrogatepass")
    escaped = json.dumps(text)[1:-1]
    forms = {
        text,
        escaped,
        escaped.replace("/", "\\/"),
        re.sub("[<>&]", lambda sign: f"\\u{ord(sign[0]):04x}", escaped),
        re.sub(r"(?<=\\u)\w{4}", lambda digits: digits[0].upper(), escaped),
        json.dumps(escaped)[1:-1],
        json.dumps(text, ensure_ascii=False)[1:-1],
        repr(text)[1:-1],
        repr(data)[2:-1],
        html.escape(text),
        quote(data),
        quote(data, safe=""),
        quote_plus(data),
    }
    return {data, *map(_narrow, forms), *(form.encode(errors="replace") for form in forms)}
