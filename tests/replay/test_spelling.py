"""Answers whose fields are equal and whose bytes are not."""

import itertools
import json

import pytest
from construct import Byte, GreedyBytes, Padding, Prefixed, Struct

from midwire import Pipeline, Selector, load_protocol
from midwire.grammar import define
from midwire.replay import Outcome
from midwire.replay.answers import MessageAnswers
from midwire.replay.comparator import Comparator

PADDED = define({"m": Struct("note" / Prefixed(Byte, GreedyBytes), "id" / Byte, Padding(1))})


def differences(protocol, recorded, live, ignore=(), kinds=("binary", "binary"), sender="server"):
    protocol = load_protocol(protocol) if isinstance(protocol, str) else protocol
    connection, outcome = Pipeline(protocol).new_connection(), Outcome()
    ignored = [Selector(text, protocol) for text in ignore]
    answers = MessageAnswers(Comparator(connection, 1, outcome, ignored))
    answers.expect(connection.read(sender, kinds[0], recorded, 0), 0, True)
    answers.arrive(connection.read(sender, kinds[1], live, 0))
    answers.finish()
    return [difference.text for difference in outcome.differences]


@pytest.mark.parametrize(
    ("protocol", "recorded", "live", "ignore", "told"),
    [
        ("lines", b"hi\n", b"hi\r\n", [], "recorded with LF, got CRLF"),
        ("lines", b"hi\r\n", b"ho\n", ["text.text"], "recorded with CRLF, got LF"),
        ("lines", b'{"a":1}\n', b'{"a":1}\r\n', [], "recorded with LF, got CRLF"),
        ("lines", b'{"a":1}\n', b'{"a":22}\r\n', ["*.a"], "recorded with LF, got CRLF"),
        ("tetrinet", b"lvl 1 2\xff", b"lvl 1 02\xff", [], "from byte 6"),
        (PADDED, b"\1a\7\0", b"\1a\7\1", [], "from byte 3"),
        (PADDED, b"\1a\7\0", b"\1b\7\1", ["m.note"], "from byte 3"),
        (PADDED, b"\1a\7\0", b"\2bb\7\1", ["m.note"], "from byte 3"),
    ],
)
def test_what_a_peer_can_tell_apart_is_a_difference(protocol, recorded, live, ignore, told):
    (difference,) = differences(protocol, recorded, live, ignore)
    assert told in difference


@pytest.mark.parametrize(
    ("protocol", "recorded", "live", "ignore"),
    [
        ("lines", b'{"a":1,"b":"/"}\n', b'{ "b": "\\/", "a": 1 } \n', []),
        ("lines", b'{"a":1,"b":2,"t":3}\n', b'{"t":44,"b":2,"a":1}\n', ["*.t"]),
        ("websocket", b"\x82\xa1a\x01\xa1b\x0a", b"\x82\xa1b\x0a\xa1a\xcc\x01", []),
        ("tetrinet", b"pline 1 a\xff", b"pline 1 bb\xff", ["pline.text"]),
        (PADDED, b"\1a\7\0", b"\2bb\7\0", ["m.note"]),
    ],
)
def test_what_the_format_leaves_free_or_is_ignored_is_none(protocol, recorded, live, ignore):
    assert differences(protocol, recorded, live, ignore) == []


def test_a_login_with_another_salt_and_key_is_none():
    def login(salt, key):
        hidden = [salt]
        for byte, digit in zip(b"tetrisstart ann 1.13", itertools.cycle(key)):
            hidden.append((hidden[-1] + byte) % 255 ^ digit)
        return bytes(hidden).hex().upper().encode() + b"\xff"

    assert differences("tetrinet", login(0, b"6875"), login(90, b"1234"), sender="client") == []


def test_a_text_frame_that_became_binary_is_a_difference():
    (difference,) = differences("websocket", b'{"a":1}', b'{"a":1}', kinds=("text", "binary"))
    assert "recorded as text, got binary" in difference


def test_the_command_fails_a_server_that_changed_its_line_end(cli, peers):
    recorded = [("client", b"q\n"), ("server", b'{"type":"r"}\n')]
    lines = [json.dumps({"conn": 1, "from": side, "hex": data.hex()}) for side, data in recorded]
    cli.write("a.jsonl", "\n".join(lines) + "\n")
    server = peers.server()
    to = f"127.0.0.1:{server.port}"
    replay = cli.start("replay", "a.jsonl", "--protocol", "lines", "--to", to, "--check")
    upstream = server.accept()
    upstream.expect(b"q\n")
    upstream.send(b'{"type":"r"}\r\n')
    assert replay.wait() == 1
    assert "r: recorded with LF, got CRLF" in replay.stderr.text
