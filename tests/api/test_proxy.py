import asyncio
import socket
import threading

import pytest
import trio

from midwire import Options, Plugin, UsageError, on
from midwire.api import open_proxy, start_proxy


@pytest.fixture
def server(peers):
    return peers.server()


@pytest.fixture
def proxy(server):
    with start_proxy("lines", server.port) as running:
        yield running


def test_rules_and_handlers_come_and_go_on_an_open_connection(proxy, server):
    client, upstream = server.meet(proxy)

    def through(line):
        client.send(line + b"\n")
        return upstream.read_until(b"\n")[:-1]

    rule = proxy.add_rule("*", sender="client", set={"n": 5})

    @proxy.on("*.n")
    async def double(message):
        await trio.lowlevel.checkpoint()
        message.fields["n"] *= 2

    assert through(b'{"n":1}') == b'{"n":10}'
    proxy.remove(rule)
    assert through(b'{"n":1}') == b'{"n":2}'
    proxy.remove(double)
    assert through(b'{"n":1}') == b'{"n":1}'
    assert rule.matched == 1
    with pytest.raises(UsageError, match="removed already"):
        proxy.remove(double)


def test_plugins_can_be_objects_or_marked_functions(proxy, server):
    seen = []

    class Watcher(Plugin):
        def observe(self, items):
            seen.extend(item.kind for item in items)

    proxy.add_plugin(Watcher())
    proxy.add_plugin(on("text")(lambda message: message.drop()))
    server.meet(proxy)[0].send(b"a\n")
    assert proxy.wait_for().dropped
    assert seen == ["open", "binary"]
    with pytest.raises(UsageError, match="not a plugin"):
        proxy.add_plugin(print)


def test_removing_a_stall_lets_its_messages_go(proxy, server):
    client, upstream = server.meet(proxy)
    stall = proxy.add_rule("client:*", stall=True)
    client.send(b"a\n")
    upstream.send(b"b\n")
    assert proxy.wait_for().sender == "server"  # the held one has no fate yet
    proxy.remove(stall)
    upstream.expect(b"a\n")
    assert proxy.wait_for().remarks == ("stall",)


def test_each_wait_takes_the_earliest_message_not_yet_taken(proxy, server):
    client, upstream = server.meet(proxy)
    lines = b"".join(b'{"type":"%c","n":%d}\n' % (name, n) for n, name in enumerate(b"abaa"))
    client.send(lines)
    upstream.expect(lines)
    assert proxy.wait_for("b").fields["n"] == 1
    assert proxy.wait_for("a", where=lambda message: message.fields["n"] > 2).fields["n"] == 3
    assert [proxy.wait_for("client:a", timeout=0).fields["n"] for _ in "12"] == [0, 2]
    proxy.close()
    assert len(proxy.messages("a")) == 3


def test_a_timeout_tells_what_was_seen_but_no_secret(proxy, server):
    with pytest.raises(TimeoutError, match="No client has connected"):
        proxy.wait_for("a", timeout=0)
    client, upstream = server.meet(proxy)
    client.send(b'{"type":"login","password":"hunter2"}\n')
    upstream.read_until(b"\n")
    with pytest.raises(TimeoutError, match=r"no 'a' within 0.01 s. Seen: login 1") as caught:
        proxy.wait_for("a", timeout=0.01)
    assert "password='<hidden>'" in str(caught.value)


def test_history_is_bounded_and_a_waiter_misses_nothing(server):
    with start_proxy("lines", server.port, history=2) as proxy:
        client, _ = server.meet(proxy)

        async def wait_through_a_flood():
            waiting = asyncio.ensure_future(proxy.async_wait_for("*[text=needle]"))
            with pytest.raises(TimeoutError):  # it began later, so the other waits by now
                await asyncio.ensure_future(proxy.async_wait_for("never", timeout=0.01))
            client.send(b"needle\n" + b"hay\n" * 99)
            return await waiting

        assert asyncio.run(wait_through_a_flood()).data == b"needle\n"
        with pytest.raises(TimeoutError, match="98 older messages were forgotten"):
            proxy.wait_for("never", timeout=0)


