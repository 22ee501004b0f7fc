"""midwire between Debian's real TetriNET clients and servers."""

import contextlib

import pytest

from tests.interop.namespace import Namespace
from tests.interop.tetrinet_peers import (
    PORT,
    SPECTATOR_PASSWORD,
    SPECTATOR_PORT,
    Player,
    start_tetrinet_server,
    start_tetrinetx,
)
from tests.support.command import MIDWIRE, Running
from tests.support.peers import Peer

WATCHER_LOGIN = b"00429F23A03C973C85D07BD8CD19BD10469D85819AFD09\xff"  # as alice


@pytest.fixture
def network():
    with Namespace() as namespace:
        yield namespace


@pytest.fixture
def start_proxy(network):
    def start(port, *options):
        command = ["run", "tetrinet", "--listen", str(port), "--to", f"[::1]:{port}", *options]
        proxy = stack.enter_context(Running([*network.prefix, MIDWIRE, *command]))
        proxy.stderr.wait_for("listening on")
        return proxy

    with contextlib.ExitStack() as stack:
        yield start


@contextlib.contextmanager
def connected(network, port):
    with network.socket() as sock:
        sock.connect(("127.0.0.1", port))
        yield Peer(sock)


def decoded(proxy):
    """Stop the proxy, and return its messages, each of which it must have understood."""
    messages = proxy.stop().messages()
    assert [message for message in messages if "error" in message] == []
    return messages


def fields_of(messages, name):
    return [message["fields"] for message in messages if message["name"] == name]


@pytest.mark.parametrize("start_server", [start_tetrinetx, start_tetrinet_server])
def test_two_players_play_a_game_under_changed_rules(network, start_proxy, tmp_path, start_server):
    start_server(network, tmp_path)
    proxy = start_proxy(
        PORT,
        *("--format", "json"),
        *("--set", "newgame.starting_level=10"),
        *("--set", "newgame.block_frequencies=line:100"),  # upright, they soon reach the top
        *("--set", "login[nickname=bob].nickname=robert"),
    )
    alice = Player(network, tmp_path, "alice")
    proxy.stdout.wait_for('"team"')
    bob = Player(network, tmp_path, "bob")
    alice.sees("robert is Now Playing")  # the server took the edited login
    bob.sees("alice is Now Playing")

    bob.say("/team blue")
    alice.sees("robert is Now on Team blue")
    alice.say("ready?")
    bob.sees(r"<alice> ready\?")
    alice.say("/start")
    for player in alice, bob:
        player.sees(r"Level: +10\b")

    alice.keeps_pressing("Space", until=lambda: '"f"' in proxy.stdout.text)
    bob.keeps_pressing("x", "Space", until=lambda: '"endgame"' in proxy.stdout.text)
    alice.press("F2")
    alice.sees("The Game Has Ended")
    proxy.stdout.wait_for('"playerwon"')

    messages = decoded(proxy)
    level = {"path": "starting_level", "old": 1, "new": 10, "by": "override"}
    assert [level in m["changes"] for m in messages if m["name"] == "newgame"] == [True, True]
    assert [login["nickname"] for login in fields_of(messages, "login")] == ["alice", "robert"]
    assert {update["player"] for update in fields_of(messages, "f")} == {1, 2}
    assert {"player": 2} in fields_of(messages, "playerlost")


def test_queries_and_their_lf_replies(network, start_proxy, tmp_path):
    start_tetrinetx(network, tmp_path)
    proxy = start_proxy(PORT, "--format", "json")
    Player(network, tmp_path, "bob").sees("bob has joined")

    with connected(network, PORT) as client:
        client.send(b"playerquery\xff")
        assert client.read_until(b"\n") == b"Number of players logged in: 1\n"
        starts = {b"version": b"1.13", b"listchan": b'"tetrinet"', b"listuser": b'"bob"'}
        for query, start in starts.items():
            client.send(query + b"\xff")
            assert client.read_until(b"+OK\n").startswith(start)

    messages = decoded(proxy)
    assert fields_of(messages, "playercount") == [{"count": 1}]
    assert [(c["name"], c["players"]) for c in fields_of(messages, "channel")] == [("tetrinet", 1)]
    assert [(u["nickname"], u["player"]) for u in fields_of(messages, "user")] == [("bob", 1)]


def test_a_spectator_gets_in_and_its_password_is_not_shown(network, start_proxy, tmp_path):
    start_tetrinetx(network, tmp_path)
    start_proxy(PORT, "--quiet")
    proxy = start_proxy(SPECTATOR_PORT, "--verbose")
    bob = Player(network, tmp_path, "bob")
    bob.sees("bob has joined")

    with connected(network, SPECTATOR_PORT) as watcher:
        watcher.send(WATCHER_LOGIN)
        watcher.expect(b"playernum 1\xff")
        watcher.send(f"team 1 {SPECTATOR_PASSWORD}\xff".encode("latin-1"))
        watcher.read_until(b"speclist #spectators alice\xff")
        watcher.send(b"pline 1 /join #tetrinet\xff")
        assert b"playerjoin 1 bob\xff" in watcher.read_until(b"speclist #tetrinet alice\xff")
        bob.say("enjoy the show")
        watcher.read_until(b"enjoy the show\xff")

    proxy.stop()
    shown = proxy.stdout.text + proxy.stderr.text
    assert "name='<hidden>'" in shown
    assert " 0 undecodable" in shown
    start = SPECTATOR_PASSWORD[:6]  # a hex dump may break the whole across lines
    assert start not in shown
    assert start.encode().hex(" ") not in shown
