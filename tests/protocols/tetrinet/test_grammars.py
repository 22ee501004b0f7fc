import json

import pytest
from construct import Select
from hypothesis import given, settings
from hypothesis import strategies as st

from midwire import DecodeError, EncodeError, Pipeline, shapes
from midwire.grammar import SIDES
from midwire.protocols.tetrinet import NEWGAME, protocol
from midwire.protocols.tetrinet import messages as specification
from midwire.transports import Framer
from tests.docs.page import ROOT
from tests.support.tetrinet import BLOCKS, LOGIN, SPECIALS, newgame

RULES = {
    "starting_height": 0,
    "starting_level": 1,
    "lines_per_level": 2,
    "level_increment": 1,
    "lines_per_special": 1,
    "specials_added": 1,
    "special_capacity": 18,
    "block_frequencies": BLOCKS,
    "special_frequencies": SPECIALS,
    "average_levels": True,
    "classic_mode": True,
}
ALICE = {"nickname": "alice", "version": "1.13"}


def read(data, sender="server"):
    return Pipeline(protocol).new_connection().read(sender, "binary", data, 0)


def edited(data, sender="server", **changes):
    message = read(data, sender)
    message.fields.update(changes)
    message.commit_edits("test")
    return message.data


@pytest.mark.parametrize(
    ("sender", "data", "name", "fields"),
    [
        ("server", newgame(), "newgame", RULES),
        ("server", newgame(word="*******"), "newgame", RULES),
        ("server", newgame(gap=""), "newgame", RULES),
        ("server", newgame(tail="1 1 00000123"), "newgame", RULES | {"seed": 0x123}),
        ("client", LOGIN, "login", ALICE),
        ("client", LOGIN.lower(), "login", ALICE),
        ("client", b"1CA6349F27A635A120A2309580D77CD2035E46405BBAD5\xff", "login", ALICE),
        ("client", b"tetrisstart alice 1.13\xff", "login", ALICE),
        ("server", b")#)(!@(*3 2\xff", "playernum", {"player": 2}),
        ("client", b"team 1 \xff", "team", {"player": 1, "name": ""}),
        ("server", b"team 1\xff", "team", {"player": 1, "name": ""}),
        ("client", b"PLINE 1  a\x0b\xe9 \xff", "pline", {"player": 1, "text": " a\x0b\xe9 "}),
        ("client", b"pause 1 2\xff", "pause", {"paused": True, "player": 2}),
        ("server", b"pause 0 \xff", "pause", {"paused": False}),
        ("server", b"sb 0 cs4 2\xff", "sb", {"target": 0, "special": "classic_add_4", "sender": 2}),
        ("server", b"f 2 \xff", "f", {"player": 2, "cells": []}),
        (
            "server",
            b'f 2 "3H/>3\xff',
            "f",
            {
                "player": 2,
                "cells": [
                    {"x": 0, "y": 21, "block": "blue"},
                    {"x": 11, "y": 0, "block": "block_bomb"},
                ],
            },
        ),
        ("server", b"f 1 " + b"0a" * 132 + b"\xff", "f", {"player": 1, "cells": ["0a" * 6] * 22}),
        ("server", b"winlist\xff", "winlist", {"entries": []}),
        (
            "server",
            b"winlist  pa b;3;9 tred;-2\xff",
            "winlist",
            {
                "entries": [
                    {"kind": "player", "name": "a b", "score": 3, "games": 9},
                    {"kind": "team", "name": "red", "score": -2},
                ]
            },
        ),
        ("server", b"speclist #a x y\xff", "speclist", {"channel": "#a", "nicknames": ["x", "y"]}),
        ("server", b"specjoin x\xff", "specjoin", {"nickname": "x"}),
        ("client", b"clientinfo a 1 b\xff", "clientinfo", {"name": "a", "version": "1 b"}),
        ("client", b"\xff", "heartbeat", {}),
        ("client", b"listchan\r\n", "listchan", {}),
        ("server", b"Number of players logged in: 2\n", "playercount", {"count": 2}),
        ("server", b"1.13.16+qirc\n", "serverversion", {"version": "1.13.16+qirc"}),
        ("server", b"+OK\n", "ok", {}),
    ],
)
def test_decodes_and_builds_back(sender, data, name, fields):
    message = read(data, sender)
    assert (message.name, message.view, message.error) == (name, fields, None)
    assert message.type.grammar.encode(fields, data) == data


