"""Several routes in one run, and those that `--follow` opens."""

import json
import socket

import pytest
import trio
import trio.testing
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from midwire import Options, UsageError
from midwire.api import open_proxy, start_proxy
from midwire.relay import followed_ports
from tests.support import ribbon
from tests.support.command import PATIENCE
from tests.support.websocket import serving

FOLLOWING = Options(follow="*.at")


def udp_socket(peers):
    sock = peers.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    sock.bind(("127.0.0.1", 0))
    sock.settimeout(PATIENCE)
    return sock


def echo(client):
    for message in client:
        client.send(f"{client.request.path} {message}")


def told(client, lobby, address):
    """What the client hears when the lobby names `address`."""
    lobby.send(json.dumps({"at": address}).encode() + b"\n")
    return json.loads(client.read_until(b"\n"))["at"]


def is_open(port):
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return True
    return False


def test_tcp_udp_and_websocket_share_one_log(cli, peers):
    tcp, udp = peers.server(), udp_socket(peers)
    with serving(echo) as websocket:
        more = "--listen", "0", "--to", f"udp://127.0.0.1:{udp.getsockname()[1]}"
        more += "--listen", "0", "--to", f"ws://127.0.0.1:{websocket}"
        proxy = cli.proxy("lines", tcp.port, *more, "--format", "json")
        ports = [int(proxy.stderr.wait_for(r"listening on \S+:(\d+)", n)[1]) for n in (2, 3)]
        client, server = tcp.meet(proxy)
        client.send(b"one\n")
        server.expect(b"one\n")
        udp_socket(peers).sendto(b"two", ("127.0.0.1", ports[0]))
        assert udp.recv(9) == b"two"
        with connect(f"ws://127.0.0.1:{ports[1]}/", proxy=None) as browser:
            browser.send("three")
            assert browser.recv(PATIENCE) == "/ three"
    assert [each["conn"] for each in proxy.stop().messages()] == [1, 2, 3, 3]


def test_a_route_may_not_lead_to_another(peers):
    with socket.socket() as first, socket.socket() as second:
        first.bind(("127.0.0.1", 0))
        second.bind(("127.0.0.1", 0))
        ports = [first.getsockname()[1], second.getsockname()[1]]
    with pytest.raises(UsageError, match="this proxy itself"):
        start_proxy("raw", ports[::-1], listen=ports)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"to": [9], "listen": [0, 0]}, "has no --to"),
        ({"to": [9, 10], "listen": 0}, "has no --listen"),
        ({"to": 9, "options": Options(follow="hello")}, "is a whole message"),
        ({"to": 9, "options": Options(follow="client:*.at")}, "is the client's"),
    ],
)
def test_mistakes(settings, complaint):
    with pytest.raises(UsageError, match=complaint):
        start_proxy("lines", **settings)


def test_tls_options_are_for_the_routes_that_have_tls():
    options = Options(upstream_name="game.test")
    with start_proxy("raw", ["tls://127.0.0.1:9", ("127.0.0.1", 9)], options=options) as proxy:
        assert len(set(proxy.ports)) == 2


def test_each_form_of_an_address_is_followed(peers):
    lobby, match, udp = peers.server(), peers.server(), udp_socket(peers)
    with start_proxy("lines", lobby.port, options=FOLLOWING) as proxy, serving(echo) as websocket:
        ends = lobby.meet(proxy)
        port = told(*ends, match.port)
        assert port != match.port
        assert told(*ends, str(match.port)) == str(port)
        assert told(*ends, f"0.0.0.0:{match.port}") == f"127.0.0.1:{port}"
        peers.connect(port).send(b"go\n")
        match.accept().expect(b"go\n")

        udp_socket(peers).sendto(b"ping", ("127.0.0.1", told(*ends, udp.getsockname()[1])))
        assert udp.recv(9) == b"ping"

        with connect(told(*ends, f"ws://localhost:{websocket}/a?b"), proxy=None) as browser:
            browser.send("hi")
            assert browser.recv(PATIENCE) == "/a?b hi"
        for unchanged in "soon", 0, None, proxy.port:
            assert told(*ends, unchanged) == unchanged
        assert {each.connection.id for each in proxy.messages()} == {1, 2, 3, 4}


def test_a_followed_port_is_no_wider_than_the_main_one(peers):
    lobby = peers.server()
    with start_proxy("lines", lobby.port, listen="127.0.0.2:0", options=FOLLOWING) as proxy:
        client = peers.connect(proxy.port, "127.0.0.2")
        host, port = told(client, lobby.accept(), f"localhost:{peers.dead_port()}").split(":")
        assert host == "127.0.0.2"
        assert not is_open(int(port))


def test_a_wildcard_listener_is_named_as_the_client_can_dial_it(peers):
    lobby = peers.server()
    with start_proxy("lines", lobby.port, listen="0.0.0.0:0", options=FOLLOWING) as proxy:
        assert told(*lobby.meet(proxy), f"localhost:{lobby.port}").startswith("127.0.0.1:")


def test_a_ribbon_endpoint_expires_too():
    options = Options(follow_timeout=1e-6)
    with ribbon.Upstream() as server, start_proxy("ribbon", server.port, options=options) as proxy:
        link = server.meet(proxy)
        order = ribbon.standard(ribbon.migrate(1, f"ws://127.0.0.1:{server.port}/next"))
        endpoint = ribbon.messages_in(link.carry("server", order))[0]["data"]["endpoint"]
        proxy.disconnect(reset=True)
        with pytest.raises(InvalidStatus, match="404"):
            connect(endpoint, proxy=None)
        link.close()


def test_fuzzing_keeps_to_loopback(peers):
    lobby = peers.server()
    options = Options(follow="*.at", fuzz="client:*")
    with start_proxy("lines", lobby.port, options=options) as proxy:
        # No resolver is asked for a name with an empty label, and it is not loopback.
        port = told(*lobby.meet(proxy), "match..test:7000").split(":")[1]
        assert peers.connect(int(port)).read_all() == b""
        with pytest.raises(TimeoutError, match="not a loopback address"):
            proxy.wait_for("nothing", timeout=0)


def test_ports_are_bounded_and_expire_unless_they_have_clients(peers, monkeypatch):
    monkeypatch.setattr(followed_ports, "MOST_PORTS", 2)
    lobby, match, clock = peers.server(), peers.server(), trio.testing.MockClock(rate=1)
    in_thread = trio.to_thread.run_sync

    async def play():
        async with open_proxy("lines", lobby.port, options=FOLLOWING) as proxy:
            ends = await in_thread(lobby.meet, proxy)
            busy = await in_thread(told, *ends, match.port)
            peers.connect(busy)
            await in_thread(match.accept)
            first, second = [await in_thread(told, *ends, peers.dead_port()) for _ in range(2)]
            await trio.testing.wait_all_tasks_blocked()
            assert list(map(is_open, (busy, first, second))) == [True, False, True]
            clock.jump(FOLLOWING.follow_timeout + 1)
            await trio.testing.wait_all_tasks_blocked()
            assert list(map(is_open, (busy, second))) == [True, False]

    trio.run(play, clock=clock)
