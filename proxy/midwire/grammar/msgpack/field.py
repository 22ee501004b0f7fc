"""msgpack as a Construct field."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypedDict

import msgpack
import msgspec

from ...fields.paths import Fields
from ..base import Span
from ..serialized.base import EndFinder, Serialized
from . import reading, writing
from .headers import MAP_HEADERS


class MsgPack(Serialized):
    """Any msgpack value. `schema` is one field, or the named fields of a map."""

    has_bin = True
    map_name = "a msgpack map"

    def __init__(self, *schema: Any) -> None:
        super().__init__(*schema)
        if self.is_map:
            self.first_bytes = MAP_HEADERS

    def load(self, data: bytes) -> Any:
        return reading.decode(data)

    def dump(self, value: Any, force: bool) -> bytes:
        return writing.encode(value, None, force)

    def rewrite(self, value: Any, was: Any, original: bytes, force: bool) -> bytes:
        return writing.edit(value, was, original, force)

    def locate(self, data: bytes) -> list[Span]:
        return reading.spans(data)

    def may_hold_text(self, data: bytes, text: bytes) -> bool:
        is_there = data.find(text) >= 0
        return is_there or not self.has_verbatim_text or reading.may_hold_timestamp(data)

    def picker(self, *keys: str) -> Callable[[bytes], Fields]:
        decode_all, skim = super().picker(*keys), _skimmer(keys)
        if not self.has_verbatim_text:
            return decode_all

        def pick(data: bytes) -> Fields:
            try:
                fields: Fields = skim(data)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                return decode_all(data)
            return fields

        return pick

    def end_finder(self) -> EndFinder:
        return _MsgPackEnd()


@lru_cache(maxsize=64)
def _skimmer(keys: tuple[str, ...]) -> Callable[[bytes], Any]:
    """Reads these keys if they hold text or integers, and skips the rest without building it."""
    wanted: Any = TypedDict  # mypy takes only a literal for its keys
    entries = wanted("Picked", dict.fromkeys(keys, int | str | None), total=False)
    return msgspec.msgpack.Decoder(entries).decode


class _MsgPackEnd:
    def __init__(self) -> None:
        self._unpacker = msgpack.Unpacker(read_size=1024, max_buffer_size=0)
        self._fed = 0

    def feed(self, chunk: bytes) -> int | None:
        self._fed += len(chunk)
        try:
            self._unpacker.feed(chunk)
            self._unpacker.skip()
        except msgpack.OutOfData:
            return None
        except (ValueError, msgpack.UnpackException):
            return self._fed  # the decoder finds the fault, and says what it is
        size: int = self._unpacker.tell()
        return size
