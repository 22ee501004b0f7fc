"""msgpack as a Construct field, with what msgpackr adds to it."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, TypedDict

import msgpack
import msgspec

from ...errors import DecodeError
from ...fields.paths import Fields
from ..base import Span
from ..references import Definitions, Glossary, open_glossary
from ..serialized.base import EndFinder, Serialized
from . import reading, records, writing
from .headers import MAP_HEADERS
from .record_writing import RecordWriter

_TO_RESTATE = "(to restate)"


class MsgPack(Serialized):
    """Any msgpack value. `schema` is one field, or the named fields of a map."""

    has_bin = True
    map_name = "a msgpack map"
    may_define = staticmethod(records.has_sign)

    def __init__(self, *schema: Any) -> None:
        super().__init__(*schema)
        if self.is_map:
            self.first_bytes = MAP_HEADERS + records.FIRST_BYTES

    def load(self, data: bytes) -> Any:
        glossary = open_glossary()
        if not (glossary and glossary.known):
            try:
                return reading.decode(data)  # a definition or a bundle is never valid msgpack
            except DecodeError:
                if not records.has_sign(data):
                    raise
        return self._load_with_records(data, glossary or Glossary({}))

    def _load_with_records(self, data: bytes, glossary: Glossary) -> Any:
        reader = records.RecordReader(data, glossary.before(data))
        try:
            value = reader.whole()
        except DecodeError:
            with suppress(DecodeError):
                return reading.decode(data)  # a peer may send plain msgpack too
            glossary.note(reader.defined, {})  # msgpackr too keeps what came before the fault
            raise
        finally:
            glossary.is_needed |= not reader.is_plain
        glossary.note(reader.defined, reader.borrowed)
        glossary.recent.append(data)
        glossary.restaters[data] = partial(self.rewrite, value, value, data, False)
        if glossary.receiver is None or reader.borrowed.items() <= glossary.receiver.items():
            return value
        return _marked_as_changed(value)

    def dump(self, value: Any, force: bool) -> bytes:
        glossary = open_glossary()
        if glossary:
            return RecordWriter(b"", glossary.known, {}, force).whole(value, None)
        return writing.encode(value, None, force)

    def rewrite(self, value: Any, was: Any, original: bytes, force: bool) -> bytes:
        found = _spelling_with_records(original)
        if found is None:
            return writing.edit(value, was, original, force)
        reader, old = found
        # A peer may forget definitions after each message, unless this one relies on them.
        usable, glossary = reader.borrowed, open_glossary()
        if glossary and glossary.receiver is not None:
            usable = dict(usable.items() & glossary.receiver.items())
        known = _known_before(original)
        writer = RecordWriter(original, {**known, **reader.defined}, usable, force)
        data = writer.whole(value, old)
        if glossary:
            glossary.same_place(data, original)
            glossary.defined.update(writer.defined)
        return data

    def locate(self, data: bytes) -> list[Span]:
        found = _spelling_with_records(data)
        return records.spans_within(found[1]) if found else reading.spans(data)

    def read(self, data: bytes | bytearray, start: int, end: int, more: bool) -> tuple[Any, int]:
        glossary = open_glossary()
        for value in glossary.recent if glossary else ():
            if data.startswith(value, start, end):  # it may since have redefined its own records
                return self.decode(value), start + len(value)
        return super().read(data, start, end, more)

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
        glossary = open_glossary()
        return records.RecordEnd(glossary.known) if glossary and glossary.known else _MsgPackEnd()


def _known_before(data: bytes) -> Definitions:
    glossary = open_glossary()
    return glossary.before(data) if glossary else {}


def _spelling_with_records(data: bytes) -> tuple[records.RecordReader, records.Spelled] | None:
    """None for plain msgpack from a peer that has sent nothing else."""
    is_from_msgpackr = open_glossary() is not None
    if is_from_msgpackr or records.has_sign(data):
        reader = records.SpellingReader(data, _known_before(data))
        with suppress(DecodeError):
            spelled = reader.spelling()
            if is_from_msgpackr or not reader.is_plain:
                return reader, spelled
    return None


def _marked_as_changed(value: Any) -> Any:
    """A Struct keeps the bytes of a field that is the same as was read, so this must differ."""
    return {**value, _TO_RESTATE: None} if type(value) is dict else [*value, _TO_RESTATE]


@lru_cache(maxsize=64)
def _skimmer(keys: tuple[str, ...]) -> Callable[[bytes], Any]:
    """Reads these keys if they hold text or integers, and skips the rest without building it."""
    wanted: Any = TypedDict  # mypy takes only a literal for its keys
    entries = wanted("Picked", dict.fromkeys(keys, int | str | None), total=False)
    return msgspec.msgpack.Decoder(entries).decode


class _MsgPackEnd:
    def __init__(self) -> None:
        self._unpacker = msgpack.Unpacker(read_size=1024, max_buffer_size=0)
        self._chunks: list[bytes] = []
        self._among_records: EndFinder | None = None

    def feed(self, chunk: bytes) -> int | None:
        if self._among_records:
            return self._among_records.feed(chunk)
        self._chunks.append(chunk)
        size = self._plain_size(chunk)
        if size is None:
            return None
        # The library takes the start of a record or a bundle for a whole value, and ends early.
        fed = b"".join(self._chunks)
        if not records.has_sign(fed[:size]):
            return size
        self._chunks, self._among_records = [], records.RecordEnd({})
        return self._among_records.feed(fed)

    def _plain_size(self, chunk: bytes) -> int | None:
        try:
            self._unpacker.feed(chunk)
            self._unpacker.skip()
        except msgpack.OutOfData:
            return None
        except (ValueError, msgpack.UnpackException):
            return sum(map(len, self._chunks))  # the decoder finds the fault, and says what it is
        size: int = self._unpacker.tell()
        return size
