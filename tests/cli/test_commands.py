import re

import pytest

from midwire.cli import COMMANDS


def test_describe_goes_from_protocols_to_ranges(cli):
    assert re.search(r"^tetrinet +TetriNET", cli("describe").stdout, re.MULTILINE)
    assert re.search(
        r"^playerjoin +server .* player, nickname$", cli("describe", "tetrinet").stdout, re.M
    )
    assert re.search(
        r"starting_level +integer, 1 or more", cli("describe", "tetrinet", "newgame").stdout
    )
    assert "did you mean 'newgame'" in cli.refuses("describe", "tetrinet", "newgam")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_examples(cli, command):
    assert f"midwire {command}" in cli(command, "--help").stdout.partition("Examples:")[2]


def test_shell_completion_knows_the_protocols(cli):
    cli.env |= {
        "_MIDWIRE_COMPLETE": "bash_complete",
        "COMP_WORDS": "midwire run te",
        "COMP_CWORD": "2",
    }
    assert cli().stdout.split() == ["plain,tetrinet"]


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("rnu", "did you mean 'run'"),
        ("run tetrinet --listen 0", "--to"),
        ("run tetrinet --listen 0 --to localhost:9 --quite", "--quiet"),
        ("run tetrinet --listen 0 --to localhost:9 --rules a --rules b", "takes one file"),
        (
            "run raw --listen 0 --to localhost:9 --to=localhost:9",
            "has no --listen",
        ),
        ("run raw --listen 0 --to localhost:9 --ui --ui 0", "--ui takes one value"),
        ("show a.jsonl --since 1 --since 2", "--since takes one value"),
        ("fuzz a.jsonl --out a --out b", "--out takes one value"),
        ("run tetrinet --listen 0 --to localhost:9 --fuzz-rate 0.5", "add --fuzz"),
        ("run tetrinet --listen 0 --to localhost:9 --set seed=1", "did you mean 'newgame.seed'"),
        ("describe ribbon replya", "did you mean 'replay'"),
        ("run tetrinet --listen 0 --to localhost", "HOST:PORT"),
        ("run tetrinet --listen 70000 --to localhost:9", "up to 65535"),
        ("run tetrinet --listen 0 --to ::1:9", "[::1]:9000"),
        ("run tetrinet --listen 0 --to ssl://localhost:9", "did you mean 'tls'"),
        ("run tetrinet --listen udp://0 --to ws://localhost:9", "cannot run over ws://"),
        ("run tetrinet --listen 0 --to localhost:9 --fuzz-rate 50", "--fuzz-rate"),
    ],
)
def test_a_mistaken_call_gets_the_way_out(cli, call, complaint):
    assert complaint in cli.refuses(*call.split())


def test_a_port_in_use_is_told(cli, peers):
    complaint = cli.refuses(
        "run", "tetrinet", "--listen", peers.server().port, "--to", "localhost:9"
    )
    assert "address already in use" in complaint


def test_a_plugin_gets_the_real_modules_that_start_up_defers(cli):
    source = "import asyncio, pdb, loguru\nprint(asyncio.Queue, pdb.Pdb, flush=True)\n"
    source += "async def finish(): await loguru.logger.complete()\nasyncio.run(finish())"
    proxy = cli.proxy("tetrinet", 9, "--plugin", cli.write("plugin.py", source))
    assert proxy.stop().stdout.text == "<class 'asyncio.queues.Queue'> <class 'pdb.Pdb'>\n"
