"""How the addresses of a replay pair with the servers of its recording."""

import itertools
import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import trio
from websockets.sync.client import connect

from midwire import Options, UsageError, assemble
from midwire.api import async_replay, open_capture, replay, start_proxy
from midwire.capture import write_capture
from midwire.replay import Pace, open_harness, pair
from tests.support.command import PATIENCE
from tests.support.websocket import serving

CHECKED = {"check": True, "speed": None, "timeout": PATIENCE}
TWO_PORTS = """
import socket, sys
tcp = socket.create_server(("127.0.0.1", int(sys.argv[1])))
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("127.0.0.1", int(sys.argv[2])))
client = tcp.accept()[0]
client.sendall(client.recv(9).upper())
data, sender = udp.recvfrom(9)
udp.sendto(data.upper(), sender)
"""


def written(folder, *connections):
    """A capture. Each connection is the keys of its `open` line, and what it `says`."""
    lines = [{"midwire": "capture", "version": 1, "protocol": "lines"}]
    for number, keys in enumerate(connections, 1):
        opening = {"conn": number, "event": "open", "transport": "tcp", "server": "a:1"} | keys
        sender, text = opening.pop("says", ("client", f"{number}\n"))
        lines += opening, {"conn": number, "from": sender, "hex": text.encode().hex()}
    (path := folder / "written.jsonl").write_text("\n".join(map(json.dumps, lines)) + "\n")
    return path


def as_server(capture, client, **settings):
    """The report of a replay, while `client` is given its ports."""

    async def play():
        reports = []

        async def serve(task_status):
            reports.append(await async_replay(capture, task_status=task_status, **settings))

        async with trio.open_nursery() as nursery:
            addresses = await nursery.start(serve)
            await trio.to_thread.run_sync(client, *(each.port for each in addresses))
        return reports[0]

    return trio.run(play)


@pytest.fixture
def mixed(tmp_path, peers):
    """A recording with a TCP route and a UDP route."""
    tcp, path = peers.server(), tmp_path / "mixed.jsonl"
    udp, player = (peers.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(2))
    udp.bind(("127.0.0.1", 0))
    to = [tcp.port, f"udp://127.0.0.1:{udp.getsockname()[1]}"]
    with start_proxy("lines", to, options=Options(record=path)) as proxy:
        client, server = tcp.meet(proxy)
        client.send(b"a\n")
        server.expect(b"a\n")
        server.send(b"A\n")
        client.expect(b"A\n")
        player.sendto(b"b", ("127.0.0.1", proxy.ports[1]))
        udp.sendto(b"B", udp.recvfrom(9)[1])
        assert player.recv(9) == b"B"
    return path


def test_a_target_gets_a_port_for_each_route(mixed, tmp_path):
    (script := tmp_path / "two.py").write_text(TWO_PORTS)
    target = f"{sys.executable} {script} {{port}} {{port2}}"
    report = replay(mixed, to=["127.0.0.1:{port}", "127.0.0.1:{port2}"], target=target, **CHECKED)
    assert (report.failed, report.outcome.answers) == (False, 2)


STUCK_MATCH = """
import socket, sys, threading
def serve(listener, may_stick):
    while True:
        with listener.accept()[0] as client:
            try:
                for line in client.makefile("rb"):
                    if may_stick and line.rstrip().endswith(b"-1}"):
                        threading.Event().wait()
                    client.sendall(b'{"type":"ok"}\\n')
            except OSError:
                pass
lobby, match = (socket.create_server(("127.0.0.1", int(port))) for port in sys.argv[1:])
threading.Thread(target=serve, args=(match, True)).start()
serve(lobby, False)
"""


def test_a_hang_of_the_second_server_is_found_and_replayed(cli, peers):
    servers = peers.server(), peers.server()
    ports, options = [each.port for each in servers], Options(record=cli.folder / "two.jsonl")
    with start_proxy("lines", ports, options=options) as proxy:
        for port, listener, name in zip(proxy.ports, servers, (b"add", b"bet"), strict=True):
            client, server = peers.connect(port), listener.accept()
            client.send(b'{"type":"%b","n":1}\n' % name)
            server.read_until(b"\n")
            server.send(b'{"type":"ok"}\n')
            client.read_until(b"\n")
    target = f"{sys.executable} -S {cli.write('stuck.py', STUCK_MATCH)} {{port}} {{port2}}"
    peer = "--to", "127.0.0.1:{port}", "--to", "127.0.0.1:{port2}", "--target", target
    assert "is well" in cli("replay", "two.jsonl", *peer, "--speed", "max").stderr
    limits = "--only", "bet.n", "--cases", 6, "--seed", 1, "--jobs", 1
    cli("fuzz", "two.jsonl", *peer, *limits, "--out", "out", status=1)
    [case] = cli.folder.glob("out/hang-*/case.jsonl")
    assert "did not answer" in cli("replay", case, *peer, status=1).stderr


def test_a_replayed_server_listens_for_each_route(mixed, peers):
    def client(tcp, udp):
        player = peers.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        player.settimeout(PATIENCE)
        player.sendto(b"b", ("127.0.0.1", udp))  # sooner than recorded
        lobby = peers.connect(tcp)
        lobby.send(b"a\n")
        lobby.expect(b"A\n")
        assert player.recv(9) == b"B"
        lobby.close()

    assert not as_server(mixed, client, listen=[0, 0], **CHECKED).failed


@pytest.mark.parametrize(
    ("to", "complaint"),
    [
        (["a:1"], r"has 2 servers, and --to is given once; .*\(connection 1\), udp://"),
        (["a:1"] * 3, "has 2 servers, and --to is given 3 times"),
        (["tcp://127.0.0.1:{port}"] * 2, r"\{port\} is one port"),
        (["127.0.0.1:{port}"] * 2, r"has \{port3\}, but no --to"),
    ],
)
def test_addresses_that_do_not_pair(mixed, to, complaint):
    with pytest.raises(UsageError, match=complaint):
        replay(mixed, to=to, target="true {port3}")


