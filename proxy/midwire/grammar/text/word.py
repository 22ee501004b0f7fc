"""One value that is written as text, among `Words` or by itself in a `Struct`."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from ...errors import DecodeError, EncodeError
from ...fields import shapes
from ...fields.paths import format_path
from ..base import Span
from ..format import Format, Truncated

# Bytes that are not text in the encoding become lone surrogates, and go back as they came.
KEEP_BYTES = "surrogateescape"
# A word that does not match may be the start of one, until a space or this many bytes have come.
_LONGEST_START = 256
_SPACE = re.compile(rb"\s")


class Word(Format):
    """Text without spaces. A new kind sets `pattern`, `expected`, `shape` and the two conversions.

    No pattern may have a group that captures.
    """

    pattern = r"[^ \r\n]*"
    lead = " "
    """The pattern of what stands before the word in a line. A new word gets one space."""
    until = r"(?= |\Z)"
    """A lookahead that says where the word may end in a line."""
    expected = "a word"
    """For the error `expected ...`."""
    shape: shapes.Shape = shapes.Text(forbidden=" \r\n")
    to_value: Callable[[str], Any] = str

    is_text = has_verbatim_text = True
    is_open_ended = False

    def to_text(self, value: Any) -> str:
        return str(value)

    def spell(self, value: Any, old: str | None, force: bool) -> str | None:
        """The text for `value`, in place of `old`; None if there is none that reads back as it.

        A value out of range is the sender's affair, and is spelled like any other.
        """
        if not self.shape.admits(value):
            return as_text(value) if force else None
        try:
            text = self.to_text(value)
        except (TypeError, ValueError, AttributeError, OverflowError):
            return None
        if force or (re.fullmatch(self.pattern, text) and self.to_value(text) == value):
            return text
        return None

    def inner_spans(self, text: str) -> list[Span]:
        """The places inside a word that holds fields of its own, counted in bytes."""
        return []

    def decode(self, data: bytes) -> Any:
        if not self._alone.fullmatch(data):
            raise DecodeError(f"expected {self.expected}")
        return self.to_value(data.decode(errors=KEEP_BYTES))

    def read(self, data: bytes | bytearray, start: int, end: int, more: bool) -> tuple[Any, int]:
        match = self._alone.match(data, start, end)
        if more and match and match.end() == end:
            raise Truncated(f"{self.expected} may go on")
        if match:
            return self.to_value(match[0].decode(errors=KEEP_BYTES)), match.end()
        if end - start < _LONGEST_START and not _SPACE.search(data, start, end):
            raise Truncated(f"expected {self.expected}")
        raise DecodeError(f"expected {self.expected}")

    def encode(self, fields: Any, original: bytes | None = None, force: bool = False) -> bytes:
        text = self.spell(fields, None, force)
        if text is None:
            raise refusal(self, self.shape, fields)
        return as_bytes(text, "utf-8", force)

    @cached_property
    def _alone(self) -> re.Pattern[bytes]:
        return re.compile(self.pattern.encode())


def refusal(word: Word, shape: shapes.Shape, value: Any, *name: str) -> EncodeError:
    """Why `value` cannot be written as `word`."""
    path, reason = next(shape.problems(value, name), (name, f"should be {word.expected}"))
    return EncodeError(f"{format_path(path) or 'it'} {reason}")


def as_text(value: Any) -> str:
    """A forced value of any type. Bytes go out as they are."""
    return value.decode("ascii", KEEP_BYTES) if isinstance(value, bytes) else str(value)


def as_bytes(text: str, encoding: str, force: bool) -> bytes:
    try:
        return text.encode(encoding, KEEP_BYTES)
    except UnicodeEncodeError as error:
        if not force:
            raise EncodeError(f"the text cannot be written in {encoding}: {error.reason}") from None
        return text.encode(encoding, "surrogatepass" if encoding == "utf-8" else "backslashreplace")
