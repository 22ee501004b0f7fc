"""Reading what npm's msgpackr adds to msgpack: records and bundled strings.

https://github.com/kriszyp/msgpackr#record--object-structures

    D4 72 id [keys] values...        defines a record, and is one; id is 40 to 7F
    D5 72 id high [keys] values...   the same, with an id of two bytes
    id values...                     a record that was defined before, perhaps in an earlier message
    D6 62 offset value               from here, strings come from the two strings at that offset
    C8 size 62 offset ... value      the same, with the bundle before it inside the extension
    C1 length                        so many UTF-16 units of the second; if negative, of the first

None of these holds its values inside its own length, so a msgpack library cannot even skip one.
"""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...errors import DecodeError
from ..base import Span
from ..references import Definitions
from ..serialized.base import PastLimit
from .headers import RECORD_IDS, ValueHeader, read_header, unchecked_header
from .reading import MAX_DEPTH, bytes_left, scalar_at
from .values import dict_keys

MAX_VALUES = 500_000
MAX_KEY_TEXT = 1 << 20
"""In all the definitions of one direction, where a key counts for eight characters more."""
MAX_REPEATED_KEY_TEXT = 1 << 25
"""In one message. One byte can stand for all the keys of a record, and each is then shown."""

FIRST_BYTES = b"\xd4\xd5\xd6"
FIRST_TWO_BYTE_ID = 0x60
BUNDLED = 0xC1

_DEFINITION = re.compile(
    rb"(?:\xd4\x72[\x40-\x7f]|\xd5\x72[\x60-\x7f].)(?=[\x90-\x9f\xdc\xdd])", re.S
)
_BUNDLE = re.compile(rb"\xd6\x62|\xc8..\x62", re.S)
_SIGN = re.compile(rb"\xd4\x72[\x40-\x7f]|\xd5\x72[\x60-\x7f]|\xd6\x62\x00")


def has_sign(data: bytes) -> bool:
    """Whether `data` may define a record or bundle strings."""
    return (  # each test is far quicker than the next
        (0xD4 in data or 0xD6 in data or 0xD5 in data)
        and (b"\xd4\x72" in data or b"\xd6\x62" in data or b"\xd5\x72" in data)
        and _SIGN.search(data) is not None
    )


class Structure(NamedTuple):
    """What the bytes of an id stand for."""

    keys: tuple[str, ...]
    size: int

    @classmethod
    def of(cls, keys: tuple[str, ...]) -> "Structure":
        return cls(keys, sum(map(len, keys)) + 8 * len(keys))


@dataclass(slots=True)
class Spelled:
    """A value, and how it was written."""

    start: int
    end: int = 0
    value: Any = None
    parts: list["Spelled"] = field(default_factory=list)
    """An array's items, a map's keys and values in turn, or a record's values."""
    id: bytes = b""
    """Of a record."""
    keys: "Spelled | None" = None
    """Of a record that is defined here."""
    is_bundled: bool = False


class _Bundle:
    """One of the two strings. JavaScript counts in UTF-16 units."""

    def __init__(self, data: bytes, start: int) -> None:
        kind, size, _, self.place = read_header(data, start)
        if kind != "str":
            raise DecodeError("a bundle of strings should be here", offset=start)
        self.end = self.place + size
        text = data[self.place : self.end].decode(errors="surrogateescape")
        self._units, self._taken = text.encode("utf-16-le", "surrogatepass"), 0

    def take(self, length: int) -> str | None:
        units = self._units[self._taken : self._taken + 2 * length]
        self._taken += 2 * length
        text = units.decode("utf-16-le", "surrogatepass")
        self.place += len(text.encode(errors="replace"))
        return text if len(units) == 2 * length else None


