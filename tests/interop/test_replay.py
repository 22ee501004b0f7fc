"""Recorded games against Debian's real TetriNET servers and client."""

import contextlib
from pathlib import Path

import pytest

from tests.interop.namespace import Namespace, require
from tests.interop.tetrinet_peers import PORT, Player, start_tetrinetx
from tests.support.command import MIDWIRE, Running

GAME = Path(__file__).parents[2] / "captures/tetrinet.jsonl"


@pytest.fixture
def network():
    with Namespace() as namespace:
        yield namespace


@pytest.fixture
def replay(network):
    def start(*options, **popen):
        command = [*network.prefix, MIDWIRE, "replay", *map(str, options)]
        return stack.enter_context(Running(command, **popen))

    with contextlib.ExitStack() as stack:
        yield start


def test_a_two_player_game_gets_the_recorded_answers_from_tetrinetx(network, replay, tmp_path):
    start_tetrinetx(network, tmp_path, special_added=3)  # as when it was recorded
    unhurried = "--timeout", 20, "--spacing", 0.1  # the machine may be busy
    game = replay(GAME, "--to", f"[::1]:{PORT}", "--speed", "max", "--check", *unhurried)
    assert game.wait() == 0, game.stderr.text
    assert "2 connections: 62 sent, 93 received, as recorded" in game.stderr.text


def test_another_server_plays_the_game_too_and_survives_being_a_target(replay, tmp_path):
    require("tetrinet-server")
    target = f"HOME={tmp_path} /usr/games/tetrinet-server"
    options = "--speed", "max", "--check", "--timeout", "0.25", "--format", "json"
    game = replay(GAME, "--to", f"127.0.0.1:{PORT}", "--target", target, *options)
    assert game.wait() == 1
    assert "newgame.specials_added: recorded 3, got 1" in game.stderr.text
    assert "the target is well" in game.stderr.text
    assert {"player": 1} in [
        each["fields"] for each in game.messages() if each["name"] == "playerwon"
    ]


def test_the_real_client_plays_against_a_replayed_server(network, replay, tmp_path):
    edits = "--set", "newgame.starting_level=10"
    server = replay(GAME, "--listen", PORT, "--conn", 1, "--speed", "max", "--timeout", 30, *edits)
    server.stderr.wait_for("listening on")
    alice = Player(network, tmp_path, "alice")
    alice.sees("bob is Now Playing")
    alice.say("/team red")
    alice.sees("hello alice")
    alice.say("hi bob, ready?")
    alice.sees("bob stretches")
    alice.say("/start")
    alice.sees(r"Level: +10\b")
    alice.press("Space")
    server.stdout.wait_for("client> f ")
    server.stop()
