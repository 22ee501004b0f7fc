import time

import pytest

from tests.support.tetrinet import chat

END = b"endgame\xff"


def rule(settings, match="pline"):
    return f'[[rule]]\nmatch = "{match}"\n{settings}\n'


@pytest.fixture
def faulty(cli, peers):
    def start(rules, *options):
        server = peers.server()
        proxy = cli.proxy("tetrinet", server.port, "--rules", cli.write("r.toml", rules), *options)
        start.again = lambda: server.meet(proxy)
        return proxy, *server.meet(proxy)

    return start


@pytest.mark.parametrize(
    ("settings", "received", "least_seconds"),
    [
        ('delay = "200ms"', chat("a") + END, 0.2),
        ('delay = "0.1 s"\njitter = "50ms"', chat("a") + END, 0.1),
        ('stall = "100ms"', chat("a") + END, 0.1),
        ("duplicate = true", chat("a") * 2 + END, 0),
        ("duplicate = 2", chat("a") * 3 + END, 0),
        ("reorder = true", END + chat("a"), 0),
        ('split = { size = 2, gap = "20ms" }', chat("a") + END, 0.08),
        ('rate = "50 B/s"', chat("a") + END, 0.19),
        ("close = true", b"", 0),
        ("close = 3", b"pli", 0),
    ],
)
def test_each_fault(faulty, settings, received, least_seconds):
    _, client, upstream = faulty(rule(settings))
    began = time.monotonic()
    client.send(chat("a") + END)
    client.half_close()
    assert upstream.read_all() == received
    assert time.monotonic() - began >= least_seconds


def test_reset_reaches_both_sides(faulty):
    _, client, upstream = faulty(rule("reset = true"))
    client.send(chat("a"))
    for peer in client, upstream:
        with pytest.raises(ConnectionResetError):
            peer.read_all()


def test_delays_do_not_pile_up(faulty):
    _, client, upstream = faulty(rule('delay = "500ms"'))
    many = b"".join(chat(number) for number in range(2000))  # piled up, they would time out
    client.send(many)
    upstream.expect(many)


def test_a_save_changes_open_connections_at_once_and_keeps_order(cli, faulty):
    latency, stall = rule('delay = "1h"', "client:pline"), rule("stall = true", "endgame")
    proxy, client, upstream = faulty(latency)
    client.send(chat("a"))
    proxy.stdout.wait_for("pline is held: delay 1h")
    cli.write("r.toml", latency + stall)
    proxy.stderr.wait_for("reloaded")
    client.send(END + chat("b"))
    upstream.send(chat("by now those are read"))
    client.expect(chat("by now those are read"))
    cli.write("r.toml", stall)
    upstream.expect(chat("a"))
    upstream.send(chat("the other way is open"))
    client.expect(chat("the other way is open"))
    upstream.socket.setblocking(False)
    with pytest.raises(BlockingIOError):
        upstream.socket.recv(1)
    upstream.socket.settimeout(30)
    cli.write("r.toml", "")
    upstream.expect(END + chat("b"))


def test_a_stall_holds_a_bounded_amount(faulty):
    proxy, client, _ = faulty(rule("stall = true"), "--quiet")
    before = proxy.peak_memory()
    client.socket.settimeout(1)
    with pytest.raises(TimeoutError):
        for _ in range(1000):
            client.send(chat("x") * 20_000)
    assert proxy.peak_memory() - before < 20 << 20


def test_the_draw_is_seeded_and_made_for_each_message(cli, faulty):
    sent = [chat(number) for number in range(1000)]

    def survivors(client, upstream):
        client.send(b"".join(sent) + END)
        return [line + b"\xff" for line in upstream.read_until(END).split(b"\xff")[:-2]]

    lossy = rule("drop = true\nprobability = 0.1")
    proxy, client, upstream = faulty(lossy, "--seed", "7")
    kept = survivors(client, upstream)
    assert 850 < len(kept) < 950
    assert kept == [line for line in sent if line in kept]
    assert "seed 7" in proxy.stderr.text
    assert survivors(*faulty.again()) == kept
    cli.write("r.toml", rule("drop = true\nprobability = 0"))
    proxy.stderr.wait_for("reloaded")
    assert survivors(client, upstream) == sent
    assert survivors(*faulty(lossy, "--seed", "8")[1:]) != kept
