"""A secret is hidden though it comes in a later read or line than its key."""

import json
import random

import pytest

STREAMS = [
    b'{"user":"bob","password":"QZQZQZQZ","then":"visible"}',
    b'{"a":{"secret":{"b":["QZQZ",{"c":"QZQZ"}]}},"then":"visible"}',
    b'[["Authorization","QZQZQZQZ"],["Accept","visible"]]',
    b"user=bob&password=QZQZQZQZ&then=visible",
    b"Authorization: Bearer QZQZQZQZ\r\nAccept: visible\r\n",
    b"USER bob\r\nPASS QZQZQZQZ\r\nLIST visible\r\n",
    b"*3\r\n$4\r\nAUTH\r\n$3\r\nbob\r\n$8\r\nQZQZQZQZ\r\n*1\r\n$7\r\nvisible\r\n",
    b"<login><password>QZQZQZQZ</password><a>visible</a></login>",
    b"db=postgres://bob:QZQZQZQZ@host/visible",
    b"send Bearer 1QZQZQZQZ visible",
]


@pytest.mark.parametrize("stream", STREAMS)
def test_a_stream_may_be_split_anywhere(run, stream):
    cuts = [[stream[:place], stream[place:]] for place in range(1, len(stream))]
    for pieces in [*cuts, [bytes([byte]) for byte in stream]]:
        raw = run("raw")
        stored = b"".join(raw.read(piece).data for piece in pieces)
        assert b"Q" not in stored and b"Z" not in stored, pieces
        assert b"visible" in stored and len(stored) == len(stream), pieces


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"credentials": {"a": ["QZ", {"b": "QZ"}]}, "then": "visible"}, indent=2),
        json.dumps([{"name": "Authorization", "value": "QZ"}, "visible"], indent=2),
        json.dumps([["Cookie", "QZ"], "visible"], indent=2),
        '{"tokens": [\n  {"a": "QZ"}\n],\n"then": "visible"}',
        '"password":\n"QZ"\nvisible',
        "password:\n  QZ\nvisible",
        "<password>\n  QZ\n</password>\nvisible",
        "<credentials>\n  <a>QZ</a>\n  <b>QZ</b>\n</credentials>\nvisible",
        "*2\r\n$4\r\nauth\r\n$2\r\nQZ\r\n*1\r\n$7\r\nvisible\r",
        '{"secret":{"a":["QZ"\n{"type":"visible"}',
        '{"password":"QZ\n{"type":"visible"}',
    ],
)
def test_a_value_may_stand_on_a_later_line(run, text):
    lines = run("lines")
    stored = b"".join(lines.read(f"{line}\n").data for line in text.split("\n"))
    assert stored == text.replace("QZ", "**").encode() + b"\n"
    assert not lines.shows("QZ")


def test_each_observer_gets_the_same_though_it_asks_later(run):
    connection = run("raw").connection
    pieces = b"hello ", b"token=", b"abc", b" and token="
    messages = [connection.read("client", "binary", piece, 0) for piece in pieces]
    for _ in range(2):
        assert b"".join(each.redacted().data for each in messages) == b"hello token=*** and token="


def test_a_bare_value_ends_with_an_answer_but_not_with_an_echo(run):
    raw = run("raw")
    for piece, stored in (b"PASS ab", b"PASS **"), (b"cd", b"**"):
        assert raw.read(piece).data == raw.read(piece, "server").data == stored
    raw = run("raw")
    raw.read("PASS abcd")
    assert [raw.read("OK", "server").data, raw.read("LIST").data] == [b"OK", b"LIST"]


def test_the_answer_to_a_prompt_is_hidden(run):
    raw = run("raw")
    raw.read("bob\r\nPassword: ", "server")
    assert raw.read("abc\r\n").data == b"***\r\n"
    assert raw.read("Welcome", "server").data == b"Welcome"


def test_a_websocket_message_never_goes_on_in_the_next(run):
    talk = run("websocket")
    talk.read("token=", kind="text")
    assert not talk.read("hello", kind="text").hidden


def test_an_http_body_and_a_close_reason_are_searched(run):
    talk = run("websocket")
    talk.read("HTTP/1.1 200 OK\r\n\r\n", "server", "response")
    pieces = '{"gold":5,"token":', '"abc"}'
    assert b"".join(talk.read(each, "server", "body").data for each in pieces) == (
        b'{"gold":5,"token":"***"}'
    )
    assert talk.read(b"\3\xe8token=abc", kind="close-frame").data == b"\3\xe8token=***"
    talk.read("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n", "server", "response")
    assert talk.read(b"\x1f\x8b", "server", "body").data == b"**"


