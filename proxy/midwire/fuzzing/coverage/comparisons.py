"""Reads the log of a program built with AFL_LLVM_CMPLOG=1. It does no I/O.

The layout is that of include/cmplog.h in AFL++ 4.04c: 65,536 headers of 8 bytes, one for each place
that compares, and then a ring of operands for each. Later releases have headers of 2 bytes. Nothing
in the log gives its release, so the headers are checked: those of another layout make no sense.
"""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

LOG_BYTES = 256 << 20
"""More than any release writes to: the program does not check."""
MOST_COMPARISONS = 4096

_PLACES, _HEADER_BYTES, _RING_BYTES = 1 << 16, 8, 1024
_RINGS_START = _PLACES * _HEADER_BYTES
_KIND_BYTE = 6
_INSTRUCTION, _CALL = 1, 2
_NUMBERS = struct.Struct("=QQ16x")
_STRINGS = struct.Struct("=31sB31sB")
_MOST_NUMBERS, _MOST_STRINGS = 32, 8
_IS_TEXT = 0x80
_WRITTEN = re.compile(rb"[^\0]")


class Comparison(NamedTuple):
    """Two values that differed. Either may be the one that came from the message."""

    left: int | bytes
    right: int | bytes
    size: int
    """The bytes of a number, which is given as unsigned; 0 for two strings."""


class UnknownLayout(Exception):
    pass


class _Place(NamedTuple):
    number: int
    kind: int
    hits: int
    size: int


def read_comparisons(log: memoryview) -> list[Comparison]:
    """Those of the places that compared least come first. Raises UnknownLayout."""
    headers = bytes(log[:_RINGS_START])
    written = [match.start() for match in _WRITTEN.finditer(headers[_KIND_BYTE::_HEADER_BYTES])]
    places = [place for number in written if (place := _place_at(headers, number))]
    if len(places) < len(written) / 2:  # a few may be half written
        raise UnknownLayout
    found: dict[Comparison, None] = {}
    for place in sorted(places, key=lambda place: place.hits):
        start = _RINGS_START + place.number * _RING_BYTES
        ring = bytes(log[start : start + _RING_BYTES])
        read = _numbers if place.kind == _INSTRUCTION else _strings
        found.update((each, None) for each in read(ring, place) if each.left != each.right)
        if len(found) >= MOST_COMPARISONS:
            break
    return list(found)[:MOST_COMPARISONS]


def _place_at(headers: bytes, number: int) -> _Place | None:
    (header,) = struct.unpack_from("=Q", headers, number * _HEADER_BYTES)
    hits, unused = header & 0xFFFFFF, header >> 24 & 0xFFFFFF
    shape, kind = header >> 48 & 31, header >> 53 & 3
    if hits and not unused and kind in (_INSTRUCTION, _CALL):
        return _Place(number, kind, hits, shape + 1)
    return None


def _numbers(ring: bytes, place: _Place) -> Iterator[Comparison]:
    used = ring[: min(place.hits, _MOST_NUMBERS) * _NUMBERS.size]
    for left, right in _NUMBERS.iter_unpack(used):
        yield Comparison(left, right, min(place.size, 8))


def _strings(ring: bytes, place: _Place) -> Iterator[Comparison]:
    used = ring[: min(place.hits, _MOST_STRINGS) * _STRINGS.size]
    for left, left_length, right, right_length in _STRINGS.iter_unpack(used):
        yield Comparison(_string(left, left_length), _string(right, right_length), 0)


def _string(data: bytes, length: int) -> bytes:
    """Of a call such as memcmp, 31 bytes are logged however few it compares."""
    if length & _IS_TEXT:
        return data[: length - _IS_TEXT].partition(b"\0")[0]
    return data[:length]