def test_the_grammars_are_constructs():
    assert NEWGAME.parse(newgame()) == RULES
    assert NEWGAME.build(RULES) == newgame()


@pytest.mark.parametrize(
    "spelling", [{}, {"word": "*******"}, {"gap": ""}, {"tail": "1 01 00abcdef "}]
)
def test_an_edit_keeps_the_spelling(spelling):
    assert edited(newgame(**spelling), starting_level=10) == newgame(10, **spelling)
    lines = "1" * 100
    assert edited(newgame(**spelling), block_frequencies=lines) == newgame(blocks=lines, **spelling)


def test_an_edited_login_keeps_its_salt_key_and_word():
    alice = b"1CA6349F27A635A120A2309580D77CD2035E46405BBAD5\xff"
    bob = b"1CA6349F27A635A120A2309580D47CE93F464C4A48\xff"
    assert edited(alice, "client", nickname="bob") == bob


@given(st.integers(0, 35955), st.integers(0, 255), st.sampled_from(["tetrisstart", "tetrifaster"]))
def test_a_login_decodes_under_any_key(key, salt, word):
    hidden, digits = [salt], str(key).encode()
    for index, byte in enumerate(f"{word} zo\xeb 1.14".encode("latin-1")):
        hidden.append((hidden[-1] + byte) % 255 ^ digits[index % len(digits)])
    message = read(bytes(hidden).hex().encode() + b"\xff", "client")
    assert message.view == {"nickname": "zo\xeb", "version": "1.14"}


@pytest.mark.parametrize(
    ("data", "field", "offset"),
    [
        (b"lvl x 2\xff", "player", 4),
        (b"lvl 1 1_0\xff", "level", 6),
        (b"lvl 1\xff", "level", 5),
        (b"lvl 1 2 3\xff", "end", 7),
        (newgame(blocks=BLOCKS[1:]), "block_frequencies", 23),
        (newgame(blocks=BLOCKS + "1"), "block_frequencies", 23),
        (newgame(tail="1 1 xyz"), "seed", 229),
        (b'f 1 "3\xff', "cells", 4),
        (b"f 1 " + b"0" * 263 + b"\xff", "cells", 4),
        (b"bogus 1\xff", "command", 0),
        (b"00" * 20 + b"\xff", "command", 0),
    ],
)
def test_a_malformed_message_names_its_field_and_offset(data, field, offset):
    error = read(data).error
    assert (error.field, error.offset) == (field, offset)


def test_a_value_out_of_range_decodes_with_a_note():
    message = read(newgame(0, blocks="8" * 100))
    notes = message.type.notes(message.view)
    assert [note.split()[0] for note in notes] == ["starting_level", "block_frequencies"]


@pytest.mark.parametrize(
    "changes", [{"text": "a\xffb"}, {"text": "€"}, {"player": "1"}, {"txet": "a"}]
)
def test_an_edit_that_would_not_read_back_is_refused(changes):
    with pytest.raises(EncodeError):
        edited(b"pline 1 hi\xff", **changes)


def values_of(shape):
    if isinstance(shape, shapes.Record):
        parts = {name: values_of(field) for name, field in shape.fields.items()}
        optional = {name: parts.pop(name) for name in list(parts) if shape.fields[name].optional}
        return st.fixed_dictionaries(parts, optional=optional)
    if isinstance(shape, shapes.Either):
        return st.one_of(*map(values_of, shape.alternatives))
    if isinstance(shape, shapes.ListOf):
        return st.lists(values_of(shape.item), min_size=shape.shortest, max_size=shape.longest)
    if isinstance(shape, shapes.Text):
        letters = shape.alphabet or st.characters(
            max_codepoint=254, exclude_characters=shape.forbidden
        )
        return st.text(letters, min_size=shape.shortest, max_size=shape.longest)
    if isinstance(shape, shapes.Integer):
        return st.integers(shape.minimum, shape.maximum)
    return st.sampled_from(shape.choices) if isinstance(shape, shapes.Choice) else st.booleans()


