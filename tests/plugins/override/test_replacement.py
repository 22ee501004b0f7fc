"""A `replace` that changes a message's size must leave the stream readable."""

import msgpack
import pytest
from construct import Byte, Const, Int16ub, PascalString, Struct

from midwire.grammar import LengthPrefix, define
from midwire.protocols import objects, raw
from midwire.testing import Conversation
from midwire_plugins.override import Override

Say = Struct(Const(b"S"), "text" / PascalString(Byte, "utf8"), "room" / Byte)


def framed(body):
    return len(body).to_bytes(2) + body


def packed(text):
    return framed(msgpack.packb({"text": text}))


@pytest.mark.parametrize(
    ("protocol", "old", "new", "arrived", "sent"),
    [
        (objects.json("u16be"), "995", "10", framed(b'{"price":995}'), framed(b'{"price":10}')),
        (objects.json("u16be"), "hi", 'a"b', framed(b'{"a":"hi"}'), framed(b'{"a":"a"b"}')),
        (objects.json(), "hi", 'a"b', b'{"a":"hi"}\n', b'{"a":"a"b"}\n'),
        (objects.msgpack("u16be"), "hi", "hello", packed("hi hi"), packed("hello hello")),
        (raw.framed("u16be"), "hi", "", framed(b"oh hi"), framed(b"oh ")),
        (define([Say]), "hi", "hello", b"S\2hi\7", b"S\5hello\7"),
        (
            define([Say], framing=LengthPrefix(Int16ub)),
            "hello",
            "hi",
            framed(b"S\5hello\7"),
            framed(b"S\2hi\7"),
        ),
    ],
)
@pytest.mark.parametrize("force", [False, True])
def test_lengths_follow_unless_it_is_forced(protocol, old, new, arrived, sent, force):
    with Conversation(protocol) as talk:
        rule = {"match": "*", "replace": {old: new}, "force": force}
        Override.of(talk.connection.pipeline).add(rule)
        data = talk.from_client(arrived).data
    assert data == (arrived.replace(old.encode(), new.encode()) if force else sent)
