"""Fields to bytes, spelled as in the original wherever they are the same.

A message is a series of records, and an edit replaces those of the fields that changed. The rest
keep their bytes and their order, known to the schema or not. A new message is an edit of an empty
one, and a new field goes where Google's runtimes put it: before the first with a higher number.
"""

import operator
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...errors import EncodeError, suggest
from ...fields.paths import ABSENT, FieldPath, Fields, format_path, same
from ..serialized.patch import sources_of
from ..varint import write_varint
from .guessing import Guesses
from .layout import NO_SCHEMA, Cardinality, FieldLayout, MessageLayout, number_in
from .reading import ProtobufReader
from .scalars import SCALARS, UNCHECKED_STRING, ScalarType
from .wire import (
    END_GROUP,
    FIXED32,
    FIXED64,
    GROUP,
    LENGTH,
    MAX_NUMBER,
    VARINT,
    WireRecord,
    packed_items,
    read_runs,
    write_tag,
)

_BY_VALUE = {
    int: {VARINT: "int64", FIXED32: "fixed32", FIXED64: "fixed64"},
    bool: {VARINT: "bool"},
    float: {FIXED64: "double", FIXED32: "float"},
    str: {LENGTH: "string"},
    bytes: {LENGTH: "bytes"},
}
"""The types that a value may have on the wire when no schema says, the usual one first."""
_BITS = {VARINT: 64, FIXED32: 32, FIXED64: 64}


class _Spelling(NamedTuple):
    """A record in its parts. A number in a packed list has only a `value`."""

    wire_type: int
    tag: bytes = b""
    length: bytes = b""
    value: bytes = b""
    closing: bytes = b""

    @classmethod
    def of(cls, data: bytes, record: WireRecord) -> "_Spelling":
        _, wire_type, start, tag_end, value_start, value_end, end = record[:7]
        tag, length = data[start:tag_end], data[tag_end:value_start]
        return cls(wire_type, tag, length, data[value_start:value_end], data[value_end:end])

    @classmethod
    def new(cls, number: int, wire_type: int) -> "_Spelling":
        closing = write_tag(number, END_GROUP) if wire_type == GROUP else b""
        return cls(wire_type, write_tag(number, wire_type), closing=closing)

    def holding(self, value: bytes) -> bytes:
        if self.wire_type == LENGTH:
            return self.tag + write_varint(len(value), self.length) + value
        return self.tag + value + self.closing


