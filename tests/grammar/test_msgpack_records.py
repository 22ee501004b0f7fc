"""Records and bundles without the real library: bad input, limits, and lazy decoding."""

import random

import pytest

from midwire import DecodeError, on
from midwire.grammar import MsgPack
from midwire.grammar.msgpack import Ext, PastLimit, encode
from midwire.testing import Conversation

DEFINE = b"\xd4\x72\x40"
BUNDLED = DEFINE + b"\x92\xa1a\xa1b\xd6\x62\0\0\0\x09\xc1\x04\x40\x01\x02\xa0\xa4word"


def test_a_record_and_a_bundled_string():
    assert MsgPack().parse(BUNDLED) == {"a": "word", "b": {"a": 1, "b": 2}}
    places = {path: BUNDLED[start:end] for path, start, end in MsgPack().spans(BUNDLED)}
    assert (places["a",], places["b", "b"]) == (b"word", b"\x02")


def test_plain_msgpack_that_only_looks_like_it():
    assert MsgPack().decode(b"\x92" + DEFINE + b"\x90") == [Ext(0x72, b"@"), []]


def test_a_message_keeps_the_definitions_that_it_met():
    with Conversation("websocket") as talk:
        talk.from_client(DEFINE + b"\x91\xa1a\x01")
        early = talk.from_client(b"\x40\x02")
        talk.from_client(DEFINE + b"\x91\xa1b\x03")
        assert talk.from_server(b"\x40\x04").name == "binary"
        assert talk.from_client(b"\x40\x05").view == {"b": 5}
    assert early.as_arrived().view == {"a": 2}


def test_injected_bytes_do_not_change_what_the_sender_defined():
    @on("*[a=2]")
    def inject_once(message):
        message.connection.send_to_server(DEFINE + b"\x91\xa1z\x00")

    with Conversation("websocket", inject_once) as talk:
        talk.from_client(DEFINE + b"\x91\xa1a\x01")
        talk.from_client(b"\x40\x02")
        last = talk.from_client(b"\x40\x03")
    assert last.view == {"a": 3}
    assert talk.to_server[2].data == DEFINE + b"\x91\xa1a\x02"


@pytest.mark.parametrize(
    "data",
    [
        DEFINE + b"\x91\xa1a" + b"\x40" * 5000,
        DEFINE + encode(["k" * (2 << 20)]) + b"\x01",
        b"\xdc\xff\xff" + DEFINE + encode(["k" * 60_000]) + b"\x01" + b"\x40\x01" * 0xFFFE,
        DEFINE + b"\x91\xa1a" + encode([0] * 500_001),
    ],
    ids=["depth", "keys", "repeated keys", "values"],
)
def test_limits(data):
    with pytest.raises(PastLimit):
        MsgPack().decode(data)


def test_damaged_bytes_are_refused_or_survive_an_edit():
    rng, field = random.Random(1), MsgPack()
    for _ in range(3000):
        data = bytearray(BUNDLED)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice([*BUNDLED, rng.randrange(256)])
        data = bytes(data)
        field.spans(data)
        try:
            value = field.decode(data)
        except DecodeError:
            continue
        assert repr(field.decode(field.encode(value, data))) == repr(value)
