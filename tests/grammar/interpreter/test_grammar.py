"""Each construct reads as Construct reads it, and an edit changes only what it must."""

import contextlib
import enum
import ipaddress
import itertools
import sys
import zlib

import pytest
from construct import *  # noqa: F403
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from midwire import ABSENT, DecodeError, EncodeError, format_path, replaced, value_at, walk
from midwire.grammar import Secret, define
from midwire.redaction import is_hidden_field

# ruff: noqa: E501, F405


class Colour(enum.IntEnum):
    red = 1
    blue = 2


class Point:
    def __init__(self, x):
        self.x = x


class Shouted(Enum):
    def _decode(self, code, context, path):
        return str(super()._decode(code, context, path)).upper()

    def _encode(self, name, context, path):
        return super()._encode(name.lower(), context, path)


def grammar(*fields):
    return define({"m": Struct(*fields)}).types[0].grammar


def crc(data):
    return zlib.crc32(data) & 0xFF


def summed(digits):
    data = bytes.fromhex(digits)
    return (data + bytes([crc(data)])).hex()


Address = ExprAdapter(Bytes(4), lambda b, _: ipaddress.ip_address(b), lambda a, _: a.packed)
Tree = Struct("n" / Byte, "kids" / Array(this.n, LazyBound(lambda: Tree)))
Summed = (
    "f" / RawCopy(Struct("n" / Byte, "s" / Bytes(this.n))),
    "crc" / Checksum(Byte, crc, this.f.data),
)
Text = PascalString(Byte, "utf8")
X = "x" / Byte

