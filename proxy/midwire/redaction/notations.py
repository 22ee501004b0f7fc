"""Where the value of a key stands, in each notation that is recognised without a grammar."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import DecodeError
from .names import can_be_secret, is_vague_name, labels_next_item

_LOOK_BEHIND = 64
_LONGEST_ELEMENT = 4096
_DEEPEST = 1000


def _spaced(pattern: bytes) -> re.Pattern[bytes]:
    """In JSON that stands within a string, white space is escaped too."""
    return re.compile(pattern.replace(rb"\s", rb"(?:\s|\\++[nrt])"))


_QUOTE = re.compile(rb"""(?<!\\)(\\*+)(["'])""")
_LINE = re.compile(rb'(?:[^\0-\x08\n-\x1f\xff"\\]|\\(?!["rn]\W)|"(?![,\]}]))*+')
_WORD = re.compile(rb'[^\0- \xff&"]*+')
_JSON_WORD = re.compile(rb"[^\0- \xff,\]}]*+")
_JSON_SCALAR = re.compile(rb"true|false|null|-?(?:0|[1-9]\d{0,99})(?:\.\d+)?")
_JSON_TOKEN = re.compile(
    rb"""(?P<quote>\\*+["'])|(?P<opens>[\[{])|(?P<closes>[\]}])|(?P<word>[^\s\[\]{},:"'\\]++)"""
    rb"""|\\++[nrt]?|(?P<next_message>\n(?=[^\s"\]}]))"""
)
_COLON = re.compile(rb"""\\*+["']?\s*+:""")
_CONTAINER = _spaced(rb"""[\[{]+(?:\s*+\\*+["']|\r?\n|\Z)""")

# Each of these is tried just after the key.
_AFTER_QUOTED = _spaced(rb"""(?: [\w .-]{1,40})?\]?\\*+["']\]?\s*+(?::|=>?)\s*+""")
_AFTER_BARE = re.compile(rb"(?:\]|%5[dD])?[ \t]*+(?:(?P<equals>=>?)|:(?!:))[ \t]*+")
_AFTER_NAME = _spaced(rb"""\\*+["']\s*+,?\s*+\\*+["']?[vV]al(?:ue)?\\*+["']?\s*+[:=]\s*+""")
_AFTER_ITEM = _spaced(rb"""\\*+["']\s*+,\s*+(?=\[?\\*+["'])""")
_AFTER_TAG = re.compile(rb"(?:\s[^<>]{0,256})?(?<!/)>")
_AFTER_COMMAND = re.compile(rb" ++(?![:=])")
_LINE_BREAK = re.compile(rb"\r?\n(?![\w-]+:)[ \t]*+")
_LAST_WORDS = re.compile(rb"\S++(?: \S++)?\r?$", re.MULTILINE)
_PACKED_SECRET = re.compile(rb"[\xa1-\xa3][ -~]|[\xa4-\xbf\xd9].[ -~]{3}|\xce\0", re.DOTALL)
_BULK_STRING = re.compile(rb"\r\n\$(\d{1,9})\r\n")
_BULK_STRING_START = re.compile(rb"(?:\r(?:\n(?:\$\d{0,9}\r?)?)?)?\Z")

# And each of these on what stands before it.
_STARTS_LIST = re.compile(rb"""(?:[\[(](?:\s|\\+[nrt])*|^[ \t]+)\\*["']\Z""", re.MULTILINE)
_IS_A_NAME = re.compile(rb"(?:\xa7command|\xa4type|\xa5event|\xa6action|\xa3cmd|\xa2op).\Z")
_STARTS_TAG = re.compile(rb"<(?:\w+:)?\Z")
_VALUE_THEN_NAME = re.compile(
    rb'"value"\s*:\s*"((?:[^"\\]|\\.)*+)"\s*,\s*"(?:name|key)"\s*:\s*"\Z', re.IGNORECASE
)
_XML_TEXT = re.compile(rb"<!\[CDATA\[(.*?)(?:\]\]>|\Z)|<[^<>]*+>?|\s++|([^<\r\n]++)", re.DOTALL)
_UNCLOSED_ELEMENT = re.compile(rb"\s*+[^\n]*+(?:\n(?:[\s<][^\n]*+|\Z))*+")
_PROSE = re.compile(rb"""[\s"'\\,.)\]|]""")
_NOT_LAST_ITEM = re.compile(rb'"[^"]{0,256}",')


class Value(NamedTuple):
    start: int
    end: int
    needs_end: bool = True
    """Whether something must close it. A bare word may just as well stop where a read does."""
    is_number: bool = False
    reopening: bytes = b""
    """Of unfinished JSON, a short text that leaves the same brackets and quote open."""

    @property
    def blank(self) -> bytes:
        """A number stays one, so that the JSON around it can still be read."""
        size = self.end - self.start
        return b"0".ljust(size) if self.is_number else b"*" * size


class Labelled(NamedTuple):
    """A secret, the key that marks it, and where that key starts."""

    value: Value
    key: str
    key_start: int


def values_of(key: str, data: bytes, start: int, end: int) -> Iterator[Value]:
    """The values that the secret name `key` labels, if it is used as a key at `start:end`."""
    before = data[max(0, start - _LOOK_BEHIND) : start]
    starts_line = before[-1:] in (b"", b"\n") or before.endswith((b"HELLO 2 ", b"HELLO 3 "))
    if before and before[-1] == 0xA0 + end - start:
        is_chance = len(key) <= 3 and not (key.islower() and _PACKED_SECRET.match(data, end))
        if not (is_chance or _IS_A_NAME.search(before)):
            yield from _msgpack_values(key, data, end)
    elif key == "AUTH" and _AFTER_ITEM.match(data, end) and before.endswith(b'["'):
        yield from _leaves(data, end + 1, depth=1)
    elif found := _json_separator(key, data, end, before):
        yield from _json_values(key, data, found.end())
    elif before.endswith(b'"'):
        yield from _value_before_name(key, data, start, end)
    elif found := _AFTER_BARE.match(data, end):
        yield from _bare_values(key, data, found)
    elif (tag := _STARTS_TAG.search(before)) and (found := _AFTER_TAG.match(data, end)):
        yield from _xml_values(data, found.end(), tag[0] + data[start:end])
    elif found := _AFTER_COMMAND.match(data, end):
        if key.startswith("--"):
            yield from _word(key, data, found.end(), _WORD)
        elif starts_line and _is_command(key, data, found.end()):
            yield from _word(key, data, found.end(), _LINE)
    elif starts_line:
        yield from redis_values(key, data, end)


def _json_separator(key: str, data: bytes, end: int, before: bytes) -> re.Match[bytes] | None:
    """That of `"key": 1`, of `"name": "key", "value": 1`, or of the pair `["key", "1"]`."""
    if found := _AFTER_QUOTED.match(data, end) or _AFTER_NAME.match(data, end):
        return found
    found = _AFTER_ITEM.match(data, end)
    if not found or labels_next_item(key):
        return found
    is_pair = _STARTS_LIST.search(before) and not _NOT_LAST_ITEM.match(data, found.end())
    return found if is_pair else None


def _is_command(key: str, data: bytes, start: int) -> bool:
    if key.lower() in ("password", "auth", "token", "pass"):
        arguments = _LAST_WORDS.match(data, start)
        is_terse = arguments and (key == "auth" or b" " not in arguments[0])
        return key in ("PASS", "AUTH") or bool(is_terse)
    return False


def _word(key: str, data: bytes, start: int, pattern: re.Pattern[bytes]) -> Iterator[Value]:
    found = pattern.match(data, start)
    assert found  # it matches nothing too
    is_json = pattern is _JSON_WORD
    is_scalar = bool(_JSON_SCALAR.fullmatch(found[0]))
    if not is_scalar or can_be_secret(key, json.loads(found[0])):
        yield Value(start, found.end(), needs_end=is_json, is_number=is_json and is_scalar)


def _bare_values(key: str, data: bytes, sign: re.Match[bytes]) -> Iterator[Value]:
    """`key=value` and `key: value`."""
    start = sign.end()
    if len(key) <= 4 and not data[max(0, sign.start() - 24) : start + 6].isascii():
        return  # random bytes spell `pw=` now and then
    if _QUOTE.match(data, start) or _CONTAINER.match(data, start):
        yield from _json_values(key, data, start)
    elif sign["equals"]:
        yield from _word(key, data, start, _WORD)
    elif next_line := _LINE_BREAK.match(data, start):
        yield from _word(key, data, next_line.end(), _LINE)
    elif sign[0] != b":" or not is_vague_name(key):  # `auth:login` names an event
        yield from _word(key, data, start, _LINE)


def _value_before_name(key: str, data: bytes, start: int, end: int) -> Iterator[Value]:
    if found := _AFTER_BARE.match(data, end):  # a string that starts with a key
        yield from _bare_values(key, data, found)
    elif found := _VALUE_THEN_NAME.search(data, max(0, start - _LONGEST_ELEMENT), start):
        yield Value(*found.span(1))


def _json_values(key: str, data: bytes, start: int) -> Iterator[Value]:
    if opening := _QUOTE.match(data, start):
        yield _string(data, opening)[0]
    elif data[start : start + 1] in (b"{", b"["):
        yield from _leaves(data, start)
    else:
        yield from _word(key, data, start, _JSON_WORD)


def _string(data: bytes, opening: re.Match[bytes]) -> tuple[Value, int]:
    """What is inside the quotes, and where they end.

    JSON inside a JSON string has a backslash before each quote, and doubles all its own.
    """
    level = len(opening[1])
    for quote in _QUOTE.finditer(data, opening.end()):
        if quote[2] == opening[2] and len(quote[1]) % (2 * level + 2) == level:
            return Value(opening.end(), quote.start(2) - level), quote.end()
    end = len(data.removesuffix(b"\n").removesuffix(b"\r"))
    escapes = len(data) - len(data.rstrip(b"\\"))
    reopening = opening[0] + b"\\" * (escapes % (2 * level + 2))
    return Value(opening.end(), max(end, opening.end()), reopening=reopening), len(data)


def _leaves(data: bytes, position: int, depth: int = 0) -> Iterator[Value]:
    """Every string and number of a JSON object or array, but not its keys."""
    value = None
    while token := _JSON_TOKEN.search(data, position):
        position, value = token.end(), None
        if token["opens"]:
            depth += 1
        elif token["closes"]:
            depth -= 1
        elif token["quote"] and (opening := _QUOTE.match(data, token.start())):
            value, position = _string(data, opening)
        elif token["word"] and token[0] not in (b"true", b"false", b"null"):
            value = Value(*token.span(), is_number=bool(_JSON_SCALAR.fullmatch(token[0])))
        if not depth or token["next_message"]:
            return
        if value and not _COLON.match(data, value.end):
            yield value
    begun = value.reopening if value else b""
    begun = begun or data[len(data.rstrip(b"\\")) :][:_LOOK_BEHIND]
    yield Value(len(data), len(data), reopening=b"[" * min(depth, _DEEPEST) + begun)


def _xml_values(data: bytes, start: int, opening: bytes) -> Iterator[Value]:
    """`opening` is the tag as far as its name, such as `<a:password`."""
    end = data.find(b"</" + opening[1:], start, start + _LONGEST_ELEMENT)
    is_closed = end >= 0
    if not is_closed:
        # In `usage: login <password>` it is no tag, and other words or lines follow.
        stands_alone = data[max(0, start - _LOOK_BEHIND) : start].lstrip().startswith(opening)
        content = _UNCLOSED_ELEMENT.match(data, start)
        if not content or (_PROSE.match(data, start) and not stands_alone):
            return
        end = content.end()
    for text in _XML_TEXT.finditer(data, start, end):
        if text.lastindex:
            yield Value(*text.span(text.lastindex))
    if not is_closed:
        yield Value(end, end)


def redis_values(key: str, data: bytes, position: int) -> Iterator[Value]:
    """The next bulk string; after `AUTH` every one, since a user name may come first."""
    while header := _BULK_STRING.match(data, position):
        position = min(header.end() + int(header[1]), len(data))
        yield Value(header.end(), position)
        if key.upper() != "AUTH":
            return
    if _BULK_STRING_START.match(data, position):
        yield Value(len(data), len(data))


def _msgpack_values(key: str, data: bytes, position: int) -> Iterator[Value]:
    """The headers stay, so that what follows can still be read."""
    from ..grammar import msgpack  # loaded only when used

    pending = 1
    while pending:
        try:
            kind, size, _, body = msgpack.read_header(data, position)
        except DecodeError:
            yield Value(min(position + 1, len(data)), len(data))
            return
        pending -= 1
        if kind in ("map", "array"):
            pending += 2 * size if kind == "map" else size
            position = body
        else:
            position = body + size
            if size and (kind in ("str", "bin") or can_be_secret(key, 1 << 16)):
                yield Value(body, position)
