"""Lines of words: by themselves, under Construct, and inside and around other fields."""

import pytest
from construct import Byte, Const, ConstructError, Optional, Prefixed, Struct
from hypothesis import given
from hypothesis import strategies as st

from midwire import DecodeError, EncodeError, UsageError
from midwire.grammar import Json, Secret
from midwire.grammar.compose import as_grammar
from midwire.grammar.text import (
    Bit,
    Code,
    Decimal,
    Delimited,
    Hexadecimal,
    Name,
    Names,
    Quoted,
    Rest,
    Words,
)

EVERY_KIND = Words(
    ("PUT", "SET"),
    "count" / Decimal(),
    "mask" / Hexadecimal(4),
    "TO",
    "on" / Bit(),
    "who" / Name(),
    "title" / Quoted(),
    "tool" / Code({"a": "axe", "b": "bow"}),
    "rest" / Rest(),
    end=b"\r\n",
)


def text(without, **more):
    return st.text(st.characters(codec="utf-8", exclude_characters=without), **more)


FIELDS = st.fixed_dictionaries(
    {
        "count": st.integers(),
        "mask": st.integers(0, 0xFFFF),
        "on": st.booleans(),
        "who": text(" \r\n", min_size=1),
        "title": text('"\r\n'),
        "tool": st.sampled_from(["axe", "bow"]),
        "rest": text("\r\n"),
    }
)


@given(FIELDS, FIELDS, st.sets(st.sampled_from(sorted(EVERY_KIND.shape.fields))))
def test_an_edit_reads_back_and_leaves_the_other_words(old, new, names):
    data = EVERY_KIND.build(old)
    assert EVERY_KIND.parse(data) == old
    wanted = old | {name: new[name] for name in names}
    edited = EVERY_KIND.encode(wanted, data)
    assert EVERY_KIND.decode(edited) == wanted
    for before, after in zip(EVERY_KIND.spans(data), EVERY_KIND.spans(edited), strict=True):
        if before.path[0] not in names:
            assert data[before.start : before.end] == edited[after.start : after.end]


@given(st.lists(st.sampled_from([b"put", b" ", b"7", b"00ff", b"to", b'"', b"\xff", b"\r\n"])))
def test_any_bytes_build_back_or_name_an_offset_in_them(pieces):
    data = b"".join(pieces)
    try:
        assert EVERY_KIND.encode(EVERY_KIND.decode(data), data) == data
    except DecodeError as error:
        assert 0 <= error.offset <= len(data)
    assert all(span.end <= len(data) for span in EVERY_KIND.spans(data))


def test_an_edit_keeps_case_zeros_and_bytes_that_are_not_text():
    data = b'set 007 00aB to 1 \xff "a" b x \r\n'
    edited = EVERY_KIND.encode(EVERY_KIND.decode(data) | {"on": False}, data)
    assert edited == data.replace(b" 1 ", b" 0 ")


def test_offsets_count_bytes():
    line = Words("who" / Name(), "age" / Decimal())
    assert line.spans("zoë 7".encode())[1] == (("age",), 5, 6)
    with pytest.raises(DecodeError, match="age at byte 5: expected an integer"):
        line.decode("zoë x".encode())


def test_construct_gets_its_own_kind_of_error():
    with pytest.raises(ConstructError, match="count at byte 4"):
        EVERY_KIND.parse(b"PUT x\r\n")


def test_a_word_cannot_be_left_out_where_the_next_would_take_its_place():
    line = Words("GO", "a" / Optional(Name()), "b" / Optional(Name()))
    with pytest.raises(EncodeError, match="other places"):
        line.encode({"b": "2"}, b"GO 1 2")
    assert line.encode({"a": "1"}, b"GO 1 2") == b"GO 1"


def test_a_line_of_many_quotes_is_refused_without_backtracking():
    line = Words(*(f"q{n}" / Quoted() for n in range(4)), "n" / Decimal())
    with pytest.raises(DecodeError):
        line.decode(b'" ' * 100_000)
    assert line.decode(b'"say "hi" now" "" "a"b" "" 1')["q0"] == 'say "hi" now'


def test_words_hold_other_fields():
    line = Words("S", "flags" / Struct("a" / Byte), "body" / Json(), "pin" / Secret(Decimal()))
    data = b'S ! {"hp": 1e1, "x": 2} 99'
    fields = line.decode(data)
    assert fields == {"flags": {"a": 33}, "body": {"hp": 10.0, "x": 2}, "pin": 99}
    assert line.shape.fields["pin"].secret
    assert (("body", "x"), 21, 22) in line.spans(data)
    fields["body"]["x"] = 30
    assert line.encode(fields, data) == b'S ! {"hp": 1e1, "x": 30} 99'


def test_words_stand_in_a_struct():
    packet = Struct(
        "size" / Decimal(0, 9),
        Const(b";"),
        "line" / Prefixed(Byte, Words("GO", "to" / Names())),
        "last" / Delimited(Name(), b"\r\n"),
    )
    data, fields = b"3;\x06GO a bx\r\n", {"size": 3, "line": {"to": ["a", "b"]}, "last": "x"}
    grammar = as_grammar(packet)
    assert packet.parse(data) == grammar.decode(data) == fields
    assert packet.build(fields) == data
    assert grammar.shape.fields["size"].maximum == 9
    assert (("line", "to"), 6, 9) in grammar.spans(data)
    assert grammar.encode(fields | {"line": {"to": ["abc"] * 2}}, data) == b"3;\x0aGO abc abcx\r\n"


def test_a_field_needs_a_name():
    with pytest.raises(UsageError, match="named fields"):
        Words("GO", Decimal())
