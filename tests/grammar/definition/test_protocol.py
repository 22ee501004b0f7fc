"""From a file of structs to named messages, however the stream is cut."""

import runpy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midwire import Options, Pipeline, UsageError, load_protocol
from midwire.grammar.interpreter.reader import Match
from midwire.render import as_json
from midwire.transports import Framer

EXAMPLES = Path(__file__).parents[3] / "docs/examples"
PRELUDE = """
import zlib
from construct import *
from midwire.grammar import *
Move = Struct("x" / Byte)
ChatLine = Struct("text" / PascalString(Byte, "utf8"))
Type = "type" / Enum(Byte, move=1, chat_line=2, ping=3)
Body = Switch(this.type, {"move": Move, "chat_line": ChatLine})
Packet = Struct(Type, "body" / Body)
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))

    def load(source):
        (tmp_path / "game.py").write_text(source)
        return load_protocol(tmp_path / "game.py")

    return load


def messages(protocol, *chunks, sender="client", **options):
    connection = Pipeline(protocol, Options(**options)).new_connection()
    framer = Framer(connection.codec.framing(sender), 1 << 20)
    found = []
    for chunk in chunks:
        framer.receive(chunk)
        found += [connection.read(sender, *packet, 0) for packet in iter(framer.next_packet, None)]
    return found + [connection.read(sender, *packet, 0) for packet in framer.finish()]


def bytewise(data):
    return [data[at : at + 1] for at in range(len(data))]


# A declaration; then `move` x=5, `chat_line` "hi", and that one edited to "hey"
STYLES = {
    "": ("0105", "02026869", "0203686579"),
    "protocol = define({1: Move, 2: ChatLine})": ("0105", "02026869", "0203686579"),
    "p = define({b'MV': Move, b'CH': ChatLine}, tag=Bytes(2))": ("4d5605", "4348026869", "434803686579"),
    "p = define({'move': Const(b'M') + Move, 'chat_line': Const(b'C') + ChatLine})": ("4d05", "43026869", "4303686579"),
    "p = define({'chat_line': Const(b'CH') + ChatLine, 'move': Const(b'M') + Move})": ("4d05", "4348026869", "434803686579"),
    "p = define(client=Packet, server=Move)": ("0105", "02026869", "0203686579"),
    "p = define(Packet, framing=LengthPrefix(Int16ul))": ("02000105", "040002026869", "05000203686579"),
    "p = define(Packet, framing=LengthPrefix(VarInt))": ("020105", "0402026869", "050203686579"),
    "p = define(Packet, framing=LengthPrefix(Byte, counts_all=True))": ("030105", "0502026869", "060203686579"),
    "p = define(Packet, framing=LengthPrefix(Byte, adjust=1))": ("010105", "0302026869", "040203686579"),
    "p = define(Packet, framing=Delimiter(b'\\r\\n'))": ("01050d0a", "020268690d0a", "02036865790d0a"),
    "p = define(Packet, framing=FixedSize(6))": ("010500000000", "02026869eeee", "0203686579ee"),
    "p = define(Struct(Type, 'n' / Byte, 'b' / Body), framing=LengthPrefix('n'))": ("010105", "0203026869", "020403686579"),
    "p = define(Struct('h' / Struct('n' / Byte, Byte), Type, 'b' / Body), framing=LengthPrefix('h.n', counts_all=True))": ("04ee0105", "06ee02026869", "07ee0203686579"),
    "del Packet; P = Struct(Type, 'n' / Byte, 'b' / FixedSized(this.n, Body))": ("010105", "0203026869", "020403686579"),
    "P = Prefixed(Byte, Packet)": ("020105", "0402026869", "050203686579"),
    "P = Struct('f' / RawCopy(Packet), 'sum' / Checksum(Byte, lambda d: sum(d) % 256, this.f.data))": ("010506", "02026869d5", "02036865794b"),
}  # fmt: skip
# ruff: noqa: E501


@pytest.mark.parametrize("declaration", STYLES)
def test_each_style_is_cut_named_and_edited(load, declaration):
    protocol = load(PRELUDE + declaration)
    move, chat, edited = map(bytes.fromhex, STYLES[declaration])
    stream = move + chat + move
    for chunks in [bytewise(stream), *([stream[:at], stream[at:]] for at in range(len(stream)))]:
        found = messages(protocol, *chunks)
        assert [(each.name, each.data) for each in found] == [("move", move), ("chat_line", chat), ("move", move)]  # fmt: skip
    assert found[0]._decoded is None
    assert found[0].view["x"] == 5
    found[1].fields["text"] = "hey"
    found[1].commit_edits("test")
    assert found[1].data == edited
    for type in protocol.types:
        if "client" in type.senders:
            [built] = messages(protocol, type.grammar.encode(type.shape.example()))
            assert (built.name, built.error) == (type.name, None)


@pytest.mark.parametrize("name", ["mygame", "mqtt"])
@given(st.lists(st.lists(st.sampled_from(b"\0\0\1\2\3\4\x10\x30\x82a\xff"), max_size=9).map(bytes)))
def test_any_bytes_cut_anywhere_leave_as_they_came(name, chunks):
    protocol = PROTOCOLS[name]
    connection = Pipeline(protocol).new_connection()
    framer = Framer(connection.codec.framing("client"), 1 << 80)
    packets = [packet for chunk in chunks for packet in framer.feed(chunk)] + framer.finish()
    assert b"".join(data for _, data in packets) == b"".join(chunks)
    for kind, data in packets:
        message = connection.read("client", kind, data, 0)
        assert message.error or message.type.grammar.encode(message.view, data) == data


def example(name):
    from midwire.grammar.definition.discovery import discover

    variables = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    return variables.get("protocol") or discover(variables)


PROTOCOLS = {name: example(name) for name in ("mygame", "mqtt", "dns")}


@pytest.mark.parametrize(
    ("grammar", "data"),
    [
        ("PrefixedArray(Short, CString('utf8'))", b"\3\xe8" + b"ab\0" * 1000),
        ("RepeatUntil(lambda row, *_: not row, PrefixedArray(Byte, VarInt))", b"\2\1\1" * 1000 + b"\0"),
    ],
    ids=["counted", "until"],
)  # fmt: skip
def test_a_message_that_trickles_in_is_read_once(load, monkeypatch, grammar, data):
    protocol = load(f"from construct import *\nP = Struct('a' / {grammar})")
    pieces, make = [], Match.__init__
    monkeypatch.setattr(Match, "__init__", lambda *given: pieces.append(make(*given)))
    assert [each.data for each in messages(protocol, *bytewise(data))] == [data]
    assert len(pieces) < 5 * len(data)


def test_what_follows_a_message_of_unknown_length_is_not_taken_for_a_message(load):
    ping, lost, rest = messages(load(PRELUDE), b"\3\x09abc", b"\1\5")
    assert (ping.name, ping.error) == ("ping", None)
    assert (lost.name, lost.data, rest.name, rest.data) == (
        "unknown",
        b"\x09abc",
        "unknown",
        b"\1\5",
    )
    assert str(lost.error) == "type at byte 0: 9 is not a known type of message"
    assert "follows a message of unknown length" in str(rest.error)


def test_a_magic_number_finds_the_next_message(load):
    source = "P = Struct(Const(b'MG'), 't' / Byte, 'b' / Switch(this.t, {1: Struct('x' / Byte)}))"
    found = messages(load(f"from construct import *\n{source}"), b"MG\x09a", b"bc\1\5", b"MG\1\5")
    assert [each.view.get("x") for each in found] == [None, None, 5]


def test_a_struct_in_a_table_is_its_own_root(load):
    body = "Struct('n' / Byte, 'b' / Struct('s' / Bytes(this._root.n)))"
    source = f"{PRELUDE}\nprotocol = define({{1: {body}}})"
    [message] = messages(load(source), b"\1\1a")
    assert (
        message.type.grammar.encode(message.view | {"b": {"s": b"ab"}}, message.data) == b"\1\2ab"
    )


def test_a_header_follows_the_body_in_a_summary():
    [publish] = messages(PROTOCOLS["mqtt"], b"\x30\4\0\1ab")
    summary = publish.type.summarize(publish.view)
    assert summary.startswith("topic='a' payload=b'b' header={'dup': False")


def test_a_pointer_loop_is_one_flagged_message():
    query = bytes.fromhex("000000000001000000000000c00c00010001")
    message = Pipeline(PROTOCOLS["dns"]).new_connection().read("client", "binary", query, 0)
    assert (message.error.field, message.error.offset) == ("questions[0].name", 12)


def test_state_reaches_the_next_message_and_no_earlier_one(load):
    protocol = load(
        PRELUDE
        + """
