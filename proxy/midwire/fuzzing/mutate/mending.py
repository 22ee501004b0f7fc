"""Splicing the bytes of a whole message so that its lengths and checksums are still right.

The spliced bytes seldom decode, so they cannot simply be built again. Instead the lengths around
the cut are made false beforehand, by as much as the splice will make up for.
A checksum is mended afterwards, from the grammar's complaint.
"""

import contextlib
from collections.abc import Sequence
from functools import lru_cache

from ...errors import DecodeError
from ...fields.paths import Fields, replaced, walk
from ...grammar.base import Grammar, Length, Span

_MOST_CHECKSUMS = 3
_HEADER_BYTES = 24
"""A derived number that is within this of the message's size is taken for its length."""


def spliced(grammar: Grammar, data: bytes, cut: slice, new: bytes) -> bytes:
    start, end, _ = cut.indices(len(data))
    if growth := len(new) - (end - start):
        with contextlib.suppress(Exception):  # a grammar may raise anything on damaged bytes
            prepared = _with_lengths_grown(grammar, data, start, end, growth)
            shift = len(prepared) - len(data)  # a varint has changed its size
            data, start, end = prepared, start + shift, end + shift
    return _with_checksums_right(grammar, data[:start] + new + data[end:])


def _with_checksums_right(grammar: Grammar, data: bytes) -> bytes:
    for _ in range(_MOST_CHECKSUMS if grammar.has_one_spelling else 0):
        try:
            grammar.decode(data)
        except Exception as error:  # a grammar may raise anything on damaged bytes
            if isinstance(error, DecodeError) and (right := error.expected):
                data = data[: error.offset] + right + data[error.offset + len(right) :]
                continue
        break
    return data


@lru_cache(256)
def _layout(grammar: Grammar, data: bytes) -> tuple[Sequence[Length], list[Span], Fields]:
    return grammar.lengths(data), grammar.spans(data), grammar.decode(data)


def _with_lengths_grown(grammar: Grammar, data: bytes, start: int, end: int, growth: int) -> bytes:
    lengths, spans, fields = _layout(grammar, data)
    if lengths:
        around = {each.path for each in spans if each.start < start <= end <= each.end}
        grown = data
        for length in lengths:
            if not length.path or length.path in around:
                false = grammar.with_length(data, length, length.value + growth)
                if len(false) != len(data):
                    return false
                triples = zip(data, false, grown, strict=True)
                grown = bytes(kept if old == new else new for old, new, kept in triples)
        return grown
    for path, value in walk(fields):
        is_near = type(value) is int and value and 0 <= len(data) - value <= _HEADER_BYTES
        if is_near and grammar.shape.at(fields, path).derived and value + growth >= 0:
            return grammar.encode(replaced(fields, path, value + growth), data, force=True)
    return data
