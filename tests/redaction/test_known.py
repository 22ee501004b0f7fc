"""A secret that was seen once is hidden wherever the run repeats it."""

import json
import random
from urllib.parse import quote_plus

import cbor2
import msgpack
import pytest

from midwire import load_protocol
from midwire.redaction.known import LONGEST, MOST, SHORTEST, KnownSecrets
from midwire.testing import Conversation


def line(**fields):
    return json.dumps(fields) + "\n"


@pytest.mark.parametrize(
    "secret", ["sesame", "pässwort", 'abc"def\\', "a/b+c d<e", "密码密码12", 918273]
)
def test_it_is_hidden_on_another_connection_in_any_spelling(run, secret):
    lines, text = run("lines"), str(secret)
    lines.read(line(password=secret))
    lines.reconnect()
    escaped = json.dumps(text)[1:-1]
    for spelling in text, escaped, escaped.replace("/", "\\/"), quote_plus(text):
        stored = lines.read(f"no {spelling} here\n", "server").view["text"]
        assert stored == f"no {'*' * len(spelling)} here"
    every_escape = "".join(f"\\u{ord(character):04x}" for character in text)
    for message in line(a=[secret]), f'{{"a":["{every_escape}"]}}\n':
        assert lines.read(message).view == {"a": ["<hidden>"]}


def test_a_number_is_hidden_in_msgpack_but_not_inside_a_longer_one(run):
    talk = run("websocket")
    talk.read(msgpack.packb({"otp": "918273"}))
    shown = talk.read(msgpack.packb({"a": 918273, "b": 19182730, "c": "at 19182730"}))
    assert shown.view == {"a": "<hidden>", "b": 19182730, "c": "at 19182730"}


def test_a_token_is_hidden_as_a_key(run):
    lines = run("lines")
    lines.read(line(token="tok_1234567", password="players"))
    assert lines.read(line(players={"tok_1234567": [1]})).view == {"players": {"*" * 11: [1]}}
    assert not lines.shows("tok_1234567")


def test_what_a_request_holds_is_hidden_in_the_answer(run):
    talk = run("websocket")
    talk.read(
        "POST / HTTP/1.1\r\nAuthorization: Basic Ym9iOnN3b3JkZmlzaA==\r\n\r\n", kind="request"
    )
    talk.read("password=open+sesame", kind="body")
    assert talk.read("swordfish, open sesame", "server", "body").data == b"*********, ***********"


def test_ordinary_words_and_names_stay(run):
    lines = run("lines")
    lines.read(line(auth="success", token="expired", cookie="chocolate", password="welcome"))
    assert not lines.read(line(type="welcome", a="success", b="expired chocolate")).hidden


def test_no_number_of_cursors_pushes_a_credential_out():
    known = KnownSecrets()
    for number in range(3 * MOST):
        if number == MOST // 2:
            known.add("the-password", "login.password")
        known.add(f"cursor-{number:06}", "page.token")
    last = f"cursor-{3 * MOST - 1:06}"
    for text in "the-password", "cursor-000000", last:
        assert known.overwrite(text) == "*" * len(text)
    assert known.overwrite(f"cursor-{MOST:06}") == f"cursor-{MOST:06}"


@pytest.mark.parametrize("over", [0, 1])
def test_the_sizes_that_are_remembered(over):
    known = KnownSecrets()
    short, long = "abcdefgh"[: SHORTEST - over], "x" + "y" * (LONGEST - 1 + over)
    known.add(short)
    known.add(long)
    assert known.overwrite(short) == (short if over else "*" * SHORTEST)
    assert known.overwrite(long) == "*" * LONGEST + "y" * over


@pytest.mark.parametrize("count", [3, 200])
def test_the_index_finds_what_a_plain_search_does(count):
    draw = random.Random(count)
    secrets = ["c" + "".join(draw.choices("ab", k=draw.randrange(5, 30))) for _ in range(count)]
    known = KnownSecrets()
    for secret in secrets:
        known.add(secret)
    for _ in range(200):
        text = "".join(draw.choices([*"abcd", *draw.sample(secrets, 2)], k=draw.randrange(9)))
        expected = list(text)
        for secret in secrets:
            for start in range(len(text)):
                if text.startswith(secret, start):
                    expected[start : start + len(secret)] = "*" * len(secret)
        assert known.overwrite(text) == "".join(expected)


def test_free_text_is_scrubbed_of_hex_and_lists_too(run):
    lines, secret = run("lines"), b"swordfish"
    lines.read(line(password=secret.decode()))
    text = f"{secret} 0x{secret.hex()} | {secret.hex(' ')}| {list(secret)} token.c:12 ***"
    assert lines.connection.secrets.scrub(text) == (
        "b'<hidden>' 0x<hidden>| <hidden>| [<hidden>] token.c:12 ***"
    )


@pytest.mark.parametrize("place", [0, 32_764, 36_350, 65_533, 99_990])
def test_a_repeat_that_only_the_fields_of_a_large_message_spell_is_found(place):
    talk, text = Conversation(load_protocol("cbor", framing="u32be")), "ab " * 33_333

    def read(data):
        return talk.from_client(len(data).to_bytes(4) + data).redacted()

    read(cbor2.dumps({"password": "swordfish"}))
    chunks = cbor2.dumps(text[:place] + "swor") + cbor2.dumps("dfish" + text[place:])
    assert read(b"\xa1\x61a\x7f" + chunks + b"\xff").view["a"].count("*") == len("swordfish")
