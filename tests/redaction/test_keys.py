import json
import random

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midwire import Options, Pipeline, load_protocol
from midwire.render import JsonFormat, TextFormat
from midwire.testing import Conversation

SECRET = b"hunter2x"


def everything_shown(protocol, data, **options):
    talk = Conversation(protocol, options=Options(**options))
    message = talk.from_client(data)
    assert talk.to_server[0].data == data
    texts = (
        TextFormat(verbose=True).render([message]),
        JsonFormat().render([message]),
        repr(message),
    )
    hidden = message.redacted()
    return "".join(texts).encode(errors="replace") + hidden.original + hidden.data


USUAL_NAMES = """password PASSWORD passwd pass pwd newPassword user_pass passphrase token authToken
X-Auth-Token refresh_token tokens secret clientsecret apiKey api_key private-key auth Authorization
cookie sessionId jwt otp credentials"""


@pytest.mark.parametrize("key", USUAL_NAMES.split())
def test_usual_names_are_hidden_at_any_depth(key):
    value = {"a": [{key: SECRET.decode(), "kept": "visible"}]}
    for protocol, data in [
        ("lines", json.dumps(value).encode() + b"\n"),
        ("lines", json.dumps([value]).encode() + b"\n"),
        ("raw", json.dumps(value).encode()),
        ("websocket", msgpack.packb(value)),
        ("websocket", msgpack.packb([value])),
    ]:
        shown = everything_shown(protocol, data)
        assert SECRET not in shown
        assert b"visible" in shown


@pytest.mark.parametrize("protocol", ["lines", "raw", "websocket"])
@pytest.mark.parametrize(
    "data",
    [
        rb'{"\u0070ass\u0077ord":"hunter2x"}',
        rb'[{"t\u006Fken" : "a\"hunter2x"}]',
        b'{"user":"a","password":"hunter2x',
        b'{"password":"hunter2x",}',
        b'{"secret":{"a":["hunter2x"',
        b"{'password': 'hunter2x'}",
        b"{password: hunter2x}",
        b'{"a":{"token":"hunter2x"},"a":1}',
        b'{"token":"hunter2x","token":""}',
        b'{"secret":{"hunter":["hunter2x"]}}',
        rb'{"data":"{\"password\":\"a\\\"hunter2x\"}"}',
        b'42["login",{"api key":"hunter2x"}]',
        b'{"url":"/join?room=1&token=hunter2x"}',
        b"Authorization: Bearer hunter2x",
        b"PASS hunter2x",
        b'\xff{"pwd":"hunter2x"}',
        b'{"a":' + b"[" * 200 + b'{"token":"hunter2x"}' + b"]" * 200 + b"}",
    ],
)
def test_no_spelling_gives_one_away(protocol, data):
    assert SECRET not in everything_shown(protocol, data + b"\n" * (protocol == "lines"))


def test_nor_does_msgpack_that_is_cut_off_or_repeats_a_key():
    for data in b"\x83\xa8password\xa8hunter2x", b"\x82\xa5token\xa8hunter2x\xa5token\xc0":
        assert SECRET not in everything_shown("websocket", data) + everything_shown("raw", data)


def test_a_number_is_a_secret_too():
    for data in b'{"otp":918273}\n', b'[{"otp":918273}]\n':
        assert b"918273" not in everything_shown("lines", data)


def test_names_that_only_look_alike_stay():
    line = (
        b'{"author":"a","passenger":"b","key":"c","tokens":5,"pass":true,"text":"pass the ball"}\n'
    )
    message = Conversation("lines").from_client(line)
    assert message.redacted() is message


def test_random_bytes_are_left_alone():
    message = Conversation("raw").from_client(random.Random(1).randbytes(1 << 20) + b" pw=1 ")
    assert message.redacted() is message


@pytest.mark.parametrize(
    ("protocol", "data", "selector"),
    [
        ("raw", SECRET, "client:data.data"),
        ("lines", SECRET + b"\n", "text.text"),
        ("lines", b'{"type":"pay","card":{"number":"hunter2x"}}\n', "pay.card.number"),
        ("lines", b'{"card":"hunter2x","card":"1"}\n', "*.card"),
        ("websocket", msgpack.packb({"cards": [SECRET]}), "*.cards[*]"),
    ],
)
def test_a_selector_adds_one_and_reveal_shows_all(protocol, data, selector):
    assert SECRET in everything_shown(protocol, data)
    assert SECRET not in everything_shown(protocol, data, secret=[selector])
    assert SECRET in everything_shown(protocol, data, secret=[selector], reveal_secrets=True)


PIECES = [b"token", b"pw", b"PASS ", b"\\u0074", b"\xa5", b"\xd9", b"\xc4\xb0"]
PIECES += [bytes([byte]) for byte in b"\"'\\:=[]{},1 \n"]


@given(st.lists(st.sampled_from(PIECES), max_size=16).map(b"".join))
@settings(max_examples=400)
def test_hiding_keeps_the_size_of_any_bytes(data):
    protocol = load_protocol("raw")
    conceal = Pipeline(protocol).secrets.conceal
    for value in data, data.decode(errors="surrogateescape"):
        assert len(conceal(protocol.types[0], {"data": value})["data"]) == len(value)


def test_a_secret_inside_text_is_also_hidden_where_it_is_repeated():
    talk = Conversation("lines")
    talk.from_client(b'42["login",{"token":"hunter2x"}]\n').redacted()
    assert talk.from_server(b"who is hunter2x?\n").redacted().data == b"who is ********?\n"


@pytest.mark.parametrize("text", [b"api_key=%b", b"pg://bob:%b@db", b"\nAUHT %b\n", b"/po %b\n"])
def test_a_label_is_found_across_the_blocks_of_a_large_message(text):
    for before in range((1 << 16) - 20, (1 << 16) + 1):
        message = Conversation("raw").from_client(b" " * before + text % SECRET + b" " * 2000)
        assert SECRET not in message.redacted().data
