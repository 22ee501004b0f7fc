"""A listener whose clients name their server."""

import http.server
import json
import shutil
import subprocess
import sys
import threading

import pytest
import trio
import trio.testing
from hypothesis import given
from hypothesis import strategies as st

from midwire import FramingError
from midwire.relay.tunnels import read_destination
from midwire.transports import Stream
from midwire.transports.tunnel import MAX_HEAD, TunnelOpening
from tests.interop.namespace import Namespace
from tests.support.command import MIDWIRE, PATIENCE

GRANTED = b"\5\0" + b"\5\0\0\1" + bytes(6)


def socks(port, host="127.0.0.1"):
    return b"\5\1\0" + b"\5\1\0\3" + bytes([len(host)]) + host.encode() + port.to_bytes(2)


def connect(port, host="127.0.0.1"):
    return f"CONNECT {host}:{port} HTTP/1.1\r\nProxy-Authorization: Basic hunter2\r\n\r\n".encode()


def start(cli, protocol, *options):
    proxy = cli.start("run", protocol, "--listen", "socks5://0", *options)
    proxy.port = int(proxy.stderr.wait_for(r"listening on \S+:(\d+)")[1])
    return proxy


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.mark.parametrize("opening", [socks, connect])
@given(st.integers(1, 80), st.binary(max_size=9))
def test_an_opening_cut_anywhere_gives_its_server_and_what_follows(opening, step, early):
    tunnel, data = TunnelOpening(), opening(7777, "Game.test") + early
    while tunnel.destination is None:
        tunnel.receive(data[:step])
        data = data[step:]
    assert str(tunnel.destination) == "game.test:7777"
    assert tunnel.grant() + data == early


@given(st.sampled_from([b"", b"\5\1\0\5\1\0", b"CONNECT "]), st.binary(min_size=1))
def test_any_bytes_are_refused_or_name_a_printable_server(start, rest):
    tunnel = TunnelOpening()
    try:
        tunnel.receive(start + rest)
    except FramingError as error:
        assert str(error).isprintable()
    assert str(tunnel.destination).isprintable()


@pytest.mark.parametrize(
    ("opening", "granted"),
    [(socks, GRANTED), (connect, b"HTTP/1.1 200 Connection established\r\n\r\n")],
)
def test_only_the_chosen_port_meets_the_rules(cli, peers, opening, granted):
    game, other = peers.server(), peers.server()
    proxy = start(cli, "lines", "--port", game.port, "--set", "*.n=2", "--format", "json")
    for server, expected in (game, b'{"n":2}\n'), (other, b'{"n":1}\n'):
        client = peers.connect(proxy.port)
        client.send(opening(server.port) + b'{"n":1}\n')
        client.half_close()
        upstream = server.accept()
        assert upstream.read_all() == expected
        upstream.send(b"bye\n")
        upstream.half_close()
        assert client.read_all() == granted + b"bye\n"
    assert [each["name"] for each in proxy.stop().messages()] == ["object", "text"]
    assert f"127.0.0.1:{other.port} is relayed unread" in proxy.stderr.text
    assert "hunter2" not in proxy.stdout.text + proxy.stderr.text


def test_it_refuses_itself_and_the_inspector(cli, peers):
    proxy = start(cli, "raw", "--ui", "--port", 1)
    inspector = int(proxy.stderr.wait_for(r"inspector: http://[\d.]+:(\d+)")[1])
    for port, host in (proxy.port, "127.0.0.1"), (inspector, "localhost"), (inspector, "0.0.0.0"):
        client = peers.connect(proxy.port)
        client.send(connect(port, host))
        assert client.read_all().endswith(b"that is midwire itself\n")


def test_a_server_that_is_down_is_told_to_the_client(cli, peers):
    proxy = start(cli, "raw")
    client = peers.connect(proxy.port)
    client.send(socks(peers.dead_port()))
    assert client.read_all()[2:4] == b"\5\1"
    proxy.stderr.wait_for("connection refused")


