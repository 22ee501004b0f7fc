"""Packets by the specification's examples; tests/interop has the real libraries."""

import json
import random

import pytest
from construct import Byte, Prefixed, Struct

from midwire import EncodeError, Options, Pipeline, Selector, load_protocol
from midwire.grammar import MAX_PARTS, SocketIo
from midwire.testing import Conversation

PLACEHOLDER = {"_placeholder": True, "num": 0}
UPLOAD = b'451-["upload",{"_placeholder":true,"num":0}]'


def read(data, kind="text"):
    connection = Pipeline(load_protocol("socketio")).new_connection()
    connection.read("client", "request", b"POST /?EIO=4&transport=polling HTTP/1.1\r\n\r\n", 0)
    return connection.read("client", kind, data, 0)


@pytest.mark.parametrize(
    ("data", "name", "fields"),
    [
        (b"2probe", "engine_ping", {"args": ["probe"]}),
        (b"40", "connect", {"args": []}),
        (b'40/admin,{"a":1}', "connect", {"namespace": "/admin", "args": [{"a": 1}]}),
        (b"41/admin,", "disconnect", {"namespace": "/admin", "args": []}),
        (b'44{"message":"no"}', "connect_error", {"args": [{"message": "no"}]}),
        (b'42["ping"]', "ping", {"args": []}),
        (b'42/a,12["foo",1]', "foo", {"namespace": "/a", "ack": 12, "args": [1]}),
        (b'430["bar"]', "ack", {"ack": 0, "args": ["bar"]}),
        (b'42["attachment",1]', "event_attachment", {"args": [1]}),
        (UPLOAD, "upload", {"args": [PLACEHOLDER]}),
        (b'461-15[{"_placeholder":true,"num":0}]', "ack", {"ack": 15, "args": [PLACEHOLDER]}),
        (b"bAQID", "attachment", {"data": b"\1\2\3"}),
    ],
)
def test_a_packet_is_read_and_built(data, name, fields):
    message = read(data)
    assert (message.name, message.view) == (name, fields)
    assert message.type.grammar.encode(fields) == data


def test_a_binary_frame_is_an_attachment_whatever_it_holds():
    assert read(b'42["a"]', "binary").view == {"data": b'42["a"]'}


def test_an_event_may_resemble_another_packet():
    assert Selector("connected", load_protocol("socketio")).matches(read(b'42["connected"]'))


def test_it_is_a_field_of_a_struct():
    field = Struct("packet" / Prefixed(Byte, SocketIo("say")))
    assert field.build({"packet": {"args": [1]}}) == b'\x0b42["say",1]'
    assert field.parse(b'\x0b42["say",1]').packet.args == [1]


@pytest.mark.parametrize(
    "data",
    [b"", b"7", b"4", b"47", b"45[]", b"42", b"42[]", b"42{}", b"42[null]", b"b!", b'42["a",\xff']
    + [start + each * 10**6 for start in (b"42", b'42["a",') for each in (b"[", b"9", b'"\\')],
    ids=lambda data: repr(data[:12]),
)
def test_a_malformed_packet_is_flagged(data):
    assert "the grammar raised" not in read(data).error.reason


def test_a_body_of_too_many_packets_is_flagged():
    assert "more than" in read(b"\x1e" * MAX_PARTS, "content").error.reason


def test_an_edit_that_the_peer_could_not_read_is_refused():
    message = read(UPLOAD)
    for edit in {"args": [PLACEHOLDER | {"num": 1}]}, {"namespace": "a,"}, {"ack": -1}, {"args": 1}:
        with pytest.raises(EncodeError):
            message.type.grammar.edit(message.view | edit, message.view, UPLOAD)


def test_a_bare_namespace_gets_its_comma_with_a_payload():
    grammar = read(b"40/a").type.grammar
    assert grammar.encode({"namespace": "/a", "args": [{}]}, b"40/a") == b"40/a,{}"


def test_attachments_follow_the_count_that_the_peer_was_told():
    with Conversation("socketio", options=Options(set=("upload.args[0]=1",))) as talk:
        talk.from_client(UPLOAD), talk.from_client(b"bAQ==")
        assert [each.data[:4] for each in talk.to_server] == [b"451-", b"bAQ="]
    with Conversation("socketio", options=Options(drop=("upload",))) as talk:
        for packet in UPLOAD, b"3", b"bAQ==", UPLOAD.replace(b"upload", b"other"), b"bAg==":
            talk.from_client(packet)
        assert [each.name for each in talk.to_server] == ["engine_pong", "other", "attachment"]


@pytest.mark.parametrize(
    "data",
    [
        b'0{"sid":"hunter22"}',
        b'40{"token":"hunter22"}',
        b'40{"sid":"a","pid":"hunter22"}',
        b'42["login",{"password":"hunter22"}]',
        b'42["password","hunter22"]',
        b'42/a,1["auth","hunter22"]',
    ],
)
def test_secrets_are_hidden(data):
    shown = read(data).redacted()
    assert shown.data == data.replace(b"hunter22", b"********")
    assert "hunter22" not in repr(shown.view)


def random_packet(rng, event):
    values = [1, -2.5, None, 'é"\x1e,', [], {"a": [True]}]
    fields = {"namespace": rng.choice(["/a", "/1-é"]), "ack": rng.randrange(1000)}
    fields = {key: value for key, value in fields.items() if rng.random() < 0.5}
    fields["args"] = rng.choices(values, k=rng.randrange(4))
    head = (f"{fields['namespace']}," if "namespace" in fields else "") + str(fields.get("ack", ""))
    return fields, f"42{head}{json.dumps([event, *fields['args']])}".encode()


def test_any_edit_reads_back_and_keeps_the_event():
    rng = random.Random(16)
    for _ in range(300):
        event = rng.choice(["move", "é-1", 7, "", "ack"])
        (old, data), (new, _) = random_packet(rng, event), random_packet(rng, event)
        message = read(data)
        assert message.view == old
        assert message.type.grammar.encode(old, data) == data
        edited = message.type.grammar.encode(new, data)
        assert read(edited).view == new
        assert json.loads(edited[edited.index(b"[") :]) == [event, *new["args"]]
