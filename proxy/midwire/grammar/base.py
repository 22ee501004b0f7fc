"""The one interface between the engine and a message's grammar."""

from typing import IO, Any, NamedTuple

from construct import Construct

from ..errors import DecodeError, EncodeError
from ..fields.paths import FieldPath, Fields
from ..fields.shapes import Record, Shape


class Span(NamedTuple):
    """The bytes `start:end` of a message hold the field at `path`."""

    path: FieldPath
    start: int
    end: int


class Grammar(Construct):  # type: ignore[misc]
    """A Construct for one whole message, framing included.

    `parse` and `build` work as on any Construct. The engine calls `decode` and `encode`, which
    they wrap: setting up Construct's stream and context costs more than most messages take to read.
    """

    shape: Shape = Record(open=True)
    has_verbatim_text = False
    """Whether all keys and text among the fields stand in the bytes, but for JSON's escapes."""

    def decode(self, data: bytes) -> Fields:
        """The fields of `data`, as plain dicts, lists and scalars. Raises DecodeError."""
        raise NotImplementedError

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        """The bytes of `fields`, spelled as in `original` wherever the value is the same.

        With `force`, write whatever can be written: wrong types, missing and extra fields, false
        lengths. Raises EncodeError.
        """
        raise NotImplementedError

    def edit(self, fields: Fields, was: Fields, original: bytes, force: bool = False) -> bytes:
        """`encode`, for a caller that has already decoded `original` into `was`."""
        return self.encode(fields, original, force)

    def may_hold_text(self, data: bytes, text: bytes) -> bool:
        """False only if no field of `data` can hold this ASCII text; a quick test."""
        return True

    def spans(self, data: bytes) -> list[Span]:
        """Where each field lies, parents first; of a bad message, those that could be read."""
        return []

    def notes(self, data: bytes) -> list[str]:
        """What a reader should know of a message that decodes, and its fields do not show."""
        return []

    def _parse(self, stream: IO[bytes], context: Any, path: str) -> Fields:
        return self.decode(stream.read())

    def _build(self, fields: Fields, stream: IO[bytes], context: Any, path: str) -> Fields:
        stream.write(self.encode(fields))
        return fields


class Undecodable(Grammar):
    """The grammar of bytes that fit no other, for the stated reason."""

    def __init__(self, reason: str, field: str = "", offset: int = 0) -> None:
        super().__init__()
        self._complaint = (reason, field, offset)

    def decode(self, data: bytes) -> Fields:
        raise DecodeError(*self._complaint)

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        raise EncodeError("a message that does not decode has no fields; edit its bytes")
