"""Labelled secrets are hidden whatever carries them, and what is ordinary stays."""

import json
import zlib

import construct as c
import msgpack
import pytest

from midwire.grammar import Json, MsgPack, Secret, define
from midwire.grammar.text import Decimal, Name, Words
from midwire.redaction.values import MOST_BLANKS, MOST_LAYERS

SECRET = "S3CRETxx"
VALUES = [
    {"headers": [["Accept", "visible"], ["Authorization", f"Bearer {SECRET}"]]},
    {"headers": ["Accept", "visible", "X-Api-Key", SECRET]},
    {"h": [{"name": "Cookie", "value": SECRET}, {"name": "Accept", "value": "visible"}]},
    {"h": [{"value": SECRET, "name": "password"}], "a": "visible"},
    {"env": [{"key": "DB_PASSWORD", "value": SECRET}], "a": "visible"},
    {"db": f"postgres://bob:{SECRET}@visible/x"},
    {"db": f"redis://:p@{SECRET}@visible:6379"},
    {"command": ["AUTH", "bob", SECRET], "a": "visible"},
    {"argv": ["visible", "--password", SECRET]},
    {"xml": f"<a>visible</a><w:Password Type='x'>{SECRET}</w:Password>"},
    {"xml": f"<credentials><![CDATA[{SECRET}]]><v>{SECRET}</v></credentials>visible"},
    {"html": f"<input name='password' value='{SECRET}'>visible"},
    {"form": f"user%5Bpassword%5D={SECRET}&a=visible"},
    {"body": json.dumps({"credentials": {"value": SECRET}, "a": "visible"}, indent=1)},
    {"body": f'{{"token":\n "{SECRET}", "a": "visible"}}'},
    {"note": f"visible, with Bearer {SECRET}"},
    {"text": f"/op {SECRET}", "a": "visible"},
    {"a": "visible", "credentials": {"list": [SECRET]}},
]
Payload = c.Struct("topic" / c.PascalString(c.Byte, "utf8"), "payload" / c.GreedyBytes)
Adapted = c.ExprAdapter(c.GreedyBytes, lambda o, _: json.loads(o), lambda o, _: as_json(o))


def as_json(value):
    return json.dumps(value).encode()


def in_struct(field):
    return define(c.Struct("kind" / c.Byte, "body" / field), transport="websocket")


CARRIERS = {
    "lines": ("lines", lambda value: as_json(value) + b"\n"),
    "a line of text": ("lines", lambda value: b"42" + as_json(["x", value]) + b"\n"),
    "raw": ("raw", as_json),
    "raw msgpack": ("raw", lambda value: b"\0\x30" + msgpack.packb(value)),
    "websocket": ("websocket", msgpack.packb),
    "a bin": ("websocket", lambda value: msgpack.packb({"a": msgpack.packb(value)})),
    "a payload": (in_struct(Payload), lambda value: b"\1\1t" + as_json(value)),
    "an adapter": (in_struct(Adapted), lambda value: b"\1" + as_json(value)),
    "MsgPack": (in_struct(MsgPack()), lambda value: b"\1" + msgpack.packb(value)),
    "compressed": (
        in_struct(c.Compressed(Json(), "zlib")),
        lambda value: b"\1" + zlib.compress(as_json(value)),
    ),
}


@pytest.mark.parametrize("carrier", CARRIERS)
def test_a_labelled_secret_is_hidden_whatever_carries_it(run, carrier):
    protocol, encode = CARRIERS[carrier]
    for value in VALUES:
        fresh = run(protocol)
        shown = fresh.read(encode(value))
        stored = repr(shown.type.grammar.decode(shown.data))
        assert not fresh.shows(SECRET) and SECRET not in stored, value
        assert "visible" in stored, value


