"""What never left is shown, stored and counted as undelivered, and never as sent."""

import socket

import pytest
from websockets.frames import Opcode

from midwire import UsageError
from midwire.api import start_proxy
from midwire.capture import open_capture
from tests.support.command import PATIENCE
from tests.support.websocket import ACCEPTED, REQUEST, frame

STALL = "r.toml", '[[rule]]\nmatch = "client:*[text=held]"\nstall = true'
SLEEPER = (
    "p.py",
    "import trio\nfrom midwire import on\n@on('client:*[text=held]')\n"
    "async def hold(m):\n    m.data = b'draft'\n    await trio.sleep_forever()",
)


def fates(messages):
    return [(each.data, each.undelivered) for each in messages if each.sender == "client"]


def round_through(server_end, client_end):
    """By the time that this returns, the proxy has seen what the client sent before it."""
    for _ in range(2):
        server_end.send(b"tick\n")
        client_end.expect(b"tick\n")


@pytest.mark.parametrize(("option", "file"), [("--rules", STALL), ("--plugin", SLEEPER)])
@pytest.mark.parametrize("reason", ["midwire stopped", "lost the server"])
def test_a_held_message_and_all_behind_it(cli, peers, option, file, reason):
    server = peers.server()
    proxy = cli.proxy("lines", server.port, option, cli.write(*file), "--record", "c.jsonl")
    client, upstream = server.meet(proxy)
    client.send(b"first\nheld\nbehind\n")
    upstream.expect(b"first\n")
    client.send(b"later\nhalf")
    round_through(upstream, client)
    if reason == "lost the server":
        upstream.reset()
        proxy.stdout.wait_for(r"\(close\)")
    proxy.stop()
    lost = [b"held\n", b"behind\n", b"later\n", b"half"]
    recorded = open_capture(cli.folder / "c.jsonl").messages()
    assert fates(recorded) == [(b"first\n", ""), *((data, reason) for data in lost)]
    assert proxy.stdout.text.count(f"undelivered: {reason}") == 4
    assert "4 undelivered" in proxy.stderr.text


def test_a_replay_neither_sends_nor_expects_what_was_undelivered(cli, peers):
    server = peers.server()
    rules = cli.write("r.toml", STALL[1].replace("client:", ""))
    proxy = cli.proxy("lines", server.port, "--rules", rules, "--record", "c.jsonl")
    client, upstream = server.meet(proxy)
    client.send(b"ask\nheld\n")
    upstream.expect(b"ask\n")
    upstream.send(b"answer\nheld\n")
    client.expect(b"answer\n")
    proxy.stop()
    replay = cli.start("replay", "c.jsonl", "--to", f"127.0.0.1:{server.port}", "--check")
    upstream = server.accept()
    upstream.expect(b"ask\n")
    upstream.send(b"answer\n")
    assert upstream.read_all() == b""
    upstream.close()
    assert replay.wait() == 0


@pytest.fixture
def live(peers):
    def start(protocol="lines"):
        server = peers.server()
        proxy = peers.enter_context(start_proxy(protocol, server.port))
        return proxy, server

    return start


def test_a_message_released_to_a_server_that_has_closed(live):
    proxy, server = live()
    stall = proxy.add_rule("client:*", stall=True)
    client, upstream = server.meet(proxy)
    client.send(b"late\n")
    round_through(upstream, client)
    upstream.close()
    assert client.read_all() == b""
    proxy.remove(stall)
    assert proxy.wait_for("client:*", timeout=PATIENCE).undelivered.startswith("lost the server")


def test_the_end_of_a_stream_is_seen_after_the_messages_that_it_waits_behind(cli, peers):
    server = peers.server()
    rules = cli.write("r.toml", '[[rule]]\nmatch = "*"\ndelay = "50ms"')
    proxy = cli.proxy("lines", server.port, "--rules", rules, "--record", "c.jsonl")
    client, upstream = server.meet(proxy)
    client.send(b"late\n")
    client.half_close()
    assert upstream.read_all() == b"late\n"
    assert "undelivered" not in proxy.stop().stdout.text
    kinds = [item.kind for item in open_capture(cli.folder / "c.jsonl")]
    assert kinds == ["open", "binary", "eof", "close"]


