"""Exact msgpack, against the `msgpack` library and against values in every legal spelling."""

import math
import struct

import msgpack as reference
import pytest
from hypothesis import given
from hypothesis import strategies as st

from midwire import ABSENT, DecodeError, EncodeError, replaced, value_at
from midwire.grammar import msgpack

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False)
    | st.text(max_size=40)
    | st.binary(max_size=5),
    lambda inner: st.lists(inner, max_size=17) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=20,
)
ODD_SCALARS = st.sampled_from(
    [
        b"\x01",
        b"\xcd\x00\x02",
        b"\xd3" + bytes(8),
        b"\xca\x3d\xcc\xcc\xcd",
        b"\xca\x7f\xc0\x00\x01",
        b"\xcb" + struct.pack(">d", -0.0),
        b"\xda\x00\x01a",
        b"\xa2\xff\xfe",
        b"\xc6\0\0\0\1a",
        b"\xc7\x01\x05a",
        b"\xd7\xff\0\0\0\x04\0\0\0\1",
        b"\xd4\xff\0",
    ]
)
ODD_KEYS = st.sampled_from([b"\xa1a", b"\xd9\x01b", b"\xcc\x07", b"\xa1\xff", b"\x91\x01", b"\xc0"])


def containers(inner):
    def wrap(short, wide):
        return lambda items, is_wide: (
            bytes([wide, 0, len(items)] if is_wide else [short + len(items)]) + b"".join(items)
        )

    entries = st.dictionaries(ODD_KEYS, inner).map(lambda map: [k + v for k, v in map.items()])
    arrays = st.builds(wrap(0x90, 0xDC), st.lists(inner, min_size=1, max_size=5), st.booleans())
    return arrays | st.builds(wrap(0x80, 0xDE), entries.filter(len), st.booleans())


ODD = containers(st.recursive(ODD_SCALARS, containers, max_leaves=8))


@given(VALUES)
def test_it_agrees_with_the_reference(value):
    data = reference.packb(value)
    assert msgpack.encode(value) == data
    assert reference.packb(msgpack.decode(data)) == data
    for path, start, end in msgpack.spans(data):
        assert data[start:end] == reference.packb(value_at(value, path))


@given(ODD, st.data())
def test_an_edit_changes_only_its_own_bytes(data, choose):
    value = msgpack.decode(data)
    assert msgpack.encode(value, data) == data
    path, start, end = choose.draw(st.sampled_from(msgpack.spans(data)))
    edited = msgpack.encode(replaced(value, path, True), data)
    assert edited == data[:start] + b"\xc3" + data[end:]


@given(st.lists(ODD_SCALARS, min_size=1, unique=True), st.data())
def test_the_neighbours_of_a_removed_or_added_item_keep_their_bytes(items, choose):
    def array(items):
        return b"\xdc" + len(items).to_bytes(2) + b"".join(items)

    value, index = msgpack.decode(array(items)), choose.draw(st.integers(0, len(items) - 1))
    shorter = msgpack.encode(replaced(value, (index,), ABSENT), array(items))
    assert shorter == array(items[:index] + items[index + 1 :])
    longer = msgpack.encode([*value[:index], None, *value[index:]], array(items))
    assert longer == array([*items[:index], b"\xc0", *items[index:]])


@pytest.mark.parametrize(
    ("original", "value", "wanted"),
    [
        ("ce00000001", 7, "ce00000007"),
        ("cc01", 256, "cd0100"),
        ("cc01", -1, "ff"),
        ("ca3f800000", 0.5, "ca3f000000"),
        ("ca3f800000", 0.1, "cb3fb999999999999a"),
        ("cc01", 1.0, "cb3ff0000000000000"),
        ("da000161", "bc", "da00026263"),
        ("83a16101a162cc02a16103", {"a": 3, "b": 9}, "83a16101a162cc09a16103"),
        ("83a16101a162cc02a16103", {"a": 4, "b": 2}, "83a16104a162cc02a16104"),
    ],
)
def test_an_edited_value_keeps_its_form_where_that_holds_it(original, value, wanted):
    assert msgpack.encode(value, bytes.fromhex(original)).hex() == wanted


def test_force_builds_what_msgpack_has_no_form_for():
    with pytest.raises(EncodeError, match="64 bits"):
        msgpack.encode([2**64])
    built = reference.unpackb(msgpack.encode([2**64, -(10**400), math.nan], force=True))
    assert built[:2] == [2.0**64, -math.inf] and math.isnan(built[2])
    with pytest.raises(EncodeError, match="cannot hold a object"):
        msgpack.encode({"a": object()}, force=True)


@given(st.binary(max_size=30) | ODD.flatmap(lambda data: st.just(data[: len(data) // 2])))
def test_any_bytes_decode_and_build_again_or_name_a_place(data):
    try:
        assert msgpack.encode(msgpack.decode(data), data) == data
    except DecodeError as error:
        assert 0 <= error.offset <= len(data)


def test_the_limits_are_where_they_are_said_to_be():
    def nils(count):
        return b"\xdd" + count.to_bytes(4) + b"\xc0" * count

    assert msgpack.decode(b"\x91" * msgpack.MAX_DEPTH + b"\0")
    assert msgpack.decode(nils(msgpack.MAX_VALUES - 1))
    for data in b"\x91" * (msgpack.MAX_DEPTH + 1) + b"\0", nils(msgpack.MAX_VALUES):
        with pytest.raises(DecodeError, match="more than"):
            msgpack.decode(data)


def test_text_that_looks_like_containers_is_not_counted_as_values():
    words = ["\u0441\u0442" * 8] * 20_000 + [
        b"\x90" * 300,
        msgpack.Ext(1, b"\x80\x80"),
        1.5,
        {1: 2},
    ]
    data = msgpack.encode(words)
    assert msgpack.count_values(data, msgpack.MAX_VALUES) == len(words) + 3
    assert msgpack.decode(data) == words


def test_what_is_not_utf8_is_read_up_to_a_limit():
    def words(count):
        return b"\xdc" + count.to_bytes(2) + b"\xa1\xff" * count

    assert len(msgpack.decode(words(9_999))) == 9_999
    with pytest.raises(DecodeError, match="only 10,000 values"):
        msgpack.decode(words(10_000))
