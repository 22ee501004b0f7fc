"""The grammars' stated limits, just below and just above."""

import zlib

import construct as c
import pytest

from midwire import EncodeError, Pipeline, load_protocol
from midwire.grammar import define

pytestmark = pytest.mark.parametrize("over", [0, 1], ids=["at", "over"])

Chain = c.Struct("more" / c.Flag, "next" / c.If(c.this.more, c.LazyBound(lambda: Chain)))


def read(protocol, data):
    return Pipeline(protocol).new_connection().read("server", "binary", data, 0)


def made_of(*fields):
    return define({"m": c.Struct(*fields)})


def check(message, over, complaint):
    assert complaint in str(message.error) if over else message.error is None


def test_a_json_integer(over):
    message = read(load_protocol("lines"), b'{"n": -%b}\n' % (b"9" * (4300 + over)))
    check(message, over, "digits")


def test_a_name_from_a_key(over):
    name = "é" * (64 + over)
    message = read(load_protocol("lines"), b'{"type": "%b"}\n' % name.encode())
    assert message.name == ("object" if over else name)


def test_lazy_nesting_below_the_first(over):
    check(read(made_of("chain" / Chain), b"\1" * (1 + 64 + over) + b"\0"), over, "64 deep")


def test_a_varint(over):
    check(read(made_of("n" / c.VarInt), b"\xff" * (31 + over) + b"\1"), over, "32 bytes")


def test_inflation_is_counted_for_the_whole_message(over):
    part = c.Prefixed(c.Int32ub, c.Compressed(c.GreedyBytes, "zlib"))
    halves = [zlib.compress(bytes((8 << 20) + extra), 1) for extra in (0, over)]
    data = b"".join(len(half).to_bytes(4) + half for half in halves)
    check(read(made_of("a" / part, "b" / part), data), over, "16 MiB")


@pytest.mark.parametrize("in_a_list", [False, True])
def test_padding_is_counted_for_the_whole_message(over, in_a_list):
    part = c.Struct("n" / c.Int32ub, c.Padding(lambda this: this.n // 2))
    halves = [{"n": 16 << 20}, {"n": (16 << 20) + 2 * over}]
    if in_a_list:
        protocol, fields = made_of("a" / c.GreedyRange(part)), {"a": halves}
    else:
        protocol, fields = made_of("a" / part, "b" / part), dict(zip("ab", halves, strict=True))
    encode = protocol.types[0].grammar.encode
    if over:
        with pytest.raises(EncodeError, match="padding"):
            encode(fields, bytes(8))
    else:
        assert len(encode(fields, bytes(8))) == 8 + (16 << 20)


def test_100_000_empty_elements(over):
    protocol = made_of("n" / c.Int32ub, "empty" / c.Array(c.this.n, c.Pass))
    check(read(protocol, (100_000 + over).to_bytes(4)), over, "loops for too long")
