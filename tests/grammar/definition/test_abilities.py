"""What the manual's grammars do to live traffic: phases, batches, names from text and mending."""

import re
import socket

import pytest
from websockets.sync.client import connect

from midwire import Options, UsageError, load_protocol
from midwire.testing import Conversation
from tests.docs.page import ROOT
from tests.support.command import PATIENCE
from tests.support.websocket import serving

PAGES = "".join((ROOT / f"docs/{name}.md").read_text() for name in ("formats", "conversations"))
SOURCES = dict(re.findall(r"```python\n# (\w+)\.py\n(.*?)```", PAGES, re.DOTALL))
SOURCES |= {
    file.removesuffix(".py"): (ROOT / "docs/examples" / file).read_text()
    for file in ("digits.py", "trail.py")
}


@pytest.fixture
def grammar(cli):
    return lambda name, more="": cli.write(f"{name}.py", SOURCES[name] + more)


@pytest.fixture
def through(cli, peers, grammar):
    """What the server gets of all that a client sends, and the names in the log."""

    def run(name, data, *options, more=""):
        server = peers.server()
        proxy = cli.proxy(grammar(name, more), server.port, "--format", "json", *options)
        client, upstream = server.meet(proxy)
        client.send(data)
        client.half_close()
        return upstream.read_all(), [each["name"] for each in proxy.stop().messages()]

    return run


def test_words_are_named_by_their_command(through):
    sent = b'move 03 4\r\nSTATE {"turn":  7}\r\nJUMP 1\r\nMOVE x\r\n'
    got, names = through("board", sent, "--set", "move.y=9", "--set", "state.body.turn=10")
    assert got == b'move 03 9\r\nSTATE {"turn":  10}\r\nJUMP 1\r\nMOVE x\r\n'
    assert names == ["move", "state", "jump", "move"]


def test_words_behind_a_length(through):
    more = "\nfrom construct import Byte\nfrom midwire.grammar import LengthPrefix\n"
    more += "protocol = define([Move, Say], framing=LengthPrefix(Byte))"
    got, names = through("board", b"\x06SAY hi\x08MOVE 1 2", "--set", "say.text=hey", more=more)
    assert (got, names) == (b"\x07SAY hey\x08MOVE 1 2", ["say", "move"])


def test_a_grammar_runs_over_websocket_with_or_without_its_delimiter(cli, grammar):
    def echo(peer):
        for message in peer:
            peer.send(message)

    plugin = cli.write(
        "p.py",
        'from midwire import on\n@on("client:say")\n'
        'def f(m): m.drop(); m.connection.send_to_client("move", x=1, y=1)',
    )
    with serving(echo) as port:
        options = "--set", "client:move.x=0", "--plugin", plugin
        proxy = cli.proxy(grammar("board"), f"ws://127.0.0.1:{port}", *options)
        with connect(f"ws://127.0.0.1:{proxy.port}", proxy=None) as client:
            for sent, received in [
                ("MOVE 3 4\r\n", "MOVE 0 4\r\n"),
                ("MOVE 3 4", "MOVE 0 4"),
                ("SAY hi", "MOVE 1 1"),
            ]:
                client.send(sent)
                assert client.recv(PATIENCE) == received


def test_a_field_names_the_message(through):
    sent = b":ann PRIVMSG #a :hi\r\nPING 7\nQUIT\r\n"
    got, names = through("irc", sent, "--set", "PRIVMSG.source=:bob", "--drop", "PING")
    assert (got, names) == (b":bob PRIVMSG #a :hi\r\nQUIT\r\n", ["PRIVMSG", "PING", "QUIT"])


def test_a_new_message_says_its_name_in_that_field(grammar):
    talk = Conversation(load_protocol(grammar("irc")))
    talk.from_client(b"PING 7\r\n")
    assert talk.from_server("PONG", params="7").data == b"PONG 7\r\n"


