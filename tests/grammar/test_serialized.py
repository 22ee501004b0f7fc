"""`Json` and `MsgPack` as Construct fields, with and without a schema."""

import base64
import json

import construct as c
import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from midwire import DecodeError, UsageError, replaced
from midwire.grammar import Json, MsgPack, Secret, Truncated, define
from midwire.grammar.compose import as_grammar
from midwire.grammar.schema import Binary, Choice, Integer, ListOf, Text
from midwire.grammar.text import Decimal, Words

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-999, 999) | st.floats(-9, 9) | st.text('a"\\[}é'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('k"]'), inner),
    max_leaves=8,
)
BOTH = pytest.mark.parametrize(
    ("format", "dump"),
    [(Json, lambda value: json.dumps(value).encode()), (MsgPack, msgpack.packb)],
    ids=["json", "msgpack"],
)


@BOTH
@given(value=VALUES)
def test_other_fields_may_follow_any_value(format, dump, value):
    struct = c.Struct("body" / format(), "after" / c.Byte)
    data = dump(value) + b" "
    assert struct.parse(data) == {"body": value, "after": 32}
    assert struct.parse(struct.build(struct.parse(data))) == {"body": value, "after": 32}
    grammar = as_grammar(struct)
    assert grammar.encode(grammar.decode(data) | {"after": 1}, data) == dump(value) + b"\1"


@BOTH
@given(value=VALUES)
def test_a_value_that_arrives_byte_by_byte_ends_with_its_last(format, dump, value):
    data = dump([value])
    with pytest.raises(Truncated) as short:
        format().read(data, 0, 0, True)
    ends = [short.value.ends_in(bytes([byte])) for byte in data]
    assert ends == [False] * (len(data) - 1) + [True]
    assert format().read(b"x" + data * 2, 1, 1 + 2 * len(data), True) == ([value], 1 + len(data))


@pytest.mark.parametrize("start", [b"1", b"-", b"1.", b"tr", b"fals", b"nu", b'"a\\', b" "])
def test_the_start_of_a_json_value_asks_for_more(start):
    with pytest.raises(Truncated):
        Json().read(start, 0, len(start), True)


@pytest.mark.parametrize(
    ("format", "data"), [(Json, b"{oops"), (Json, b"x"), (MsgPack, b"\x92\xc1")]
)
def test_a_fault_does_not_wait_for_more(format, data):
    with pytest.raises(DecodeError) as error:
        format().read(data, 0, len(data), True)
    assert not isinstance(error.value, Truncated)


EVENT = c.Struct(
    "type" / Text() * "what happened",
    "data"
    / c.Switch(
        c.this.type,
        {"hit": c.Struct("hp" / c.Int8ub), "say": c.Struct("text" / c.CString("utf8"))},
    ),
)


def test_a_schema_describes_and_does_not_refuse():
    field = MsgPack(
        "events" / ListOf(EVENT),
        "pin" / Secret(Integer(0, 9999)) * "opens the door",
        "team" / c.Optional(c.OneOf(Integer(), range(1, 3))),
        "at" / c.Array(2, c.Float32b),
    )
    value = {"events": [{"type": "hit", "data": {"hp": 256}}], "team": 3, "at": [1], "more": 1}
    assert field.decode(msgpack.packb(value)) == value
    assert list(field.shape.problems(value)) == [
        (("events", 0, "data", "hp"), "should be integer, 0 to 255"),
        (("pin",), "is missing"),
        (("team",), "should be integer, 1 to 2"),
        (("at",), "should be list of length 2"),
    ]
    pin = field.shape.child("pin")
    assert (pin.secret, pin.doc) == (True, "opens the door")
    assert field.shape.at(value, ("events", 0, "type")).doc == "what happened"


@BOTH
def test_an_enum_shows_names_and_may_choose_a_case(format, dump):
    cases = c.Switch(c.this.op, {"move": c.Struct("to" / Json())})
    field = format("op" / c.Enum(c.Byte, stop=0, move=1), cases)
    data = dump({"op": 1, "to": "[1, 2]"})
    assert field.decode(data) == {"op": "move", "to": [1, 2]}
    assert field.encode({"op": "stop", "to": [1, 2]}, data) == dump({"op": 0, "to": "[1, 2]"})
    assert field.decode(dump({"op": 7, "to": "1"})) == {"op": 7, "to": "1"}


@BOTH
def test_an_edit_goes_through_nested_encodings(format, dump):
    def message(hp, x, n):
        binary = (lambda data: base64.b64encode(data).decode()) if format is Json else bytes
        texts = ["not JSON", f'{{ "é\\n": 1e0, "hp": {hp} }}']
        return dump({"texts": texts, "at": binary(x.to_bytes(2)), "m": binary(b"\xcd\0%c" % n)})

    field = format(
        "texts" / ListOf(Json("hp" / c.Byte)),
        "at" / Binary(c.Struct("x" / c.Int16ub)),
        "m" / MsgPack(),
    )
    data = message(57, 2, 3)
    value = field.decode(data)
    assert value == {"texts": ["not JSON", {"é\n": 1.0, "hp": 57}], "at": {"x": 2}, "m": 3}
    edited = replaced(value, ("texts", 1, "hp"), 9) | {"at": {"x": 300}, "m": 4}
    assert field.edit(edited, value, data) == message(9, 300, 4)
    assert field.decode(field.encode(edited)) == edited
    spans = {path: data[start:end] for path, start, end in field.spans(data)}
    assert spans["texts", 1, "hp"] == b"57" and ("at", "x") in spans


@pytest.mark.parametrize(
    ("schema", "complaint"),
    [
        ([{"hp": int}], "made of fields"),
        ([c.Byte, c.Byte], "needs a name"),
        (["n" / c.ExprAdapter(c.Byte, c.obj_ + 1, c.obj_ - 1)], "cannot run"),
    ],
)
def test_a_mistaken_schema_is_refused(schema, complaint):
    with pytest.raises(UsageError, match=complaint):
        Json(*schema)


def test_a_schema_field_outside_a_schema_says_where_it_belongs():
    with pytest.raises(c.ConstructError, match="put it in Json or MsgPack"):
        Choice(1).parse(b"\1")


@BOTH
def test_words_nest_in_a_schema_and_a_word_is_a_range(format, dump):
    field = format("order" / Words("MOVE", "x" / Decimal(0, 63)), "y" / Decimal(0, 63))
    data = dump({"order": "MOVE 3", "y": 64})
    value = field.decode(data)
    assert value == {"order": {"x": 3}, "y": 64}
    assert [path for path, _ in field.shape.problems(value)] == [("y",)]
    assert field.encode({"order": {"x": 40}, "y": 1}, data) == dump({"order": "MOVE 40", "y": 1})
    assert [data[start:end] for path, start, end in field.spans(data) if "x" in path] == [b"3"]


def test_json_nests_in_words():
    line = Words("SET", "value" / Json("hp" / c.Byte))
    assert line.encode({"value": {"hp": 2}}, b'SET {"hp":  1}') == b'SET {"hp":  2}'


def test_a_schema_notes_what_a_struct_could_not_hold():
    type = define({"m": Json("n" / c.Int8ub)}, framing="line").types[0]
    assert type.notes({"n": 256}) == ["n should be integer, 0 to 255"]
