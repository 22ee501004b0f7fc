"""Edits through adapters, pointers and classes of a user's own; and bytes that nothing reads."""

import json
import socket
import zlib

import pytest
from construct import *  # noqa: F403

from midwire import DecodeError, EncodeError, replaced
from midwire.grammar import Secret
from midwire.grammar.interpreter.reader import MessageReader
from tests.grammar.interpreter.support import grammar

# ruff: noqa: E501, F405


class Own(Struct):
    def _parse(self, stream, context, path):
        return super()._parse(stream, context, path)


class Skipping(Struct):
    def _parse(self, stream, context, path):
        stream.read(1)
        return super()._parse(stream, context, path)


class Summing(Checksum):
    def _parse(self, stream, context, path):
        return super()._parse(stream, context, path)


def total(data):
    return sum(data) & 255


X = "x" / Byte
Text = PascalString(Byte, "utf8")
Sentinel = ExprAdapter(
    Byte, lambda v, _: None if v == 255 else v, lambda v, _: 255 if v is None else v
)
InWords = ExprAdapter(Byte, obj_ * 4, obj_ // 4)
AsJson = ExprAdapter(
    GreedyBytes, lambda v, _: json.loads(v) if v else v, lambda v, _: json.dumps(v).encode()
)
# The body comes first, though it lies last, as the header needs its length and the sum its bytes.
BodyFirst = (
    "body" / Pointer(2, RawCopy(AsJson)),
    "size" / Rebuild(Byte, this.body.length),
    "sum" / IfThenElse(this.size == 0, Byte, Checksum(Byte, total, this.body.data)),
)  # fmt: skip

# fields, bytes, a path, its new value, and the bytes after it
CASES = {
    "none from an adapter": (["t" / Sentinel, X], b"\xff\2", "x", 9, b"\xff\x09"),
    "none into an adapter": (["t" / Sentinel], b"\1", "t", None, b"\xff"),
    "none from a mapping": (["t" / Mapping(Byte, {None: 0, "a": 1}), X], b"\0\2", "x", 9, b"\0\x09"),
    "length in words": (["n" / InWords, "d" / Bytes(this.n)], b"\1abcd", "d", b"z" * 8, b"\2zzzzzzzz"),
    "padding to a whole word": (["n" / InWords, "s" / PaddedString(this.n, "ascii")], b"\1abcd", "s", "vwxyz", b"\2vwxyz\0\0\0"),
    "tunnel after a member with no name": ([Const(b"!"), "z" / Compressed(Byte, "hex")], b"!01", "z", 2, b"!02"),
    "length of either width": ([X, "n" / IfThenElse(this.x, Short, Byte), "d" / Bytes(this.n)], b"\1\0\0", "d", b"a", b"\1\0\1a"),
    "pointed body grows": (BodyFirst, b"\1\x311", "body", 12, b"\2\x6312"),
    "pointed body shrinks": (BodyFirst, b"\2\x6312", "body", 1, b"\1\x311"),
    "pointed body in a window": (["w" / Prefixed(Byte, Pointer(1, GreedyBytes)), X], b"\1a\7", "w", b"bc", b"\2bc\7"),
    "pointer out of its window": (["w" / FixedSized(1, Pointer(1, Byte, stream=this._io))], b"ab", "w", 99, b"ac"),
    "seek back": ([Seek(1), "b" / Byte, Seek(0), "a" / Byte], b"abc", "b", 122, b"azc"),
    "seek to a trailer": ([X, Seek(-1, 2), "t" / Byte], b"abcd", "t", 122, b"abcz"),
    "raw copy in a subclass": (["p" / Own("m" / RawCopy(Struct(X)))], b"\5", "p.m.value.x", 9, b"\x09"),
    "spelling in a subclass": (["p" / Own("f" / Flag, Padding(1), X)], b"\7\xee\1", "p.x", 2, b"\7\xee\2"),
    "bytes that a subclass skips": (["p" / Skipping("s" / Text)], b"!\1a", "p.s", "bc", b"!\2bc"),
    "bytes in a subclass, as text": (["p" / Own("b" / Bytes(1))], b"a", "p.b", "hex:ff", b"\xff"),
    "checksum subclass": (["f" / RawCopy(Byte), "sum" / Summing(Byte, total, this.f.data)], b"\1\1", "f", 2, b"\2\2"),
    "raw copy in an adapter": (["v" / ExprAdapter(RawCopy(Byte), obj_.value, lambda v, _: {"value": v})], b"\1", "v", 2, b"\2"),
    "named tuple": (["p" / NamedTuple("p", "f x", Struct("f" / Flag, X))], b"\7\1", "p.x", 2, b"\7\2"),
    "list that a stop ends": (["l" / GreedyRange(FocusedSeq("x", X, StopIf(this.x == 0))), X], b"a\0b", "l", [1, 2], b"\1\2\0b"),
    "union with a constant": (["u" / Union(0, "a" / Short, "k" / Peek(Byte), "b" / Byte)], b"\1\2", "u.b", 9, b"\x09\2"),
    "after a zlib stream": (["z" / Compressed(Byte, "zlib")], zlib.compress(b"a") + b"!", "z", 98, zlib.compress(b"b") + b"!"),
    "search of the context": ([X, "k" / Computed(lambda c: c.search("absent") or c.search("x"))], b"\1", "x", 2, b"\2"),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_an_edit_reaches_the_wire(name):
    fields, before, path, value, after = CASES[name]
    subject = grammar(*fields)
    edited = replaced(subject.decode(before), tuple(path.split(".")), value)
    assert subject.encode(edited, before) == after


@pytest.mark.parametrize(
    ("fields", "data", "key", "value"),
    [
        (["n" / InWords, "d" / Bytes(this.n), X], b"\1abcd\7", "d", b"abcdzz"),
        (["n" / InWords, "d" / Bytes(this.n)], b"\1abcd", "d", b"wxyzzz"),
        (["n" / InWords], b"\1", "n", 9),
        (["s" / PaddedString(4, "ascii")], b"ab\0\0", "s", "c\0"),
        (["l" / GreedyRange(OneOf(Byte, [1])), X], b"\1\2", "x", 1),
        (["v" / Select(Short, Text)], b"\0\0", "v", "a"),
        (["s" / Pointer(1, Text), X], b"\1\1a!", "s", "ab"),
    ],
)
def test_an_edit_that_the_peer_would_read_otherwise_is_refused(fields, data, key, value):
    subject = grammar(*fields)
    for original in (data,) if key == "s" else (data, None):
        with pytest.raises(EncodeError):
            subject.encode(subject.decode(data) | {key: value}, original)


def test_a_peek_that_fails_has_no_value_unless_the_grammar_crashed():
    wide = IfThenElse(lambda context: context.t is None, Short, Byte)
    for peeked in OneOf(Byte, [1, 2]), Mapping(Byte, {"a": 1}):
        assert grammar("t" / Peek(peeked), "v" / wide).decode(b"\7\5") == {"v": 0x0705}
    with pytest.raises(DecodeError, match="ZeroDivisionError"):
        grammar("t" / Peek(ExprAdapter(Byte, 1 // obj_, obj_))).decode(b"\0")


def test_a_long_list_of_many_alternatives_is_within_the_limit_on_steps():
    element = Select(*(Const(bytes([kind])) for kind in range(40)))
    assert len(grammar("l" / GreedyRange(element)).decode(b"\x27" * 4000)["l"]) == 4000


def test_the_elements_of_all_lists_count_together(monkeypatch):
    monkeypatch.setattr("midwire.grammar.interpreter.reader._MOST_ELEMENTS", 6)
    subject = grammar("l" / GreedyRange(Flag[2]))
    assert len(subject.decode(bytes(4))["l"]) == 2
    with pytest.raises(DecodeError, match="more than 6 elements"):
        subject.decode(bytes(6))


def test_a_message_may_inflate_to_the_size_of_the_largest():
    subject = grammar("z" / Compressed(GreedyBytes, "zlib"))
    assert len(subject.decode(zlib.compress(bytes(16 << 20), 1))["z"]) == 16 << 20


def test_the_values_before_a_fault_are_salvaged():
    assert grammar(X, "s" / Text).salvage(b"\1\5a") == {("x",): 1}


def test_a_secret_inside_a_subclass_or_an_adapter_hides_all_of_it():
    boxed = ExprAdapter(Struct("k" / Secret(Short)), obj_.k, lambda v, _: {"k": v})
    shape = grammar("a" / Own("pin" / Short), "b" / boxed, "c" / Own(X), secrets=["pin"]).shape
    assert [field.secret for field in shape.fields.values()] == [True, True, False]


@pytest.mark.parametrize(
    ("fields", "data", "unread"),
    [
        ([X], b"abc", ["2 bytes unread at byte 1"]),
        (["p" / Prefixed(Byte, Byte), X], b"\2abc", ["1 byte unread at byte 2"]),
        (["p" / FixedSized(3, Byte)], b"ab\0", ["2 bytes unread at byte 1"]),
        (["l" / GreedyRange(Short)], b"abc", ["1 byte unread at byte 2"]),
        ([X, "z" / Compressed(Byte, "zlib")], b"a" + zlib.compress(b"ab"), ["1 byte unread at byte 1"]),
        (["p" / FixedSized(3, Byte)], b"a\0\0", []),
        (["p" / Padded(2, Byte), Padding(1), "q" / Aligned(2, Byte)], b"abcde", []),
        (["s" / PaddedString(3, "ascii")], b"a\0\0", []),
        (["v" / Select(Struct(FixedSized(2, Byte), Const(b"!")), Bytes(3))], b"abc", []),
        (BodyFirst, b"\1\x311", []),
    ],
)  # fmt: skip
def test_bytes_that_the_grammar_leaves_unread_are_noted_but_for_padding(fields, data, unread):
    assert grammar(*fields).notes(data) == [f"the grammar leaves {each}" for each in unread]


def test_notes_are_few_and_need_no_second_decoding(monkeypatch):
    subject, data = grammar("l" / GreedyRange(Prefixed(Byte, Pass))), b"\1a" * 9
    subject.decode(data)
    subject.decode(b"")
    monkeypatch.delattr(MessageReader, "__init__")
    assert len(subject.notes(data)) == 3
    assert subject.notes(data)[-1].endswith("at byte 5, and more in 6 other places")


def test_a_rule_reaches_into_what_an_adapter_decodes_and_unread_bytes_are_logged(cli, peers):
    source = """
import json
from construct import *
from midwire.grammar import Datagram, define
Body = ExprAdapter(GreedyBytes, lambda v, _: json.loads(v) if v else v, lambda v, _: json.dumps(v).encode())
protocol = define({"m": Struct("data" / Prefixed(Byte, Body))}, framing=Datagram())
"""
    cli.write("g.py", source)
    server, client = (peers.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in "sc")
    server.bind(("127.0.0.1", 0))
    server.settimeout(30)
    proxy = cli.proxy("g.py", f"udp://127.0.0.1:{server.getsockname()[1]}", "--set", "m.data.id=22")
    client.sendto(b'\x09{"id": 1}!', ("127.0.0.1", proxy.port))
    assert server.recv(99) == b'\x0a{"id": 22}!'
    shown = cli("decode", "g.py", "--hex", input="013121").stdout
    assert "leaves 1 byte unread at byte 2" in shown
