"""A lobby that hands out a second port, as programs of their own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import PATIENCE, Commands, Running

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
SERVER = f"{sys.executable} {EXAMPLES}/lobby_server.py"
CLIENT = f"{sys.executable} {EXAMPLES}/lobby_client.py"
CHECKED = "--check", "--speed", "max", "--timeout", "20"


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    """One match through the proxy, recorded as game.jsonl."""
    with (
        Commands(tmp_path_factory.mktemp("lobby")) as cli,
        Running([*SERVER.split(), "0"]) as server,
    ):
        cli.lobby = int(server.stdout.wait_for(r"port (\d+)")[1])
        options = "--follow", "match.port", "--set", "hit.damage=2", "--record", "game.jsonl"
        proxy = cli.proxy(EXAMPLES / "lobby.py", cli.lobby, *options, "--format", "json")
        command = [*CLIENT.split(), str(proxy.port)]
        cli.said = subprocess.check_output(command, text=True, timeout=PATIENCE)
        cli.log = proxy.stop().messages()
        yield cli


def test_the_match_is_logged_and_obeys_an_override(game):
    assert game.said == "READY 3\nLEFT 1\n"
    seen = [(each["conn"], each["name"]) for each in game.log]
    assert seen == [(1, "join"), (1, "match"), (2, "ready"), (2, "hit"), (2, "left")]
    assert game.log[-1]["fields"] == {"lives": 1}


def test_a_replayed_client_goes_to_the_port_that_the_live_lobby_names(game):
    replay = game("replay", "game.jsonl", "--to", f"127.0.0.1:{game.lobby}", *CHECKED)
    assert "2 connections: 2 sent, 3 received, as recorded" in replay.stderr


def test_a_replayed_lobby_names_a_port_of_its_own(game):
    peer = "--listen", "{port}", "--target", CLIENT + " {port}"
    replay = game("replay", "game.jsonl", *peer, *CHECKED)
    assert "2 connections: 3 sent, 2 received, as recorded" in replay.stderr


@pytest.mark.parametrize("name", ["game", "again"])
def test_a_pcap_of_the_game_or_of_its_replay_is_followed_too(game, name):
    to = "--to", f"127.0.0.1:{game.lobby}"
    if name == "again":
        game("replay", "game.jsonl", *to, *CHECKED, "--record", "again.jsonl")
    game("convert", f"{name}.jsonl", f"{name}.pcap")
    following = "--protocol", EXAMPLES / "lobby.py", "--follow", "match.port"
    replay = game("replay", f"{name}.pcap", *following, *to, *CHECKED)
    assert "2 connections: 2 sent, 3 received, as recorded" in replay.stderr


def test_a_finding_in_the_match_is_replayed_through_the_lobby(game):
    fragile = (EXAMPLES / "lobby_server.py").read_text()
    fragile = fragile.replace("max(0, lives - int(", "crash_below_zero(lives - int(")
    planted = "import os\ncrash_below_zero = lambda n: n if n >= 0 else os.abort()\n"
    game.write("fragile.py", planted + fragile)
    peer = "--to", "127.0.0.1:{port}", "--target", f"{sys.executable} fragile.py {{port}}"
    limits = "--only", "hit.damage", "--cases", "8", "--seed", "1"
    game("fuzz", "game.jsonl", *peer, *limits, "--out", "found", status=1)
    [finding] = (game.folder / "found").glob("*/finding.json")
    assert json.loads(finding.read_text())["steps"][:2] == ["join", "hit"]
    replay = game("replay", finding.with_name("case.jsonl"), *peer, status=1)
    assert "SIGABRT" in replay.stderr
