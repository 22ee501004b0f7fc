"""docs/examples/dns.py, between Debian's dig and a dnsmasq that has no upstream."""

import subprocess
from pathlib import Path

import pytest

from tests.interop.namespace import require
from tests.support.command import PATIENCE, Running

GRAMMAR = Path(__file__).parents[2] / "docs/examples/dns.py"
RECORDS = [
    "--host-record=game.test,192.0.2.1,2001:db8::1",
    "--cname=www.game.test,game.test",
    "--mx-host=game.test,mail.game.test,5",
    "--txt-record=game.test,hello",
    "--local=/test/",
]


@pytest.fixture
def server(peers):
    require("dnsmasq", "dig")
    port = peers.dead_port()
    peers.close()
    alone = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts"]
    place = ["--bind-interfaces", "--listen-address=127.0.0.1", f"--port={port}"]
    with Running(["dnsmasq", *alone, *place, *RECORDS]) as running:
        running.stderr.wait_for("started")
        yield f"udp://127.0.0.1:{port}"


def dig(proxy, *question):
    command = ["dig", "-r", "@127.0.0.1", "-p", str(proxy.port), "+noall", "+answer", *question]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=PATIENCE)
    return [(line.split()[0], *line.split()[3:]) for line in output.stdout.splitlines()]


def test_an_answer_gets_another_address(cli, server):
    edit = "response.answers[type=A].data=203.0.113.9"
    proxy = cli.proxy(GRAMMAR, server, "--set", edit, "--record", "dns.jsonl")
    assert dig(proxy, "game.test") == [("game.test.", "A", "203.0.113.9")]
    assert dig(proxy, "www.game.test")[1] == ("game.test.", "A", "203.0.113.9")
    assert dig(proxy, "game.test", "AAAA") == [("game.test.", "AAAA", "2001:db8::1")]
    assert dig(proxy, "game.test", "MX") == [("game.test.", "MX", "5", "mail.game.test.")]
    assert dig(proxy, "game.test", "TXT") == [("game.test.", "TXT", '"hello"')]
    assert dig(proxy, "nothing.test") == []
    log = proxy.stop().stdout.text
    assert "'192.0.2.1' -> '203.0.113.9'" in log
    assert "undecodable" not in log


def test_names_stay_right_when_what_they_point_at_is_dropped(cli, server):
    proxy = cli.proxy(GRAMMAR, server, "--drop", "response.answers[type=CNAME]")
    assert dig(proxy, "www.game.test") == [("game.test.", "A", "192.0.2.1")]
