"""CBOR as a Construct field."""

from typing import Any

from ..base import Span
from ..serialized.base import EndFinder, Serialized
from . import reading, writing
from .heads import MAP_STARTS, CborEnd


class Cbor(Serialized):
    """Any CBOR value. `schema` is one field, or the named fields of a map."""

    has_bin = True
    map_name = "a CBOR map"

    def __init__(self, *schema: Any) -> None:
        super().__init__(*schema)
        self.has_verbatim_text = False  # a string may come in chunks
        if self.is_map:
            self.first_bytes = MAP_STARTS

    def load(self, data: bytes) -> Any:
        return reading.decode(data)

    def dump(self, value: Any, force: bool) -> bytes:
        return writing.encode(value)

    def rewrite(self, value: Any, was: Any, original: bytes, force: bool) -> bytes:
        return writing.edit(value, was, original)

    def locate(self, data: bytes) -> list[Span]:
        return reading.spans(data)

    def end_finder(self) -> EndFinder:
        return CborEnd()
