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
