"""Runs of fixed fields give what Construct gives, when they are first read and ever after."""

import random

import construct as c
import pytest

from midwire import ABSENT, DecodeError, replaced
from midwire.fields.paths import same
from midwire.grammar.interpreter.values import plain
from tests.grammar.interpreter.support import grammar

FIXED = [
    c.Int8sb,
    c.Int16ub,
    c.Int16ul,
    c.Int24ub,
    c.Float32b,
    c.Float64l,
    c.Flag,
    c.Bytes(3),
    c.Enum(c.Int8ub, idle=0, busy=1),
    c.FlagsEnum(c.Int16ul, red=1, green=256),
    c.Struct("x" / c.Int16sl, "on" / c.Flag),
    c.BitStruct("a" / c.Flag, c.Padding(2), "b" / c.BitsInteger(13, signed=True)),
    c.BitStruct("way" / c.Enum(c.Nibble, up=0, down=8), "n" / c.BitsInteger(20)),
    c.BitStruct("rows" / c.Struct("on" / c.Flag, "n" / c.BitsInteger(3))[2]),
    c.Int24sl,
    c.Int24ul,
    c.Float32l[3],
    c.PaddedString(2, "utf_16_be"),
    c.Default(c.Int16ub, 7),
    c.Rebuild(c.Enum(c.Int16ub, one=1), 1),
]


@pytest.mark.parametrize("seed", range(60))
def test_random_records_agree_with_construct(seed):
    rng = random.Random(seed)
    members = [f"f{number}" / rng.choice(FIXED) for number in range(rng.randint(1, 7))]
    members.insert(rng.randrange(len(members) + 1), c.Padding(rng.randint(1, 3)))
    records = "records" / c.Array(30, c.Struct(*members))
    data = bytes(rng.choices([0, 0, 1, 0x80, 0xFE], k=records.sizeof()))
    assert same(grammar(records).decode(data), plain(c.Struct(records).parse(data)))


def test_a_wrong_constant_is_named_after_right_ones():
    record = c.Struct("n" / c.Byte, "mark" / c.Const(b"!"))
    with pytest.raises(DecodeError) as raised:
        grammar("records" / record[3]).decode(b"1!2!3?")
    assert (raised.value.field, raised.value.offset) == ("records[2].mark", 5)


def test_records_share_no_value():
    flags = grammar("flags" / c.FlagsEnum(c.Byte, on=1))
    for _ in range(3):
        fields = flags.decode(b"\1")
        assert fields == {"flags": {"on": True}}
        fields["flags"]["on"] = False


def test_a_value_out_of_range_ends_a_greedy_list_and_no_counted_one():
    record = c.Struct("n" / c.Byte, "level" / c.OneOf(c.Byte, [1, 2]))
    data = bytes([7, 1, 8, 2, 9, 3])
    assert len(grammar("records" / record[3]).decode(data)["records"]) == 3
    assert len(grammar("records" / c.GreedyRange(record)).decode(data)["records"]) == 2


def test_a_constant_with_no_name_is_checked_in_every_record():
    records = grammar("records" / c.Struct(c.Const(b"!"), "n" / c.Byte)[3])
    assert records.decode(b"!\1!\2!\3") == {"records": [{"n": 1}, {"n": 2}, {"n": 3}]}
    with pytest.raises(DecodeError) as raised:
        records.decode(b"!\1!\2?\3")
    assert (raised.value.field, raised.value.offset) == ("records[2]", 4)


def test_bytes_that_no_field_reads_are_noted_every_time():
    records = grammar("records" / c.Struct("n" / c.Byte, "m" / c.FixedSized(2, c.Byte))[2])
    for _ in range(2):
        assert records.decode(b"\1\2\0\3\4\5")["records"][1] == {"n": 3, "m": 4}
        assert records.notes(b"\1\2\0\3\4\5") == ["the grammar leaves 1 byte unread at byte 5"]


def test_a_key_may_be_any_text():
    key = "'}\" + {\n"
    assert grammar(key / c.Byte, "b" / c.Byte).decode(b"\1\2") == {key: 1, "b": 2}


@pytest.mark.parametrize("edited", ["head", "record", "count"])
def test_a_rebuilt_field_sees_constructs_own_values_of_a_list(edited):
    record = c.Struct("kind" / c.Enum(c.Byte, a=1, b=2), "on" / c.Flag)
    total = c.Rebuild(c.Byte, lambda this: sum(int(each.kind) for each in this.records))
    subject = grammar("head" / c.Byte, "records" / c.PrefixedArray(c.Byte, record), "sum" / total)
    data = bytes([0, 3, 1, 7, 2, 7, 1, 7, 4])
    path, new, expected = {
        "head": (("head",), 9, [9, 3, 1, 7, 2, 7, 1, 7, 4]),
        "record": (("records", 2, "kind"), "b", [0, 3, 1, 7, 2, 7, 2, 7, 5]),
        "count": (("records", 1), ABSENT, [0, 2, 1, 7, 1, 7, 2]),
    }[edited]
    was = subject.decode(data)
    assert list(subject.edit(replaced(was, path, new), was, data)) == expected


def test_an_adapter_may_change_its_list_in_place():
    def turned(numbers, context):
        numbers.reverse()
        return numbers

    subject = grammar("numbers" / c.ExprAdapter(c.Byte[3], turned, turned))
    assert subject.encode({"numbers": [1, 2, 3]}, b"\1\2\3") == b"\3\2\1"
