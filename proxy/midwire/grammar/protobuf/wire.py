"""The wire format, with no schema: a message is a series of records, each a tag and a value.

https://protobuf.dev/programming-guides/encoding/
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ...errors import DecodeError
from ..serialized.base import PastLimit
from ..varint import read_varint, write_varint

VARINT, FIXED64, LENGTH, GROUP, END_GROUP, FIXED32 = range(6)
MAX_DEPTH = 100
"""As in Google's runtimes."""
MAX_RECORDS = 1_000_000
"""In one group, or in all the unknown fields of a message. Each may take only two bytes."""
MAX_NUMBER = 2**29 - 1
FIXED_SIZES = {FIXED32: 4, FIXED64: 8}


class WireRecord(NamedTuple):
    number: int
    wire_type: int
    start: int
    tag_end: int
    value_start: int
    """After the length, if there is one."""
    value_end: int
    """Before the closing tag of a group."""
    end: int
    members: "Sequence[WireRecord]" = ()
    """Those of a group. They were read to find its end, and need not be again at each level."""
    total: int = 1
    """How many records it is, with its members at any depth."""


def write_tag(number: int, wire_type: int) -> bytes:
    return write_varint(number << 3 | wire_type)


def read_record(data: bytes, start: int, end: int, depth: int = 0) -> WireRecord:
    """The record at `start`, which may be the closing tag of a group. Raises DecodeError."""
    tag, tag_end = data[start], start + 1
    if tag >= 0x80:
        tag, tag_end = read_varint(data, start, end)
    number, wire_type = tag >> 3, tag & 7
    if not 0 < number <= MAX_NUMBER:
        raise DecodeError("no field can have the number that stands here", offset=start)
    value_start = stop = tag_end
    if wire_type == LENGTH:
        size, value_start = read_varint(data, tag_end, end)
        stop = value_start + size
        if stop > end:
            raise _false_length(size, end - value_start, tag_end)
    elif wire_type == VARINT:
        stop = read_varint(data, tag_end, end)[1]
    elif wire_type in FIXED_SIZES:
        stop += FIXED_SIZES[wire_type]
        if stop > end:
            raise DecodeError("the message ends before this value does", offset=tag_end)
    elif wire_type == GROUP:
        *members, closing = _group(data, number, tag_end, end, depth + 1)
        value_end, stop = closing.start, closing.end
        total = 1 + sum(member.total for member in members)
        return WireRecord(number, GROUP, start, tag_end, tag_end, value_end, stop, members, total)
    elif wire_type != END_GROUP:
        raise DecodeError(f"there is no wire type {wire_type}", offset=start)
    return WireRecord(number, wire_type, start, tag_end, value_start, stop, stop)


def read_field(data: bytes, start: int, end: int, depth: int = 0) -> WireRecord:
    """As `read_record`, where no group is open."""
    record = read_record(data, start, end, depth)
    if record.wire_type == END_GROUP:
        raise DecodeError("a group ends that never began", offset=start)
    return record


def read_records(data: bytes, start: int, end: int, depth: int = 0) -> list[WireRecord]:
    """The records of one message, and not those inside them. Raises DecodeError."""
    records, room = [], MAX_RECORDS
    while start < end:
        record = read_field(data, start, end, depth)
        room -= record.total
        if room < 0:
            raise too_many(start)
        records.append(record)
        start = record.end
    return records


def read_runs(data: bytes, apart: Collection[int]) -> list[WireRecord]:
    """The records of a valid message, but with each run of one number as if it were one record.

    Only the numbers in `apart` are spared that. So to pass over a long list costs little.
    """
    records, start, end = [], 0, len(data)
    while start < end:
        record = read_field(data, start, end)
        start = record.end
        if record.wire_type == LENGTH and record.number not in apart:
            tag = data[record.start : record.tag_end]
            while data.startswith(tag, start):
                start += len(tag)
                size = data[start]
                start = start + 1 + size if size < 0x80 else sum(read_varint(data, start, end))
        records.append(record if start == record.end else record._replace(end=start))
    return records


def packed_items(data: bytes, record: WireRecord, wire_type: int) -> list[tuple[int, int]]:
    """Where each number of a packed record starts and ends. Raises DecodeError."""
    place, end = record.value_start, record.value_end
    if size := FIXED_SIZES.get(wire_type):
        return [(start, start + size) for start in range(place, end - size + 1, size)]
    items = []
    while place < end:
        items.append((place, read_varint(data, place, end)[1]))
        place = items[-1][1]
    return items


def _false_length(size: int, left: int, offset: int) -> DecodeError:
    return DecodeError(f"it claims a size of {size:,}; {left:,} bytes follow", offset=offset)


def too_many(offset: int) -> PastLimit:
    return PastLimit(f"more than {MAX_RECORDS:,} fields that no schema explains", offset=offset)


def too_deep(offset: int) -> PastLimit:
    return PastLimit(f"nested more than {MAX_DEPTH} deep", offset=offset)


def _group(data: bytes, number: int, start: int, end: int, depth: int) -> list[WireRecord]:
    """Its records, and then its closing tag."""
    if depth > MAX_DEPTH:
        raise too_deep(start)
    records: list[WireRecord] = []
    place, room = start, MAX_RECORDS
    while place < end:
        record = read_record(data, place, end, depth)
        records.append(record)
        if record.wire_type == END_GROUP:
            if record.number == number:
                return records
            break
        room -= record.total
        if room < 0:
            raise too_many(place)
        place = record.end
    raise DecodeError("a group begins that never ends", offset=start)