def test_a_cancelled_wait_takes_nothing(proxy, server):
    async def give_up():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(proxy.async_wait_for(timeout=30), 0.01)

    asyncio.run(give_up())
    server.meet(proxy)[0].send(b"a\n")
    assert proxy.wait_for().data == b"a\n"


def test_a_blocking_wait_inside_asyncio_names_the_way_out(proxy):
    async def wait():
        proxy.wait_for(timeout=0)

    with pytest.raises(TimeoutError, match="async_wait_for"):
        asyncio.run(wait())


def test_injection_needs_no_wait_for_the_connection(proxy, server, peers):
    first = peers.connect(proxy.port)
    proxy.send_to_client("hi", conn=9)
    first.expect(b'{"type":"hi","conn":9}\n')
    server.accept()
    second, upstream = server.meet(proxy)
    proxy.inject("server", b"raw\n", conn=2)
    upstream.expect(b"raw\n")
    proxy.disconnect(1, reset=True)
    with pytest.raises(ConnectionResetError):
        first.read_all()
    proxy.disconnect()
    assert second.read_all() == b""
    with pytest.raises(TimeoutError, match="no connection is open"):
        proxy.inject("client", b"", timeout=0)


@pytest.mark.parametrize("where", ["wait", "close"])
def test_a_handlers_failure_reaches_the_caller(proxy, server, where):
    @proxy.on()
    def check(message):
        assert message.fields["text"] == "right"

    client, upstream = server.meet(proxy)
    client.send(b"wrong\n")
    upstream.expect(b"wrong\n")
    with pytest.raises(AssertionError, match="right"):
        proxy.wait_for("never") if where == "wait" else proxy.close()


def test_a_handler_may_change_rules_but_not_wait(proxy, server):
    @proxy.on("*[text=first]")
    def react(message):
        proxy.add_rule("*[text=second]", drop=True)
        proxy.wait_for()

    client, _ = server.meet(proxy)
    client.send(b"first\n")
    with pytest.raises(UsageError, match="cannot wait for its own proxy"):
        proxy.wait_for("never")
    client.send(b"second\n")
    assert proxy.wait_for("*[text=second]").dropped


def test_closing_frees_the_port_and_the_thread_and_refuses_more(proxy, server):
    client, _ = server.meet(proxy)
    proxy.close()
    assert client.read_all() == b""
    assert "midwire" not in [thread.name for thread in threading.enumerate()]
    socket.create_server((proxy.host, proxy.port)).close()
    with pytest.raises(UsageError, match="has stopped"):
        proxy.wait_for()


def test_mistakes_are_raised_in_the_caller(server):
    for protocol, settings, complaint in [
        ("tetrinte", {}, "tetrinet"),
        ("lines", {"listen": server.port}, "cannot listen"),
        ("tetrinet", {"options": Options(set=["newgame.level=1"])}, "no field"),
    ]:
        with pytest.raises(UsageError, match=complaint):
            start_proxy(protocol, server.socket.getsockname(), **settings)


def test_trio_runs_it_in_the_callers_own_loop(server):
    async def play():
        async with open_proxy("tetrinet", f"127.0.0.1:{server.port}") as proxy:
            proxy.add_rule("pline", set={"text": "edited"})
            async with await trio.open_tcp_stream(proxy.host, proxy.port) as client:
                await client.send_all(b"pline 1 hello\xff")
                assert (await proxy.wait_for("pline")).changes[0].old == "hello"
                await proxy.send_to_client("pline", player=0, text="hi")
                assert await client.receive_some() == b"pline 0 hi\xff"
            raise LookupError("the body's own error")

    with pytest.raises(LookupError):
        trio.run(play)
    server.accept().expect(b"pline 1 edited\xff")
