"""The loop of writing a grammar: record raw, check, save, and see it at once."""

import json
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
GAME = (EXAMPLES / "mygame.py").read_text()
MOVE = bytes.fromhex("0006 03 0001 0002 01")


@pytest.fixture
def record(cli, peers):
    def record(protocol, data):
        server = peers.server()
        proxy = cli.proxy(protocol, server.port, "--record", "game.jsonl")
        client, upstream = server.meet(proxy)
        client.send(data)
        upstream.expect(data)
        proxy.stop()

    return record


def test_check_points_at_the_first_byte_at_fault_in_each_kind_of_message(cli, record):
    flag_7, longer, cut = MOVE[:-1] + b"\7", b"\0\4\2\1\3\xee", b"\0\3\4\5a"
    record("raw", MOVE + flag_7 + flag_7 + longer + cut + b"\0\1\x09")
    cli.write("mygame.py", GAME)
    lines = cli("check", "mygame.py", "game.jsonl", status=1).stdout.splitlines()
    assert lines[1].split() == ["move", "3", "3", "1"]
    assert lines[5].split() == ["all", "6", "4", "1"]
    assert lines[6].startswith("8 of 38 bytes (21%)")
    assert [line.partition(", ")[2] for line in lines[7:] if line.startswith("message")] == [
        "move from the client, does not build back: running at byte 7 is 07, and builds as 01",
        "welcome from the client, does not build back: no field reads the bytes from 5 on",
        "chat from the client, does not decode: text at byte 4: needs 5 bytes, and has 1",
        "unknown from the client, does not decode: type at byte 2: "
        "9 is not a known type of message",
    ]
    assert [line.split()[1] for line in lines if line[:1] == ">"] == [
        "0007",
        "0005",
        "0004",
        "0002",
    ]


def test_check_blames_the_framing_for_a_message_that_never_ends(cli, record):
    record("raw", MOVE)
    cli.write("mygame.py", GAME.replace("LengthPrefix(Int16ub)", "LengthPrefix(Int32ub)"))
    assert "the framing may be wrong" in cli("check", "mygame.py", "game.jsonl", status=1).stdout


def test_a_capture_runs_only_a_grammar_that_this_user_has_named(cli, record):
    cli.write("mygame.py", GAME + "open('ran', 'w')\n")
    record("mygame.py", MOVE)
    assert "x=1 y=2" in cli("show", "game.jsonl").stdout
    (cli.folder / "ran").unlink()
    cli.env["XDG_CONFIG_HOME"] = str(cli.folder / "someone-else")
    assert "--protocol" in cli.refuses("show", "game.jsonl")
    assert not (cli.folder / "ran").exists()
    assert "(100%)" in cli("check", "./mygame.py", "game.jsonl").stdout


def test_a_save_reaches_open_connections_and_a_broken_one_changes_nothing(cli, peers):
    cli.write("mygame.py", GAME)
    cli.write("nudge.py", "from midwire import on\n@on('move')\ndef f(m): m.fields['y'] += 1\n")
    server = peers.server()
    proxy = cli.proxy("mygame.py", server.port, "--set", "move.x=9", "--plugin", "nudge.py")
    client, upstream = server.meet(proxy)

    def exchange(expected):
        client.send(MOVE)
        upstream.expect(bytes.fromhex(expected))

    exchange("0006 03 0009 0003 01")
    cli.write("mygame.py", GAME.replace("Int16sb", "Int16sl"))
    proxy.stderr.wait_for("reloaded mygame.py")
    exchange("0006 03 0900 0102 01")
    cli.write("mygame.py", "\nStruct(")
    proxy.stderr.wait_for(r"mygame.py, line 2\); the last good version stays")
    exchange("0006 03 0900 0102 01")
    proxy.stop()


def test_a_huge_length_costs_one_connection(cli, peers):
    cli.write("mygame.py", GAME.replace("LengthPrefix(Int16ub)", "LengthPrefix(Int32ub)"))
    server = peers.server()
    proxy = cli.proxy("mygame.py", server.port)
    (liar, _), (client, upstream) = server.meet(proxy), server.meet(proxy)
    liar.send(b"\xff" * 4)
    proxy.stderr.wait_for("larger than 16,777,216 bytes")
    client.send(b"\0\0" + MOVE)
    upstream.expect(b"\0\0" + MOVE)


def test_a_grammar_that_cannot_end_its_messages_needs_a_framing_or_udp(cli):
    cli.write("g.py", "from construct import *\nP = Struct('all' / GreedyBytes)")
    assert "framing=LengthPrefix" in cli.refuses(
        "run", "g.py", "--listen", 0, "--to", "127.0.0.1:9"
    )
    cli.proxy("g.py", "udp://127.0.0.1:9").stop()


def test_a_module_of_structs_is_installed_by_entry_point(cli):
    (cli.folder / "pong-1.dist-info").mkdir()
    cli.write("pong-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: pong\nVersion: 1\n")
    cli.write("pong-1.dist-info/entry_points.txt", "[midwire.protocols]\npong = pong_grammar\n")
    cli.write("pong_grammar.py", "from construct import *\nBall = Struct('x' / Byte)")
    cli.env["PYTHONPATH"] = str(cli.folder)
    assert cli("decode", "pong", "--hex", input="07").stdout.split()[1:] == ["ball", "x=7"]


def test_the_tutorials_campaign_finds_the_bug_in_its_server(cli):
    target = f"{sys.executable} {EXAMPLES / 'mygame_server.py'} {{port}}"
    places = ["--to", "127.0.0.1:{port}", "--target", target, "--out", "findings"]
    grammar = ["--protocol", EXAMPLES / "mygame.py"]
    cli("fuzz", EXAMPLES / "raw.jsonl", *grammar, *places, "--seed=1", "--cases=150", status=1)
    [finding] = [json.loads(path.read_text()) for path in cli.folder.glob("*/*/finding.json")]
    assert (finding["message"], finding["reproduced"]) == ("move", True)
    assert "IndexError" in finding["output"]
