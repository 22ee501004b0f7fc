"""Finding labelled secrets in text and bytes that no grammar takes apart.

One pattern for every notation would cost a tenth of a second for each MiB. So this finds the stems
of the secret names first, which is quick, and only then looks at what stands around each. Words are
sought with `rfind`, which in CPython is four times as quick as `find` or `in` for short ones.

The bytes may be cut off anywhere, so a value may lack its end. It then runs to the end of the
bytes, which is how `streams` knows that the next read goes on with it.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from string import ascii_letters
from typing import AnyStr

from . import commands, notations
from .blanks import overwritten
from .known import KnownSecrets
from .names import KEY_OWNERS, STEMS, is_secret_name, is_vague_name
from .notations import Labelled, Value

_LONGEST_KEY = 128
_LONGEST_RECALLED = 4096
_BLOCK = 1 << 16  # its copies stay in the processor's cache
_OVERLAP = 1400  # the longest login in a URL
_LOWER_CASE = bytes(range(256)).lower()
_NO_LETTERS = bytes(set(range(256)) - set(f"{ascii_letters}/\n".encode()))
_RARE_FIRST = "zqjxwghpbcvfuklsyirtmondae"
_BACKSLASH = ord("\\")
_ESCAPE = re.compile(r"\\\\{0,7}u00([2-7][0-9a-fA-F])")
_KEY_PART = re.compile(rb"(?:[\w-]|\\{1,8}u00[2-7][0-9a-fA-F]|(?<=[iseg]) (?=[kK]ey)){0,128}")
_KEY_PART_BACKWARDS = re.compile(rb"(?:[0-9a-fA-F][2-7]00u\\{1,8}|[\w-])*")

# These need no key. Each is tried where its stem stands, and its last group is the secret.
_URL_LOGIN = re.compile(
    rb":\\?/\\?/(?:[^\s/:@\"]{0,256}:(?!\d+[?#])([^\s/\"]{1,1024})|([\w.~-]{20,1024}))@"
)
_BEARER = re.compile(rb"bearer ++(?![a-z]{1,15}\b(?![-.~+/]))([\w.~+/=-]{8,})", re.IGNORECASE)
_KEYLESS = {b":/": _URL_LOGIN, b":\\/": _URL_LOGIN, b"bearer": _BEARER}


class Scanner:
    """`keys` are a protocol's own secret names. `signs` are other words that call for a look."""

    def __init__(self, keys: Collection[str] = (), signs: Collection[str] = ()) -> None:
        self._keys = keys
        own = [word.lower() for word in (*keys, *signs)]
        own = [word for word in own if not any(stem in word for stem in STEMS)]
        self._signs = tuple(dict.fromkeys([*STEMS, "bearer", "buffer", *own]))
        key_stems = {*STEMS, *KEY_OWNERS, "\\u00", *(key.lower() for key in keys)}
        self._stems = [stem.encode() for stem in key_stems] + list(_KEYLESS)
        loose_signs = [*self._signs, *(f"{owner}key" for owner in KEY_OWNERS)]
        letters = [sign.encode().translate(None, _NO_LETTERS).decode() for sign in loose_signs]
        in_letters = f"{_any_of(letters)}|//|{commands.SIGN_IN_LETTERS}"
        self._search_letters = lru_cache(maxsize=1024)(re.compile(in_letters.encode()).search)

    def has_sign(self, data: bytes) -> bool:
        """False only if `data` labels no secret. Every logged message pays for this.

        Its letters alone rule out most. A game's messages differ mainly in their numbers, so the
        answer for the same letters is kept.
        """
        if len(data) <= _LONGEST_RECALLED and _BACKSLASH not in data:
            letters = (b"\n" + data).translate(_LOWER_CASE, _NO_LETTERS)
            return bool(self._search_letters(letters)) and self._block_has_sign(data)
        blocks = (data[start : start + _BLOCK + _OVERLAP] for start in range(0, len(data), _BLOCK))
        return any(map(self._block_has_sign, blocks))

    def _block_has_sign(self, data: bytes) -> bool:
        text = _plain(data)
        if _holds_any(text, self._signs) or commands.may_hold_login(text):
            return True
        if "@" in text and _holds_any(text, (":/", ":\\/")):
            return True
        return text.rfind("key") >= 0 and _holds_any(text, KEY_OWNERS)

    def count_signs(self, data: bytes) -> int:
        text = _plain(data)
        signs = (*self._signs, *KEY_OWNERS)
        return sum(text.count(sign) for sign in signs if text.rfind(sign) >= 0)

    def first_sign(self, data: bytes) -> int | None:
        """Where the first word that may label a secret starts."""
        text = data.lower().decode("latin-1")
        return min((text.find(sign) for sign in self._signs if sign in text), default=None)

    def find(self, data: bytes) -> Iterator[Labelled]:
        """In order. A value that has yet to start is an empty one at the end."""
        done = 0
        found = [*self._after_stems(data), *commands.logins_in_chat(data)]
        found += commands.logins_on_lines(data)
        for each in sorted(found, key=lambda each: each.value.start):
            if each.value.end >= done:
                yield each
                done = each.value.end

    def _after_stems(self, data: bytes) -> Iterator[Labelled]:
        done = key_end = 0
        for place, stem in self._stem_places(data):
            if place < done:
                continue
            if stem in _KEYLESS:
                if found := _KEYLESS[stem].match(data, place):
                    start, done = found.span(found.lastindex or 0)
                    yield Labelled(Value(start, done, needs_end=False), "password", place)
            elif place >= key_end:
                key_start, key_end = _key_around(data, place)
                key = _unescaped(data[key_start:key_end].decode("latin-1"))
                if is_secret_name(key, self._keys):
                    for value in notations.values_of(key, data, key_start, key_end):
                        yield Labelled(value, key, key_start)
                        done = value.end

    def _stem_places(self, data: bytes) -> list[tuple[int, bytes]]:
        lower = data.lower()
        places = []
        for stem in self._stems:
            place = lower.rfind(stem)
            while place >= 0:
                places.append((place, stem))
                place = lower.rfind(stem, 0, place + len(stem) - 1)
        return sorted(places)


