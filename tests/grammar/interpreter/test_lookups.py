"""A function sees Construct's own values of all that it looks at, however it gets to them."""

import zlib
from functools import partial

import construct as c
import pytest
from construct import len_, this

from midwire.grammar.interpreter.lookups import EVERYTHING, looked_at
from midwire.grammar.interpreter.values import plain
from tests.grammar.interpreter.support import cut, grammar

RECORD = c.Struct("kind" / c.Enum(c.Byte, a=1, b=2), "n" / c.Byte)


def first_kind(context):
    return int(context.records[0].kind)


@pytest.mark.parametrize(
    ("parameter", "paths"),
    [
        (4, set()),
        (this.a.b * 2 - len_(this._.c), {("a", "b"), ("_", "c")}),
        (this.a[1:].b, {("a",)}),
        (lambda context: context.a.b if context.c else 0, {("a", "b"), ("c",)}),
        (this._root.a, {EVERYTHING}),
        (this.a + first_kind, {("a",), ("records",)}),
        (lambda context: first_kind(context), {EVERYTHING}),
        (lambda context: context.search("a"), {EVERYTHING}),
        (lambda *arguments: arguments[0].a, {EVERYTHING}),
        (partial(first_kind), {EVERYTHING}),
    ],
)
def test_what_is_looked_at(parameter, paths):
    assert looked_at(parameter) == paths


@pytest.mark.parametrize(
    "last",
    [
        c.Bytes(first_kind),
        c.Bytes(lambda context: first_kind(context)),
        c.Bytes(lambda context: int(context["records"][0].kind)),
        c.Bytes(lambda context: max(int(context.records[n].kind) for n in range(2))),
        c.Bytes(lambda context: int(context.search("kind"))),
        c.Bytes(this.records[1].n),
        c.Bytes(this.run.n),
        c.Struct("a" / c.Bytes(this._.records[0].n), "b" / c.Bytes(this._root.run.n)),
        c.Struct("a" / c.Struct("b" / c.Bytes(lambda context: first_kind(context._._)))),
        c.Struct("a" / c.Struct("b" / c.Bytes(this._._.run.n)))[this.count],
        c.Struct("n" / c.Computed(this._index), "a" / c.Bytes(this.n))[3],
        c.If(this.copy.value.kind == "a", c.Bytes(this.copy.length)),
        c.Checksum(c.Int32ub, zlib.crc32, this.copy.data),
    ],
)
def test_it_reads_and_cuts_as_construct_does(last):
    members = [
        "count" / c.Byte,
        "records" / RECORD[this.count],
        "run" / RECORD,
        "other" / RECORD,
        "copy" / c.RawCopy(RECORD),
        "last" / last,
    ]
    stream = bytes([2, 2, 1, 1, 3, 2, 2, 2, 9, 1, 7]) + zlib.crc32(b"\1\7").to_bytes(4) + b"abc"
    expected = c.RawCopy(c.Struct(*members)).parse(stream)
    assert grammar(*members).decode(expected.data)["last"] == plain(expected.value.last)
    assert cut(c.Struct(*members), stream) == expected.length
