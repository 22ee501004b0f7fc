"""Differences that equal fields hide: a line end, padding, spacing, or bytes that no field reads.

A peer parses bytes, so these count. But comparing all the bytes would be wrong in two cases:

- JSON and msgpack, which the grammar shows as a record with free keys or as any value, leave the
  order of keys, the spacing and the width of a number to their writer.
- A field that is left out of the comparison changes more than its own bytes: the lengths in front
  of it, a checksum, or all that is encrypted with it.

There, only the bytes that belong to no field are compared. If the fields differ in size, those may
hold a length too, and only what follows the last field is left.

A message that is enciphered with a fresh salt, as TetriNET's login is, has other bytes each time.
It shows in that most bytes of its equal fields differ, and then its fields are all that counts.
"""

import operator

from ..fields.paths import FieldPath
from ..fields.shapes import Record, Shape
from ..grammar import Span
from ..pipeline.message import Message

_SHORTEST_CIPHER_TEXT = 16
_LINE_ENDS = {b"\r\n": "CRLF", b"\n": "LF", b"\r": "CR"}


def line_end(data: bytes) -> str:
    return next((name for end, name in _LINE_ENDS.items() if data.endswith(end)), "no line end")


def first_difference(old: Message, new: Message, skipped: set[FieldPath]) -> int | None:
    """Where in `old` two messages differ, given that their fields do not, but for `skipped`."""
    if _is_serialized(old.type.shape.resolve(old.view)):
        old_end, new_end = _after_value(old), _after_value(new)
        return None if old_end == new_end else len(old.data) - len(old_end)
    old_spans, new_spans = _values(old), _values(new)
    if _is_enciphered_anew(old, new, old_spans, skipped):
        return None
    if not skipped and not any(_is_serialized(_shape(old, span)) for span in old_spans):
        return _mismatch(old.data, new.data)
    if not (old_spans and new_spans):
        return None
    if old_spans == new_spans and len(old.data) == len(new.data):
        return _mismatch(_blanked(old.data, old_spans), _blanked(new.data, new_spans))
    old_last, new_last = (max(span.end for span in spans) for spans in (old_spans, new_spans))
    return None if old.data[old_last:] == new.data[new_last:] else old_last


def _is_serialized(shape: Shape) -> bool:
    return type(shape) is Shape or (isinstance(shape, Record) and shape.open)


def _is_enciphered_anew(
    old: Message, new: Message, spans: list[Span], skipped: set[FieldPath]
) -> bool:
    if len(old.data) != len(new.data) or len(old.data) < _SHORTEST_CIPHER_TEXT:
        return False
    size = different = 0
    for span in spans:
        is_skipped = any(span.path[:depth] in skipped for depth in range(len(span.path) + 1))
        if not (is_skipped or _is_serialized(_shape(old, span))):
            was, now = old.data[span.start : span.end], new.data[span.start : span.end]
            size += len(was)
            different += sum(map(operator.ne, was, now))
    return different > size / 2


def _after_value(message: Message) -> bytes:
    """The line end after a JSON object. In msgpack, such bytes may be part of a value."""
    value = message.data.rstrip(b" \t\r\n")
    if not (value.endswith(b"}") and value.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")):
        return b""
    return message.data[len(value) :].lstrip(b" \t")


def _shape(message: Message, span: Span) -> Shape:
    return message.type.shape.at(message.view, span.path)


def _values(message: Message) -> list[Span]:
    """The spans of single values, among which a serialized one counts as a whole."""
    spans = message.type.grammar.spans(message.data)
    parents = {span.path[:depth] for span in spans for depth in range(len(span.path))}
    values, whole = [], None
    for span in spans:
        if whole is not None and span.path[: len(whole)] == whole:
            continue
        if span.path not in parents or _is_serialized(_shape(message, span)):
            values.append(span)
            whole = span.path
    return values


def _blanked(data: bytes, spans: list[Span]) -> bytes:
    blanked = bytearray(data)
    for span in spans:
        blanked[span.start : span.end] = bytes(span.end - span.start)
    return bytes(blanked)


def _mismatch(old: bytes, new: bytes) -> int | None:
    if old == new:
        return None
    shared = min(len(old), len(new))
    return next((offset for offset in range(shared) if old[offset] != new[offset]), shared)
