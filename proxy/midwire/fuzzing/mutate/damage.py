"""Mutations of a message's bytes, which need no grammar."""

import contextlib
from collections.abc import Iterator

from ...errors import EncodeError
from ...grammar import Span
from ...pipeline.message import Message
from ...render import spans_of
from .kinds import Kind
from .mutation import Mutation
from .values import LIKELIEST, LIKELY, UNLIKELY

_HEAD = 4
"""The bytes at the start that may be a length or a tag."""
_MOST_FIELDS = 12
_FLOOD = 70_000


def damage(message: Message) -> Iterator[Mutation]:
    data = message.data
    if not data:
        yield Mutation(Kind.DAMAGED, LIKELY, (), b"\0", slice(0, 0))
        return
    spans = spans_of(message)
    parents = {span.path[:-1] for span in spans}
    leaves = [span for span in spans if span.path not in parents and span.end > span.start]
    leaves = leaves[:_MOST_FIELDS]
    for path, start, end in leaves or [Span((), 0, max(1, len(data) - 1))]:
        for place in dict.fromkeys((start, (start + end) // 2, end - 1)):
            for byte in (data[place] ^ 0x80, 0, data[place] ^ 1, ord("z")):
                if byte != data[-1]:  # which may be the terminator
                    likely = place == start and byte in (0, ord("z"))
                    tier = LIKELY if likely else UNLIKELY
                    yield Mutation(Kind.DAMAGED, tier, path, bytes([byte]), slice(place, place + 1))
        if end - start > 1:
            yield Mutation(Kind.CUT, LIKELY, path, b"", slice(end - 1, end))
    yield from _false_framing(data, [span.start - 1 for span in leaves if span.start])
    yield from _false_lengths(message)
    yield from _cuts(len(data))


def _false_lengths(message: Message) -> Iterator[Mutation]:
    """A grammar that knows its unnamed lengths can falsify one and keep any checksum right."""
    grammar = message.type.grammar
    for length in grammar.lengths(message.data)[:_MOST_FIELDS]:
        values = {0, length.value - 1, length.value + 1, int(length.shape.maximum or 2**31)}
        for value in sorted(values - {length.value, -1}):
            with contextlib.suppress(EncodeError):
                data = grammar.with_length(message.data, length, value)
                yield Mutation(Kind.FRAMING, LIKELIEST, length.path, data, slice(0, None))


def _false_framing(data: bytes, before_fields: list[int]) -> Iterator[Mutation]:
    """A length that is no field of the grammar stands at the start, or just before a field."""
    yield Mutation(Kind.FRAMING, LIKELIEST, (), bytes([data[0] ^ 0x10]), slice(0, 1))
    for place in dict.fromkeys([*range(min(_HEAD, len(data))), *before_fields]):
        old = data[place]
        is_text = chr(old).isascii() and chr(old).isprintable()
        for byte in {(old + 1) % 256, (old - 1) % 256, 0, 0x7F, 0xFF} - {old}:
            tier = UNLIKELY if is_text else LIKELY
            yield Mutation(Kind.FRAMING, tier, (), bytes([byte]), slice(place, place + 1))


def _cuts(size: int) -> Iterator[Mutation]:
    for kept in sorted({0, 1, 2, size // 2}):
        if kept < size - 1:
            yield Mutation(Kind.CUT, LIKELY if kept > 1 else UNLIKELY, (), b"", slice(kept, -1))
    for kept in sorted({0, 1, size // 2, size - 1}):
        tier = LIKELY if kept in (0, size - 1) else UNLIKELY
        yield Mutation(Kind.TRUNCATED, tier, (), b"", slice(kept, None))
    yield Mutation(Kind.TRUNCATED, LIKELY, (), b"A" * _FLOOD, slice(-1, None))
