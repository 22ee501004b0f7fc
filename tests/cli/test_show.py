import json
import os
import pty
import subprocess
import sys
import time
from datetime import datetime

import pytest

from midwire.cli import progress
from tests.support.captures import SAMPLES, shown, shown_messages, write_lines
from tests.support.command import MIDWIRE
from tests.support.tetrinet import chat, newgame

GAME = SAMPLES / "tetrinet.jsonl"


@pytest.fixture
def seconds(cli):
    """Ten messages, a second apart, each of which says its second."""
    turns = [(("client", "server")[n % 2], chat(n)) for n in range(10)]
    return write_lines(cli.folder / "seconds.jsonl", turns)


@pytest.fixture
def long(cli):
    return write_lines(cli.folder / "long.jsonl", [("client", chat("x" * 200))] * 12_000)


def test_filters_by_name_connection_and_sender(cli):
    everything = shown_messages(cli, GAME)
    filters = "--only", "f", "--only", "newgame", "--conn", 2, "--from", "server"
    chosen = shown_messages(cli, GAME, *filters)
    assert {each["name"] for each in chosen} == {"f", "newgame"}
    assert chosen == [
        each
        for each in everything
        if each["name"] in ("f", "newgame") and (each["conn"], each["from"]) == (2, "server")
    ]
    assert "did you mean 'newgame'" in cli.refuses("show", GAME, "--only", "newgam")
    assert "no connection 3" in cli.refuses("show", GAME, "--conn", 3)
    assert "later than --until" in cli.refuses("show", GAME, "--since", "2m", "--until", "1m")


def test_filters_by_time(cli, seconds):
    clock = datetime.fromtimestamp(1_800_000_005)
    for since, until in ("2.5s", f"{clock:%H:%M:%S}"), ("1800000003", clock.isoformat()):
        chosen = shown_messages(cli, seconds, "--since", since, "--until", until)
        assert [each["fields"]["text"] for each in chosen] == ["3", "4", "5"]
    assert "14:03:20" in cli.refuses("show", seconds, "--since", "noon")


def test_summary(cli, seconds):
    text = cli("show", seconds, "--summary").stdout
    assert "1 connection, 10 messages, 0 undecodable" in text
    assert text.splitlines()[-1].split() == ["pline", "5", "5", "100"]
    (summary,) = shown(cli, seconds, "--summary", "--from", "client")
    assert summary["by_name"] == {"pline": {"client": 5, "server": 0, "bytes": 50}}


def test_a_raw_recording_is_framed_and_decoded_afresh(cli, peers):
    server, stream = peers.server(), newgame(3) + chat("my password: hunter2") + chat("bye")
    proxy = cli.proxy("raw", server.port, "--record", "raw.jsonl")
    client, upstream = server.meet(proxy)
    for piece in stream[:10], stream[10:]:
        upstream.send(piece)
        client.expect(piece)
    proxy.stop()
    messages = shown_messages(cli, "raw.jsonl", "--protocol", "tetrinet")
    assert [each["name"] for each in messages] == ["newgame", "pline", "pline"]
    assert messages[0]["fields"]["starting_level"] == 3
    assert "hunter2" not in json.dumps(messages)


def test_a_grammar_file_decodes_a_raw_recording_and_its_own(cli):
    login, move = b"\x00\x0e\x01\x03bob\x08s3cret!!", b"\x00\x06\x03\x00\x01\x00\x02\x01"
    pieces = [("client", (login + move)[start : start + 5]) for start in range(0, 24, 5)]
    raw = write_lines(cli.folder / "raw.jsonl", pieces, "raw")
    grammar = cli.write("mygame.py", (SAMPLES.parent / "docs/examples/mygame.py").read_text())
    afresh = shown_messages(cli, raw, "--protocol", grammar)
    assert [each["name"] for each in afresh] == ["login", "move"]
    assert "s3cret" not in json.dumps(afresh)

    cli("convert", raw, "own.jsonl", "--protocol", grammar)
    assert shown_messages(cli, "own.jsonl") == afresh
    cli.env["XDG_CONFIG_HOME"] += "-of-another-user"
    assert "--protocol" in cli.refuses("show", "own.jsonl")


def test_it_reads_a_pipe(cli, seconds):
    assert cli("show", "-", input=seconds.read_bytes()).stdout == cli("show", seconds).stdout


def test_it_is_quiet_when_its_pipe_closes(long):
    with subprocess.Popen([MIDWIRE, "show", long], stdout=-1, stderr=-1) as show:
        show.stdout.readline()
        show.stdout.close()
        assert (show.stderr.read(), show.wait()) == (b"", 0)


def test_it_waits_for_a_pager(long):
    with subprocess.Popen([MIDWIRE, "show", long], stdout=subprocess.PIPE) as show:
        show.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            show.wait(1.5)  # longer than the live log waits for a reader
        assert show.stdout.read().count(b"pline") == 12_000


def test_a_full_disk_is_no_success(seconds):
    with open("/dev/full", "w") as full:
        result = subprocess.run([MIDWIRE, "show", seconds], stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, b"no space left" in result.stderr.lower()) == (2, True)


def test_ui_serves_until_interrupted(cli):
    show = cli.start("show", GAME, "--ui")
    show.stderr.wait_for(r"http://127\.0\.0\.1:\d+")
    assert show.stop().stdout.text == ""


def test_long_work_shows_progress_on_a_terminal(monkeypatch):
    screen, terminal = pty.openpty()
    monkeypatch.setattr(sys, "stderr", stderr := os.fdopen(terminal, "w"))
    monkeypatch.setattr(time, "monotonic", iter(range(100)).__next__)
    assert list(progress.with_progress("ab", "reading", lambda: 0.5)) == ["a", "b"]
    monkeypatch.undo()
    assert b"reading [###############               ] 50%" in os.read(screen, 1000)
    os.close(screen), stderr.close()
