import copy
import pickle
import random

import cbor2
import pytest
from construct import Byte, Struct

from midwire import ABSENT, DecodeError, EncodeError
from midwire.fields.paths import replaced, walk
from midwire.grammar import Cbor, PastLimit, Truncated
from midwire.grammar.cbor import MAX_DEPTH, reading
from midwire.grammar.schema import Integer

FIELD = Cbor()


def any_value(rng, depth=0):
    sort = rng.randrange(4 if depth < 3 else 2)
    if sort == 2:
        return [any_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if sort == 3:
        keys = rng.sample(["a", "b", "é", 1, -300, b"k"], rng.randrange(4))
        return {key: any_value(rng, depth + 1) for key in keys}
    return rng.choice([0, 23, 24, -25, 2**64 - 1, 2**70, -(2**70), 1.5, 0.1, None, True, "x" * 30])


def test_it_works_in_a_struct_with_a_schema():
    struct = Struct("body" / Cbor("hp" / Integer(0, 100)), "after" / Byte)
    assert struct.build({"body": {"hp": 5}, "after": 1}) == b"\xa1bhp\x05\x01"
    assert struct.parse(b"\xa1bhp\x05\x01").body.hp == 5


@pytest.mark.parametrize(
    ("before", "path", "new", "after"),
    [
        ("82 19 0001 f9 3e00", (0,), 2, "82 19 0002 f9 3e00"),
        ("82 19 0100 00", (0,), 2, "82 02 00"),
        ("81 fa 3fc00000", (0,), 2.5, "81 fa 40200000"),
        ("81 fa 3fc00000", (0,), 0.1, "81 fb 3fb999999999999a"),
        ("d9d9f7 bf 6161 c1 01 6162 7f 6161 6162 ff ff", ("a",), 2, None),
        ("81 c2 49 010000000000000000", (0,), 5, "81 05"),
        ("81 c0 61 61", (0,), 5, "81 05"),
        ("a3 6161 01 6162 f7 6161 02", ("a",), 3, "a2 6162 f7 6161 03"),
        ("98 02 01 02", (0,), ABSENT, "98 01 02"),
    ],
)
def test_the_spelling_of_an_edit(before, path, new, after):
    data = bytes.fromhex(before)
    expected = bytes.fromhex(after or before.replace("c1 01", "c1 02"))
    assert FIELD.encode(replaced(FIELD.decode(data), path, new), data) == expected


def test_edits_and_ends_agree_with_the_library():
    for seed in range(500):
        rng = random.Random(seed)
        value = [any_value(rng), any_value(rng)]
        data = cbor2.dumps(value, indefinite_containers=seed % 3 == 0, canonical=seed % 3 == 1)
        assert FIELD.decode(data) == value
        places = dict(walk(value))
        assert {path: cbor2.loads(data[a:b]) for path, a, b in FIELD.spans(data)} == places
        edited = replaced(value, rng.choice(list(places)), rng.choice([ABSENT, any_value(rng)]))
        assert cbor2.loads(FIELD.encode(edited, data)) == edited, seed

        finder, step = FIELD.end_finder(), rng.randint(1, 9)
        pieces = [(data + b"\0")[at : at + step] for at in range(0, len(data), step)]
        assert [finder.feed(piece) for piece in pieces] == [None] * (len(pieces) - 1) + [len(data)]


def test_every_value_that_decodes_can_be_copied_and_written():
    data = bytes.fromhex("84 f7 f0 a1 a1 01 02 03 a1 81 01 61 ff")
    value = FIELD.decode(data)
    assert pickle.loads(pickle.dumps(value)) == copy.deepcopy(value) == value
    assert FIELD.encode(value) == data


@pytest.mark.parametrize(
    ("hex", "complaint"),
    [
        ("81 9b ffffffffffffffff", "byte 1: it claims a size of 18,446,744,073,709,551,615"),
        ("81 ff", "byte 1: a break stands where a value should"),
        ("81 1c", "byte 1: 0x1c starts no CBOR value"),
        ("01 02", "1 bytes follow"),
        ("9f 01", "the message ends before this value"),
        ("c1" * 5000 + "00", "nested more than 100 deep"),
    ],
)
def test_a_fault_has_its_place(hex, complaint):
    with pytest.raises(DecodeError, match=complaint):
        FIELD.decode(bytes.fromhex(hex))


def test_limits(monkeypatch):
    assert FIELD.decode(b"\x81" * MAX_DEPTH + b"\0")
    with pytest.raises(PastLimit):
        FIELD.read(b"\x81" * 5000, 0, 5000, True)
    with pytest.raises(Truncated):
        FIELD.read(b"\x82\0", 0, 2, True)
    monkeypatch.setattr(reading, "MAX_CONTAINERS", 10)
    assert FIELD.decode(b"\x89" + b"\x80" * 9)
    with pytest.raises(PastLimit):
        FIELD.decode(b"\x8a" + b"\x80" * 10)


def test_a_cycle_is_neither_read_nor_written():
    assert FIELD.decode(bytes.fromhex("d81c 81 d81d 00")) == [0]
    cycle = []
    cycle.append(cycle)
    with pytest.raises(EncodeError, match="too deeply"):
        FIELD.encode(cycle)


@pytest.mark.parametrize("twin", ["f5", "f9 3c00"])
def test_keys_that_differ_only_in_type_are_not_merged(twin):
    assert FIELD.load(bytes.fromhex("81 a2 01 02 01 03")) == [{1: 3}]
    with pytest.raises(PastLimit, match="differ only in type"):
        FIELD.load(bytes.fromhex(f"81 a2 01 02 {twin} 03"))
