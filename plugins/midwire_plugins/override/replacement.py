"""`replace`: one run of bytes for another, wherever it occurs in a message."""

from contextlib import suppress
from typing import Any

from midwire import DecodeError, EncodeError, Message, UsageError, replaced_all, shapes, walk


class Replacement:
    """Unless it is forced, the lengths around what grew or shrank are mended."""

    def __init__(self, pairs: Any, *, force: bool) -> None:
        if not isinstance(pairs, dict) or not all(isinstance(new, str) for new in pairs.values()):
            raise UsageError('replace takes a table of text, as replace = { "old" = "hex:00ff" }')
        try:
            read = shapes.Bytes().read
            self.pairs = [(read(old), read(new)) for old, new in pairs.items()]
        except ValueError as error:
            raise UsageError(f"replace: {error}") from None
        if not all(old for old, _ in self.pairs):
            raise UsageError("replace cannot look for nothing")
        self._force = force

    def apply(self, message: Message) -> bool:
        before = message.data
        data = self._swapped(before)
        is_resized = any(len(old) != len(new) and old in before for old, new in self.pairs)
        if is_resized and not self._force and not message.error and not _is_whole(message, data):
            data = self._in_fields(message) or self._in_frame(message, data) or data
        message.data = data
        return data != before

    def _swapped(self, data: bytes) -> bytes:
        for old, new in self.pairs:
            data = data.replace(old, new)
        return data

    def _in_fields(self, message: Message) -> bytes | None:
        """As an edit of text and bytes fields, if that puts in the very bytes that were asked."""
        edits, growth = [], 0
        for path, value in walk(message.view):
            old = value
            if isinstance(value, str):
                with suppress(UnicodeError):
                    old = value.encode(errors="surrogateescape")
            if isinstance(old, bytes) and (new := self._swapped(old)) != old:
                edits.append((path, new if old is value else new.decode(errors="surrogateescape")))
                growth += len(new) - len(old)
        before, swapped = message.data, self._swapped(message.data)
        if not edits or growth != len(swapped) - len(before):
            return None
        with suppress(EncodeError):
            fields = replaced_all(message.view, edits)
            data = message.type.grammar.edit(fields, message.view, before)
            if all(data.count(new) >= swapped.count(new) for _, new in self.pairs if new):
                return data
        return None

    def _in_frame(self, message: Message, swapped: bytes) -> bytes | None:
        """With a new length for the message as a whole, if it has one."""
        grammar, before = message.type.grammar, message.data
        for length in grammar.lengths(before):
            if not length.path:
                with suppress(EncodeError):
                    size = length.value + len(swapped) - len(before)
                    return self._swapped(grammar.with_length(before, length, size))
        return None


def _is_whole(message: Message, data: bytes) -> bool:
    """Whether `data` reads as `message` did, with nothing left over."""
    grammar = message.type.grammar
    try:
        grammar.decode(data)
    except DecodeError:
        return False
    return grammar.notes(data) == grammar.notes(message.data)
