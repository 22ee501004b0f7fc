"""A struct's numbers are not searched for labels. All else in it that can be one still is."""

import construct as c
import pytest

from midwire.grammar import define

TEXT = c.PascalString(c.Byte, "utf8")


@pytest.mark.parametrize(
    ("body", "value"),
    [
        (c.Sequence(c.Struct("password" / TEXT)), [{"password": "hunter2x"}]),
        (TEXT, "password=hunter2x"),
        (c.PascalString(c.Byte, "utf_16_le"), "password=hunter2x"),
        (c.Compressed(TEXT, "zlib"), "password=hunter2x" + " " * 50),
    ],
)
@pytest.mark.parametrize("number", [c.Byte, c.Int32ub])
def test_a_label_is_found_wherever_it_is_spelled(run, number, body, value):
    note = c.Struct("n" / number, "body" / body)
    talk = run(define({"note": note}, framing="u8"))
    data = note.build({"n": 7, "body": value})
    assert talk.read(bytes([len(data)]) + data).view["n"] == 7
    assert not talk.shows("hunter2x")
