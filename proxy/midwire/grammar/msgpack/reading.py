"""msgpack to values. The library does the work; a walk finds spans, and the place of a fault."""

import contextlib
import gc
import re
from collections.abc import Callable
from typing import Any

import msgpack
import msgspec

from ...errors import DecodeError
from ...fields.paths import FieldPath, format_path
from ..base import Span
from ..serialized.base import PastLimit
from .headers import ARRAY_HEADERS, MAP_HEADERS, RECORD_IDS, ValueHeader, read_header, write_header
from .values import DistinctKey, Ext, Timestamp, dict_keys

MAX_DEPTH = 100
MAX_CONTAINERS = 250_000
"""Or one for every three bytes, if that is more. An empty one takes sixty bytes in memory."""
MAX_WALKED = 10_000
"""How far the walk looks for a fault. It takes fifty times as long as the library."""

_NOT_CONTAINERS = bytes(set(range(256)) - set(MAP_HEADERS + ARRAY_HEADERS))
_TIMESTAMP_TYPE = re.compile(rb"\xff(?<=[\xd6\xd7\x04\x08\x0c]\xff)")
_NAME = re.compile(r".{0,8}|[a-z_]{,20}|[a-z]{,10}[A-Z][A-Za-z]{,8}")
_REFUSALS = (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError)
_CLASSES = frozenset([msgpack.Timestamp, Ext, Timestamp, DistinctKey])

_skip = msgspec.msgpack.Decoder(msgspec.Raw).decode
_cut: Callable[[bytes], list[Any]] = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode


def decode(data: bytes) -> Any:
    """The one value that fills `data`. Raises DecodeError."""
    containers = data.translate(None, _NOT_CONTAINERS)  # at most; text has such bytes too
    try:
        if 0xDC in containers or 0xDD in containers:
            _skip(data)  # the library makes room for all that an array claims, true or not
        return _unpack(data, len(containers))
    except _REFUSALS:
        return _Walk(data, MAX_WALKED).whole()


def may_hold_timestamp(data: bytes) -> bool:
    return 0xFF in data and bool(_TIMESTAMP_TYPE.search(data))


def children(container: bytes | memoryview) -> list[memoryview]:
    """The items of a well-formed array, or a map's keys and values in turn, still encoded."""
    kind, size, _, body = read_header(container, 0)
    count = 2 * size if kind == "map" else size
    return [memoryview(raw) for raw in _cut(write_header("array", count) + container[body:])]


def spans(data: bytes) -> list[Span]:
    """Where each value lies, header included, parents first; of bad bytes, up to the fault."""
    walk = _Walk(data, len(data))
    with contextlib.suppress(DecodeError):
        walk.whole()
    return walk.found[1:]