class ProtobufWriter:
    """With `force`, a value of the wrong type gets the wire type that suits it."""

    def __init__(self, force: bool) -> None:
        self._force = force

    def write(
        self, layout: MessageLayout, new: Any, was: Fields, data: bytes, path: FieldPath = ()
    ) -> bytes:
        """The message `data`, which decodes as `was`, with the fields `new`. Raises EncodeError."""
        if not isinstance(new, dict):
            raise _refusal(path, "should be a record")
        new = self._one_of_each_oneof(layout, new, was, path)
        changed = [
            key for key in was | new if not _same(was.get(key, ABSENT), new.get(key, ABSENT))
        ]
        if not self._force:
            _check_required(layout, new, was if data or was else layout.by_name, path)
        if not changed:
            return data

        numbers = {key: self._number_for(layout, key, path) for key in changed}
        records = read_runs(data, set(numbers.values()))
        places = defaultdict(list)
        for index, record in enumerate(records):
            places[layout.key_of(record)].append(index)
        pieces = [data[record.start : record.end] for record in records]
        added = []
        for key in changed:
            field, number = layout.by_name.get(key), numbers[key]
            if field and field.rivals:
                for index in _overridden(field, places, new, was):
                    pieces[index] = b""
            own = [index for index in places[key] if pieces[index]]
            old = _Stored(data, [records[index] for index in own], was.get(key, ABSENT))
            written = self._field(field, number, new.get(key, ABSENT), old, (*path, key))
            for index, piece in zip(own, written, strict=False):
                pieces[index] = piece
            if not own:
                has_rival = field is not None and any(name in new for name in field.rivals)
                added.append((number, has_rival, written[0]))
        return _merged(records, pieces, added)

    def _field(
        self, field: FieldLayout | None, number: int, new: Any, old: "_Stored", path: FieldPath
    ) -> list[bytes]:
        """What takes the place of each old record; or, if there were none, all that is new."""
        written = [b""] * max(1, len(old.records))
        if new is ABSENT:
            return written
        if field is None or (field.is_list and isinstance(new, list | tuple)):
            return self._list(field, number, new, old, path)
        if field.cardinality is Cardinality.MAP and isinstance(new, dict):
            return self._map(field, new, old, path)
        if field.is_list or field.cardinality is Cardinality.MAP:
            if not self._force:
                raise _refusal(path, "should be a list" if field.is_list else "should be a map")
            written[-1] = self._untyped(number, new, None, ABSENT, path)
            return written

        spellings = [_Spelling.of(old.data, record) for record in old.records]
        last = spellings[-1] if spellings else None
        if last and field.message:  # its records merge
            last = last._replace(value=b"".join(each.value for each in spellings))
        written[-1] = self._typed(field, new, last, old.value, path)
        if field.scalar and not self._force and _is_left_out(field, field.scalar, written[-1]):
            written[-1] = b""
        return written

    def _list(
        self, field: FieldLayout | None, number: int, new: Any, old: "_Stored", path: FieldPath
    ) -> list[bytes]:
        """An item stays in the record that it came in, and a new one joins its neighbour."""
        is_list = isinstance(new, list | tuple)
        items = list(new) if is_list else [new]
        had = old.value if isinstance(old.value, list) else [old.value]
        homes, stored = old.items(field)
        sources = _sources(had if stored else [], items)
        contents: list[list[_Spelling | bytes]] = [[] for _ in range(max(1, len(old.records)))]
        home = 0
        for index, (item, source) in enumerate(zip(items, sources, strict=True)):
            place = (*path, index) if is_list else path
            if source is None:
                contents[home].append(self._item(field, number, item, None, ABSENT, place))
                continue
            home = max(home, homes[source])
            if not _same(had[source], item):
                spelling = old.spelling(stored[source])
                contents[home].append(self._item(field, number, item, spelling, had[source], place))
            else:
                contents[home].append(old.unchanged(stored[source]))
        if not (field and field.may_be_packed):
            return [b"".join(each) for each in contents]  # type: ignore[arg-type]
        forms = [_Spelling.of(old.data, record) for record in old.records]
        wire_type = LENGTH if field.cardinality is Cardinality.PACKED else field.wire_type
        forms = forms or [_Spelling.new(number, wire_type)]
        return [_numbers(form, each) for form, each in zip(forms, contents, strict=True)]

    def _item(
        self,
        field: FieldLayout | None,
        number: int,
        new: Any,
        old: _Spelling | None,
        was: Any,
        path: FieldPath,
    ) -> _Spelling | bytes:
        """A whole record; or a bare number, whose record may be a packed one."""
        if field is None:
            return self._untyped(number, new, old, was, path)
        if field.scalar and field.may_be_packed:
            value = self._scalar(field.scalar, new, old.value if old else b"", path)
            if value is not None:
                return _Spelling(field.wire_type, value=value)
            old = None
        return self._typed(field, new, old, was, path)

    def _map(
        self, field: FieldLayout, new: dict[Any, Any], old: "_Stored", path: FieldPath
    ) -> list[bytes]:
        assert field.message
        entry, written = field.message, [b""] * max(1, len(old.records))
        reader = ProtobufReader(old.data, Guesses())
        entries = [reader.read(entry, each.value_start, each.value_end, 0) for each in old.records]
        last_place = {each["key"]: index for index, each in enumerate(entries)}
        new = {self._key(entry, key, path): value for key, value in new.items()}
        for index, (record, fields) in enumerate(zip(old.records, entries, strict=True)):
            key = fields["key"]
            if key in new and _same(old.value[key], new[key]):
                written[index] = old.data[record.start : record.end]
            elif key in new and index == last_place[key]:
                was = fields | {"value": old.value[key]}
                spelling = _Spelling.of(old.data, record)
                edited = was | {"value": new[key]}
                written[index] = self._typed(field, edited, spelling, was, (*path, key))
        written[-1] += b"".join(
            self._typed(field, {"key": key, "value": value}, None, ABSENT, (*path, key))
            for key, value in new.items()
            if key not in last_place
        )
        return written

    def _key(self, entry: MessageLayout, key: Any, path: FieldPath) -> Any:
        """JSON and TOML spell every key as text."""
        shape = entry.shapes["key"]
        try:
            return shape.read(key) if isinstance(key, str) else key
        except ValueError:
            if self._force:
                return key
            raise _refusal(path, f"takes keys that are {shape.describe()}") from None

    def _typed(
        self, field: FieldLayout, new: Any, old: _Spelling | None, was: Any, path: FieldPath
    ) -> bytes:
        """One record of a declared field."""
        spelling = old or _Spelling.new(field.number, field.wire_type)
        value: bytes | None = None
        if field.scalar:
            value = self._scalar(field.scalar, new, spelling.value, path)
        elif field.message and (isinstance(new, dict) or not self._force):
            value = self.write(field.message, new, was if old else {}, spelling.value, path)
        if value is None:
            return self._untyped(field.number, new, None, ABSENT, path)
        return spelling.holding(value)

    def _scalar(self, scalar: ScalarType, new: Any, old: bytes, path: FieldPath) -> bytes | None:
        """None if it is forced, and not of this type."""
        shape = scalar.shape
        is_enum_number = not shape.types and SCALARS["int32"].shape.fits(new)
        is_lenient = self._force or scalar is UNCHECKED_STRING
        if shape.fits(new) or is_enum_number or (is_lenient and shape.admits(new)):
            try:
                stored = scalar.store(new)
                return write_varint(stored, old) if scalar.wire_type == VARINT else bytes(stored)
            except (LookupError, TypeError, OverflowError, struct.error):
                pass
        if self._force:
            return None
        raise _refusal(path, "is too large" if shape.fits(new) else f"should be {shape.describe()}")

    def _untyped(
        self, number: int, new: Any, old: _Spelling | None, was: Any, path: FieldPath
    ) -> bytes:
        """One record whose type only its value tells, and the record that it replaces."""
        if isinstance(new, list | tuple):
            if not self._force:
                raise _refusal(path, "cannot be a list inside a list")
            return b"".join(self._untyped(number, item, None, ABSENT, path) for item in new)
        if new is None and self._force:
            return _Spelling.new(number, GROUP).holding(b"")
        forms = {LENGTH: "", GROUP: ""} if isinstance(new, dict) else _BY_VALUE.get(type(new))
        if forms is None:
            raise _refusal(path, f"cannot be {type(new).__name__} in protobuf")
        if old and old.wire_type not in forms and not self._force:
            raise _refusal(path, "would get another wire type")
        if old is None or old.wire_type not in forms:
            old, was = _Spelling.new(number, next(iter(forms))), ABSENT
        if isinstance(new, dict):
            was, data = (was, old.value) if isinstance(was, dict) else ({}, b"")
            return old.holding(self.write(NO_SCHEMA, new, was, data, path))
        if type(new) is int and not self._force:
            bits = _BITS[old.wire_type]
            if not -(2 ** (bits - 1)) <= new < 2**bits:
                raise _refusal(path, f"does not fit in {bits} bits")
        try:
            stored = SCALARS[forms[old.wire_type]].store(new)
        except OverflowError:
            raise _refusal(path, "is too large") from None
        return old.holding(write_varint(stored, old.value) if old.wire_type == VARINT else stored)

    def _number_for(self, layout: MessageLayout, key: Any, path: FieldPath) -> int:
        if key in layout.by_name:
            return layout.by_name[key].number
        number = number_in(str(key).removesuffix("_"))
        if number is None and not self._force:
            hint = suggest(str(key), layout.by_name) if layout.by_name else "write f1, f2, ..."
            raise _refusal((*path, key), f"is not a field; {hint}")
        return number or MAX_NUMBER

    def _one_of_each_oneof(
        self, layout: MessageLayout, new: Fields, was: Fields, path: FieldPath
    ) -> Fields:
        """To set a member clears the one that was set."""
        if self._force:
            return new
        for oneof in layout.oneofs:
            members = [field.name for field in oneof if field.name in new]
            fresh = [name for name in members if name not in was]
            if len(fresh) > 1:
                raise _refusal(path, f"can have only one of {' and '.join(fresh)}")
            if len(members) > 1:
                new = {key: new[key] for key in new if key in fresh or key not in members}
        return new


