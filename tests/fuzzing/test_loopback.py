"""Fuzzing keeps to loopback. The other address exists only in a network of the test's own."""

import subprocess
import sys

import pytest

from tests.interop.namespace import PATIENCE, Namespace
from tests.support.command import MIDWIRE, Running
from tests.targets import games

HOST, PORT = "192.0.2.7", 4000
REMOTE = f"{HOST}:{PORT}"
ECHO = f"""
import contextlib, socket
listener = socket.create_server(("{HOST}", {PORT}))
while True:
    with listener.accept()[0] as client, contextlib.suppress(OSError):
        open("visited", "w")
        while data := client.recv(65536):
            client.sendall(data)
"""
HELLO = b'{"n":1}\n'


@pytest.fixture
def network(cli):
    games.record(cli.folder / "game.jsonl", "lines", [("client", HELLO), ("server", HELLO)])
    with Namespace() as network:
        network.run("ip", "address", "add", f"{HOST}/32", "dev", "lo")
        network.start(sys.executable, "-S", "-c", ECHO, cwd=cli.folder)
        network.wait_for_port(PORT)
        yield network


@pytest.mark.parametrize(
    "words",
    [
        f"run lines --listen 0 --to {REMOTE} --fuzz *",
        f"fuzz game.jsonl --to {REMOTE} --out out",
        f"fuzz game.jsonl --listen {HOST}:0 --out out",
    ],
)
def test_another_address_is_refused(cli, network, words):
    done = subprocess.run(
        [*network.prefix, MIDWIRE, *words.split()],
        cwd=cli.folder,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 2 and HOST in done.stderr and "--allow-remote" in done.stderr
    assert not (cli.folder / "visited").exists()


def test_a_campaign_that_is_allowed(cli, network):
    words = f"fuzz game.jsonl --to {REMOTE} --out out --cases 3 --allow-remote"
    network.run(MIDWIRE, *words.split(), cwd=cli.folder)
    assert (cli.folder / "visited").exists()


def test_live_fuzzing_that_is_allowed(cli, network):
    words = f"run lines --listen 4001 --to {REMOTE} --fuzz *.n --seed 1 --allow-remote"
    proxy = Running([*network.prefix, MIDWIRE, *words.split()], cwd=cli.folder)
    cli.enter_context(proxy)
    proxy.stderr.wait_for("listening on")
    with network.socket() as client:
        client.connect(("127.0.0.1", 4001))
        client.sendall(HELLO)
        assert client.recv(65536) not in (b"", HELLO)
    proxy.stop()
