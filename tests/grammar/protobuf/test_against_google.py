"""Seeded messages, spelled in every way that the format allows, with Google's runtime as judge."""

import random

import pytest
from google.protobuf.message import DecodeError as GoogleError
from google.protobuf.unknown_fields import UnknownFieldSet

from midwire import ABSENT, DecodeError, differences
from midwire.fields.paths import replaced, walk
from midwire.grammar import Protobuf
from midwire.grammar.protobuf.layout import number_in
from midwire.grammar.protobuf.wire import LENGTH, VARINT, read_records, write_varint
from tests.support.protobuf import GAME, classes

SEEDS = range(400)


@pytest.fixture(scope="module")
def field():
    return Protobuf(GAME, "Everything")


@pytest.fixture(scope="module")
def google():
    return classes()["game.Everything"]


def any_value(shape, rng, depth=0):
    if hasattr(shape, "key"):
        count = rng.randrange(3)
        return {any_value(shape.key, rng): any_value(shape.value, rng) for _ in range(count)}
    if shape.kind == "record":
        names = [name for name in shape.fields if rng.random() < 0.6 / (depth + 1) ** 2]
        rivals = [name for name in names if name in ("number", "word", "spot")][1:]
        names = [name for name in names if name not in rivals]
        return {name: any_value(shape.fields[name], rng, depth + 1) for name in names}
    if shape.kind == "list":
        return [any_value(shape.item, rng, depth) for _ in range(rng.randrange(4))]
    if shape.kind == "integer":
        low, high = shape.minimum, shape.maximum
        return rng.choice([0, 1, 127, 128, low, high, rng.randint(low, high)])
    choices = {
        "number": [0.0, -0.0, 1.5, -1024.25, float("inf")],
        "boolean": [False, True],
        "text": ["", "a", "é☃", "x" * 200],
        "bytes": [b"", b"\0\xff", b"y" * 130],
    }
    return rng.choice(choices.get(shape.kind) or shape.choices)


def as_fields(message):
    """What midwire should decode, from Google's reading."""

    def plain(descriptor, value):
        if descriptor.message_type:
            return as_fields(value)
        named = descriptor.enum_type and descriptor.enum_type.values_by_number.get(value)
        return named.name if named else value

    fields = {}
    for each in message.DESCRIPTOR.fields:
        value = getattr(message, each.name)
        if each.message_type and each.message_type.GetOptions().map_entry:
            of_value = each.message_type.fields_by_name["value"]
            fields[each.name] = {key: plain(of_value, value[key]) for key in value}
        elif each.is_repeated:
            fields[each.name] = [plain(each, item) for item in value]
        elif not each.has_presence or message.HasField(each.name):
            fields[each.name] = plain(each, value)
    return fields


def known(value):
    if isinstance(value, dict):
        return {key: known(item) for key, item in value.items() if not number_in(key)}
    return [known(item) for item in value] if isinstance(value, list) else value


def padded(varint):
    return varint[:-1] + bytes([varint[-1] | 0x80, 0]) if len(varint) < 4 else varint


def odd_spelling(field, google, rng):
    """Two messages merged, shuffled, with overlong varints, unknown fields and other packings."""
    data = b"".join(google(**any_value(field.shape, rng)).SerializeToString() for _ in "ab")
    pieces = [b"\xa0\x06\x87\x00", b"\xaa\x06\x02hi", b"\x98\x01\x03", b"\xa2\x01\x02\x81\x00"]
    for record in read_records(data, 0, len(data)):
        tag, value = data[record.start : record.tag_end], data[record.value_start : record.end]
        size = write_varint(len(value)) if record.wire_type == LENGTH else b""
        if rng.random() < 0.3:
            tag, size = padded(tag), size and padded(size)
            value = padded(value) if record.wire_type == VARINT else value
        pieces.append(tag + size + value)
    rng.shuffle(pieces)
    return b"".join(pieces)


def test_a_new_message_has_googles_bytes(field, google):
    for seed in SEEDS:
        fields = any_value(field.shape, random.Random(seed))
        expected, built = google(**fields), field.encode(fields)
        assert google.FromString(built) == expected, seed
        if not (expected.scores or expected.places or expected.HasField("inner")):
            assert built == expected.SerializeToString(), seed


def test_decoding_agrees(field, google):
    for seed in SEEDS:
        data = odd_spelling(field, google, random.Random(seed))
        assert known(field.decode(data)) == as_fields(google.FromString(data)), seed
        assert field.encode(field.decode(data), data) == data


def test_an_edit_changes_its_field_and_no_other_byte(field, google):
    for seed in SEEDS:
        rng = random.Random(seed)
        data = odd_spelling(field, google, rng)
        was = field.decode(data)
        paths = [path for path, _ in walk(known(was))] + [(name,) for name in field.shape.fields]
        for path in rng.sample(paths, 6):
            new = ABSENT if path[0] in was and rng.random() < 0.2 else None
            new = new or any_value(field.shape.at(was, path), rng)
            fields = replaced(was, path, new)
            edited, foreseen = field.edit_and_decode(fields, was, data, differences(was, fields))
            assert foreseen in (None, field.decode(edited)), (seed, path)

            wanted = known(fields)
            for depth in range(len(path) if new is not ABSENT else 0):
                if path[depth] in ("number", "word", "spot"):
                    for rival in {"number", "word", "spot"} - {path[depth]}:
                        wanted = replaced(wanted, (*path[:depth], rival), None)
                        wanted = replaced(wanted, (*path[:depth], rival), ABSENT)
            read = google.FromString(edited)
            assert as_fields(read) == as_fields(google(**wanted)), (seed, path)
            assert len(UnknownFieldSet(read)) == 2
            touched = {path[0], *field.layout.by_name[path[0]].rivals}
            assert others(field, edited, touched) == others(field, data, touched), (seed, path)


def others(field, data, touched):
    records = read_records(data, 0, len(data))
    return [data[r.start : r.end] for r in records if field.layout.key_of(r) not in touched]


def test_damaged_bytes_decode_just_if_google_takes_them(field, google):
    for seed in SEEDS:
        rng = random.Random(seed)
        data = bytearray(google(**any_value(field.shape, rng)).SerializeToString() or b"\0")
        data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            google.FromString(bytes(data))
        except GoogleError:
            with pytest.raises(DecodeError):
                field.decode(bytes(data))
        else:
            assert field.encode(field.decode(bytes(data)), bytes(data)) == data
        assert all(0 <= start <= end <= len(data) for _, start, end in field.spans(bytes(data)))