def _unpack(data: bytes, most_containers: int) -> Any:
    """Hooks cost a call for each container, so they are used only where they are needed."""
    if most_containers <= MAX_CONTAINERS or most_containers <= len(data) // 3:
        try:
            value = msgpack.unpackb(data, ext_hook=Ext, unicode_errors="surrogateescape")
        except ValueError:  # as for a key that is not text
            pass
        else:
            is_simple = most_containers <= MAX_DEPTH and not may_hold_timestamp(data)
            if is_simple or msgpack.Timestamp not in _types_within(value):
                return value
    hooks = _ContainerHooks(max(MAX_CONTAINERS, len(data) // 3))
    value = msgpack.unpackb(
        data,
        ext_hook=Ext,
        unicode_errors="surrogateescape",
        strict_map_key=False,
        list_hook=hooks.array,
        object_pairs_hook=hooks.map,
    )
    _types_within(value)  # for its check of the depth
    return _own(value)


class _ContainerHooks:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._count = 0

    def array(self, items: list[Any]) -> list[Any]:
        self._count += 1
        if self._count > self._limit:
            raise PastLimit(f"more than {self._limit:,} maps and arrays")
        return list(map(_own, items)) if msgpack.Timestamp in map(type, items) else items

    def map(self, pairs: Any) -> dict[Any, Any]:
        pairs = list(pairs)
        keys = [key for key, _ in pairs]
        if not {str, int}.issuperset(map(type, keys)):
            keys = dict_keys(list(map(_own, keys)))
        return dict(zip(keys, self.array([value for _, value in pairs]), strict=True))


def _own(value: Any) -> Any:
    if type(value) is msgpack.Timestamp:
        return Timestamp.at(value.seconds, value.nanoseconds)
    return value


def _types_within(value: Any) -> set[type]:
    """Those that are not scalars. Raises PastLimit if there are too many levels."""
    level = [value]
    found: set[type] = set()
    for depth in range(MAX_DEPTH + 1):
        if depth < MAX_DEPTH - 1:  # the collector leaves out scalars, and maps of only those
            level = list(filter(gc.is_tracked, level))
        types = set(map(type, level))
        found |= types
        if types & _CLASSES:  # through its class, an instance refers to everything
            level = [each for each in level if type(each) not in _CLASSES]
        level = gc.get_referents(*level)  # all their children, in one call to C
        if not level:
            return found
    raise PastLimit(f"nested more than {MAX_DEPTH} deep")


class _Walk:
    def __init__(self, data: bytes, most_values: int) -> None:
        self.found: list[Span] = []
        self._data = data
        self._most_values = most_values
        self._place = 0
        self._count = 0
        self._path: list[Any] = []

    def whole(self) -> Any:
        try:
            value = self._value(0)
        except DecodeError as error:
            raise type(error)(error.reason, _brief(tuple(self._path)), error.offset) from None
        if self._place < len(self._data):
            raise bytes_left(self._data, self._place, 0)
        return value

    def _value(self, depth: int) -> Any:
        data, start = self._data, self._place
        self._count += 1
        if depth > MAX_DEPTH:
            raise PastLimit(f"nested more than {MAX_DEPTH} deep", offset=start)
        if self._count > self._most_values and start < len(data):
            reason = f"malformed, and only {self._most_values:,} values of such are read"
            raise DecodeError(reason, offset=start)
        header = read_header(data, start)
        kind, size, _, self._place = header
        slot, path = len(self.found), tuple(self._path)
        self.found.append(Span(path, start, len(data)))
        value: Any
        if kind == "array":
            value = [self._child(index, depth) for index in range(size)]
        elif kind == "map":
            value = self._map(size, depth)
        else:
            value = scalar_at(data, start, header)
            self._place += size
        self.found[slot] = Span(path, start, self._place)
        return value

    def _map(self, size: int, depth: int) -> dict[Any, Any]:
        keys, values, slots = [], [], []
        for _ in range(size):
            slots.append(len(self.found))
            keys.append(self._key(depth))
            values.append(self._child(keys[-1], depth))
        if not {str, int}.issuperset(map(type, keys)):
            keys = dict_keys(keys)
            ends = [*slots[1:], len(self.found)]
            for key, first, end in zip(keys, slots, ends, strict=True):
                if isinstance(key, DistinctKey):
                    self._rename(range(first, end), key)
        return dict(zip(keys, values, strict=True))

    def _rename(self, slots: range, key: DistinctKey) -> None:
        """Only the whole map shows that a key must be told from another."""
        for slot in slots:
            path, start, end = self.found[slot]
            self.found[slot] = Span((*self._path, key, *path[len(self._path) + 1 :]), start, end)

    def _key(self, depth: int) -> Any:
        start, slot = self._place, len(self.found)
        try:
            key = self._value(depth + 1)
        finally:
            del self.found[slot:]
        try:
            return key if type(key) is str else dict_keys([key])[0]
        except TypeError:
            raise DecodeError("a map is used as a key", offset=start) from None

    def _child(self, step: Any, depth: int) -> Any:
        self._path.append(step)
        value = self._value(depth + 1)
        self._path.pop()
        return value


def bytes_left(data: bytes, end: int, suspect: int) -> DecodeError:
    """The value ended early. The byte at `suspect` may be why."""
    reason = f"{len(data) - end:,} bytes follow the msgpack value"
    if data[suspect] in RECORD_IDS:
        reason += f"; {data[suspect]:#x} may be a msgpackr record that was defined elsewhere"
    return DecodeError(reason, offset=end)


def scalar_at(data: bytes, start: int, header: ValueHeader) -> Any:
    body, end = header.body, header.body + header.size
    if header.kind == "str":
        return data[body:end].decode(errors="surrogateescape")
    try:
        return _own(msgpack.unpackb(data[start:end], ext_hook=Ext))
    except _REFUSALS:  # only a timestamp can be malformed
        return Ext(-1, data[body:end])


def _brief(path: FieldPath) -> str:
    """A false length can turn any text into a key, so only what looks like a name is quoted."""
    steps = [step if _NAME.fullmatch(str(step)) else "..." for step in path[:12]]
    return format_path(tuple(steps))