# fields, bytes, what they decode to, an edit, and the bytes after it
CASES = {
    "flag 7": (["f" / Flag, X], "0701", {"f": True, "x": 1}, {"x": 2}, "0702"),
    "padding": ([Padding(2), X], "aabb01", {"x": 1}, {"x": 2}, "aabb02"),
    "trailing": ([X], "01aabb", {"x": 1}, {"x": 2}, "02aabb"),
    "varint": (["v" / VarInt, X], "81800001", {"v": 1, "x": 1}, {"x": 2}, "81800002"),
    "zigzag": (["v" / ZigZag], "03", {"v": -2}, {"v": 64}, "8001"),
    "nan": (["f" / Float32b, X], "3dcccccd01", None, {"x": 2}, "3dcccccd02"),
    "int24": (["v" / Int24sl], "feffff", {"v": -2}, {"v": 1}, "010000"),
    "flags": (
        ["f" / FlagsEnum(Byte, a=1, b=2)],
        "f1",
        {"f": {"a": True, "b": False}},
        {"f": {"a": False, "b": True}},
        "f2",
    ),
    "enum": (["c" / Enum(Byte, Colour)], "01", {"c": "red"}, {"c": "blue"}, "02"),
    "unknown enum": (["c" / Enum(Byte, Colour), X], "0901", {"c": 9, "x": 1}, {"x": 2}, "0902"),
    "mapping": (["c" / Mapping(Byte, {Colour.red: 1, Colour.blue: 2})], "01", {"c": "red"}, {"c": "blue"}, "02"),
    "bits": (
        ["b" / BitStruct("a" / Flag, Padding(3), "n" / Nibble)],
        "d1",
        {"b": {"a": True, "n": 1}},
        {"b": {"a": True, "n": 9}},
        "d9",
    ),
    "varying bits": (
        ["b" / BitStruct("n" / Nibble, Padding(4), "v" / Array(this.n, Octet)), X],
        "1f0507",
        {"b": {"n": 1, "v": [5]}, "x": 7},
        {"b": {"n": 1, "v": [5] * 3}},
        "3f05050507",
    ),
    "pascal": (["s" / Text], "026869", {"s": "hi"}, {"s": "é!"}, "03c3a921"),
    "cstring": (["s" / CString("utf8"), X], "68690001", {"s": "hi", "x": 1}, {"s": "a"}, "610001"),
    "wide": (["s" / CString("utf_16_le")], "410000010000", {"s": "AĀ"}, {"s": "B"}, "42000000"),
    "padded": (["s" / PaddedString(4, "ascii")], "68690000", {"s": "hi"}, {"s": "abc"}, "61626300"),
    "prefixed": (["p" / Prefixed(Byte, CString("utf8"))], "036100ee", {"p": "a"}, {"p": "ab"}, "04616200ee"),
    "inclusive": (["p" / Prefixed(Byte, GreedyBytes, True)], "0261", {"p": b"a"}, {"p": b""}, "01"),
    "grown varint": (["p" / Prefixed(VarInt, GreedyBytes)], "00", {"p": b""}, {"p": bytes(128)}, "8001" + "00" * 128),
    "array": (["a" / PrefixedArray(Byte, Flag)], "03000709", None, {"a": [True, True]}, "020709"),
    "plain count": (["n" / Byte, "a" / Byte[this.n]], "0105", {"n": 1, "a": [5]}, {"a": [5, 6]}, "020506"),
    "plain length": (["n" / Byte, "s" / Bytes(this.n - 1)], "0261", None, {"s": b"abc"}, "04616263"),
    "lambda length": (["n" / Byte, "s" / Bytes(lambda c: 2 * c.n)], "00", None, {"s": b"ab"}, "016162"),
    "computed length": (
        ["n" / Byte, "m" / Computed(this.n + 1), "s" / Bytes(this.m)],
        "0061",
        {"n": 0, "m": 1, "s": b"a"},
        {"s": b"ab"},
        "016162",
    ),
    "header length": (
        ["h" / BitStruct("k" / Nibble, "n" / Nibble), "b" / Struct("s" / Bytes(this._.h.n))],
        "f161",
        None,
        {"b": {"s": b"ab"}},
        "f26162",
    ),
    "nested lengths": (
        ["n" / Byte, "b" / FixedSized(this.n, Struct("m" / Byte, "s" / PaddedString(this.m, "utf8")))],
        "020161",
        None,
        {"b": {"m": 1, "s": "éé"}},
        "0504c3a9c3a9",
    ),
    "rebuild": (["n" / Rebuild(Byte, len_(this.s)), "s" / GreedyBytes], "0161", None, {"s": b"ab"}, "026162"),
    "rebuild ahead": (
        ["n" / Rebuild(Byte, this.b.length), "b" / RawCopy(Text)],
        "020161",
        {"n": 2, "b": "a"},
        {"b": "ab"},
        "03026162",
    ),
    "checksum": (Summed, summed("0161"), None, {"f": {"n": 1, "s": b"ab"}}, summed("026162")),
    "const": ([Const(b"MG"), "v" / Const(1, Byte), X], "4d470101", {"v": 1, "x": 1}, {"x": 2}, "4d470102"),
    "default": (["d" / Default(Byte, 7), X], "0101", None, {"d": ABSENT}, "0701"),
    "if": (["f" / Flag, "v" / If(this.f, Byte)], "00", {"f": False}, {"f": True, "v": 5}, "0105"),
    "if no more": (["f" / Flag, "v" / If(this.f, Byte)], "0105", None, {"f": False}, "00"),
    "else": (["f" / Flag, "v" / IfThenElse(this.f, Byte, Short)], "0105", None, {"f": False}, "000005"),
    "switch": (["k" / Byte, "v" / Switch(this.k, {1: Byte, 2: Text})], "0105", None, {"k": 2, "v": "a"}, "020161"),
    "optional": ([X, "v" / Optional(Short)], "01", {"x": 1}, {"v": 5}, "010005"),
    "select": (["v" / Select(Const(b"A"), Short)], "4243", {"v": 0x4243}, {"v": 1}, "0001"),
    "greedy": (["a" / GreedyRange(Short)], "0001ee", {"a": [1]}, {"a": [1, 2]}, "00010002ee"),
    "until": (["a" / RepeatUntil(obj_ == 0, Byte)], "0100", {"a": [1, 0]}, {"a": [1, 2, 0]}, "010200"),
    "sequence": (["q" / Sequence(Byte, Text)], "0100", {"q": [1, ""]}, {"q": [2, "a"]}, "020161"),
    "adapter": (["a" / Address], "7f000001", {"a": "127.0.0.1"}, {"a": "10.0.0.1"}, "0a000001"),
    "lossy adapter": (["v" / ExprAdapter(Byte, obj_ // 10, obj_ * 10), X], "1701", {"v": 2, "x": 1}, {"x": 2}, "1702"),
    "keyed adapter": (
        [X, "v" / ExprSymmetricAdapter(Byte, lambda v, c: v ^ c.x)],
        "0103",
        {"x": 1, "v": 2},
        {"x": 4},
        "0406",
    ),
    "recursion": (["t" / Tree], "0100", {"t": {"n": 1, "kids": [{"n": 0, "kids": []}]}}, {"t": {"kids": [{"kids": [{"kids": []}]}]}}, "010100"),
    "aligned": (["s" / Aligned(4, Text), X], "0161eeee01", None, {"x": 2}, "0161eeee02"),
    "xor": (["p" / ProcessXor(0xFF, Text)], "fe9e", {"p": "a"}, {"p": "aa"}, "fd9e9e"),
    "swapped": (["v" / ByteSwapped(Short)], "0100", {"v": 1}, {"v": 2}, "0200"),
    "compressed": (
        [X, "z" / Compressed(Text, "zlib")],
        "01" + zlib.compress(b"\1a", 0).hex(),
        {"x": 1, "z": "a"},
        {"x": 2},
        "02" + zlib.compress(b"\1a", 0).hex(),
    ),
    "pointer": (["p" / Pointer(2, Byte), X], "01ee05", {"p": 5, "x": 1}, {"p": 6}, "01ee06"),
    "peek": (["p" / Peek(Byte), X], "01", {"p": 1, "x": 1}, {"x": 2}, "02"),
    "stop": ([X, StopIf(this.x == 0), "y" / Byte], "00", {"x": 0}, {"x": 1, "y": 2}, "0102"),
    "crlf": (["s" / NullTerminated(GreedyBytes, b"\r\n"), X], "610d0a01", {"s": b"a", "x": 1}, {"x": 2}, "610d0a02"),
    "compiled": (["c" / Struct("s" / Text).compile()], "0161", {"c": {"s": "a"}}, {"c": {"s": ""}}, "00"),
    "wrong rebuild": (["n" / Rebuild(Byte, len_(this.s)), X, "s" / GreedyBytes], "090161", None, {"x": 2}, "090261"),
    "union's other member": (["u" / Union(0, "a" / Short, "b" / Byte)], "0102", None, {"u": {"a": 258, "b": 9}}, "0902"),
    "short union": (["u" / Union("b", "a" / Short, "b" / Byte), X], "0102", None, {"x": 4}, "0104"),
    "area": (["w" / Byte, "h" / Byte, "s" / Bytes(this.w * this.h)], "01026162", None, {"h": 1, "s": b"a"}, "010161"),
    "sum": (["a" / Byte, "b" / Byte, "s" / Bytes(this.a + this.b)], "01016162", None, {"a": 0, "b": 2}, "00026162"),
    "pointed at": (["at" / Byte, "s" / Text, "p" / Pointer(this.at, Byte)], "03016105", None, {"at": 4, "s": "ab"}, "0402616205"),
    "optional first": (["v" / Optional(Const(b"\1")), X], "0002", None, {"x": 3}, "0302"),
    "wide integer": (["n" / Byte, "v" / BytesInteger(this.n + 0)], "0105", None, {"v": 6}, "0106"),
    "restreamed": (["d" / Bytes(1), "p" / RestreamData(this.d, Byte)], "05", None, {"d": b"\6"}, "06"),
    "peeked header": (["h" / Peek(Struct("n" / Byte)), "s" / Text], "0161", None, {"s": "ab"}, "026162"),
    "checksum first": (
        [Padding(1), "f" / RawCopy(Text), "crc" / Pointer(0, Checksum(Byte, lambda d: sum(d) % 256, this.f.data))],
        "620161",
        None,
        {"f": "b"},
        "630162",
    ),
    "repeated name": (["r" / Byte, X, "r" / Byte], "010203", {"r": 1, "x": 2, "r_2": 3}, {"x": 4}, "010403"),
    "object": (["p" / ExprAdapter(Byte, lambda v, _: Point(v), lambda p, _: p.x)], "01", {"p": {"x": 1}}, {"p": {"x": 2}}, "02"),
    "enum subclass": (["c" / Shouted(Byte, red=1, blue=2)], "01", {"c": "RED"}, {"c": "BLUE"}, "02"),
    "spared element": (
        ["a" / PrefixedArray(Byte, Struct("f" / Flag, "l" / PrefixedArray(Byte, Text)))],
        "020700" + "09010161",
        None,
        {"a": [{"f": True, "l": []}, {"f": True, "l": ["ab"]}]},
        "020700" + "0901026162",
    ),
    "union": (["u" / Union(0, "a" / Short, "b" / Byte), X], "010203", {"u": {"a": 258, "b": 1}, "x": 3}, {"x": 4}, "010204"),
}  # fmt: skip
GRAMMARS = {name: grammar(*case[0]) for name, case in CASES.items()}


@pytest.mark.parametrize("name", CASES)
def test_an_edit_changes_only_its_field_and_what_depends_on_it(name):
    _, before, expected, edit, after = CASES[name]
    data, subject = bytes.fromhex(before), GRAMMARS[name]
    fields = subject.decode(data)
    assert expected is None or repr(fields) == repr(expected)
    assert name == "unknown enum" or not list(subject.shape.problems(fields))
    assert subject.encode(fields, data) == data
    for key, value in edit.items():
        fields = replaced(fields, (key,), value)
    assert subject.encode(fields, data).hex() == after


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=25)
@given(st.lists(st.integers(0, 4) | st.integers(0, 255), max_size=12).map(bytes))
def test_any_bytes_decode_where_construct_parses_and_build_back(name, data):
    subject = GRAMMARS[name]
    try:
        Struct(*CASES[name][0]).parse(data)
    except Exception:
        if name != "crlf":
            with pytest.raises(DecodeError):
                subject.decode(data)
        return
    assume(name != "compiled" or len(data) > data[0])  # compiling drops Construct's own checks
    fields = subject.decode(data)
    assert {span.path for span in subject.spans(data)} <= {path for path, _ in walk(fields)}
    assert subject.encode(fields, data) == data


ODD = [ABSENT, None, True, -1, 256, 1 << 70, 1.5, "", "\udc80é", "a" * 300, b"\xff", [], [[1]], {}]


@pytest.mark.parametrize("name", CASES)
def test_any_value_anywhere_is_built_faithfully_or_refused(name):
    data, subject = bytes.fromhex(CASES[name][1]), GRAMMARS[name]
    fields = subject.decode(data)
    for (path, _), value in itertools.product(walk(fields), ODD):
        edited = replaced(fields, path, value)
        with contextlib.suppress(EncodeError):
            assert type(subject.encode(edited, data, force=True)) is bytes
        if subject.shape.at(fields, path).types and value not in (ABSENT, None, {}):
            with contextlib.suppress(EncodeError):
                found = value_at(subject.decode(subject.encode(edited, data)), path)
                assert found == value or name in ("lossy adapter", "flags"), path


def test_shapes_come_from_the_grammar():
    shape = grammar(
        "n" / Int16ul * "How many",
        "level" / OneOf(Int8sb, range(1, 11)),
        "colour" / Enum(Byte, Colour),
        "name" / PaddedString(8, "ascii"),
        "text" / Text,
        "items" / Array(this.n, BitStruct("a" / BitsInteger(3), Padding(5))),
        "extra" / If(this.n, Float32b),
        "pin" / Secret(Short),
        "password" / CString("utf8"),
        "has_password" / Flag,
        "address" / Address,
    ).shape
    assert {name: field.describe() for name, field in shape.fields.items()} == {
        "n": "integer, 0 to 65535",
        "level": "integer, 1 to 10",
        "colour": "one of red, blue",
        "name": "text of length 0 to 8, ascii",
        "text": "text of length 0 to 255",
        "items": "list",
        "extra": "number",
        "pin": "integer, 0 to 65535",
        "password": "text, without '\\x00'",
        "has_password": "boolean",
        "address": "text",
    }
    for trait, names in {"derived": "n", "optional": "extra", "secret": "pin"}.items():
        assert [
            name for name in shape.fields if getattr(shape.fields[name], trait)
        ] == names.split()
    hidden = [name for name, field in shape.fields.items() if is_hidden_field(name, field)]
    assert hidden == ["pin", "password"]
    assert shape.example()["address"] == "0.0.0.0"
    assert shape.fields["n"].doc == "How many"
    assert shape.fields["items"].item.fields["a"].maximum == 7
    assert shape.fields["colour"].read("2") == "blue"


def test_a_secret_in_a_struct_with_no_name_can_be_hidden():
    shape = grammar(Struct("password" / Text)).shape
    assert is_hidden_field("password", shape.fields["unnamed"].fields["password"])


def test_spans_reach_into_lists_and_bits_and_up_to_a_fault():
    bits = BitStruct("a" / BitsInteger(12), "b" / Nibble)
    subject = grammar("s" / Text, "l" / PrefixedArray(Byte, bits))

    def spans(digits):
        found = subject.spans(bytes.fromhex(digits))
        return {format_path(path): (start, end) for path, start, end in found}

    element = {"l[0]": (3, 5), "l[0].a": (3, 5), "l[0].b": (4, 5)}
    assert spans("016101aabb") == {"s": (0, 2), "l": (2, 5), **element}
    assert spans("016102aabb") == {"s": (0, 2), **element}


@pytest.mark.parametrize(
    ("name", "edit", "refusal", "forced"),
    [
        ("plain length", {"n": 9}, "n follows from the other fields", "0961"),
        ("rebuild", {"n": 200}, "n follows", "c861"),
        ("checksum", {"crc": 0}, "crc follows", "016100"),
        ("checksum", {"f": {"n": 5, "s": b"a"}}, "f.n follows", summed("0561")),
        ("const", {"v": 2}, "v follows", "4d470201"),
        (
            "area",
            {"s": b"abc"},
            "s should have a length of 2, and has 3; set it together",
            "0102616263",
        ),
        ("area", {"w": 2}, "s should have a length of 4", "02026162"),
        ("sum", {"s": b"abc"}, "s should have a length of 2", "0101616263"),
        ("pointed at", {"s": "ab"}, "p would change too", "0302616205"),
        ("optional first", {"x": 1}, "x would not reach the peer as it was set", "0102"),
        ("wide integer", {"n": 2}, "would no longer decode", "0205"),
        ("restreamed", {"p": 6}, "p would not reach the peer as it was set", "05"),
        ("trailing", {"x": "ab"}, "x should be integer", "6162aabb"),
        ("trailing", {"x": ABSENT}, "x is missing", "aabb"),
        ("trailing", {"xx": 1}, "xx is not a field; did you mean 'x'", "01aabb"),
        ("flag 7", {"f": 9}, "f should be boolean", "0901"),
        ("padded", {"s": "abcde"}, "s should have a length of 4, and has 5", "6162636465"),
        ("cstring", {"s": "a\0"}, "s cannot hold", "61000001"),
        ("pascal", {"s": "a" * 257}, "s would need a length of 257", "01" + "61" * 257),
        ("until", {"a": [1]}, "a should end at its last element", "01"),
        ("if", {"v": 5}, "v is not sent while", "00"),
    ],
)
def test_nonsense_is_refused_unless_forced(name, edit, refusal, forced):
    data, subject = bytes.fromhex(CASES[name][1]), GRAMMARS[name]
    [(key, value)] = edit.items()
    fields = replaced(subject.decode(data), (key,), value)
    with pytest.raises(EncodeError, match=refusal):
        subject.encode(fields, data)
    assert subject.encode(fields, data, force=True).hex() == forced


@pytest.mark.parametrize("value", [-1, 256])
def test_an_integer_that_cannot_be_sent_is_refused_even_with_force(value):
    with pytest.raises(EncodeError, match="x should be integer, 0 to 255, even with force"):
        grammar(X).encode({"x": value}, b"\1", force=True)


def test_lengths_that_are_not_fields_can_be_false_under_a_right_checksum():
    subject = grammar("f" / RawCopy(PrefixedArray(Byte, Text)), Summed[1])
    data = bytes.fromhex(summed("010161"))
    count, size = subject.lengths(data)
    assert (count.path, count.value, size.path, size.shape.maximum) == (("f",), 1, ("f", 0), 255)
    assert subject.with_length(data, count, 9).hex() == summed("090161")
    assert subject.with_length(data, size, 255).hex() == summed("01ff61")
    assert GRAMMARS["plain count"].lengths(b"\1\5") == []


Twice = Select(
    Struct("a" / LazyBound(lambda: Twice), Const(b"x")),
    Struct(Byte, "b" / LazyBound(lambda: Twice)),
)
BOMB = zlib.compress(bytes(17 << 20), 1)


@pytest.mark.parametrize(
    ("fields", "data", "complaint"),
    [
        ([X, "l" / Array(2, Struct("s" / Text))], b"\1\0\2a", r"l\[1\].s at byte 3: needs 2 bytes, and has 1"),
        (["s" / Text], b"\2a\xff", "s at byte 2: is not utf-8 text"),
        (Summed, b"\0\0", "crc at byte 1: is 0, and should be 141"),
        ([X, "y" / Computed(1 // this.x)], b"\0", "y at byte 1: the grammar raised ZeroDivisionError"),
        (["y" / Computed(lambda _: sys.exit(3))], b"", "the grammar raised SystemExit"),
        ([X, Terminated], b"abc", "byte 1: 2 more bytes than expected"),
        (["l" / PrefixedArray(Int32ub, Pass)], b"\xff" * 4, "loops for too long"),
        (["l" / PrefixedArray(Int32ub, Byte)], b"\xff" * 4, r"l\[0\] at byte 4: needs 1 byte"),
        (["l" / GreedyRange(Pass)], b"a", "loops for too long"),
        (["s" / Prefixed(Int64ub, GreedyBytes)], b"\xff" * 8, "needs 18,446,744,073,709,551,615 bytes"),
        (["v" / VarInt], b"\xff" * 99, "runs on past 32 bytes"),
        (["t" / Tree], b"\1" * 999, "nested more than 64 deep"),
        (["t" / Twice], b"a" * 40, "nested more than 64 deep"),
        (["z" / Compressed(GreedyBytes, "zlib")], BOMB, "inflates to more than 16 MiB"),
        (["z" / Compressed(GreedyRange(Byte), "zlib")], zlib.compress(bytes(510_000)), "more than 500,000 values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)  # fmt: skip
def test_a_bad_message_is_told_with_its_field_and_offset(fields, data, complaint):
    with pytest.raises(DecodeError, match=complaint):
        grammar(*fields).decode(data)