@pytest.mark.parametrize("carrier", CARRIERS)
def test_what_only_speaks_of_a_secret_stays(run, carrier):
    protocol, encode = CARRIERS[carrier]
    ordinary = {
        "token_count": 17,
        "pass_rate": 0.5,
        "max_tokens": 4096,
        "passwordLength": 1200,
        "token_type": "Bearer",
        "auth_method": "oauth",
        "has_password": "yes",
        "pass": 2,
        "token_expires_at": 1712345678,
        "prompt_tokens": 123456,
        "author": "a",
        "key": "k",
        "token_balance": 1500,
        "auth_attempts": 300,
        "pass_threshold": 700,
        "event": "auth:login",
        "required": ["user", "password", "email"],
        "url": "http://auth.example.com:8080/a?to=b@c",
        "help": "usage: login <password> then GET /admin HTTP/1.1, said the bearer of news",
    }
    assert not run(protocol).read(encode(ordinary)).hidden


@pytest.mark.parametrize(
    "message",
    [
        b"pline 1 %b",
        b"pline 1  %b",
        b"pline 1 \x04%b",
        b"gmsg <bob> %b",
        b"plineact 1 %b",
        b"x 1 %b",
    ],
)
def test_the_operators_password_is_hidden_in_any_chat(run, message):
    for command in b"/op abc", b"/OP \x02abc", b"/admin abc":
        shown = run("tetrinet").read(message % command + b"\xff")
        assert b"abc" not in shown.data
        assert shown.data.startswith(message % command[:3]) and shown.data.endswith(b"*\xff")


def test_a_blank_fits_its_field_and_leaves_lengths_alone(run):
    words = define(
        [Words("PIN", "user" / Name(), "pin" / Secret(Decimal(1000, 9999)))], transport="websocket"
    )
    shown = run(words).read(b"PIN bob 4711")
    assert (shown.data, shown.view["pin"]) == (b"PIN bob 1000", "<hidden>")
    login = c.Struct(
        "token_size" / c.Rebuild(c.Int16ub, c.len_(c.this.token)),
        "token" / c.Bytes(c.this.token_size),
        "password" / c.PascalString(c.Byte, "utf8"),
    )
    shown = run(define(login)).read("\0\2ab\3ä1")
    assert (shown.data, shown.view["token_size"]) == (b"\0\2**\3***", 2)


def test_a_protocols_own_name_is_secret_at_any_depth_beside_the_usual_ones(run):
    protocol = define(c.Struct("pin_2" / c.Byte), secrets=["pin_2"], transport="websocket")
    secrets = run(protocol).pipeline.secrets
    for text in b"pin_2=1", b"api_key=1":
        shown = secrets.conceal(protocol.types[0], {"other": text})
        assert shown == {"other": text.replace(b"=1", b"=*")}


def test_a_selector_of_a_whole_message_leaves_its_name(run):
    shown = run("lines", secret=["pay"]).read('{"type":"pay","card":"4111"}\n')
    assert shown.data == b'{"type":"pay","card":"****"}\n'


@pytest.mark.parametrize("over", [0, 1])
def test_a_very_long_secret_list_is_one_blank(run, over):
    shown = run("lines").read(as_json({"tokens": ["a"] * (MOST_BLANKS + over)}) + b"\n")
    assert len(shown.hidden) == (1 if over else MOST_BLANKS)


@pytest.mark.parametrize("over", [0, 1])
def test_bytes_that_are_wrapped_too_often_are_hidden_whole(run, over):
    data = msgpack.packb({"token": SECRET, "a": "visible"})
    for _ in range(MOST_LAYERS + over):
        data = msgpack.packb({"inner": data})
    shown = run("websocket").read(data)
    assert SECRET.encode() not in shown.data and (b"visible" in shown.data) != over


def test_neither_side_of_a_change_shows_a_secret(run):
    fresh = run("lines")
    message = fresh.connection.read("client", "binary", b'{"a":"token=old","b":1}\n', 0)
    message.fields |= {"a": "plain", "b": 2, "password": "new"}
    message.commit_edits("test")
    changes = {each.path: (each.old, each.new) for each in message.redacted().changes}
    assert changes[("b",)] == (1, 2)
    assert "old" not in str(changes) and "new" not in str(changes)
    message.undelivered = "closed"
    assert message.redacted().undelivered == "closed"
