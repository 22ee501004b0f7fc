"""Secrets where no grammar declares them: whatever stands under a key with one of the usual names.

Such a key is found among decoded fields, and also inside text and bytes, so that broken JSON, JSON
within a string, a URL's query and a header line give nothing away either.
"""

import json
import re
from functools import lru_cache
from typing import Any

from .message_type import MessageType, mask

__all__ = ["KeyedSecrets", "is_secret_name"]

_KEY_OWNERS = ("api", "access", "private", "auth", "session", "signing")
_ANYWHERE = (
    r"pass[\W_]?(?:word|wd|phrase|code|key|hash)|secret(?!ar)|token(?!i[sz])|credential|cookie"
    rf"|authori[sz]ation|session[\W_]?id|(?:{'|'.join(_KEY_OWNERS)})[\W_]?key"
)
_WHOLE_WORDS = ("pass", "pw", "pwd", "auth", "jwt", "otp", "totp", "creds")
# Each name above holds one of these, `session` or `key`. Finding them is quicker than a pattern.
_STEMS = ["pass", "pw", "secret", "token", "cred", "cookie", "auth", "jwt", "otp"]
_LONGEST_KEY = 256

_LONG_NAME = re.compile(_ANYWHERE, re.IGNORECASE)
_PLURAL = re.compile("tokens|cookies|secrets", re.IGNORECASE)
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ESCAPE = re.compile(r"\\{1,8}u00([2-7][0-9a-fA-F])")
_KEY = re.compile(
    rf"""["'](?P<quoted>[^"']{{1,{_LONGEST_KEY}}}+)["']\s*+[:=]\s*"""
    r"|(?<![\w.-])(?P<bare>[\w.-]++)[ \t]*+(?P<sign>[:=])[ \t]*"
    r"|^(?P<command>PASS|AUTH|(?i:password|auth|token)(?= ++\S++\r?$)) ++(?![:=])"
    r"|(?P<size>[\xa4-\xbf])(?=(?P<packed>[\w.-]{4,31}))",
    re.ASCII | re.MULTILINE,
)
_QUOTE = re.compile(r"""(?<!\\)(\\*+)(["'])""")
_REST_OF_WORD = re.compile(r"""[^\s&"]*""", re.ASCII)
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_decode_json = json.JSONDecoder(strict=False).raw_decode


class KeyedSecrets(MessageType):
    """A message type that hides the values of keys such as `password`, `token` and `secret`."""

    def may_hold_secret(self, data: bytes) -> bool:
        return _mentions_one(data.lower().decode("latin-1"))

    def conceal(self, fields: Any) -> Any:
        if isinstance(fields, dict):
            return {
                key: mask(value) if _is_secret(key, value) else self.conceal(value)
                for key, value in fields.items()
            }
        if isinstance(fields, list):
            return [self.conceal(value) for value in fields]
        if isinstance(fields, bytes):
            return self.conceal_bytes(fields)
        return _conceal_text(fields, is_binary=False) if isinstance(fields, str) else fields

    def conceal_bytes(self, data: bytes) -> bytes:
        """The size stays, so that a recording of raw bytes keeps its framing."""
        text = _conceal_text(data.decode("latin-1"), is_binary=not data.isascii())
        return text.encode("latin-1", "replace")


def _mentions_one(text: str) -> bool:
    """`text` is in lower case."""
    if "\\u00" in text:
        text = _unescaped(text).lower()
    for stem in _STEMS:
        if stem in text:
            return True
    # Games say `key` all the time, and the pattern takes a tenth of a second for each MiB.
    may_be_owned = "session" in text or ("key" in text and any(map(text.__contains__, _KEY_OWNERS)))
    return may_be_owned and bool(_LONG_NAME.search(text))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)


def _is_secret(key: Any, value: Any) -> bool:
    if isinstance(key, bytes):
        key = key.decode("latin-1")
    if not isinstance(key, str) or value is None or isinstance(value, bool):
        return False
    is_count = isinstance(value, int | float) and _PLURAL.search(key)
    return not is_count and is_secret_name(key[-_LONGEST_KEY:])


@lru_cache(maxsize=1024)
def is_secret_name(key: str) -> bool:
    words = (word.lower() for word in _WORD.findall(key))
    return bool(_LONG_NAME.search(key)) or any(word in _WHOLE_WORDS for word in words)


def _conceal_text(text: str, *, is_binary: bool) -> str:
    """Keys are looked for only near a stem, which in a long text is a small part of it."""
    pieces: list[str] = []
    copied = position = 0
    for stem in _stem_places(text):
        position = max(position, stem - _LONGEST_KEY - 1)
        while position <= stem:
            found = _KEY.search(text, position)
            position = found.end() if found else len(text)
            if found and (secret := _blank_after(found, is_binary)):
                start, blank = secret
                pieces += text[copied:start], blank
                copied = position = start + len(blank)
    return "".join(pieces) + text[copied:]


def _stem_places(text: str) -> list[int]:
    lower = text.lower() if text.isascii() else text.encode("ascii", "replace").lower().decode()
    places = []
    for stem in (*_STEMS, "session", "key", "\\u00"):
        place = -1
        while (place := lower.find(stem, place + 1)) >= 0:
            places.append(place)
    return sorted(places)


def _blank_after(found: re.Match[str], is_binary: bool) -> tuple[int, str] | None:
    """If this key is a secret's, where its value starts and what overwrites it."""
    key = _unescaped(found["quoted"] or found["bare"] or found["command"] or found["packed"])
    if found["size"]:
        size = ord(found["size"]) - 0xA0
        is_secret = len(key) >= size and _is_secret(key[:size], "")
        return _blank_msgpack(found.string, found.end() + size) if is_secret else None
    if is_binary and not found["quoted"] and not _LONG_NAME.search(key):
        return None  # random bytes spell `pw=` now and then
    return _blank_value(found.string, found, key) if _is_secret(key, "") else None


def _blank_value(text: str, key_match: re.Match[str], key: str) -> tuple[int, str]:
    start = key_match.end()
    if opening := _QUOTE.match(text, start):
        return opening.end(), "*" * (_closing_quote(text, opening) - opening.end())
    if key_match["quoted"]:
        try:
            value, end = _decode_json(text, start)
            blank = json.dumps(mask(value), separators=(",", ":"), ensure_ascii=False)
        except (ValueError, RecursionError):
            return start, "*" * (len(text) - start)
        return start, blank.ljust(end - start)[: end - start] if _is_secret(key, value) else ""
    rest = (_REST_OF_WORD if key_match["sign"] == "=" else _REST_OF_LINE).match(text, start)
    return start, mask(rest[0] if rest else "")


def _closing_quote(text: str, opening: re.Match[str]) -> int:
    """JSON inside a JSON string has a backslash before each quote, and doubles all its own."""
    level = len(opening[1])
    for quote in _QUOTE.finditer(text, opening.end()):
        if quote[2] == opening[2] and len(quote[1]) % (2 * level + 2) == level:
            return quote.start(2) - level
    return len(text)


def _blank_msgpack(text: str, start: int) -> tuple[int, str]:
    """A short string is overwritten where it stands; after any other value, all the rest is."""
    head, size = map(ord, text[start : start + 2].ljust(2, "\0"))
    if 0xA0 <= head <= 0xBF:
        return start + 1, mask(text[start + 1 : start + 1 + head - 0xA0])
    if head in (0xC4, 0xD9):
        return start + 2, mask(text[start + 2 : start + 2 + size])
    return start, "" if head in (0xC0, 0xC2, 0xC3) else mask(text[start:])
