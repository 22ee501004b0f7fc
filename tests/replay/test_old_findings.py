"""Findings that version 0.1.0 wrote fail while their bug is there, and pass once it is gone."""

from pathlib import Path

import pytest

from tests.targets import games

SERVER, CLIENT = ("--to", "127.0.0.1:{port}"), ("--listen", "{port}")


@pytest.mark.parametrize(
    ("name", "where", "program", "verdict"),
    [
        ("crash", SERVER, "tetrinet_server", "crash: the target exited with status 1"),
        ("hang", SERVER, "tetrinet_server", "hang: the target did not answer"),
        ("client", CLIENT, "tetrinet_client", "crash: the target exited with status 1"),
    ],
)
def test_a_finding(cli, name, where, program, verdict):
    replay = "replay", Path(__file__).parent / f"findings_0_1/{name}.jsonl", *where, "--target"
    assert verdict in cli(*replay, games.python_target(program), status=1).stderr
    assert "the target is well" in cli(*replay, games.python_target(program, "--correct")).stderr