def test_a_stalled_opening_ends_in_time():
    client, clock = Stream(), trio.testing.MockClock(autojump_threshold=0)
    with pytest.raises(FramingError, match="named no server within"):
        trio.run(read_destination, client, TunnelOpening(), clock=clock)


def test_fuzzing_refuses_a_destination_beyond_loopback():
    with Namespace() as network:
        network.run("ip", "address", "add", "192.0.2.1/32", "dev", "lo")
        command = [MIDWIRE, "run", "lines", "--listen", "socks5://1080", "--fuzz", "*"]
        network.start(*command)
        network.wait_for_port(1080)
        with network.socket() as client:
            client.connect(("127.0.0.1", 1080))
            client.sendall(connect(7000, "192.0.2.1"))
            assert b"is not a loopback address" in client.makefile("rb").read()


def test_it_is_no_open_relay_unasked(cli):
    assert "--allow-remote" in cli.refuses("run", "raw", "--listen", "socks5://0.0.0.0:0")
    assert "socks5://" in cli.refuses(
        "run", "raw", "--listen", 0, "--to", "localhost:1", "--port", 1
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\4\1\0\x50\x7f\0\0\1\0", "speaks SOCKS4"),
        (b"\5\1\0\5\3\0\1" + bytes(6), "not supported"),
        (b"\5\1\0\5\1\0\3\2\x1b[\0\1", "no valid host"),
        (b"\5\1", "left before"),
        (b"GET http://localhost/?token=hunter2 HTTP/1.1\r\n\r\n", "not a CONNECT"),
        (b"CONNECT " + b"x" * MAX_HEAD, "larger than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_opening_costs_its_connection_and_one_line(cli, peers, data, cause):
    server, proxy = peers.server(), start(cli, "raw")
    client = peers.connect(proxy.port)
    client.send(data)
    client.half_close()
    client.read_all()
    proxy.stderr.wait_for(cause)
    peers.connect(proxy.port).send(socks(server.port) + b"hi")
    server.accept().expect(b"hi")
    assert proxy.stop().stderr.text.count("warning") == 1
    assert "hunter2" not in proxy.stderr.text


class Doubler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps({"total": 2 * order["count"]}).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)


@needs("curl")
@pytest.mark.parametrize(
    "how", [["--proxy", "socks5h://"], ["--proxytunnel", "--proxy", "http://"]]
)
def test_curl_obeys_an_override_and_its_recording_replays(cli, how):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Doubler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        proxy = start(cli, "websocket", "--set", "*.count=21", "--record", "c.jsonl")
        address = f"127.0.0.1:{server.server_port}"
        call = ["curl", "-sS", "--noproxy", "", *how[:-1], f"{how[-1]}127.0.0.1:{proxy.port}"]
        call += ["--json", '{"count": 1}', f"http://{address}/order"]
        answer = subprocess.run(call, capture_output=True, timeout=PATIENCE, check=True).stdout
        assert answer == b'{"total": 42}'
        assert "total=42" in proxy.stop().stdout.text
        cli("replay", "c.jsonl", "--to", address, "--check")
        server.shutdown()


@needs("proxychains4")
def test_proxychains_catches_a_client_whose_address_is_built_in(cli, peers):
    server = peers.server()
    proxy = start(cli, "tetrinet", "--port", server.port, "--set", "lvl.level=9")
    chain = cli.write("chain.conf", f"[ProxyList]\nsocks5 127.0.0.1 {proxy.port}\n")
    program = (
        f"import socket; socket.create_connection(('127.0.0.1', {server.port}))"
        r".sendall(b'lvl 1 1\xff')"
    )
    call = ["proxychains4", "-q", "-f", chain, sys.executable, "-c", program]
    subprocess.run(call, timeout=PATIENCE, check=True)
    assert server.accept().read_all() == b"lvl 1 9\xff"
