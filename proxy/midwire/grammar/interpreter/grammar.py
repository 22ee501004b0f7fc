"""A tree of nodes, as the engine's `Grammar`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, cast

from ...errors import DecodeError, EncodeError
from ...fields.paths import ABSENT, Difference, FieldPath, Fields, same, unshared
from ...fields.shapes import Integer, Record
from ..base import Grammar, Length, Span
from ..internals import outermost_context
from .adapters import AdapterNode
from .choices import RecursionNode
from .derived import DerivedNode
from .formats import FormatNode
from .node import Node
from .reader import FAILURES, Match, MessageReader, Mismatch, explain
from .records import StructNode
from .verify import verify
from .writer import MessageWriter

_MOST_REMEMBERED = 4096
_MOST_NOTES = 3

_Placer = Callable[[int, int], tuple[int, int]]


class StructGrammar(Grammar):
    """`state` is what Construct's `parse` would be given as keyword arguments."""

    def __init__(self, root: Node, state: dict[str, Any]) -> None:
        super().__init__()
        self.root = root
        self.shape = root.shape() or Record()
        formats = [node.format for node in root.descendants() if isinstance(node, FormatNode)]
        self.has_one_spelling = not any(format.is_text for format in formats)
        unspelled = root.unspelled()
        self.has_verbatim_text = not unspelled
        if object not in unspelled:
            keys = [each.keys for each in root.descendants() if isinstance(each, StructNode)]
            self.own_words = [each for each in unspelled.union(*keys) if isinstance(each, str)]
        if not any(isinstance(node, RecursionNode) for node in root.descendants()):
            root.unwatch()  # a recursion reads one node in several places
        self.bind(state)

    def bind(self, state: dict[str, Any]) -> None:
        self._parsing = outermost_context(state, parsing=True)
        self._building = outermost_context(state, parsing=False)
        self._notes: dict[int, tuple[str, ...]] = {}
        """Of the latest messages, by the hash of their bytes, so that none is decoded twice."""

    def decode(self, data: bytes) -> Fields:
        reader = MessageReader(data)
        try:
            value = self.root.read(reader, self._parsing).plain
        except FAILURES as error:
            raise Mismatch.of(error, 0).as_decode_error() from None
        if reader.position < reader.end:
            reader.skip_to(reader.end)
        if len(self._notes) >= _MOST_REMEMBERED:
            self._notes.clear()
        self._notes[hash(data)] = _unread_notes(reader.unread) if reader.unread else ()
        return cast(Fields, None if value is ABSENT else value)

    def notes(self, data: bytes) -> list[str]:
        if hash(data) not in self._notes:
            with suppress(DecodeError):
                self.decode(data)
        return list(self._notes.get(hash(data), ()))

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        return self._encode(fields, None, original, force)[0]

    def edit(self, fields: Fields, was: Fields, original: bytes, force: bool = False) -> bytes:
        return self._encode(fields, was, original, force)[0]

    def edit_and_decode(
        self, fields: Fields, was: Fields, original: bytes, changes: Sequence[Difference]
    ) -> tuple[bytes, Fields | None]:
        return self._encode(fields, was, original, force=False)

    def spans(self, data: bytes) -> list[Span]:
        spans = []
        for path, match, place in self._all_read(data):
            if _is_field(match):
                spans.append(Span(path, *place(match.start, match.end)))
            for steps, start, end in match.node.inner_spans(match):
                spans.append(Span((*path, *steps), *place(match.start + start, match.start + end)))
        return spans

    def salvage(self, data: bytes) -> dict[FieldPath, Any]:
        """The values that were read before decoding stopped."""
        return {path: match.plain for path, match, _ in self._all_read(data) if _is_field(match)}

    def lengths(self, data: bytes) -> list[Length]:
        """The lengths in a message that are not fields, as of `Prefixed` and of the framing."""
        return [length for length, _ in _lengths(self._matches_if_any(data))]

    def with_length(self, data: bytes, length: Length, value: int) -> bytes:
        """`data` with a false value for one of its `lengths`. Any checksum is still right."""
        old = self._matches(data)
        match = list(_lengths(old))[length.number][1]
        return self._write(MessageWriter(True, {match: value}), old.plain, old)

    def _encode(
        self, fields: Fields, was: Fields | None, original: bytes | None, force: bool
    ) -> tuple[bytes, Fields | None]:
        """The bytes, and what they decoded to if they were checked."""
        old = self._matches_if_any(original, drops_elements=True)
        if old and original is not None:
            fields = _rebased(fields, was, old.plain)
            if same(old.plain, fields):
                return original, None
        writer = MessageWriter(force)
        data = self._write(writer, fields, old)
        if force:
            return data, None
        try:
            read = self.decode(data)
        except DecodeError as error:
            raise EncodeError(f"the message would no longer decode: {error}") from None
        verify(fields, read, old.plain if old else None, writer.tolerances)
        return data, read

    def _all_read(self, data: bytes) -> Iterator[tuple[FieldPath, Match, _Placer]]:
        """Every match; of a bad message, those before the fault."""
        try:
            found: list[tuple[FieldPath, Match]] = [((), self._matches(data))]
        except FAILURES as error:
            found = Mismatch.of(error, 0).read
        for path, top in found:
            yield from _walk(top, path)

    def _matches(self, data: bytes, drops_elements: bool = False) -> Match:
        reader = MessageReader(data)
        reader.keeps_matches, reader.drops_elements = True, drops_elements
        return self.root.read(reader, self._parsing)

    def _matches_if_any(self, data: bytes | None, drops_elements: bool = False) -> Match | None:
        try:
            return None if data is None else self._matches(data, drops_elements)
        except FAILURES:
            return None

    def _write(self, writer: MessageWriter, fields: Fields, old: Match | None) -> bytes:
        try:
            return writer.settle(lambda: self.root.write(writer, fields, old, self._building, ()))
        except EncodeError:
            raise
        except FAILURES as error:
            raise EncodeError(explain(error)) from None


