import socket

import pytest

from tests.support.command import PATIENCE


@pytest.fixture
def endpoint(peers):
    def bound():
        sock = peers.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        sock.settimeout(PATIENCE)
        sock.bind(("127.0.0.1", 0))
        return sock

    return bound


def start(cli, server, *options):
    proxy = cli.proxy("raw", f"udp://127.0.0.1:{server.getsockname()[1]}", *options)
    return proxy, ("127.0.0.1", proxy.port)


def test_each_client_has_an_association_and_datagrams_stay_whole(cli, endpoint):
    server = endpoint()
    proxy, address = start(cli, server, "--format", "json")
    sources = set()
    for client in endpoint(), endpoint():
        datagrams = [b"a", b"", b"b" * 60_000]
        for datagram in datagrams:
            client.sendto(datagram, address)
        for datagram in datagrams:
            received, source = server.recvfrom(65535)
            server.sendto(received, source)
            assert received == client.recv(65535) == datagram
            sources.add(source)
    assert len(sources) == 2
    assert [each["conn"] for each in proxy.stop().messages()] == [1] * 6 + [2] * 6


def test_faults_keep_datagrams_whole(cli, endpoint):
    server = endpoint()
    rules = cli.write("r.toml", '[[rule]]\nmatch = "*"\nduplicate = true\nsplit = 1')
    _, address = start(cli, server, "--rules", rules)
    endpoint().sendto(b"abc", address)
    assert [server.recv(99), server.recv(99)] == [b"abc", b"abc"]


def test_the_cap_turns_clients_away_until_one_has_been_idle(cli, endpoint):
    server, first, second = endpoint(), endpoint(), endpoint()
    proxy, address = start(cli, server, "--max-associations", "1", "--idle-timeout", "2")
    first.sendto(b"first", address)
    second.sendto(b"refused", address)
    proxy.stderr.wait_for("--max-associations")
    proxy.stdout.wait_for("idle for 2 s")
    second.sendto(b"second", address)
    assert [server.recv(99), server.recv(99)] == [b"first", b"second"]


def test_an_upstream_that_is_down_is_told(cli, endpoint):
    server = endpoint()
    server.connect(endpoint().getsockname())  # holds the port, and refuses everybody else
    proxy, address = start(cli, server)
    endpoint().sendto(b"anyone?", address)
    assert proxy.stderr.wait_for("lost the server: connection refused")


def test_a_server_that_answers_from_another_port_is_followed_until_that_closes(cli, endpoint):
    front, worker, client = endpoint(), endpoint(), endpoint()
    _, address = start(cli, front)
    client.sendto(b"get", address)
    upstream = front.recvfrom(9)[1]
    worker.sendto(b"block", upstream)
    assert client.recv(9) == b"block"
    client.sendto(b"ack", address)
    assert worker.recv(9) == b"ack"
    worker.close()
    client.sendto(b"get more", address)
    assert front.recv(9) == b"get more"


def test_a_datagram_from_another_host_is_dropped_with_a_line(cli, peers, endpoint):
    server, client = endpoint(), endpoint()
    proxy, address = start(cli, server)
    client.sendto(b"get", address)
    upstream = server.recvfrom(9)[1]
    stranger = peers.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    stranger.bind(("127.0.0.2", 0))
    stranger.sendto(b"forged", upstream)
    proxy.stderr.wait_for(r"datagrams from 127\.0\.0\.2:\d+ are dropped")
    server.sendto(b"real", upstream)
    assert client.recv(9) == b"real"


def test_on_every_address_an_answer_leaves_from_the_one_that_was_dialled(cli, endpoint):
    server, client = endpoint(), endpoint()
    to = f"udp://127.0.0.1:{server.getsockname()[1]}"
    proxy = cli.proxy("raw", to, listen="0.0.0.0:0")
    for host in "127.0.0.2", "127.0.0.3":
        client.sendto(b"ping", (host, proxy.port))
        server.sendto(b"pong", server.recvfrom(9)[1])
        assert client.recvfrom(9) == (b"pong", (host, proxy.port))
