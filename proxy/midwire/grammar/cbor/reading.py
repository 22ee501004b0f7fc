"""CBOR to values. The library does the work; a walk finds spans, and the place of a fault."""

import contextlib
import copyreg
import io
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import cbor2

from ...errors import DecodeError
from ...fields.paths import FieldPath
from ..base import Span
from ..serialized.base import PastLimit
from .heads import (
    ARRAY,
    BREAK,
    BYTES,
    MAP,
    MAX_CONTAINERS,
    MAX_DEPTH,
    TAG,
    TEXT,
    CborEnd,
    CborHead,
    read_head,
)

MAX_WALKED = 10_000
"""How far the walk looks for a fault. It takes fifty times as long as the library."""
MAX_BIGNUM = 1024
"""In bytes. Spelling a longer one takes quadratic time, so it stays bytes."""
BIGNUM_TAGS = (2, 3)

_NOT_CONTAINERS = bytes([*range(0x80), *range(0xC0, 0x100)])
_MAP_AS_KEY = cbor2.loads(b"\xa0", immutable=True)
_REFUSALS = (cbor2.CBORError, ValueError, TypeError, OverflowError, RecursionError)


def _undefined() -> Any:
    return cbor2.undefined


# Fields are copied by pickling, which the library's own values do not provide for.
copyreg.pickle(type(cbor2.undefined), lambda _: (_undefined, ()))
copyreg.pickle(cbor2.CBORSimpleValue, lambda simple: (cbor2.CBORSimpleValue, (simple.value,)))
copyreg.pickle(type(_MAP_AS_KEY), lambda key: (type(key), (dict(key),)))


def _untagged(value: Any, is_key: bool) -> Any:
    return value


def _bignum(value: Any, is_key: bool) -> Any:
    """A key stays bytes, or a peer could give all the keys of a map one hash."""
    is_number = isinstance(value, bytes) and len(value) <= MAX_BIGNUM and not is_key
    return int.from_bytes(value) if is_number else value


def _negative_bignum(value: Any, is_key: bool) -> Any:
    number = _bignum(value, is_key)
    return value if number is value else -1 - number


class _EveryTag(Mapping[int, Callable[[Any, bool], Any]]):
    """In place of the library's own, which compile patterns, parse mail and build cycles."""

    def __getitem__(self, tag: int) -> Callable[[Any, bool], Any]:
        return {2: _bignum, 3: _negative_bignum}.get(tag, _untagged)

    def __iter__(self) -> Iterator[int]:
        return iter(BIGNUM_TAGS)

    def __len__(self) -> int:
        return len(BIGNUM_TAGS)


_TAGS = _EveryTag()


def decoder_of(stream: io.BytesIO, *, allow_repeats: bool = True) -> cbor2.CBORDecoder:
    return cbor2.CBORDecoder(
        stream,
        semantic_decoders=_TAGS,
        str_errors="surrogateescape",
        max_depth=MAX_DEPTH,
        allow_duplicate_keys=allow_repeats,
    )


def decode(data: bytes) -> Any:
    """The one value that fills `data`. Raises DecodeError."""
    if len(data) > MAX_CONTAINERS:
        _count_containers(data)
    stream = io.BytesIO(data)
    try:
        value = decoder_of(stream, allow_repeats=False).decode()
    except _REFUSALS:
        value = _decode_with_repeats(data, stream)
    if extra := len(data) - stream.tell():
        raise DecodeError(f"{extra:,} bytes follow the CBOR value", offset=stream.tell())
    return value


def _decode_with_repeats(data: bytes, stream: io.BytesIO) -> Any:
    stream.seek(0)
    try:
        value = decoder_of(stream).decode()
    except _REFUSALS:
        _CborWalk(data, MAX_WALKED).value((), 0)
        raise DecodeError("not valid CBOR") from None  # the library's words may quote a secret
    _CborWalk(data, len(data)).value((), 0)  # it refuses keys that only Python takes for repeats
    return value


def spans(data: bytes) -> list[Span]:
    """Where each value lies, tags included, parents first; of bad bytes, up to the fault."""
    walk = _CborWalk(data, len(data))
    with contextlib.suppress(DecodeError):
        walk.value((), 0)
    return walk.found[1:]


def head_after_tags(data: bytes, start: int) -> tuple[int, CborHead]:
    """Where the value itself starts, and its head."""
    for _ in range(MAX_DEPTH + 1):
        head = read_head(data, start)
        if head.major != TAG:
            return start, head
        start = head.end
    raise PastLimit(f"nested more than {MAX_DEPTH} deep", offset=start)


def _count_containers(data: bytes) -> None:
    if len(data.translate(None, _NOT_CONTAINERS)) > MAX_CONTAINERS:  # text has such bytes too
        finder = CborEnd()
        finder.feed(data)
        if finder.containers > MAX_CONTAINERS:
            raise PastLimit(f"more than {MAX_CONTAINERS:,} maps and arrays")


class _CborWalk:
    def __init__(self, data: bytes, most_values: int) -> None:
        self.found: list[Span] = []
        self._data, self._room, self._place = data, most_values, 0

    def value(self, path: FieldPath, depth: int) -> None:
        data, start = self._data, self._place
        self._room -= 1
        if depth > MAX_DEPTH:
            raise PastLimit(f"nested more than {MAX_DEPTH} deep", offset=start)
        if self._room < 0 and start < len(data):
            raise DecodeError("malformed, here or further on", offset=start)
        _, head = head_after_tags(data, start)
        if head.is_break:
            raise DecodeError("a break stands where a value should", offset=start)
        slot, self._place = len(self.found), head.end
        self.found.append(Span(path, start, len(data)))
        size, left = head.number or 0, len(data) - head.end
        if head.major in (BYTES, TEXT, ARRAY, MAP) and size > left:
            raise DecodeError(f"it claims a size of {size:,}; {left:,} bytes follow", "", start)
        if head.major in (ARRAY, MAP):
            keys: dict[Any, Any] = {}
            for index in self._members(head):
                step = self._key(depth, keys) if head.major == MAP else index
                self.value((*path, step), depth + 1)
        elif head.number is None:
            for _ in self._members(head):
                self._unlisted(depth)
        elif head.major in (BYTES, TEXT):
            self._place += size
        self.found[slot] = Span(path, start, self._place)

    def _members(self, head: CborHead) -> Iterator[int]:
        if head.number is not None:
            yield from range(head.number)
            return
        index = 0
        while not self._data.startswith(BREAK, self._place):
            yield index
            index += 1
        self._place += 1

    def _unlisted(self, depth: int) -> None:
        """Pass a key, or a chunk of a string, which has no span of its own."""
        slot = len(self.found)
        try:
            self.value((), depth + 1)
        finally:
            del self.found[slot:]

    def _key(self, depth: int, earlier: dict[Any, Any]) -> Any:
        start = self._place
        self._unlisted(depth)
        try:
            key = decoder_of(io.BytesIO(self._data[start : self._place])).decode(immutable=True)
        except _REFUSALS:
            raise DecodeError("this key is not valid CBOR", offset=start) from None
        if repr(earlier.setdefault(key, key)) != repr(key):
            raise PastLimit("two keys differ only in type, as 1 and true do", offset=start)
        return key