Wide = Struct("x" / IfThenElse(this._params.version > 1, Short, Byte))
protocol = define({1: "move" / Wide, 2: "hello" / Struct("version" / Byte)}, state={"version": 1})

@protocol.after("hello")
def agree(state, fields):
    state["version"] = fields["version"]
"""
    )
    stream = bytes.fromhex("0105 0202 010100 010007")
    for chunks in ([stream], bytewise(stream)):
        found = messages(protocol, *chunks)
        assert [each.view.get("x") for each in found] == [5, None, 256, 7]
    assert found[0].connection.codec.type_named("move", "client").grammar.encode({"x": 1}) == b"\1\0\1"  # fmt: skip


LOGIN = """
Login = Struct("pin" / Secret(Bytes(4)), "name" / CString("utf8"))
Inner = Struct("type" / Byte, "body" / Switch(this.type, {1: Move, 2: Login}))
P = Struct("f" / RawCopy(Inner), "sum" / Checksum(Short, sum, this.f.data))
protocol = define(P)
"""


def test_a_secret_is_hidden_in_its_checksum_and_in_whatever_fails_to_decode(load):
    protocol, login = load(PRELUDE + LOGIN), b"\2abcd\0\1\x8c"
    [good] = messages(protocol, login)
    assert as_json(good)["fields"] == {"type": 2, "pin": "<hidden>", "name": "", "sum": "<hidden>"}
    assert good.redacted().data == b"\2****\0\0\xaa"
    for bad in (login[:-1] + b"\0", login[:-2], b"\x09" + login):
        [message] = messages(protocol, bad)
        assert message.error
        assert "abcd" not in str(as_json(message))
        assert b"a" not in message.redacted().data
    [move] = messages(protocol, b"\1\5\0\6", secret=["move.x"])
    assert as_json(move)["fields"] == {"type": 1, "x": "<hidden>", "sum": "<hidden>"}


def test_a_secret_is_hidden_behind_a_message_of_no_known_length(load):
    cases = "{1: Struct('password' / Bytes(4))}, default=GreedyBytes"
    protocol = load(
        f"from construct import *\nP = Struct('t' / Byte, 'b' / Switch(this.t, {cases}))"
    )
    [message] = messages(protocol, b"\x09\1abcd")
    assert as_json(message)["fields"] == {"t": 9, "b": "<hidden>"}


def test_a_file_of_structs_for_each_side_needs_no_declaration(load):
    protocol = load("from construct import *\nReply = Struct('a' / Byte)\nRequest = Struct('b' / Byte)")  # fmt: skip
    assert [(each.name, each.senders) for each in protocol.types] == [
        ("request", ("client",)),
        ("reply", ("server",)),
    ]


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("x = 1", "there is no Struct in it"),
        ("\n\nStruct(", r"game.py: SyntaxError: .* \(game.py, line 3\)"),
        (PRELUDE + "Other = Struct('a' / Bite)", r"NameError: name 'Bite' is not defined \(game.py, line 10\)"),
        (PRELUDE + "Other = Struct('a' / Byte)", r"which of Packet, Other .* protocol = define\(Other\)"),
        (PRELUDE + "Packet = Struct(Type, 'length' / Byte, 'b' / Body)", r'define\(Packet, framing=LengthPrefix\("length"\)\)'),
        (PRELUDE + "p = define(Struct(Type, 'b' / Switch(this.type, {1: Move})))", "write 'move' in its place"),
        (PRELUDE + "p = define(Packet, framing=LengthPrefix('tipe'))", "did you mean 'type'"),
        (PRELUDE + "p = define(Packet, secrets=['txt'])", "did you mean 'text'"),
        (PRELUDE + "p = define(Packet, framing=Int16ub)", "framing takes LengthPrefix"),
        (PRELUDE + "del Packet, Body; T = {1: Move, 2: ChatLine}", r"define\(T, tag=Byte\)"),
        (PRELUDE + "p = define(client=Packet)", "no grammar for the server"),
        (PRELUDE + "p = define(Packet, framing=Delimiter(chr(10)))", "Delimiter takes one or more bytes"),
        (PRELUDE + "p = define(Packet, framing=LengthPrefix(VarInt, counts_all=True))", "must be a field"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)  # fmt: skip
def test_a_mistake_in_the_file_is_told_with_the_way_out(load, source, complaint):
    with pytest.raises(UsageError, match=complaint):
        load(source)
