"""Writing for a peer that uses msgpackr, spelled as the original wherever the value is the same.

Such a peer takes a plain map for a `Map` and not for an object, the bytes 40 to 7F for records and
not for numbers, and a 64-bit integer for a `BigInt`. So new values are written as it would.
"""

from typing import Any

from ...errors import EncodeError
from ...fields.paths import same
from ..references import Definitions
from ..serialized.patch import sources_of
from . import writing
from .headers import RECORD_IDS, read_header, write_header
from .records import BUNDLED, FIRST_TWO_BYTE_ID, Spelled, Structure, members

_SINGLE_BYTE_IDS = [bytes([id]) for id in reversed(RECORD_IDS)]  # msgpackr counts upwards
_SMALL_INTEGERS = range(-(1 << 31), 1 << 32)
_LARGEST_EXACT_FLOAT = 1 << 53


class RecordWriter:
    """`in_use` are the sender's definitions. Only those in `usable` may go without saying."""

    def __init__(
        self, original: bytes, in_use: Definitions, usable: Definitions, force: bool
    ) -> None:
        self._original, self._force = original, force
        self._uses_records = bool(in_use)
        self.defined = dict(usable)
        """What the peer is sure to know, so far."""
        self._spare_ids = _spare_ids(in_use)
        self._new_ids: dict[Structure, bytes] = {}
        self._out = bytearray()
        self._wide, self._narrow = bytearray(), bytearray()
        self._offset_at = 0
        """Where the offset of the bundle goes, once there is one."""

    def whole(self, value: Any, old: Spelled | None) -> bytes:
        """Raises EncodeError."""
        try:
            self._write(value, old)
        except RecursionError:
            raise EncodeError("the value is nested too deeply to write") from None
        out, at = self._out, self._offset_at
        if at:
            out[at : at + 4] = (len(out) - at).to_bytes(4)
            for bundle in self._wide, self._narrow:
                out += write_header("str", len(bundle)) + bundle
        return bytes(out)

    def _write(self, value: Any, old: Spelled | None) -> None:
        if isinstance(value, dict):
            self._dict(value, old if old and type(old.value) is dict else None)
        elif isinstance(value, list | tuple):
            self._list(list(value), old if old and type(old.value) is list else None)
        elif old and old.is_bundled and type(value) is str and _is_unicode(value):
            self._bundled(value)
        else:
            self._scalar(value, None if not old or old.parts or old.id or old.is_bundled else old)

    def _dict(self, value: dict[Any, Any], old: Spelled | None) -> None:
        olds = members(old) if old else {}
        is_record = bool(old.id) if old else self._uses_records
        if is_record and all(type(key) is str for key in value):
            self._record_header(tuple(value), old)
            for key, item in value.items():
                self._write(item, olds.get(key))
            return
        old = None if is_record else old
        old_keys = {repr(key.value): key for key in old.parts[::2]} if old else {}
        self._header("map", len(value), old)
        for key, item in value.items():
            self._write(key, old_keys.get(repr(key)))
            self._write(item, olds.get(key))

    def _record_header(self, keys: tuple[str, ...], old: Spelled | None) -> None:
        structure, old_keys = Structure.of(keys), None
        if old and keys == tuple(old.value):
            id, old_keys = old.id, old.keys
        else:
            spare = self._spare_ids[len(self._new_ids) % len(self._spare_ids)]
            id = self._new_ids.setdefault(structure, spare)
        is_reachable = len(id) == 1 or id[:1] + b"\0" in self.defined  # see `id_at`
        if self.defined.get(id) == structure and is_reachable and not old_keys:
            self._out += id
            return
        self.defined[id] = structure
        self._out += (b"\xd4\x72" if len(id) == 1 else b"\xd5\x72") + id
        self._list(list(keys), old_keys)

    def _list(self, items: list[Any], old: Spelled | None) -> None:
        self._header("array", len(items), old)
        olds = old.parts if old else []
        if len(olds) == len(items):
            sources: list[int | None] = list(range(len(items)))
        else:
            sources = sources_of(old.value if old else [], items)
        for item, source in zip(items, sources, strict=True):
            self._write(item, None if source is None else olds[source])

    def _header(self, kind: str, size: int, old: Spelled | None) -> None:
        width = read_header(self._original, old.start).width if old else 0
        self._out += write_header(kind, size, width)

    def _bundled(self, text: str) -> None:
        if not self._offset_at:
            self._offset_at = len(self._out) + 2
            self._out += b"\xd6\x62\0\0\0\0"
        self._out.append(BUNDLED)
        if text.isascii():
            self._narrow += text.encode()
            self._scalar(len(text), None)
        else:
            self._wide += text.encode()
            self._scalar(-(len(text.encode("utf-16-le")) // 2), None)

    def _scalar(self, value: Any, old: Spelled | None) -> None:
        raw = self._original[old.start : old.end] if old else None
        if old and raw and same(value, old.value):
            self._out += raw
            return
        was_big_int = raw is not None and raw[0] in b"\xcf\xd3"
        is_large = type(value) is int and value not in _SMALL_INTEGERS
        if is_large and not was_big_int and abs(value) <= _LARGEST_EXACT_FLOAT:
            value = float(value)
        data = writing.encode(value, raw, self._force)
        if self._uses_records and data[0] in RECORD_IDS:
            self._out.append(0xCC)
        self._out += data


def _spare_ids(in_use: Definitions) -> list[bytes]:
    """Any id will do, but one that the sender uses must be defined for it again afterwards."""
    ids = _SINGLE_BYTE_IDS
    if any(len(id) == 2 for id in in_use):
        ids = [id for id in ids if id[0] < FIRST_TWO_BYTE_ID]
    return sorted(ids, key=in_use.__contains__)


def _is_unicode(text: str) -> bool:
    return text.encode(errors="replace").decode() == text
