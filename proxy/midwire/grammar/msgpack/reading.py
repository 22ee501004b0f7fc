"""msgpack to values. msgspec does the work; a walk takes what it refuses, and finds the fault."""

import contextlib
import gc
import re
from typing import Any

import msgspec

from ...errors import DecodeError
from ...fields.paths import ABSENT, FieldPath, format_path
from ..base import Span
from .headers import (
    ARRAY_HEADERS,
    EXT_HEADERS,
    MAP_HEADERS,
    count_values,
    read_header,
    write_header,
)

MAX_DEPTH = 100
MAX_VALUES = 250_000
MAX_WALKED = 10_000
"""How far the walk goes, which takes fifty times as long as msgspec for each value."""

_LARGEST_UNCOUNTED = 4 << 20  # beyond this, values are counted before room is made for them
_NOT_CONTAINERS = bytes(set(range(256)) - set(MAP_HEADERS + ARRAY_HEADERS))
_NOT_EXTENSIONS = bytes(set(range(256)) - set(EXT_HEADERS))
_NAME = re.compile(r".{0,8}|[a-z_]{,20}|[a-z]{,10}[A-Z][A-Za-z]{,8}")
_REFUSALS = (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError)


class Ext:
    """A value of an extension type. Not a dataclass, which msgspec would write as a map."""

    def __init__(self, code: int, data: bytes | memoryview) -> None:
        self.code, self.data = code, bytes(data)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ext) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.data)

    def __repr__(self) -> str:
        return f"Ext({self.code}, {self.data!r})"


_decode = msgspec.msgpack.Decoder(ext_hook=Ext).decode
_skip = msgspec.msgpack.Decoder(msgspec.Raw).decode
_cut = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode


def decode(data: bytes, start: int = 0) -> Any:
    """The one value that fills `data[start:]`. Raises DecodeError."""
    value = _decode_quickly(data, start)
    return _Walk(data, None).whole(start) if value is ABSENT else value


def is_ordinary(data: bytes) -> bool:
    """Whether it decodes without the walk: it is well formed, and its text is UTF-8."""
    try:
        return _decode_quickly(data, 0) is not ABSENT
    except DecodeError:
        return False


def _decode_quickly(data: bytes, start: int) -> Any:
    body = data[start:]
    containers = body.translate(None, _NOT_CONTAINERS)  # at most; text has such bytes too
    is_small = len(containers) <= MAX_DEPTH and len(body) <= MAX_VALUES
    try:
        if 0xDC in containers or 0xDD in containers:
            _skip(body)  # msgspec makes room for all that an array claims, true or not
        if len(containers) > MAX_VALUES or len(body) > _LARGEST_UNCOUNTED:
            _check_count(count_values(body, MAX_VALUES), start)
        value = _decode(body)
    except _REFUSALS:
        return ABSENT
    return value if is_small or _is_shallow(value, body, start) else ABSENT


def children(container: bytes) -> list[bytes]:
    """The items of a well-formed array, or a map's keys and values in turn, still encoded."""
    kind, size, _, body = read_header(container, 0)
    count = 2 * size if kind == "map" else size
    return list(map(bytes, _cut(write_header("array", count) + container[body:])))


def spans(data: bytes, start: int = 0) -> list[Span]:
    """Where each value lies, header included, parents first; as far as the walk gets."""
    found: list[Span] = []
    with contextlib.suppress(DecodeError):
        _Walk(data, found).whole(start)
    return [span for span in found if span.path]


def _is_shallow(value: Any, body: bytes, start: int) -> bool:
    """Raises DecodeError if it has too many values."""
    level, count, may_hold_ext = [value], 0, body.translate(None, _NOT_EXTENSIONS)
    for _ in range(MAX_DEPTH + 1):
        _check_count(count := count + len(level), start)
        if may_hold_ext and Ext in map(type, level):  # it refers to its class, and so to everything
            level = [each for each in level if type(each) is not Ext]
        if not (level := gc.get_referents(*level)):  # all their children, in one call to C
            return True
    return False


def _check_count(count: int, start: int) -> None:
    if count > MAX_VALUES:
        raise DecodeError(f"more than {MAX_VALUES:,} values", offset=start)


class _Walk:
    def __init__(self, data: bytes, found: list[Span] | None) -> None:
        self._data = data
        self._found = found
        self._place = 0
        self._count = 0
        self._path: list[Any] = []

    def whole(self, start: int) -> Any:
        self._place = start
        try:
            value = self._value(0)
        except DecodeError as error:
            raise DecodeError(error.reason, _brief(tuple(self._path)), error.offset) from None
        if extra := len(self._data) - self._place:
            raise DecodeError(f"{extra:,} bytes follow the msgpack value", offset=self._place)
        return value

    def _value(self, depth: int, *, is_key: bool = False) -> Any:
        data, start = self._data, self._place
        self._count += 1
        if depth > MAX_DEPTH:
            raise DecodeError(f"nested more than {MAX_DEPTH} deep", offset=start)
        if self._count > MAX_WALKED:
            reason = f"malformed or not UTF-8, and only {MAX_WALKED:,} values of such are read"
            raise DecodeError(reason, offset=start)
        kind, size, _, self._place = read_header(data, start)
        found = None if is_key else self._found
        if found is not None:
            slot = len(found)
            found.append(Span(tuple(self._path), start, len(data)))
        value: Any
        if kind == "array":
            value = [self._child(index, depth, is_key) for index in range(size)]
            value = tuple(value) if is_key else value
        elif kind != "map":
            value = self._scalar(kind, start, size)
        elif is_key:
            raise DecodeError("a map is used as a key", offset=start)
        else:
            keys = (self._value(depth + 1, is_key=True) for _ in range(size))
            value = {key: self._child(key, depth, False) for key in keys}
        if found is not None:
            found[slot] = Span(found[slot].path, start, self._place)
        return value

    def _child(self, step: Any, depth: int, is_key: bool) -> Any:
        self._path.append(step)
        value = self._value(depth + 1, is_key=is_key)
        self._path.pop()
        return value

    def _scalar(self, kind: str, start: int, size: int) -> Any:
        data, body = self._data, self._place
        self._place = end = body + size
        if kind == "str":
            return data[body:end].decode(errors="surrogateescape")
        try:
            return _decode(data[start:end])
        except _REFUSALS:  # only a timestamp can be malformed
            return Ext(-1, data[body:end])


def _brief(path: FieldPath) -> str:
    """A false length can turn any text into a key, so only what looks like a name is quoted."""
    steps = [step if _NAME.fullmatch(str(step)) else "..." for step in path[:12]]
    return format_path(tuple(steps))