class _Stored(NamedTuple):
    """The records of one field in the message `data`, and what they decode to."""

    data: bytes
    records: Sequence[WireRecord]
    value: Any

    def items(self, field: FieldLayout | None) -> tuple[list[int], list[WireRecord]]:
        """For each item of a list, the index of its record, and where it lies itself."""
        if not (field and field.may_be_packed):
            return list(range(len(self.records))), list(self.records)
        homes, items = [], []
        for home, record in enumerate(self.records):
            extents = [(record.value_start, record.value_end)]
            if record.wire_type == LENGTH:
                extents = packed_items(self.data, record, field.wire_type)
            homes += [home] * len(extents)
            for start, end in extents:
                items.append(WireRecord(0, field.wire_type, start, start, start, end, end))
        return homes, items

    def spelling(self, item: WireRecord) -> _Spelling:
        return _Spelling.of(self.data, item)

    def unchanged(self, item: WireRecord) -> _Spelling | bytes:
        stored = self.data[item.start : item.end]
        return _Spelling(item.wire_type, value=stored) if item.start == item.tag_end else stored


def _same(old: Any, new: Any) -> bool:
    """Python's own comparison is quick, and finds nearly every difference."""
    if old is new:
        return True
    if isinstance(old, dict | list) and old != new:
        return False
    return same(old, new)