class RecordReader:
    """Reads the one value that fills `data`, given the definitions that came before it."""

    def __init__(self, data: bytes, known: Definitions) -> None:
        self.defined: dict[bytes, Structure] = {}
        self.borrowed: dict[bytes, Structure] = {}
        self._data, self._known = data, known
        self._place = self._values = self._key_text = 0
        self._bundles: tuple[_Bundle, _Bundle] | None = None
        self._bundles_start = 0
        self._first_undefined: int | None = None

    @property
    def is_plain(self) -> bool:
        return not (self.defined or self.borrowed or self._bundles)

    def whole(self) -> Any:
        """Raises DecodeError."""
        try:
            value = self._value(0)
        finally:
            self._limit_definitions()
        if self._bundles and self._place == self._bundles_start:
            self._place = self._bundles[1].end
        elif self._bundles:
            raise DecodeError("the bundled strings do not follow the value", offset=self._place)
        if self._place == len(self._data):
            return value
        raise bytes_left(self._data, self._place, self._first_undefined or 0)

    def _value(self, depth: int) -> Any:
        data, start = self._data, self._place
        self._values += 1
        if depth > MAX_DEPTH:
            raise PastLimit(f"nested more than {MAX_DEPTH} deep", offset=start)
        if self._values > MAX_VALUES:
            raise PastLimit(f"more than {MAX_VALUES:,} values among records", offset=start)
        first = data[start] if start < len(data) else -1
        if 0 <= first < 0x40:
            self._place += 1
            return first
        if first in RECORD_IDS:
            return self._reference(depth)
        if 0xA0 <= first < 0xC0 and start + first - 0xA0 < len(data):  # short text, the commonest
            self._place += 1 + first - 0xA0
            return data[start + 1 : self._place].decode("utf-8", "surrogateescape")
        if first == BUNDLED and self._bundles:
            return self._bundled(self._bundles)[0]
        header = read_header(data, start)
        kind, size, _, self._place = header
        if kind == "array":
            return [self._value(depth + 1) for _ in range(size)]
        if kind == "map":
            return self._map(size, depth)
        self._place += size
        if kind == "ext":
            if _DEFINITION.match(data, start):
                return self._definition(data[header.body : self._place], depth)
            if _starts_bundle(data, start, header):
                return self._after_bundle_header(header, depth)
        return scalar_at(data, start, header)

    def _map(self, size: int, depth: int) -> dict[Any, Any]:
        start = self._place
        parts = [self._value(depth + 1) for _ in range(2 * size)]
        try:
            return dict(zip(dict_keys(parts[::2]), parts[1::2], strict=True))
        except TypeError:
            raise DecodeError("a map is used as a key", offset=start) from None

    def _reference(self, depth: int) -> Any:
        start = self._place
        id = id_at(self._data, start, self.defined, self._known)
        structure = self.defined.get(id) or self._known.get(id)
        if structure is None:  # msgpackr too takes it for a number
            if self._first_undefined is None:
                self._first_undefined = start
            self._place += 1
            return self._data[start]
        if id not in self.defined:
            self.borrowed[id] = structure
        if len(id) == 2 and (first_of_series := id[:1] + b"\0") not in self.defined:  # see `id_at`
            self.borrowed[first_of_series] = self._known[first_of_series]
        self._place += len(id)
        return self._record(id, structure, depth)

    def _definition(self, id: bytes, depth: int) -> dict[str, Any]:
        start = self._place
        keys = self._value(depth)
        if not all(type(key) is str for key in keys):
            raise DecodeError("the keys of a record should be text", offset=start)
        self.defined[id] = Structure.of(tuple(keys))
        return self._record(id, self.defined[id], depth)

    def _record(self, id: bytes, structure: Structure, depth: int) -> dict[str, Any]:
        self._key_text += structure.size
        if self._key_text > MAX_REPEATED_KEY_TEXT:
            raise PastLimit(f"its records repeat over {MAX_REPEATED_KEY_TEXT >> 20} MiB of keys")
        return {key: self._value(depth + 1) for key in structure.keys}

    def _after_bundle_header(self, header: ValueHeader, depth: int) -> Any:
        start = header.body + int.from_bytes(self._data[header.body : header.body + 4])
        if start < (self._bundles[1].end if self._bundles else self._place):
            raise DecodeError("a bundle of strings lies in what was read", offset=header.body)
        wide = _Bundle(self._data, start)
        self._bundles, self._bundles_start = (wide, _Bundle(self._data, wide.end)), start
        return self._bundled(self._bundles)[0]

    def _bundled(self, bundles: tuple[_Bundle, _Bundle]) -> tuple[str, int, int]:
        """The string, and where in its bundle it lies."""
        start = self._place
        header = read_header(self._data, start + 1)
        if header.kind not in ("fixint", "uint", "int"):
            raise DecodeError("the length of a bundled string should be here", offset=start + 1)
        length, self._place = scalar_at(self._data, start + 1, header), header.body + header.size
        bundle = bundles[1] if length > 0 else bundles[0]
        place, text = bundle.place, bundle.take(abs(length))
        if text is None:
            raise DecodeError("this string runs past the end of its bundle", offset=start)
        return text, place, min(bundle.place, bundle.end)

    def _limit_definitions(self) -> None:
        if not self.defined:
            return
        if sum(each.size for each in {**self._known, **self.defined}.values()) > MAX_KEY_TEXT:
            self.defined.clear()
            raise PastLimit(f"records are defined with over {MAX_KEY_TEXT >> 20} MiB of keys")


