"""`Envelope` and `Forms`."""

import construct as c
import pytest

from midwire import DecodeError, EncodeError, UsageError
from midwire.grammar import Envelope, Forms, Json, Secret, Truncated
from midwire.grammar.schema import Text

BODY = Json("kind" / c.Const("note", Text()))
NUMBERED = Envelope(c.Struct(c.Const(b"N"), "id" / c.Byte), BODY)
PLAIN = Envelope(c.Struct(c.Const(b"P")), BODY)
SHORT = c.Struct(c.Const(b"S"), "n" / c.Byte, c.Terminated)
NOTE = Forms(SHORT, NUMBERED, PLAIN, BODY)


@pytest.mark.parametrize(
    ("data", "fields"),
    [
        (b'N\7{"a": 1}', {"id": 7, "a": 1}),
        (b'N\7{"a": 1, "id": 9}', {"a": 1, "id": 7}),
        (b'P{"a": 1}', {"a": 1}),
        (b'{"a": 1}', {"a": 1}),
        (b"S\1", {"n": 1}),
    ],
)
def test_the_engine_and_construct_read_each_form_alike(data, fields):
    assert NOTE.decode(data) == NOTE.parse(data) == fields
    assert NOTE.encode(fields, data) == data


@pytest.mark.parametrize(
    ("data", "edit", "wanted"),
    [
        (b'N\7{"a": 1e0}', {"id": 8}, b'N\x08{"a": 1e0}'),
        (b'N\7{"id": 9, "a": 1}', {"a": 2}, b'N\7{"id": 9, "a": 2}'),
        (b'N\7{"id": 9}', {"id": 8}, b'N\x08{"id": 8}'),
        (b'N\7{"a": 1e0}', {"id": 256}, b'P{"a": 1e0, "id": 256}'),
        (b"S\1", {"n": 2}, b"S\2"),
        (b"S\1", {"a": 2}, b'P{"kind":"note","n":1,"a":2}'),
    ],
)
@pytest.mark.parametrize("force", [False, True])
def test_an_edit_keeps_its_form_while_that_holds_the_fields(data, edit, wanted, force):
    assert NOTE.encode(NOTE.decode(data) | edit, data, force) == wanted


def test_a_new_message_takes_the_first_form_that_holds_it():
    built = [NOTE.build(fields) for fields in ({"n": 1}, {"id": 1}, {})]
    assert built == [b"S\1", b'N\1{"kind":"note"}', b'P{"kind":"note"}']
    with pytest.raises(EncodeError, match="cannot hold bytes"):
        NOTE.encode({"a": b""})


def test_places_count_from_the_head():
    assert NOTE.spans(b'N\7{"a":1}') == [(("id",), 1, 2), (("a",), 7, 8)]
    with pytest.raises(DecodeError, match="byte 7"):
        NOTE.decode(b'N\7{"a":?}')
    with pytest.raises(DecodeError, match="no message has the tag 0x58"):
        NOTE.decode(b"X")


def test_an_envelope_finds_its_own_end_in_a_stream():
    envelope, data = Envelope(c.Struct("id" / c.VarInt), Json()), b'\x80\1{"a":1}'
    for end in range(len(data)):
        with pytest.raises(Truncated):
            envelope.read(data, 0, end, True)
    assert envelope.read(data * 2, 0, 2 * len(data), True) == ({"id": 128, "a": 1}, len(data))


def test_a_form_must_be_told_by_its_first_byte():
    with pytest.raises(UsageError, match="begin with a Const"):
        Forms(c.Struct("n" / c.Byte))


def test_each_case_of_the_body_keeps_its_shape_beside_the_head():
    cases = c.Switch(c.this.op, {"in": c.Struct("pin" / Secret(Text())), "out": c.Struct()})
    shape = Envelope(c.Struct("id" / c.Byte), Json("op" / Text(), cases)).shape
    fields = {"id": 256, "op": "in", "pin": "1"}
    assert shape.at(fields, ("pin",)).secret
    assert [path for path, _ in shape.problems(fields)] == [("id",)]
