"""A replayed client sends the tokens, ids and cookies that the live server gives it."""

import json
import shlex
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import pytest
from websockets.sync.client import connect

from midwire.replay.renewals import Renewals
from tests.support.command import PATIENCE, Running

GAME = [sys.executable, str(Path(__file__).parents[1] / "support" / "token_game.py")]
CHECKED = "--check", "--speed", "max", "--timeout", PATIENCE


@pytest.fixture
def port():
    pytest.importorskip("socketio")
    with Running([*GAME, "0", "--shop"]) as server:
        yield int(server.stdout.wait_for(r"port (\d+)")[1])


def call(port, method, path, body=None, **headers):
    with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as client:
        client.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        response = client.getresponse()
        assert response.status == 200
        return response.headers, response.read().decode()


@pytest.fixture
def game(cli, port):
    proxy = cli.proxy("websocket", port, "--record", "game.jsonl")
    headers, body = call(proxy.port, "POST", "/login", "{}", Content_Type="application/json")
    token, room = json.loads(body).values()
    bearer = {"Authorization": f"Bearer {token}", "X_Csrf": headers["X-Csrf"]}
    _, page = call(proxy.port, "POST", f"/rooms/{room}", "", **bearer)
    query = urlencode({"token": token, "seat": page.split('"')[1]})
    with connect(f"ws://127.0.0.1:{proxy.port}/play?{query}", proxy=None) as socket:
        socket.send(json.dumps({"type": "buy", "by": token, "price": 3}))
        socket.recv(PATIENCE)
    proxy.stop()
    return "game.jsonl"


def test_what_a_login_returns_goes_into_later_urls_headers_and_messages(cli, port, game):
    replay = "replay", game, "--to", f"127.0.0.1:{port}", *CHECKED
    said = cli(*replay, status=1).stderr
    assert "2 sent, 2 received, 2 differences" in said
    assert "http.room: recorded 100000000, got 100000001" in said
    assert "POST /rooms/100000001: its body differs from byte" in said
    cli(*replay, "--ignore", "http.room", "--ignore", "/rooms/*")


def test_a_campaign_gets_behind_the_login_and_so_does_its_finding(cli, game):
    target = "--to", "127.0.0.1:{port}", "--target", shlex.join(GAME) + " {port}"
    limits = "--only", "buy.price", "--cases", 4, "--seed", 1, "--jobs", 1
    cli("fuzz", game, *target, *limits, "--out", "out", status=1)
    [case] = cli.folder.glob("out/crash-*/case.jsonl")
    assert "SIGABRT" in cli("replay", case, *target, status=1).stderr


def test_the_cookie_of_a_socket_io_handshake_is_sent_back(cli, port):
    proxy = cli.proxy("socketio", port, "--record", "shop.jsonl")
    path = "/socket.io/?EIO=4&transport=polling"
    headers, opening = call(proxy.port, "GET", path)
    cookie = headers["Set-Cookie"].partition(";")[0]
    path += "&sid=" + json.loads(opening[1:])["sid"]
    for packet in "40", '421["buy",3]':
        call(proxy.port, "POST", path, packet, Cookie=cookie)
        _, answer = call(proxy.port, "GET", path, Cookie=cookie)
    assert answer == "431[3]"
    assert "true" in call(proxy.port, "GET", "/node", Cookie=cookie)[1]
    proxy.stop()
    cli("replay", "shop.jsonl", "--to", f"127.0.0.1:{port}", *CHECKED)


@pytest.mark.parametrize(
    ("recorded", "live", "sent", "renewed"),
    [
        ("/go?t=aaaa1111&x=1", "/go?t=bbbb2222&x=2", "aaaa1111 x=1", "bbbb2222 x=1"),
        ("ticket-0001 ticket-0002", "ticket-0002 ticket-0003", "ticket-0001", "ticket-0002"),
        ("aaaa1111", "bbbb2222", "aaaa11110", "aaaa11110"),
        ("accepted 17", "rejected 18", "accepted 17", "accepted 17"),
        ("aaaa1111 ann cccc3333", "bbbb2222 bob ann dddd4444", "aaaa1111", "bbbb2222"),
        ("ann aaaa1111", "bob cccc3333 bbbb2222", "aaaa1111", "aaaa1111"),
        ("*" * 20, "b" * 20, "*" * 20, "*" * 20),
    ],
)
def test_what_is_taken_for_a_token(recorded, live, sent, renewed):
    renewals = Renewals()
    renewals.learn_from_text(recorded.encode(), live.encode())
    assert renewals.as_live(sent.encode(), keeps_length=False) == renewed.encode()


def test_a_binary_message_keeps_its_length_and_a_credential_outlasts_other_values():
    renewals = Renewals()
    renewals.add_credential(b"tok1", b"tok22")
    for number in range(10**8, 10**8 + 2000):
        renewals.learn_from_text(b"%d" % number, b"%d" % (number + 1))
    assert renewals.as_live(b"\x04tok1", keeps_length=True) == b"\x04tok1"
    assert renewals.as_live(b'"tok1"', keeps_length=False) == b'"tok22"'