@pytest.mark.parametrize(
    ("setting", "reason"), [(True, "a rule's close"), (2, "a rule's close, after 2 of its 4 bytes")]
)
def test_a_message_that_a_fault_closes_on(live, setting, reason):
    proxy, server = live()
    proxy.add_rule("*", close=setting)
    client, upstream = server.meet(proxy)
    client.send(b"one\ntwo\n")
    upstream.read_all()
    proxy.close()
    assert fates(proxy.messages()) == [(b"one\n", reason), (b"two\n", "a rule's close")]


def test_what_counts_as_sent_to_a_full_socket_is_what_arrives(live):
    proxy, server = live()
    client, upstream = server.meet(proxy)
    client.socket.settimeout(0.5)
    line = b"x" * 9999 + b"\n"
    with pytest.raises(TimeoutError):
        for _ in range(2500):
            client.send(line)
    proxy.close()
    sent = [each for each in proxy.messages() if not each.undelivered]
    assert len(sent) == upstream.read_all().count(b"\n") < len(proxy.messages())


def test_an_injection_after_a_half_close(live):
    proxy, server = live()
    client, upstream = server.meet(proxy)
    client.half_close()
    assert upstream.read_all() == b""
    with pytest.raises(UsageError, match="not delivered: the client had closed its side"):
        proxy.send_to_server(b"too late\n")
    assert fates(proxy.messages()) == [(b"too late\n", "the client had closed its side")]


def test_an_injection_after_a_close_frame(live, peers):
    proxy, server = live("websocket")
    client = peers.connect(proxy.port)
    client.send(REQUEST)
    upstream = server.accept()
    upstream.send(closing := ACCEPTED + frame(Opcode.CLOSE, b""))
    client.expect(closing)
    with pytest.raises(UsageError, match="the WebSocket is closing"):
        proxy.send_to_client(b"too late")


def test_an_oversized_datagram(peers):
    server, client = (peers.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in "ab")
    server.bind(("127.0.0.1", 0))
    server.settimeout(PATIENCE)
    with start_proxy("raw", f"udp://127.0.0.1:{server.getsockname()[1]}") as proxy:
        client.sendto(b"hi", (proxy.host, proxy.port))
        with pytest.raises(UsageError, match="message too long"):
            proxy.send_to_server(bytes(70_000))
        proxy.send_to_server(b"next")
        assert {server.recv(9), server.recv(9)} == {b"hi", b"next"}
        assert [len(each.data) for each in proxy.messages() if each.undelivered] == [70_000]


def test_a_request_whose_server_is_down(cli, peers):
    proxy = cli.proxy("websocket", peers.dead_port())
    client = peers.connect(proxy.port)
    client.send(REQUEST)
    client.expect(b"HTTP/1.1 502")
    assert proxy.stdout.wait_for(r"GET /room.*undelivered: cannot connect")


@pytest.mark.parametrize("fault", ['delay = "1ms"', "duplicate = 2000", "split = 2"])
def test_a_message_that_a_fault_held_is_recorded_before_its_answer(cli, peers, fault):
    server = peers.server()
    rules = cli.write("r.toml", f'[[rule]]\nmatch = "client:*"\n{fault}')
    proxy = cli.proxy("lines", server.port, "--rules", rules, "--record", "c.jsonl")
    for _ in range(10):
        client, upstream = server.meet(proxy)
        client.send(b"ask\n")
        upstream.expect(b"ask\n")
        upstream.send(b"answer\n")
        client.expect(b"answer\n")
    proxy.stop()
    recorded = open_capture(cli.folder / "c.jsonl").messages()
    assert [each.data for each in recorded] == [b"ask\n", b"answer\n"] * 10