class SpellingReader(RecordReader):
    """Also keeps how each value was written, for an edit and for spans."""

    def __init__(self, data: bytes, known: Definitions) -> None:
        super().__init__(data, known)
        self._current = Spelled(0)

    def spelling(self) -> Spelled:
        """Raises DecodeError."""
        self.whole()
        return self._current.parts[0]

    def _value(self, depth: int) -> Any:
        outer, spelled = self._current, Spelled(self._place)
        outer.parts.append(spelled)
        self._current = spelled
        spelled.value = super()._value(depth)
        spelled.end = spelled.end or self._place
        self._current = outer
        return spelled.value

    def _record(self, id: bytes, structure: Structure, depth: int) -> dict[str, Any]:
        spelled = self._current
        spelled.id, spelled.keys = id, spelled.parts.pop() if spelled.parts else None
        record = super()._record(id, structure, depth)
        spelled.parts = list(dict(zip(structure.keys, spelled.parts, strict=True)).values())
        return record

    def _bundled(self, bundles: tuple[_Bundle, _Bundle]) -> tuple[str, int, int]:
        found = super()._bundled(bundles)
        self._current.is_bundled = True
        _, self._current.start, self._current.end = found
        return found


def members(spelled: Spelled) -> dict[Any, Spelled]:
    """The values inside, by key or index."""
    if spelled.id:
        return dict(zip(spelled.value, spelled.parts, strict=True))
    if type(spelled.value) is dict:
        keys = dict_keys([key.value for key in spelled.parts[::2]])
        return dict(zip(keys, spelled.parts[1::2], strict=True))
    return dict(enumerate(spelled.parts))


def spans_within(spelled: Spelled, path: tuple[Any, ...] = ()) -> list[Span]:
    """A bundled string lies in its bundle, outside its parent."""
    spans = []
    for step, member in members(spelled).items():
        spans.append(Span((*path, step), member.start, member.end))
        spans += spans_within(member, (*path, step))
    return spans


def id_at(data: bytes | bytearray, place: int, defined: Definitions, known: Definitions) -> bytes:
    """An id has a second byte if the first of its series was defined with one."""
    if data[place] < FIRST_TWO_BYTE_ID:
        return bytes(data[place : place + 1])
    first_of_series = bytes([data[place], 0])
    size = 2 if first_of_series in defined or first_of_series in known else 1
    return bytes(data[place : place + size])


def _starts_bundle(data: bytes | bytearray, start: int, header: ValueHeader) -> bool:
    end = header.body + header.size
    is_followed_by_string = end < len(data) and data[end] == BUNDLED
    return is_followed_by_string and header.size >= 4 and bool(_BUNDLE.match(data, start))


class RecordEnd:
    """Finds the end of a value in a stream, by counting the values that are still to come."""

    def __init__(self, known: Definitions) -> None:
        self._sizes = {id: len(structure.keys) for id, structure in known.items()}
        self._data = bytearray()
        self._place = self._steps = 0
        self._awaited = 1
        self._has_bundle = False

    def feed(self, chunk: bytes) -> int | None:
        self._data += chunk
        while self._awaited and self._steps <= 2 * MAX_VALUES:
            step = self._step() if self._place < len(self._data) else None
            if step is None:
                return None
            self._place, inside = step
            self._awaited += inside - 1
            self._steps += 1
        return self._place

    def _step(self) -> tuple[int, int] | None:
        """Where the next header ends, and how many values it announces. None if it is cut short."""
        data, start = self._data, self._place
        if data[start] == BUNDLED:
            return start + 1, int(self._has_bundle)
        if data[start] in RECORD_IDS:
            id = id_at(data, start, self._sizes, {})
            if len(id) == 1 and id + b"\0" in self._sizes:
                return None
            return start + len(id), self._sizes.get(id, 0)
        header = unchecked_header(data, start)
        kind, size, _, body = header
        if kind in ("array", "map"):
            return None if body > len(data) else (body, size if kind == "array" else 2 * size)
        end = body + size
        is_prefix = kind == "ext" and (_SIGN.match(data, start) or _BUNDLE.match(data, start))
        if end + bool(is_prefix) > len(data):
            return None
        if _DEFINITION.match(data, start):
            keys = unchecked_header(data, end)
            if keys.body > len(data):
                return None
            self._sizes[bytes(data[body:end])] = keys.size
            return keys.body, 2 * keys.size
        if _starts_bundle(data, start, header):
            # The last bundle follows the whole value, and any others lie inside these headers.
            inside, self._has_bundle = 1 if self._has_bundle else 3, True
            return end, inside
        return end, 0