def _sources(had: list[Any], items: list[Any]) -> Sequence[int | None]:
    """The old index of each item. An edit in place shares the other items with the old list."""
    if len(had) == len(items) and sum(map(operator.is_not, had, items)) <= 1:
        return range(len(had))
    return sources_of(had, items)


def _numbers(form: _Spelling, items: list[_Spelling | bytes]) -> bytes:
    """Numbers in the form of one record, packed or not. Forced items of other types follow."""
    numbers = [item.value for item in items if isinstance(item, _Spelling)]
    others = b"".join(item for item in items if isinstance(item, bytes))
    if form.wire_type == LENGTH and numbers:
        return form.holding(b"".join(numbers)) + others
    return b"".join(map(form.holding, numbers)) + others


def _is_left_out(field: FieldLayout, scalar: ScalarType, record: bytes) -> bool:
    """Whether it is the zero that proto3 does not send. A padded one stays, to keep its width."""
    if field.cardinality is not Cardinality.IMPLICIT:
        return False
    zero = scalar.store(scalar.zero)
    value = write_varint(zero) if scalar.wire_type == VARINT else zero
    return record == _Spelling.new(field.number, field.wire_type).holding(value)


def _overridden(
    field: FieldLayout, places: dict[str, list[int]], new: Fields, was: Fields
) -> Iterator[int]:
    """The records of a oneof that a later member made void, and that an edit must not revive."""
    rivals = [index for name in field.rivals for index in places[name]]
    if field.name in was:
        yield from (index for name in field.rivals if name not in new for index in places[name])
        last_rival = max(rivals, default=-1)
        yield from (index for index in places[field.name] if index < last_rival)
    else:
        yield from places[field.name]


def _merged(
    records: list[WireRecord], pieces: list[bytes], added: list[tuple[int, bool, bytes]]
) -> bytes:
    """`added` has each new field's number, whether it must come last to count, and its bytes."""
    waiting = sorted(((is_last, number, piece) for number, is_last, piece in added), reverse=True)
    if not waiting:
        return b"".join(pieces)
    output = []
    for record, piece in zip(records, pieces, strict=True):
        while waiting and waiting[-1][:2] < (False, record.number):
            output.append(waiting.pop()[2])
        output.append(piece)
    return b"".join(output + [piece for _, _, piece in reversed(waiting)])


def _check_required(layout: MessageLayout, new: Fields, had: Any, path: FieldPath) -> None:
    for name, field in layout.by_name.items():
        if field.cardinality is Cardinality.REQUIRED and name in had and name not in new:
            raise _refusal((*path, name), "is missing")


def _refusal(path: FieldPath, reason: str) -> EncodeError:
    return EncodeError(f"{format_path(path) or 'the message'} {reason}")
