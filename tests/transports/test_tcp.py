import contextlib
import hashlib
import itertools
import resource
import signal
import socket
import threading

import pytest
import trio
import trio.testing

from midwire import Address, Pipeline, Proxy, load_protocol
from tests.support.tetrinet import chat, newgame


def test_half_close_keeps_the_other_direction_open(cli, peers):
    server = peers.server()
    client, upstream = server.meet(cli.proxy("tetrinet", server.port))
    client.send(b"ping")
    client.half_close()
    assert upstream.read_all() == b"ping"
    upstream.send(b"pong")
    upstream.close()
    assert client.read_all() == b"pong"


@pytest.mark.parametrize("greeting", [b"winlist\xff", b"HELLO\n"])
def test_the_server_may_speak_first(cli, peers, greeting):
    server = peers.server()
    client, upstream = server.meet(cli.proxy("tetrinet", server.port))
    upstream.send(greeting)
    client.expect(greeting)


def test_plugins_see_whole_messages_however_they_arrive(cli, peers):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port, "--format", "json")
    client, upstream = server.meet(proxy)
    both = chat("ab") + chat("c")
    client.send(both)
    upstream.expect(both)
    for byte in both:
        client.send(bytes([byte]))
        upstream.send(b"\xff")  # a round through the proxy, so that each byte is a read
        client.expect(b"\xff")
    upstream.expect(both)
    texts = [each["fields"]["text"] for each in proxy.stop().messages() if each["name"] == "pline"]
    assert texts == ["ab", "c", "ab", "c"]


def test_a_slow_reader_holds_the_writer_back_and_loses_nothing(cli, peers):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port, "--quiet")
    client, upstream = server.meet(proxy)
    before = proxy.peak_memory()
    blocks = (chat(f"{number:08}" * 8000) for number in range(4000))
    sent, rest = hashlib.sha256(), b""
    upstream.socket.settimeout(0.5)
    with pytest.raises(TimeoutError):
        for rest in blocks:
            sent.update(rest)
            while rest:
                rest = rest[upstream.socket.send(rest) :]
    upstream.socket.settimeout(None)

    def send_the_rest():
        upstream.send(rest)
        for block in blocks:
            sent.update(block)
            upstream.send(block)
        upstream.close()

    threading.Thread(target=send_the_rest, daemon=True).start()
    received = hashlib.sha256()
    while data := client.read(1 << 20):
        received.update(data)
    assert received.digest() == sent.digest()
    assert proxy.peak_memory() - before < 20 << 20


def test_an_idle_connection_stays(peers):
    server = peers.server()

    async def idle_for_an_hour():
        pipeline = Pipeline(load_protocol("tetrinet"))
        proxy = Proxy(pipeline, Address("127.0.0.1", 0), Address("127.0.0.1", server.port))
        async with pipeline.running(), trio.open_nursery() as nursery:
            await nursery.start(proxy.serve)
            client = peers.connect(proxy.addresses[0].port)
            upstream = await trio.to_thread.run_sync(server.accept)
            await trio.testing.wait_all_tasks_blocked()
            clock.jump(3600)
            await trio.testing.wait_all_tasks_blocked()
            client.send(chat("ready"))
            await trio.to_thread.run_sync(upstream.expect, chat("ready"))
            nursery.cancel_scope.cancel()

    trio.run(idle_for_an_hour, clock=(clock := trio.testing.MockClock()))


def test_an_idle_limit_is_named_when_it_fires(cli, peers):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port, "--idle-timeout", "0.1")
    client, upstream = server.meet(proxy)
    assert client.read_all() == upstream.read_all() == b""
    client.close()
    upstream.close()
    assert proxy.stdout.wait_for(r"idle for 0.1 s \(see --idle-timeout\)")


def test_ipv6_literals(cli, peers):
    server = peers.server("::1")
    proxy = cli.proxy("tetrinet", f"[::1]:{server.port}", listen="[::1]:0")
    assert f"listening on [::1]:{proxy.port}" in proxy.stderr.text
    peers.connect(proxy.port, "::1").send(chat("hi"))
    server.accept().expect(chat("hi"))


