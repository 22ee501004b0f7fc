import math
import zlib

import pytest

from midwire import Pipeline, load_protocol
from midwire.fuzzing import Kind, mutate, mutations_of

CHECKED = """
import zlib
from construct import *
from midwire.grammar import LengthPrefix, define
Body = Struct("level" / Byte, "name" / PascalString(Byte, "ascii"))
Packet = Struct("body" / RawCopy(Body), "crc" / Checksum(Int32ub, zlib.crc32, this.body.data))
protocol = define(Packet, framing=LengthPrefix(Byte))
"""


def mutants(protocol, data):
    connection = Pipeline(load_protocol(protocol)).new_connection()
    for mutation in mutations_of(connection.read("client", "binary", data, 0)):
        if mutate(message := connection.read("client", "binary", data, 0), [mutation]):
            assert message.data != data
            yield mutation, message


@pytest.mark.parametrize(
    ("data", "wanted"),
    [
        (b"sb 1 a 1\xff", [b"sb 7 a 1", b"sb 1 cs3 1", b"sb 1 z 1", b"sb 1 a", b"sb x a 1"]),
        (b'f 1 "3H\xff', [b'f 1 "?H', b'f 1 "3I', b'f 1 "3', b"f 1 " + b"0" * 264]),
        (b"pline 1 hi\xff", [b"pline 1 a\0b", b"pline 1 %s%s%s%s%n%n", b"pline 1 "]),
    ],
)
def test_mutations_reach_into_nested_encodings(data, wanted):
    made = {message.data for _, message in mutants("tetrinet", data)}
    assert made >= {each + b"\xff" for each in wanted} | {data[:-1]}


def test_the_text_inside_a_login_is_mutated():
    login = b"00429F23A03C973C85D07BD8CD19BD10469D85819AFD09\xff"
    names = {message.view.get("nickname", "") for _, message in mutants("tetrinet", login)}
    assert "%s%s%s%s%n%n" in names and 257 in map(len, names)


def test_without_a_grammar_types_come_from_the_values():
    line = b'{"type":"move","count":3,"at":{"x":0.5}}\n'
    made = [(each.path, each.kind, each.value) for each, _ in mutants("lines", line)]
    assert (("count",), Kind.WIDTH, 2**31 - 1) in made
    assert (("count",), Kind.WRONG_TYPE, "x") in made
    assert (("at", "x"), Kind.NOT_FINITE, math.inf) in made
    assert {Kind.MISSING, Kind.EXTRA} <= {kind for path, kind, _ in made if path[:1] == ("at",)}


def test_lengths_and_checksums_are_tried_right_and_wrong(tmp_path):
    (grammar := tmp_path / "checked.py").write_text(CHECKED)
    body = b"\x01\x02hi"
    found = set()
    for _, message in mutants(grammar, b"\x08" + body + zlib.crc32(body).to_bytes(4)):
        if len(data := message.data) > 7:
            is_summed = zlib.crc32(data[1:-4]).to_bytes(4) == data[-4:]
            found.add((data[0] == len(data) - 1, data[2] == len(data) - 7, is_summed))
    right, wrong = True, False
    assert found >= {
        (right,) * 3,
        (wrong, right, right),
        (right, wrong, right),
        (right, right, wrong),
    }