def without(text: AnyStr, secrets: Iterable[Labelled], known: KnownSecrets) -> AnyStr:
    """`text` with blanks over `secrets`, which are added to `known`."""
    patches = []
    for value, key, _ in secrets:
        known.add(text[value.start : value.end], key, is_vague=is_vague_name(key))
        patches.append((value.start, value.blank))
    return overwritten(text, patches)


def _plain(data: bytes) -> str:
    """In lower case, and without JSON's escapes of letters."""
    text = data.lower().decode("latin-1")
    return _unescaped(text).lower() if "\\" in text and text.rfind("\\u00") >= 0 else text


def _holds_any(text: str, words: Iterable[str]) -> bool:
    return any(text.rfind(word) >= 0 for word in words)


def _any_of(words: Iterable[str]) -> str:
    """It starts each word at its rarest letter, which is three times as quick as `a|b`."""
    endings: dict[str, list[str]] = {}
    for word in filter(None, words):
        rarest = min(word, key=_RARE_FIRST.find)
        rest = word.partition(rarest)[2]
        endings.setdefault(rarest, []).append(f"{re.escape(rest)}(?<={re.escape(word)})")
    branches = (f"{re.escape(first)}(?:{'|'.join(rests)})" for first, rests in endings.items())
    return "|".join(branches)


def _key_around(data: bytes, place: int) -> tuple[int, int]:
    before = _KEY_PART_BACKWARDS.match(data[max(0, place - _LONGEST_KEY) : place][::-1])
    after = _KEY_PART.match(data, place)
    assert before and after  # both match nothing too
    start, end = place - before.end(), after.end()
    # In msgpack a key states its size, and the number after it may look like a letter.
    size = data[start - 1] - 0xA0 if start else 0
    return (start, start + size) if place < start + size < end else (start, end)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