def test_a_length_in_digits_is_recomputed(through):
    sent = b"*2\r\n$3\r\nGET\r\n$4\r\ngold\r\n"
    got, _ = through("digits", sent * 2, "--set", "command.words[1]=silver-coins")
    assert got == b"*2\r\n$3\r\nGET\r\n$12\r\nsilver-coins\r\n" * 2


def test_a_phase_begins_inside_one_read(through):
    got, names = through("phases", bytes.fromhex("0002 000005 01"), "--set", "move.x=256")
    assert (got.hex(), names) == ("000200010001", ["hello", "move", "quit"])


def test_the_messages_of_every_phase_are_known_from_the_start(grammar):
    protocol = load_protocol(grammar("phases"))
    assert [each.name for each in protocol.types] == ["hello", "move", "quit"]
    with pytest.raises(UsageError, match="did you mean 'quit'"):
        Conversation(protocol, options=Options(drop="qiut"))


def test_a_phase_with_one_message_is_named_after_it(grammar):
    more = """
cases = {"greeting": Struct("version" / Byte), "play": Struct("type" / Byte, "b" / Play)}
protocol = define(Struct("body" / Switch(this._params.phase, cases)), state={"phase": "greeting"})
protocol.after("greeting")(begin)
"""
    talk = Conversation(load_protocol(grammar("phases", more)))
    first, second = talk.from_client(b"\2"), talk.from_client(b"\0\0\5")
    assert (first.name, first.view) == ("greeting", {"version": 2})
    assert (second.name, second.view["x"]) == ("move", 5)


def test_the_commands_of_a_datagram_are_edited_and_dropped_one_by_one(cli, peers, grammar):
    server, client = (peers.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in "sc")
    server.bind(("127.0.0.1", 0))
    server.settimeout(PATIENCE)
    to = f"udp://127.0.0.1:{server.getsockname()[1]}"
    rules = "--drop", "ack", "--set", "move.x=1", "--record", "c.jsonl"
    proxy = cli.proxy(grammar("bundle"), to, *rules)
    for datagram in "0007 010009", "0007 0205 010009 0206", "0007 0205 01":
        client.sendto(bytes.fromhex(datagram), ("127.0.0.1", proxy.port))
    assert [server.recv(99).hex(), server.recv(99).hex()] == ["000702010201", "0007020501"]
    proxy.stop()
    names = re.findall(r"client> (\w+)", cli("show", "c.jsonl").stdout)
    assert names == ["ack", "move", "ack", "move", "bundle"]


def test_a_count_and_lengths_around_parts_are_mended(through):
    more = """
from construct import Prefixed, PrefixedArray
protocol = define(Struct("all" / PrefixedArray(Byte, Prefixed(Byte, Part(Command)))))
"""
    sent = bytes.fromhex("03 03010009 020205 020206")
    got, names = through("bundle", sent, "--drop", "ack", "--set", "move[x=6].x=7", more=more)
    assert (got, names) == (bytes.fromhex("02 020205 020207"), ["ack", "move", "move"])


def test_an_injected_part_gets_the_header_of_the_latest_batch(grammar):
    talk = Conversation(load_protocol(grammar("bundle")))

    def new_move():
        return talk.connection.codec.type_named("move", "client").grammar.encode({"x": 3}).hex()

    assert new_move() == "00000203"
    talk.from_client(bytes.fromhex("0007 010009 0205"))
    assert new_move() == "00070203"


def test_a_mender_closes_the_gap_that_a_drop_leaves(through):
    got, _ = through("counted", bytes([1, 10, 2, 20, 3, 30]), "--drop", "move[x=20]")
    assert got == bytes([1, 10, 2, 30])


def test_a_picture_shows_the_scene_so_far(cli, grammar):
    output = cli("decode", grammar("trail"), "--from", "client", "-v", input=b"\1\3").stdout
    assert "| . # . # . . . .|" in output
