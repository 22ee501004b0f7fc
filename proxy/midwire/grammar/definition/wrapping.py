"""What a message has around the value that its construct reads."""

from collections.abc import Sequence
from typing import Any

from ...errors import DecodeError, EncodeError
from ...fields.paths import Difference, FieldPath, Fields
from ..base import Grammar, Length, Span
from ..terminator import Terminator


class WholeMessage(Grammar):
    """`inner` as a record, and then its `ending`, if the framing cut it at a `terminator`.

    A new message gets its `label`: the path of the field that names it, and that field's value.
    """

    def __init__(
        self,
        inner: Grammar,
        ending: bytes,
        terminator: bytes,
        label: tuple[FieldPath, Any] | None,
        *,
        is_text_frame: bool,
    ) -> None:
        super().__init__()
        self._inner, self._ending, self._label = inner, ending, label
        self._is_text_frame = is_text_frame
        self._terminator = Terminator([terminator]) if ending else None
        self.shape, self.has_verbatim_text = inner.shape, inner.has_verbatim_text
        self.has_one_spelling, self.own_words = inner.has_one_spelling, inner.own_words

    def decode(self, data: bytes) -> Fields:
        fields = self._inner.decode(data.removesuffix(self._ending))
        if type(fields) is not dict:
            raise DecodeError("not an object")
        return fields

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        if original is not None:
            original = original.removesuffix(self._ending)
        elif self._label:
            fields = _labelled(fields, *self._label)
        return self._ended(self._inner.encode(fields, original, force), force)

    def edit(self, fields: Fields, was: Fields, original: bytes, force: bool = False) -> bytes:
        body = self._inner.edit(fields, was, original.removesuffix(self._ending), force)
        return self._ended(body, force)

    def edit_and_decode(
        self, fields: Fields, was: Fields, original: bytes, changes: Sequence[Difference]
    ) -> tuple[bytes, Fields | None]:
        original = original.removesuffix(self._ending)
        body, read = self._inner.edit_and_decode(fields, was, original, changes)
        return self._ended(body, force=False), read if type(read) is dict else None

    def may_hold_text(self, data: bytes, text: bytes) -> bool:
        return self._inner.may_hold_text(data, text)

    def spans(self, data: bytes) -> list[Span]:
        return self._inner.spans(data.removesuffix(self._ending))

    def salvage(self, data: bytes) -> dict[FieldPath, Any]:
        return self._inner.salvage(data.removesuffix(self._ending))

    def notes(self, data: bytes) -> list[str]:
        return self._inner.notes(data.removesuffix(self._ending))

    def lengths(self, data: bytes) -> Sequence[Length]:
        return self._inner.lengths(data.removesuffix(self._ending))

    def with_length(self, data: bytes, length: Length, value: int) -> bytes:
        body = data.removesuffix(self._ending)
        return self._inner.with_length(body, length, value) + self._ending

    def _ended(self, body: bytes, force: bool) -> bytes:
        if not force:
            if self._terminator:
                self._terminator.refuse_inside(body)
            if self._is_text_frame and first_bad_byte(body) is not None:
                raise EncodeError("a text message must be UTF-8")
        return body + self._ending


def first_bad_byte(text: bytes) -> int | None:
    """Where `text` stops being UTF-8, if it does."""
    try:
        text.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None


def _labelled(fields: Any, path: FieldPath, label: Any) -> Any:
    """A new message says its name, unless its fields do already."""
    if not isinstance(fields, dict):
        return fields
    key = path[0]
    if len(path) == 1:
        return fields if key in fields else {key: label, **fields}
    return {**fields, key: _labelled(fields.get(key, {}), path[1:], label)}
