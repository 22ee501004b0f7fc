import zlib

import pytest
from construct import Byte, Checksum, GreedyBytes, Int16ub, Int32ub, Prefixed, RawCopy, Struct, this

from midwire import Pipeline
from midwire.fuzzing.mutate.mending import spliced
from midwire.grammar import Datagram, LengthPrefix, define

Nested = Struct("name" / Prefixed(Byte, GreedyBytes), "tail" / Byte)
Named = Struct("size" / Int16ub, "name" / GreedyBytes)
Summed = Struct(
    "body" / RawCopy(Struct("name" / Prefixed(Byte, GreedyBytes))),
    "sum" / Checksum(Int32ub, zlib.crc32, this.body.data),
)


def summed(body):
    return body + zlib.crc32(body).to_bytes(4, "big")


@pytest.mark.parametrize(
    ("struct", "framing", "data", "expected"),
    [
        (Nested, LengthPrefix(Int16ub), b"\0\5\3abc!", b"\0\7\5aXYZc!"),
        (Named, LengthPrefix("size"), b"\0\3abc", b"\0\5aXYZc"),
        (Summed, Datagram(), summed(b"\3abc"), summed(b"\5aXYZc")),
    ],
    ids=["prefixes", "a length field", "a checksum"],
)
def test_a_splice_leaves_lengths_and_checksums_right(struct, framing, data, expected):
    connection = Pipeline(define({"it": struct}, framing=framing)).new_connection()
    grammar, place = connection.read("client", "binary", data, 0).type.grammar, data.index(b"b")
    assert spliced(grammar, data, slice(place, place + 1), b"XYZ") == expected