def route(number, of, server="a:1", **more):
    return {
        "route": {"number": number, "of": ["tcp"] * of if of > 1 else [], **more},
        "server": server,
    }


LED = route(1, 1, "a:7", lead={"conn": 1, "nth": 0})


@pytest.mark.parametrize(
    ("connections", "count", "chosen", "places"),
    [
        ([route(3, 3), route(1, 3)], 3, (), [2, 0]),
        ([route(3, 3), route(1, 3)], 2, (), [1, 0]),
        ([route(1, 2), route(2, 2)], 1, (2,), [0, 0]),
        ([route(1, 1, host, socks=True) for host in ("b:1", "a:1", "b:1")], 2, (), [0, 1, 0]),
        ([{"server": "a:2"}, {"server": "a:1"}], 2, (), [0, 1]),
        ([{"server": "a:2"}, {"server": "a:1"}], 1, (), [0, 0]),
        ([{}, LED], 1, (), [0, "led"]),
        ([{}, LED], 1, (2,), [0, 0]),
    ],
)
def test_pairing(tmp_path, connections, count, chosen, places):
    capture = open_capture(written(tmp_path, *connections))
    pairing = pair(capture, ["a:1"] * count, None, chosen=chosen)
    recorded = [message.connection for message in capture.messages()]
    assert [
        "led" if pairing.is_led(each) else pairing.place_of(each) for each in recorded
    ] == places


def test_a_route_with_no_traffic_keeps_its_transport(tmp_path):
    second = {"transport": "udp", "route": {"number": 2, "of": ["tcp", "udp"]}}
    capture = open_capture(written(tmp_path, second))
    assert pair(capture, ["a:1", "a:2"], None).transports == ("tcp", "udp")


def test_one_socks_listener_plays_every_server(tmp_path, peers):
    capture = written(tmp_path, route(1, 1, "a:1", socks=True), route(1, 1, "b:1", socks=True))

    def client(port):
        for number, host in (1, b"a"), (2, b"b"):
            tunnel = peers.connect(port)
            tunnel.send(b"CONNECT %b:1 HTTP/1.1\r\n\r\n%d\n" % (host, number))
            assert b" 200 " in tunnel.read_until(b"\r\n\r\n")
            tunnel.half_close()

    report = as_server(capture, client, listen="socks5://0", **CHECKED)
    assert (report.failed, report.outcome.answers) == (False, 2)


@pytest.mark.parametrize("names_a_port", [True, False])
def test_a_file_with_no_marks_is_followed_too(tmp_path, peers, names_a_port):
    capture = written(tmp_path, {"says": ("server", '{"at": 7}\n')}, {"server": "a:7"})
    lobby, match = peers.server(), peers.server()
    with ThreadPoolExecutor() as pool:
        options = Options(follow="*.at")
        playing = pool.submit(replay, capture, to=lobby.port, options=options, **CHECKED)
        server = lobby.accept()
        server.send(b'{"at": %d}\n' % (match.port if names_a_port else 0))
        server.close()
        if names_a_port:
            assert match.accept().read_all() == b"2\n"
    differences = list(map(str, playing.result().outcome.differences))
    assert len(differences) == (0 if names_a_port else 1)
    assert all("the server named no address" in each for each in differences)


def test_a_campaign_follows_only_to_loopback(tmp_path, peers):
    capture = open_capture(written(tmp_path, {"says": ("server", '{"at": 7}\n')}, LED))
    pipeline, lobby = assemble(capture.protocol, Options(follow="*.at")), peers.server()
    pipeline.loopback_only = True

    def serve():
        # No resolver is asked for a name with an empty label, and it is not loopback.
        lobby.accept().send(b'{"at": "match..test:7"}\n')

    async def play():
        async with open_harness(pipeline, to=f"127.0.0.1:{lobby.port}") as harness:
            return await harness.play(capture.items(pipeline), Pace(timeout=PATIENCE, linger=0))

    with ThreadPoolExecutor() as pool:
        pool.submit(serve)
        assert "not a loopback address" in trio.run(play).refusal


def test_each_client_gets_the_ticket_in_its_own_live_url(tmp_path):
    tickets, seen, path = itertools.count(), [], tmp_path / "tickets.jsonl"

    def lobby(client):
        client.send(json.dumps({"at": f"ws://127.0.0.1:{match_port}/{next(tickets)}"}))
        list(client)

    def match(client):
        seen.append((client.recv(), client.request.path))
        client.send("welcome")
        list(client)

    with serving(lobby) as port, serving(match) as match_port:
        options, urls = Options(follow="*.at", record=path), {}
        with start_proxy("websocket", port, options=options) as proxy:
            for name in "ann", "bob":
                with connect(f"ws://127.0.0.1:{proxy.port}/", proxy=None) as client:
                    urls[name] = json.loads(client.recv(PATIENCE))["at"]
            for name, url in urls.items():
                with connect(url, proxy=None) as client:
                    client.send(name)
                    client.recv(PATIENCE)
        again, pcap = tmp_path / "again.jsonl", tmp_path / "again.pcap"
        assert not replay(path, to=port, options=Options(record=again), **CHECKED).failed
        for each in path, again:
            write_capture(pcap, open_capture(each), overwrite=True)
            exported = open_capture(pcap, "websocket")
            assert not replay(exported, to=port, options=Options(follow="*.at"), **CHECKED).failed
    assert seen == [(name, f"/{ticket}") for ticket, name in enumerate(["ann", "bob"] * 4)]
