"""A format's value as the one field of a message."""

from typing import Any

from ..errors import EncodeError
from ..fields.paths import Fields
from ..fields.shapes import Record
from .base import Span
from .format import Format


class AsField(Format):
    """Like `Struct(name / format)`, but a message with bytes after the value does not decode."""

    is_map = True

    def __init__(self, name: str, format: Format) -> None:
        super().__init__()
        self._key, self._format = name, format
        self.shape = Record({name: format.shape})
        self.is_text, self.is_open_ended = format.is_text, format.is_open_ended
        self.has_verbatim_text = format.has_verbatim_text
        self.may_define = format.may_define

    def decode(self, data: bytes) -> Fields:
        return {self._key: self._format.decode(data)}

    def read(self, data: bytes | bytearray, start: int, end: int, more: bool) -> tuple[Any, int]:
        value, stop = self._format.read(data, start, end, more)
        return {self._key: value}, stop

    def encode(self, fields: Any, original: bytes | None = None, force: bool = False) -> bytes:
        return self._format.encode(self._value(fields, force), original, force)

    def edit(self, fields: Any, was: Fields, original: bytes, force: bool = False) -> bytes:
        return self._format.edit(self._value(fields, force), was[self._key], original, force)

    def spans(self, data: bytes) -> list[Span]:
        inner = [span._replace(path=(self._key, *span.path)) for span in self._format.spans(data)]
        return [Span((self._key,), 0, len(data)), *inner]

    def _value(self, fields: Any, force: bool) -> Any:
        if not force and list(fields) != [self._key]:
            raise EncodeError(f"its only field is {self._key}")
        return fields.get(self._key)
