"""A `Format` among a struct's fields, shown with two toys."""

import re

import pytest
from construct import *  # noqa: F403

from midwire import DecodeError, EncodeError, format_path, replaced
from midwire.fields import shapes
from midwire.grammar import Format, Span, Truncated
from tests.grammar.interpreter.support import cut, grammar

# ruff: noqa: F405


class Digits(Format):
    """`12;`, or `-;` for None."""

    shape = shapes.Integer(0)
    is_open_ended = False

    def read(self, data, start, end, more):
        found = re.compile(rb"(\d*|-)(;|\Z)").match(data, start, end)
        if not found:
            raise DecodeError("is not a number")
        if not found[2]:
            raise Truncated("has no end", offset=end - start)
        return None if found[1] == b"-" else int(found[1]), found.end()

    def encode(self, value, original=None, force=False):
        return b"-;" if value is None else b"%d;" % value


class Pair(Format):
    """Two numbers with spaces between them, which an edit keeps."""

    shape = shapes.Record({"id": shapes.Integer(), "size": shapes.Integer()})
    first_bytes = b"0123456789"

    def decode(self, data):
        if not re.fullmatch(rb"\d+ +\d+", data):
            raise DecodeError("is not a number", "size", len(data.rstrip(b"?")))
        return dict(zip(("id", "size"), map(int, data.split()), strict=True))

    def encode(self, fields, original=None, force=False):
        gap = b" " * (original or b" ").count(b" ")
        return b"%d%s%d" % (fields["id"], gap, fields["size"])

    def spans(self, data):
        numbers = zip(("id", "size"), re.finditer(rb"\d+", data), strict=False)
        return [Span((key,), *found.span()) for key, found in numbers]


Line = NullTerminated(Pair(), b"\n")


def edited(subject, data, path, value, force=False):
    return subject.encode(replaced(subject.decode(data), path, value), data, force)


def test_it_has_its_shape_and_its_spans_even_when_broken():
    subject = grammar("k" / Byte, "p" / Prefixed(Byte, Pair()))
    assert subject.shape.fields["p"].fields["id"].describe() == "integer"

    def spans(data):
        return {format_path(path): (start, end) for path, start, end in subject.spans(data)}

    assert spans(b"\1\x0412 3") == {"k": (0, 1), "p": (1, 6), "p.id": (2, 4), "p.size": (5, 6)}
    assert spans(b"\1\x0412 ?") == {"k": (0, 1), "p.id": (2, 4)}
    with pytest.raises(DecodeError, match=r"p\.size at byte 5: is not a number"):
        subject.decode(b"\1\x0412 ?")


def test_an_edit_keeps_its_spelling_and_mends_the_length_around_it():
    subject = grammar("p" / Prefixed(Byte, Pair()), "n" / Digits())
    assert edited(subject, b"\x041  2007;", ("p", "id"), 10) == b"\x0510  2007;"


@pytest.mark.parametrize(
    ("fields", "before", "value", "after"),
    [
        (["d" / Prefixed(Digits(), GreedyBytes)], b"1;a", b"b" * 10, b"10;" + b"b" * 10),
        (["n" / Digits(), "d" / Bytes(this.n)], b"10;" + b"a" * 10, b"b", b"1;b"),
        (["n" / Digits(), "d" / Bytes(this.n)], b"01;a", b"b", b"01;b"),
        (["d" / PrefixedArray(Digits(), Byte)], b"0;", [97] * 11, b"11;" + b"a" * 11),
        (["h" / Line, "d" / Bytes(this.h.size)], b"7  1\na", b"b" * 12, b"7  12\n" + b"b" * 12),
        (
            ["d" / Prefixed(Digits(), Prefixed(Digits(), GreedyBytes))],
            b"3;1;a",
            b"b" * 98,
            b"101;98;" + b"b" * 98,
        ),
    ],
)
def test_a_number_in_digits_is_a_length_that_is_recomputed(fields, before, value, after):
    subject = grammar(*fields)
    assert edited(subject, before, ("d",), value) == after
    assert cut(Struct(*fields), after + before) == len(after)


def test_a_length_in_its_record_is_derived_unless_forced():
    subject = grammar("h" / Line, "d" / Bytes(this.h.size))
    assert subject.shape.fields["h"].fields["size"].derived
    assert not Pair.shape.fields["size"].derived
    assert subject.encode({"h": {"id": 7}, "d": b"ab"}) == b"7 2\nab"
    with pytest.raises(EncodeError, match=r"h\.size follows from the other fields"):
        edited(subject, b"7 1\na", ("h", "size"), 5)
    assert edited(subject, b"7 1\na", ("h", "size"), 5, force=True) == b"7 5\na"


def test_none_is_a_value():
    subject = grammar("n" / Digits(), "all" / Digits()[1], "x" / Byte)
    assert subject.decode(b"-;-;a") == {"n": None, "all": [None], "x": 97}
    assert edited(subject, b"-;-;a", ("x",), 98) == b"-;-;b"
    assert edited(subject, b"1;-;a", ("n",), None) == b"-;-;a"


def test_its_value_is_converted_only_as_far_as_the_grammar_looks():
    class Untouchable(list):
        def __iter__(self):
            raise AssertionError

    class Deep(Format):
        def decode(self, data):
            return {"seen": [{"n": 3}], "unseen": {"items": Untouchable()}}

    subject = grammar("v" / Deep(), "n" / Computed(lambda context: context.v.seen[0].n))
    assert subject.decode(b"")["n"] == 3


def test_its_first_byte_rules_it_out_of_a_stream():
    assert cut(Select(Line, Const(b"P")), b"P") == 1


def test_a_value_that_trickles_in_is_read_again_only_when_it_says_so():
    readings = []

    class Scanning(Digits):
        def read(self, data, start, end, more):
            readings.append(end)
            try:
                return super().read(data, start, end, more)
            except Truncated as error:
                error.ends_in = lambda chunk: b";" in chunk
                raise

    assert cut(Scanning(), b"1" * 100 + b";") == 101
    assert len(readings) == 3
