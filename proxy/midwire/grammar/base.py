"""The one interface between the engine and a message's grammar."""

from collections.abc import Callable, Sequence
from typing import IO, Any, NamedTuple

from construct import Construct

from ..errors import DecodeError, EncodeError
from ..fields.paths import Difference, FieldPath, Fields, replaced_all
from ..fields.shapes import Integer, Record, Shape


class Span(NamedTuple):
    """The bytes `start:end` of a message hold the field at `path`."""

    path: FieldPath
    start: int
    end: int


class Length(NamedTuple):
    """A length or count that is not a field: that of the field at `path`, or of the message."""

    path: FieldPath
    value: int
    shape: Integer
    number: int


class Grammar(Construct):  # type: ignore[misc]
    """A Construct for one whole message, framing included.

    `parse` and `build` work as on any Construct. The engine calls `decode` and `encode`, which
    they wrap: setting up Construct's stream and context costs more than most messages take to read.
    """

    shape: Shape = Record(open=True)
    has_verbatim_text = False
    """Whether all keys and text among the fields stand in the bytes, but for JSON's escapes."""
    own_words: Sequence[str] | None = None
    """Its keys and its names for numbers, if all other text among the fields is in the bytes."""
    has_one_spelling = False
    """Whether the fields alone should give the very bytes, as they do not in text."""
    may_define: Callable[[bytes], bool] | None = None
    """A quick test of a message, if one can define things for later ones: see `Glossary`."""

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

    def edit_and_decode(
        self, fields: Fields, was: Fields, original: bytes, changes: Sequence[Difference]
    ) -> tuple[bytes, Fields | None]:
        """`edit` with no force, and what its bytes decode to, if that is known with little work.

        `changes` are the differences from `was` to `fields`.
        """
        data = self.edit(fields, was, original)
        for path, old, new in changes:
            if not (_is_like_for_like(old, new) and self.keeps_scalar(was, path)):
                return data, None
        return data, replaced_all(was, [(path, new) for path, _, new in changes])

    def keeps_scalar(self, fields: Fields, path: FieldPath) -> bool:
        """Whether a flag, 64-bit integer or ASCII text that replaces its like reads back as it is.

        No other field may change with it, as a length or a checksum would.
        """
        return False

    def standalone(self, data: bytes) -> bytes:
        """`data`, with its own definition of all that it takes from earlier messages."""
        return data

    def may_hold_text(self, data: bytes, text: bytes) -> bool:
        """False only if no field of `data` can hold this ASCII text; a quick test."""
        return True

    def spans(self, data: bytes) -> list[Span]:
        """Where each field lies, parents first; of a bad message, those that could be read."""
        return []

    def salvage(self, data: bytes) -> dict[FieldPath, Any]:
        """Of a bad message, the values that could be read, if its bytes do not spell them."""
        return {}

    def notes(self, data: bytes) -> list[str]:
        """What a reader should know of a message that decodes, and its fields do not show."""
        return []

    def lengths(self, data: bytes) -> Sequence[Length]:
        """The lengths in a message that are not fields, as of `Prefixed` and of the framing."""
        return []

    def with_length(self, data: bytes, length: Length, value: int) -> bytes:
        """`data` with a false value for one of its `lengths`. Any checksum is still right."""
        raise NotImplementedError

    def __rtruediv__(self, name: str) -> Any:
        """`"name" / grammar`, as for any construct. This only gives the operator a type."""
        return super().__rtruediv__(name)

    def _parse(self, stream: IO[bytes], context: Any, path: str) -> Fields:
        return self.decode(stream.read())

    def _build(self, fields: Fields, stream: IO[bytes], context: Any, path: str) -> Fields:
        stream.write(self.encode(fields))
        return fields


def _is_like_for_like(old: Any, new: Any) -> bool:
    if type(old) is not type(new):
        return False
    if type(new) is str:
        return new.isascii()
    return type(new) in (bool, int) and new.bit_length() < 64


class Undecodable(Grammar):
    """The grammar of bytes that fit no other, for the stated reason."""

    def __init__(self, reason: str, field: str = "", offset: int = 0) -> None:
        super().__init__()
        self._complaint = (reason, field, offset)

    def decode(self, data: bytes) -> Fields:
        raise DecodeError(*self._complaint)

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        raise EncodeError("a message that does not decode has no fields; edit its bytes")
