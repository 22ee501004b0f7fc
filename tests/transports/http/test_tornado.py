"""A page, its login and its socket from one port of a stock Tornado server."""

import http.client
import json
import shlex
import sys

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support import tornado_game
from tests.support.chromium import PATH, chromium
from tests.support.command import PATIENCE, Running

GAME = [sys.executable, tornado_game.__file__]


@pytest.fixture
def game():
    with Running([*GAME, "0"]) as server:
        yield "http://127.0.0.1:" + server.stdout.wait_for(r"port (\d+)")[1]


def log_in(port):
    client = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    client.request(
        "POST", "/login", '{"user":"ann","level":1}', {"Content-Type": "application/json"}
    )
    response = client.getresponse()
    response.read()
    client.close()
    return {"Cookie": response.headers["Set-Cookie"].split(";")[0]}


@pytest.mark.skipif(PATH is None, reason="needs Chromium on PATH")
def test_a_game_in_chromium_is_logged_edited_recorded_and_replayed(cli, game):
    rules = "client:http.user=bob", "server:http.coins=1000000", "buy.price=1"
    options = [word for rule in rules for word in ("--set", rule)]
    proxy = cli.proxy("websocket", game, *options, "--record", "game.jsonl")
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"http://localhost:{proxy.port}/")
        assert page.url == f"http://localhost:{proxy.port}/game"
        assert page.inner_text("#out:not(:empty)") == "bob has 1000000 and paid 1"
    log = proxy.stop().stdout.text
    assert "user='bob' password=<hidden> level=1" in log.replace("'<hidden>'", "<hidden>")
    assert "hunter2" not in log + cli("show", "game.jsonl").stdout
    assert b"hunter2".hex() not in (cli.folder / "game.jsonl").read_text()

    replay = "replay", "game.jsonl", "--to", game, "--check", "--timeout", PATIENCE
    cli(*replay)
    said = cli(*replay, "--set", "client:http.user=carol", status=1).stderr
    assert "http.user: recorded 'bob', got 'carol'" in said


def test_a_foreign_page_is_still_refused(cli, game):
    port = cli.proxy("websocket", game).port
    url, options = (
        f"ws://127.0.0.1:{port}/play",
        {"additional_headers": log_in(port), "proxy": None},
    )
    with connect(url, origin=f"http://127.0.0.1:{port}", **options):
        pass
    with pytest.raises(InvalidStatus, match="403"), connect(url, origin="http://a.test", **options):
        pass


def test_a_campaign_reaches_a_json_body(cli, game):
    proxy = cli.proxy("websocket", game, "--record", "game.jsonl")
    url = f"ws://127.0.0.1:{proxy.port}/play"
    with connect(url, additional_headers=log_in(proxy.port), proxy=None) as socket:
        socket.send('{"type": "buy", "price": 3}')
        socket.recv(PATIENCE)
    proxy.stop()
    target = shlex.join([*GAME, "{port}", "--planted"])
    campaign = "--only", "http.level", "--cases", 12, "--seed", 1, "--out", "out"
    cli(
        "fuzz",
        "game.jsonl",
        "--to",
        "ws://127.0.0.1:{port}",
        "--target",
        target,
        *campaign,
        status=1,
    )
    findings = [json.loads(each.read_text()) for each in cli.folder.glob("out/*/finding.json")]
    assert "crash" in [finding["kind"] for finding in findings]