def test_a_chunked_body_keeps_its_framing_wherever_it_is_split(run):
    body = b'c\r\n{"token":"QZ\r\n4;x\r\nQZ"}\r\n0\r\n\r\n'
    for place in range(1, len(body)):
        talk = run("websocket")
        talk.read("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "server", "response")
        pieces = [talk.read(each, "server", "body").data for each in (body[:place], body[place:])]
        assert b"".join(pieces) == body.replace(b"QZ", b"**")


def test_headers_that_only_speak_of_secrets_stay(run):
    head = b"HTTP/1.1 200 OK\r\nX-Token-Count: 17\r\nAccess-Control-Allow-Credentials: true\r\n\r\n"
    assert run("websocket").read(head, "server", "response").data == head


def test_any_pieces_keep_their_size_and_are_never_given_up_on(run):
    words = [b"token", b"pw", b"AUTH", b"secret", b"/op ", b"://", b"\\u0074", b"value", b"</"]
    words += [b"\r\n", b"$1", b"\xa5", b"\xd9", b"\x81", b"\xff", b"1e999", b"abcdefg"]
    words += [bytes([byte]) for byte in b"\"'\\:=[]{},1 \n<>@"]
    draw = random.Random(1)
    for _ in range(150):
        raw, talk = run("raw"), run("websocket")
        talk.read("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "server", "response")
        for _ in range(4):
            piece = b"".join(draw.choices(words, k=draw.randrange(1, 12)))
            shown = raw.read(piece, draw.choice(["client", "server"]))
            assert len(shown.data) == len(piece) and not shown.error
            assert len(talk.read(piece, "server", "body").data) == len(piece)


@pytest.mark.parametrize("protocol", ["raw", "websocket"])
@pytest.mark.parametrize("secret", ["QZQZQZQZ", "QZ Q\nZQZ", "QZ" + "Z1Q2" * 50])
def test_a_repeat_is_hidden_once_three_of_its_characters_have_come(run, protocol, secret):
    talk, stream = run(protocol), f"you said {secret}, visible".encode()
    talk.read(json.dumps({"password": secret}))
    cuts = [[stream[:place], stream[place:]] for place in range(len("you said QZQ"), len(stream))]
    for pieces in [*cuts, [stream[:12], *(bytes([byte]) for byte in stream[12:])]]:
        talk.reconnect()
        stored = b"".join(talk.read(piece, "server").data for piece in pieces)
        assert stored == stream.replace(secret.encode(), b"*" * len(secret)), pieces


def test_the_more_tokens_a_field_gives_the_more_of_one_must_come(run):
    raw = run("raw")
    for number in range(1000):
        raw.read(f"token={number:03}f{number * 7919:08x}\n")
    raw.read("password=sesame\n")
    assert raw.read("gold 512", "server").data == b"gold 512"
    assert raw.read("\nnext 512f00", "server").data == b"\nnext ******"
    assert raw.read("\nopen ses", "server").data == b"\nopen ***"
    assert raw.read("ame", "server").data == b"***"


def test_a_port_is_not_the_start_of_a_password(run):
    for address in b"http://host:8080", b"http://host:80?a=b", b"http://[::1]", b"ws://a:80,b":
        assert run("raw").read(address).data == address


@pytest.mark.parametrize("size", [997, 1460, 4104, 4117])
@pytest.mark.parametrize("is_in_string", [False, True])
def test_a_long_secret_record_is_hidden_to_its_end_and_no_further(run, size, is_in_string):
    record = {"a": [{"b": [['QZ"]}', "Q\\"]] * 300}, {"c": [[["QZ" * 3000]]]}], "d": "QZ"}
    text = json.dumps({"credentials": record, "then": "visible"})
    stream, raw = (json.dumps(text) if is_in_string else text).encode(), run("raw")
    pieces = [stream[start : start + size] for start in range(0, len(stream), size)]
    stored = b"".join(raw.read(piece).data for piece in pieces)
    assert b"Q" not in stored and b"visible" in stored


def test_a_message_that_is_cut_off_loses_the_start_of_a_repeat(run):
    game = run("tetrinet")
    game.read(b"pline 1 /op swordfish\xff")
    pieces = b"pline 1 it is sword", b"fish, yes"
    stored = [game.read(piece, kind="partial").data for piece in pieces]
    assert stored == [b"pline 1 it is *****", b"****, yes"]