def test_every_address_of_a_name_is_bound_and_tried(peers):
    server = peers.server("::1")

    class BothFamilies(trio.abc.HostnameResolver):
        async def getaddrinfo(self, host, port, *args, **kwargs):
            literals = "127.0.0.1", "::1"
            return [socket.getaddrinfo(each, port, type=socket.SOCK_STREAM)[0] for each in literals]

        async def getnameinfo(self, sockaddr, flags):
            raise NotImplementedError

    async def relay_once():
        trio.socket.set_custom_hostname_resolver(BothFamilies())
        pipeline = Pipeline(load_protocol("tetrinet"))
        proxy = Proxy(pipeline, Address("localhost", 0), Address("localhost", server.port))
        async with pipeline.running(), trio.open_nursery() as nursery:
            await nursery.start(proxy.serve)
            assert [address.host for address in proxy.addresses] == ["127.0.0.1", "::1"]
            for address in proxy.addresses:
                peers.connect(address.port, address.host).send(chat("hi"))
                await trio.to_thread.run_sync(lambda: server.accept().expect(chat("hi")))
            nursery.cancel_scope.cancel()

    trio.run(relay_once)


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "0.0.0.0", "[::ffff:127.0.0.1]"])
def test_a_proxy_that_is_pointed_at_itself_refuses(cli, peers, host):
    with socket.socket() as holder:  # keeps the port from other tests, and yet lets midwire bind it
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        complaint = cli.refuses("run", "tetrinet", "--listen", port, "--to", f"{host}:{port}")
    assert "this proxy itself" in complaint


def test_running_out_of_descriptors_hurts_only_the_newcomers(cli, peers):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port)
    client, upstream = server.meet(proxy)
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (64, 64))
    crowd = [peers.connect(proxy.port) for _ in range(100)]
    proxy.stderr.wait_for("too many open files")
    client.send(newgame())
    upstream.expect(newgame())

    def greet_and_leave():
        with contextlib.suppress(OSError):
            while True:
                with server.socket.accept()[0] as sock:
                    sock.sendall(b"winlist\xff")

    threading.Thread(target=greet_and_leave, daemon=True).start()
    for member in crowd:
        member.close()
    proxy.stdout.wait_for(r"\(close\)", count=100)
    peers.connect(proxy.port).expect(b"winlist\xff")
    proxy.stop()


def test_a_reset_is_passed_on_and_touches_no_other_client(cli, peers):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port)
    (rude, rude_upstream), (client, upstream) = server.meet(proxy), server.meet(proxy)
    rude.send(chat("bye"))
    rude_upstream.expect(chat("bye"))
    rude.reset()
    with pytest.raises(ConnectionResetError):
        rude_upstream.read_all()
    client.send(chat("still here"))
    upstream.expect(chat("still here"))
    assert proxy.stop().stderr.text.count("connection 1: lost the client") == 1


def test_an_upstream_that_is_down_ends_one_client_with_a_line(cli, peers):
    port = peers.dead_port()
    proxy = cli.proxy("tetrinet", port)
    for number in 1, 2:
        assert peers.connect(proxy.port).read_all() == b""
        proxy.stderr.wait_for(f"{number}: cannot connect to 127.0.0.1:{port}: connection refused")
    proxy.stop()


@pytest.mark.parametrize(
    ("options", "limit"), [((), 16 << 20), (("--max-message-size", "1k"), 1024)]
)
def test_a_message_past_the_limit_closes_its_connection(cli, peers, options, limit):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port, "--quiet", *options)
    client, upstream = server.meet(proxy)
    largest = chat("x" * (limit - len(chat(""))))
    client.send_meanwhile(largest + b"x" + largest)
    assert upstream.read_all() == largest
    assert client.read_all() == b""
    assert proxy.stderr.wait_for(f"larger than {limit:,} bytes")


def test_last_words_arrive_though_the_other_side_keeps_talking(cli, peers):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port)
    client, upstream = server.meet(proxy)
    upstream.send(b"noconnecting full\xff")
    upstream.close()
    with pytest.raises(ConnectionError):
        client.expect(b"noconnecting full\xff")
        for _ in itertools.repeat(None, 1_000_000):
            client.send(chat("hello?"))
    assert proxy.stdout.wait_for(r"\(close\)")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_flushes_the_log_and_prints_a_summary(cli, peers, how):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port, "--set", "newgame.starting_level=10")
    client, upstream = server.meet(proxy)
    upstream.send(newgame() + chat("a") + chat("b") + b"lvl x\xff")
    client.expect(newgame(10) + chat("a") + chat("b") + b"lvl x\xff")
    proxy.stop(how)
    assert "player at byte 4" in proxy.stdout.text
    assert "1 connection, 4 messages, 1 edited, 1 undecodable\n" in proxy.stderr.text
    assert "pline 2, newgame 1, lvl 1" in proxy.stderr.text


def test_a_quiet_run_with_no_plugin_counts_its_last_messages(cli, peers):
    server = peers.server()
    proxy = cli.proxy("tetrinet", server.port, "--quiet")
    client, upstream = server.meet(proxy)
    client.send(chat("a"))
    upstream.expect(chat("a"))
    assert "1 connection, 1 message," in proxy.stop().stderr.text
