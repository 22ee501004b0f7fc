"""The guides, followed with their real servers and clients, on free ports."""

import re
import shlex
import shutil
import socket
import subprocess

import pytest

from midwire.system.ports import free_port
from tests.docs import shell
from tests.docs.examples import Reader, check_shown
from tests.docs.page import ROOT, blocks
from tests.interop.namespace import eventually, require
from tests.support import chromium
from tests.support.command import PATIENCE, Running

PORTS = ("2525", "2526", "7777", "8080", "9000")
SERVER = re.compile(r"python (?:\w+_server\.py |-m aiosmtpd .*localhost:)(\d+)")


class LiveReader(Reader):
    """Runs each `sh` block for real. A `text` block must be in what midwire then printed."""

    def __init__(self, cli, peers, visit=None):
        super().__init__(cli, peers)
        self._ports = {port: str(free_port(datagrams=False)) for port in PORTS}
        self._visit = visit
        self._proxy = None
        self.output = ""

    def read(self, name):
        for block in blocks(ROOT / "docs/guides" / name):
            if block.needs and block.language == "text":
                continue
            if block.language == "sh":
                self._run_block(block)
            elif block.language == "text":
                check_shown(block.code.splitlines(), self.output)
            else:
                self.follow(block)

    def _run_block(self, block):
        self.output = ""
        for line, _ in shell.transcript(block):
            line = re.sub("|".join(PORTS), lambda port: self._ports[port[0]], line)
            self._run(line.replace("~/.config", self._cli.env["XDG_CONFIG_HOME"]))
        if self._proxy:
            if self._visit:
                self._visit(self._ports["9000"])
            self.output += self._proxy.stop().stdout.text
            self._proxy = None

    def _run(self, line):
        settings = {"cwd": self._folder, "env": self._cli.env}
        if server := SERVER.match(line):
            running = self._cli.enter_context(Running(shlex.split(line), **settings))
            eventually(lambda: accepts(int(server[1])), lambda: running.stderr.text)
        elif line.startswith("midwire run"):
            self._proxy = self._cli.start(*shlex.split(line)[1:])
            self._proxy.stderr.wait_for("listening on")
        else:
            line = re.sub(r"--time \d+", "--cases 3", line)
            result = subprocess.run(
                line, shell=True, capture_output=True, text=True, timeout=PATIENCE, **settings
            )
            allowed = (0, 1) if line.startswith("midwire") else (0,)
            assert result.returncode in allowed, result.stderr
            self.output += result.stdout + result.stderr


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("guide", ["binary-protocol.md", "protobuf-service.md"])
def test_a_guide_gives_the_output_that_it_shows(guide, cli, peers):
    LiveReader(cli, peers).read(guide)


def test_the_mail_is_read_and_redirected(cli, peers):
    require("curl", "openssl")
    LiveReader(cli, peers).read("starttls.md")


def test_the_campaign_has_coverage_and_leaves_its_reports(cli, peers):
    require("afl-clang-fast")
    for name in "store.jsonl", "store_server.c":
        shutil.copy(ROOT / "tests/targets" / name, cli.folder)
    reader = LiveReader(cli, peers)
    reader.read("fuzz-in-ci.md")
    assert "beyond the recording" in reader.output
    assert (cli.folder / "fuzz.xml").exists()
    assert (cli.folder / "findings/report.html").exists()


@pytest.mark.skipif(not chromium.PATH, reason="there is no chromium on PATH")
def test_the_shop_believes_the_browsers_price(cli, peers):
    def buy_a_sword(port):
        with browser.new_page() as page:
            page.goto(f"http://localhost:{port}")
            page.click("button")
            page.wait_for_function("document.querySelector('output').value != 100")

    with chromium.chromium() as browser:
        LiveReader(cli, peers, buy_a_sword).read("browser-game.md")