@pytest.mark.parametrize("type", protocol.types, ids=lambda type: type.name)
@settings(max_examples=15)
@given(data=st.data())
def test_whatever_the_shape_allows_builds_and_parses(type, data):
    fields = data.draw(values_of(type.shape))
    assert type.grammar.parse(type.grammar.build(fields)) == fields


WORDS = sorted({type.name.encode() for type in protocol.types})
NOISE = st.lists(
    st.sampled_from([*WORDS, b" ", b" ", b"1", b'"', b"3H", b"\n", b"\xff"]) | st.binary()
)


@given(NOISE.map(b"".join), st.sampled_from(SIDES), st.integers(1, 9))
def test_any_bytes_cut_anywhere_leave_as_they_came(stream, sender, step):
    connection = Pipeline(protocol).new_connection()
    framer = Framer(connection.codec.framing(sender), 1 << 20)
    sent = b""
    for start in range(0, len(stream), step):
        for kind, data in framer.feed(stream[start : start + step]):
            grammar = connection.read(sender, kind, data, 0).type.grammar
            try:
                sent += grammar.encode(grammar.decode(data), data)
            except DecodeError as error:
                assert 0 <= error.offset <= len(data)
                sent += data
    assert sent + b"".join(data for _, data in framer.finish()) == stream


@pytest.mark.parametrize("step", [1, 2, 7, 10_000])
def test_real_games_decode_and_build_back_however_they_are_cut(corpus, step):
    recordings = sorted(corpus.glob("tetrinet/recordings/*.jsonl"))
    assert recordings
    for recording in recordings:
        pipeline, connections, framers = Pipeline(protocol), {}, {}
        for entry in map(json.loads, recording.read_text().splitlines()):
            data, sender = bytes.fromhex(entry["hex"]), entry["from"]
            connection = connections.setdefault(entry["conn"], pipeline.new_connection())
            fresh = Framer(connection.codec.framing(sender), 1 << 20)
            framer = framers.setdefault((connection, sender), fresh)
            pieces = [data[start : start + step] for start in range(0, len(data), step)]
            assert [packet for piece in pieces for packet in framer.feed(piece)] == [
                ("binary", data)
            ]
            message = connection.read(sender, "binary", data, 0)
            assert message.error is None
            assert message.redacted() is message
            assert list(message.type.shape.problems(message.view)) == []
            assert message.type.grammar.encode(message.view, data) == data
            assert (
                message.type.grammar.parse(message.type.grammar.build(message.view)) == message.view
            )


def test_constructs_own_parse_gives_the_engines_fields(corpus):
    either = [specification.TEAM, *specification.FROM_EITHER]
    grammars = {
        "client": Select(*specification.FROM_CLIENT, *either, *specification.QUERIES),
        "server": Select(*specification.FROM_SERVER, *either, *specification.ANSWERS),
    }
    recordings = [ROOT / "captures/tetrinet.jsonl", *corpus.glob("tetrinet/recordings/*.jsonl")]
    entries = [json.loads(line) for each in recordings for line in each.read_text().splitlines()]
    sent = [(each["from"], bytes.fromhex(each["hex"])) for each in entries if "hex" in each]
    assert len(sent) > 200
    for sender, data in sent:
        assert grammars[sender].parse(data) == read(data, sender).view


def test_jetrix_lists_ordinary_players_and_spectators_with_no_note():
    for line in b'"bob" "" "TetriNET 1.14" 2 1 0 "a"\n', b'"eve" "" "TSpec 1.13" 0 0 100 "a"\n':
        message = read(line)
        assert (message.name, message.error, message.notes) == ("user", None, [])


def test_a_line_feed_in_chat_does_not_end_it():
    framer = Framer(Pipeline(protocol).new_connection().codec.framing("server"), 1 << 20)
    stream = [b"gmsg a\nb\xff", b"custom a\nb\xff"]
    assert [data for _, data in framer.feed(b"".join(stream))] == stream
