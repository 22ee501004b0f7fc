"""CBOR as a Construct field."""

from typing import Any

from ..base import Span
from ..serialized.base import EndFinder, Serialized
from .heads import MAP_STARTS, CborEnd


class Cbor(Serialized):
    """Any CBOR value. `schema` is one field, or the named fields of a map."""

    has_bin = True
    map_name = "a CBOR map"

    def __init__(self, *schema: Any) -> None:
        from . import reading, writing  # and so the library, only for those who use it

        super().__init__(*schema)
        self._decode, self._spans = reading.decode, reading.spans
        self._encode, self._edit = writing.encode, writing.edit
        self.has_verbatim_text = False  # a string may come in chunks
        if self.is_map:
            self.first_bytes = MAP_STARTS

    def load(self, data: bytes) -> Any:
        return self._decode(data)

    def dump(self, value: Any, force: bool) -> bytes:
        return self._encode(value)

    def rewrite(self, value: Any, was: Any, original: bytes, force: bool) -> bytes:
        return self._edit(value, was, original)

    def locate(self, data: bytes) -> list[Span]:
        return self._spans(data)

    def end_finder(self) -> EndFinder:
        return CborEnd()
