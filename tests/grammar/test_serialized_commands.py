"""`Json` and `MsgPack` in a user's grammar, through the command."""

import socket

import pytest

from tests.support.command import PATIENCE

GRAMMAR = """
from construct import Byte, Struct
from midwire.grammar import Json, MsgPack, Secret, define
from midwire.grammar.schema import Integer, Text

Body = MsgPack("hp" / Integer(0, 100), "pin" / Secret(Text()), "extra" / Json())
protocol = define({"state": Struct("body" / Body, "after" / Byte)})
"""


def state(hp=b"\xcc\5", extra=b'{"a": 1}', time="ee6b27fc7fffffff", flag=b"b"):
    return b"".join(
        [
            b"\x85\xa2hp" + hp + b"\xa3pin\xa7letmein\xa5extra\xa8" + extra,
            b"\xa1t\xd7\xff" + bytes.fromhex(time),
            b"\xa1m\x82\x01\xa1a\xc3\xa1" + flag + b"\x09",
        ]
    )


@pytest.fixture
def grammar(cli):
    return cli.write("game.py", GRAMMAR)


def test_edits_reach_the_server_and_the_log(cli, grammar):
    edits = ["hp=7", "extra.a=2", "t=1970-01-01T00:00:01.000000001Z", "m[true]=c"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = [f"--set=state.body.{edit}" for edit in edits]
        proxy = cli.proxy(grammar, listener.getsockname()[1], "--format", "json", *options)
        with socket.create_connection(("127.0.0.1", proxy.port)) as client:
            client.sendall(state() * 2)
            with listener.accept()[0] as server, server.makefile("rb") as arriving:
                server.settimeout(PATIENCE)
                wanted = state(b"\xcc\7", b'{"a": 2}', "0000000400000001", b"c") * 2
                assert arriving.read(len(wanted)) == wanted
    assert proxy.stop().messages()[0]["fields"]["body"] == {
        "hp": 7,
        "pin": "<hidden>",
        "extra": {"a": 2},
        "t": "1970-01-01T00:00:01.000000001Z",
        "m": {"1": "a", "true": "c"},
    }


def test_a_line_shows_nanoseconds_and_both_keys(cli, grammar):
    line = cli("decode", grammar, "--from", "client", input=state()).stdout
    assert "2038-01-19T03:14:07.999999999Z" in line and "{1: 'a', true: 'b'}" in line


def test_an_override_is_checked_against_the_schema(cli, grammar):
    command = ["run", grammar, "--listen", "0", "--to", "127.0.0.1:9"]
    assert "0 to 100" in cli.refuses(*command, "--set", "state.body.hp=101")
