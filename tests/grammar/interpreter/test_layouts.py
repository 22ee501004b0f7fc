"""Runs of fixed fields give what Construct gives, when they are first read and ever after."""

import random

import construct as c
import pytest

from midwire import DecodeError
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
