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
    def arrays(count):
        return b"\xdd" + count.to_bytes(4) + b"\x90" * count

    assert msgpack.decode(b"\x91" * msgpack.MAX_DEPTH + b"\0")
    assert msgpack.decode(arrays(msgpack.MAX_CONTAINERS - 1))
    assert msgpack.decode(reference.packb([[1, 2]] * 300_000))
    for data in b"\x91" * (msgpack.MAX_DEPTH + 1) + b"\0", arrays(msgpack.MAX_CONTAINERS):
        with pytest.raises(msgpack.PastLimit, match="more than"):
            msgpack.decode(data)


def test_text_that_looks_like_containers_is_not_counted():
    words = ["\u0441\u0442" * 8] * 20_000
    words += [b"\x90" * 300, msgpack.Ext(1, b"\x80\x80"), 1.5, {1: 2}]
    assert msgpack.decode(msgpack.encode(words)) == words


def test_a_large_message_decodes_whatever_odd_values_it_holds():
    odd = b"\xa1\xff" + b"\xd6\xff\0\0\0\0" + b"\x82\x01\x01\xc3\x02"
    data = b"\xdd" + (300_003).to_bytes(4) + bytes(300_000) + odd
    assert repr(msgpack.decode(data)[-3:]) == "['\\udcff', 1970-01-01T00:00:00Z, {1: 1, true: 2}]"


def test_a_fault_is_looked_for_up_to_a_limit():
    def faulty(count):
        return b"\xdc" + count.to_bytes(2) + bytes(count - 1) + b"\xc1"

    with pytest.raises(DecodeError, match="0xc1"):
        msgpack.decode(faulty(9_999))
    with pytest.raises(DecodeError, match="only 10,000 values"):
        msgpack.decode(faulty(10_000))


@given(st.integers(-(2**63), 2**63 - 1) | st.integers(-(2**35), 2**35), st.integers(0, 10**9 - 1))
def test_a_timestamp_keeps_its_nanoseconds_through_its_text(seconds, nanoseconds):
    data = reference.packb(reference.Timestamp(seconds, nanoseconds))
    assert msgpack.encode(msgpack.Timestamp(str(msgpack.decode(data)))) == data


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("2038-01-19T03:14:07.999999999Z", "d7ffee6b27fc7fffffff"),
        ("1970-01-01T01:00:01+01:00", "d7ff0000000000000001"),
        ("1969-12-31T23:59:59.5Z", "c70cff1dcd6500ffffffffffffffff"),
    ],
)
def test_a_timestamp_is_edited_as_text(text, wanted):
    original = bytes.fromhex("91d7ff0000000400000001")
    assert msgpack.decode(original) == ["1970-01-01T00:00:01.000000001Z"]
    assert msgpack.encode([text], original).hex() == "91" + wanted
    with pytest.raises(EncodeError, match="a timestamp is written as"):
        msgpack.encode(["soon"], original)


def test_keys_that_python_takes_for_equal_stay_apart():
    keys = [b"\x01", b"\xc3", b"\xca\x3f\x80\0\0", b"\x91\x01", b"\x91\xc3", b"\xca\x7f\xc0\0\0"]
    data = b"\x86" + b"".join(key + b"\0" for key in keys)
    value = msgpack.decode(data)
    assert list(map(repr, value)) == ["1", "true", "1.0", "(1,)", "(True,)", "nan"]
    for key, (path, start, end) in zip(value, msgpack.spans(data), strict=True):
        assert path == (key,)
        assert msgpack.encode(value | {key: 7}, data) == data[:start] + b"\7" + data[end:]


def test_items_that_move_keep_their_bytes():
    assert msgpack.encode([2, 1], bytes.fromhex("92cc01cd0002")).hex() == "92cd0002cc01"
