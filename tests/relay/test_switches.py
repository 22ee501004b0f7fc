import shlex
import sys
import zlib
from pathlib import Path

import pytest

from tests.support.command import Running
from tests.targets import vault_server
from tests.targets.vault_server import Writer, lines_of

VAULT = Path(__file__).parents[2] / "docs" / "examples" / "vault.py"
SERVER = [sys.executable, vault_server.__file__]
TARGET = "--to", "127.0.0.1:{port}", "--target", shlex.join(SERVER) + " {port}"
PLUGIN = """
from midwire import on
from midwire.grammar import Zlib

@on("zip")
def compress(message):
    for sender in "client", "server":
        message.connection.add_transform(sender, Zlib())

@on("client:file")
def stop(message):
    message.connection.stop_decoding("client")
"""


def deposit(cli, peers, protocol, *options):
    """Every switch is in one write with what follows it."""
    server = cli.enter_context(Running([*SERVER, "0"]))
    port = int(server.stdout.wait_for(r"port (\d+)")[1])
    proxy = cli.proxy(protocol, port, "--record", "vault.jsonl", *options)
    client, writer = peers.connect(proxy.port), Writer()
    client.send(b"".join(map(writer.line, [b"HELLO", b"KEY 9", b"PUT 5", b"PUT 6"])))
    client.half_close()
    answers = list(lines_of(client.read))
    proxy.stop()
    return answers


def test_a_handshake_then_zlib_then_a_cipher(cli, peers):
    answers = deposit(cli, peers, VAULT, "--set", "put[coins=5].coins=500")
    assert answers == [b"WELCOME", b"KEYED 77", b"TOTAL 500", b"TOTAL 506"]
    for protocol in (), ("--protocol", VAULT):
        shown = cli("show", "vault.jsonl", *protocol).stdout
        assert "coins=506" in shown
        assert shown.count("Xor") == 2
    cli("convert", "vault.jsonl", "vault.pcapng")
    assert "coins=506" in cli("show", "vault.pcapng", "--protocol", VAULT).stdout
    cli("replay", "vault.jsonl", *TARGET, "--check")
    bounds = "--only", "put.coins", "--cases", 12, "--jobs", 1, "--seed", 1
    cli("fuzz", "vault.jsonl", *TARGET, *bounds, "--out", "out", status=1)
    (finding,) = (cli.folder / "out").glob("*/finding.json")
    assert "put" in finding.read_text()


def test_a_recording_of_the_wire_is_read_through_the_grammars_switches(cli, peers):
    deposit(cli, peers, "raw")
    assert "coins=11" in cli("show", "vault.jsonl", "--protocol", VAULT).stdout


@pytest.fixture
def switching(cli, peers):
    server = peers.server()
    delay = '[[rule]]\nmatch = "zip"\ndelay = "50ms"\n'
    options = "--plugin", cli.write("zip.py", PLUGIN), "--rules", cli.write("slow.toml", delay)
    proxy = cli.proxy("words", server.port, *options, "--record", "zip.jsonl")
    return proxy, server, *server.meet(proxy)


def flushed(data):
    compressor = zlib.compressobj()
    return compressor.compress(data) + compressor.flush(zlib.Z_SYNC_FLUSH)


def test_a_plugin_switches_behind_a_delayed_message_and_bad_bytes_close(switching):
    proxy, _, client, upstream = switching
    client.send(b"ZIP\n" + flushed(b"one\n"))
    upstream.expect(b"ZIP\n" + flushed(b"one\n"))
    upstream.send(flushed(b"two\n"))
    client.expect(flushed(b"two\n"))
    client.send(b"\xff" * 9)
    assert upstream.read_all() == b""
    proxy.stderr.wait_for("from the client, Zlib cannot decode it")


def test_a_replay_plays_the_server_that_a_switch_of_both_ways_follows(cli, peers, switching):
    proxy, _, client, upstream = switching
    upstream.send(b"ZIP\n")
    client.expect(b"ZIP\n")
    client.send(flushed(b"one\n"))
    upstream.expect(flushed(b"one\n"))
    proxy.stop()
    replay = cli.start("replay", "zip.jsonl", "--listen", "0", "--plugin", "zip.py", "--check")
    again = peers.connect(int(replay.stderr.wait_for(r"listening on \S+:(\d+)")[1]))
    again.expect(b"ZIP\n")
    again.send(flushed(b"one\n"))
    again.half_close()
    assert replay.wait() == 0, replay.stderr.text


def test_what_follows_a_stop_passes_unread_and_is_replayed(cli, switching):
    proxy, server, client, upstream = switching
    client.send(b"FILE\nZIP\nno end of line")
    upstream.expect(b"FILE\nZIP\nno end of line")
    proxy.stop()
    replay = cli.start(
        "replay", "zip.jsonl", "--to", f"127.0.0.1:{server.port}", "--plugin", "zip.py", "--check"
    )
    again = server.accept()
    assert again.read_all() == b"FILE\nZIP\nno end of line"
    again.close()
    assert replay.wait() == 0
