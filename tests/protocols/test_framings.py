"""Framing and body, chosen apart."""

import json
import struct

import cbor2
import msgpack
import pytest

from midwire import EncodeError, Options, Pipeline, load_protocol
from midwire.grammar import FRAMINGS
from midwire.grammar.protobuf.wire import write_varint
from midwire.testing import Conversation
from midwire.transports import Framer

FRAMES = {
    "u8": lambda body: struct.pack("B", len(body)) + body,
    "u16be": lambda body: struct.pack(">H", len(body)) + body,
    "u16le": lambda body: struct.pack("<H", len(body)) + body,
    "u32be": lambda body: struct.pack(">I", len(body)) + body,
    "u32le": lambda body: struct.pack("<I", len(body)) + body,
    "varint": lambda body: write_varint(len(body)) + body,
    "line": lambda body: body + b"\n",
    "nul": lambda body: body + b"\0",
    "content-length": lambda body: b"Content-Length: %d\r\n\r\n%b" % (len(body), body),
}
BODIES = {
    "json": ("say.text", lambda text: json.dumps({"type": "say", "text": text}).encode()),
    "msgpack": ("say.text", lambda text: msgpack.packb({"type": "say", "text": text})),
    "cbor": ("say.text", lambda text: cbor2.dumps({"type": "say", "text": text})),
    "words": ("say.args[0]", lambda text: f"Say  {text}  now ".encode()),
    "raw": ("data.data", str.encode),
    "protobuf": ("message.f2", lambda text: b"\x12" + write_varint(len(text)) + text.encode()),
}
LONGER = "z" * 150


@pytest.mark.parametrize("framing", FRAMES)
@pytest.mark.parametrize("protocol", BODIES)
def test_every_body_is_cut_and_edited_under_every_framing(protocol, framing):
    (selector, body), frame = BODIES[protocol], FRAMES[framing]
    options = Options(framing=framing, set=f"{selector}={LONGER}")
    with Conversation(protocol, options=options) as conversation:
        framer = Framer(conversation.connection.codec.framing("client"), 999)
        stream = frame(body("hello")) * 2
        packets = [packet for byte in stream for packet in framer.feed(bytes([byte]))]
        assert packets == [("binary", frame(body("hello")))] * 2
        assert conversation.from_client(packets[0][1]).data == frame(body(LONGER))


def test_these_are_all_the_framings():
    assert set(FRAMINGS) == {*FRAMES, "none"}


@pytest.mark.parametrize("protocol", ["json", "msgpack", "cbor"])
def test_values_that_end_by_themselves(cli, peers, protocol):
    selector, body = BODIES[protocol]
    server = peers.server()
    proxy = cli.proxy(protocol, server.port, "--framing", "none", "--set", f"{selector}=b")
    client, upstream = server.meet(proxy)
    client.send(body("a") + body(LONGER * 2000))
    upstream.expect(body("b") * 2)


def test_a_value_that_is_no_object_is_a_field():
    with Conversation("msgpack", options=Options(set="value.value[2]=sub")) as conversation:
        sent = conversation.from_client(msgpack.packb([0, 1, "add"]))
    assert msgpack.unpackb(sent.data) == [0, 1, "sub"]


@pytest.mark.parametrize("framing", ["u16be", "varint"])
@pytest.mark.parametrize("around", [b"", b"\x91"], ids=["object", "value"])
def test_msgpackr_records_outlive_a_dropped_definition(framing, around):
    frame, record = FRAMES[framing], b"\xd4r\x40\x91\xa1x"
    options = Options(framing=framing, drop=["object[x=1]"])
    with Conversation("msgpack", options=options) as conversation:
        conversation.from_client(frame(record + b"\x01"))
        sent = conversation.from_client(frame(around + b"\x40\x02"))
    assert sent.data == frame(around + record + b"\x02")


def test_bytes_after_a_value_are_flagged():
    with Conversation("json") as conversation:
        assert conversation.from_client(b'{"a": 1} x\n').error
        assert conversation.from_client(b"[1] x\n").error
        assert conversation.from_client(b"[1] \n").notes == []


def test_a_header_keeps_its_spelling_and_a_new_message_gets_one():
    head = b"content-type: a/b\r\ncontent-length:%d\r\n\r\n"
    with Conversation("json", options=Options(framing="content-length", set="*.a=100")) as talk:
        assert talk.from_client(head % 8 + b'{"a":1}\n').data == head % 10 + b'{"a":100}\n'
        assert talk.from_client("hi").data == b'Content-Length: 13\r\n\r\n{"type":"hi"}'


def test_bytes_with_no_content_length_are_flagged_and_cost_only_themselves():
    pieces = [b"starting up\n", FRAMES["content-length"](b"{}"), b"Content-Length: -1\r\n\r\n"]
    with Conversation("json", options=Options(framing="content-length")) as talk:
        framer = Framer(talk.connection.codec.framing("client"), 999)
        assert [data for _, data in framer.feed(b"".join(pieces))] == pieces
        assert [bool(talk.from_client(piece).error) for piece in pieces] == [True, False, True]


def test_a_body_that_its_framing_cannot_hold_is_refused():
    for framing, data in ("u8", b"a" * 256), ("nul", b"a\0b"):
        connection = Pipeline(load_protocol("raw", framing=framing)).new_connection()
        with pytest.raises(EncodeError):
            connection.codec.type_named("data", "client").grammar.encode({"data": data})


class TestAdvice:
    HELLO = b'{"type": "hello"}'

    @pytest.mark.parametrize(
        ("chosen", "real"),
        [("line", "u32le"), ("u32be", "line"), ("u8", "u16be"), ("line", "content-length")],
        ids=["bytes wait", "too large", "undecodable", "both"],
    )
    def test_while_it_runs(self, cli, peers, chosen, real):
        server = peers.server()
        proxy = cli.proxy("json", server.port, "--framing", chosen, "--quiet")
        client, _ = server.meet(proxy)
        client.send(FRAMES[real](self.HELLO))
        proxy.stderr.wait_for(f"what the client sends would fit --framing {real}\n")

    def test_in_decode(self, cli):
        told = cli("decode", "msgpack", input=FRAMES["u16le"](msgpack.packb({"a": 1})) + b"\xc1")
        assert "would fit" not in told.stderr
        told = cli("decode", "json", input=FRAMES["nul"](self.HELLO) * 3)
        assert told.stderr.endswith("would fit --framing nul\n")

    def test_one_bad_body_is_no_cause(self, cli):
        stream = FRAMES["u16be"](self.HELLO) + FRAMES["u16be"](b"{oops")
        assert cli("decode", "json", "--framing", "u16be", input=stream).stderr == ""


def test_words_hides_logins():
    with Conversation("words") as talk:
        lines = [
            talk.from_client(b"PASS hunter2\r\n"),
            talk.from_client(b"AUTH PLAIN aHVudGVy\r\n"),
        ]
        talk.from_server(b"334 UGFzc3dvcmQ6\r\n")
        lines.append(talk.from_client(b"c2VzYW1l\r\n"))
        assert [line.redacted().name for line in lines] == ["pass", "auth", "sasl response"]
        assert [line.redacted().data for line in lines] == [
            b"PASS *******\r\n",
            b"AUTH ***** ********\r\n",
            b"********\r\n",
        ]
        assert talk.from_client("nick", args=["ann"]).data == b"NICK ann\r\n"