def _rebased(new: Any, was: Any, again: Any) -> Any:
    """`new`, sharing with `again` all that it shares with `was`, a reading of the same bytes.

    What an edit left alone is then known by its identity, and need not be compared.
    """
    if new is was and type(again) is type(was):
        return again
    if type(new) is type(was) is type(again) is dict:
        return {key: _rebased(new[key], was.get(key), again.get(key)) for key in new}
    if type(new) is type(was) is type(again) is list and len(new) == len(was) == len(again):
        items = again.copy()
        for index in unshared(was, new):
            items[index] = _rebased(new[index], was[index], again[index])
        return items
    return new


def _is_field(match: Match) -> bool:
    return match.step is not None and match.plain is not ABSENT


def _unread_notes(unread: list[tuple[int, int]]) -> tuple[str, ...]:
    notes = [
        f"the grammar leaves {size:,} byte{'s' * (size != 1)} unread at byte {start}"
        for start, size in unread[:_MOST_NOTES]
    ]
    if len(unread) > _MOST_NOTES:
        notes[-1] += f", and more in {len(unread) - _MOST_NOTES:,} other places"
    return tuple(notes)


def _walk(top: Match, top_path: FieldPath) -> Iterator[tuple[FieldPath, Match, _Placer]]:
    """Every match, parents first, with what turns its offsets into the message's.

    Those inside an adapter's value have no path, and are left out.
    """
    waiting: list[tuple[FieldPath, Match, _Placer]] = [(top_path, top, lambda *span: span)]
    while waiting:
        path, match, place = waiting.pop()
        if match.step is not None:
            path = (*path, match.step)
        yield path, match, place
        for part in reversed(match.parts):
            if isinstance(match.node, AdapterNode) and isinstance(part.plain, dict | list):
                continue
            inner = place if part.data is match.data else _placer_inside(match, place)
            waiting.append((path, part, inner))


def _placer_inside(match: Match, outer: _Placer) -> _Placer:
    return lambda start, end: outer(*match.node.place(match, start, end))


def _lengths(top: Match | None) -> Iterator[tuple[Length, Match]]:
    if top is None:
        return
    numbers = count()
    for path, match, _ in _walk(top, ()):
        for part in match.parts:
            is_unseen = (
                type(part.node) is DerivedNode and part.step is None and len(match.parts) > 1
            )
            if is_unseen and isinstance(shape := part.node.shape(), Integer):
                yield Length(path, part.plain, shape, next(numbers)), part
