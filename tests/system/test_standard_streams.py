"""Every command, when its output cannot be written."""

import os
import signal
import subprocess

import pytest

from tests.support.command import MIDWIRE

CALLS = [
    "--help",
    "--version",
    "describe tetrinet",
    "decode lines hi.txt",
    "check lines hi.jsonl",
    "show hi.jsonl",
    "show hi.jsonl --summary",
]


@pytest.fixture
def shell(cli):
    cli.write("hi.txt", "hi\n")
    cli.write("hi.jsonl", '{"conn":1,"from":"client","hex":"68690a"}\n')

    def run(call, **more):
        settings = {"cwd": cli.folder, "env": cli.env, "stderr": subprocess.PIPE, "text": True}
        return subprocess.run(f"{MIDWIRE} {call}", shell=True, **settings, **more)

    return run


@pytest.mark.parametrize("call", CALLS)
def test_a_full_output_is_one_error(shell, call):
    result = shell(f"{call} > /dev/full")
    (error,) = [line for line in result.stderr.splitlines() if line.startswith("error")]
    assert "standard output: no space left" in error
    assert "Traceback" not in result.stderr
    assert result.returncode == 2


@pytest.mark.parametrize("call", ["describe", "show hi.jsonl"])
def test_a_closed_output_is_an_error(shell, call):
    result = shell(f"{call} >&-")
    assert "standard output: bad file descriptor" in result.stderr
    assert result.returncode == 2


@pytest.mark.parametrize(("protocol", "status"), [("lines", 0), ("ribbon", 1)])
def test_a_reader_that_left_does_not_change_the_status(shell, protocol, status):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        result = shell(f"check {protocol} hi.jsonl", stdout=pipe)
    assert "Traceback" not in result.stderr
    assert result.returncode == status


@pytest.mark.parametrize("redirection", ["2> /dev/full", "2>&-"])
def test_lost_notices_show_in_the_status(shell, cli, redirection):
    assert shell(f"convert hi.jsonl copy.jsonl {redirection}").returncode == 2
    assert "wrote" not in (cli.folder / "copy.jsonl").read_text()


def test_run_goes_on_without_its_log_and_says_so(cli, peers):
    server = peers.server()
    with open("/dev/full", "wb") as full:
        proxy = cli.proxy("lines", server.port, stdout=full)
    client, upstream = server.meet(proxy)
    proxy.stderr.wait_for("the log has stopped")
    client.send(b"hi\n")
    upstream.expect(b"hi\n")
    proxy.process.send_signal(signal.SIGINT)
    assert proxy.wait() == 2
    assert "the log lost" in proxy.stderr.text
