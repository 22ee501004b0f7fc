import contextlib
import gc
import queue
import signal
import weakref

import pytest
import trio

from midwire import Options
from midwire.api import start_proxy
from tests.support.command import PATIENCE


def test_a_held_connection_is_not_idle(peers):
    server = peers.server()
    with start_proxy("lines", server.port, options=Options(idle_timeout=0.5)) as proxy:
        proxy.add_rule("*", delay="1.2s")
        client, upstream = server.meet(proxy)
        client.send(b"late\n")
        assert upstream.read_all() == b"late\n"


def test_what_came_while_the_process_was_stopped_is_not_idleness(cli, peers):
    server = peers.server()
    proxy = cli.proxy("lines", server.port, "--idle-timeout", "1")
    client, upstream = server.meet(proxy)
    client.send(b"a\n")
    upstream.expect(b"a\n")
    proxy.process.send_signal(signal.SIGSTOP)
    client.send(b"b\n")
    with start_proxy("raw", server.port, options=Options(idle_timeout=1.2)) as timer:
        server.meet(timer)[0].read_all()
    proxy.process.send_signal(signal.SIGCONT)
    assert upstream.read_all() == b"b\n"


def test_a_side_that_leaves_behind_a_held_message_is_seen_to(peers):
    server, held = peers.server(), queue.Queue()
    with start_proxy("lines", server.port) as proxy:

        @proxy.on("client:*")
        async def hold(message):
            held.put(message.connection)
            await trio.sleep_forever()

        client, _ = server.meet(proxy)
        client.send(b"held\n")
        connection = held.get(timeout=PATIENCE)
        assert not connection.has_left("client")
        client.close()
        assert (connection.has_left("client"), connection.has_left("server")) == (True, False)


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("last", [b"plain\n", b"switch\n", b"hold\n"])
def test_a_lost_connections_buffers_are_freed_at_once(peers, no_collector, last):
    server, pipes = peers.server(), queue.Queue()
    with start_proxy("lines", server.port) as proxy:

        @proxy.on("client:*")
        async def handle(message):
            pipes.put([weakref.ref(pipe) for pipe in message.connection.pipes.values()])
            if message.data == b"switch\n":
                message.connection.stop_decoding("client")
            elif message.data == b"hold\n":
                await trio.sleep_forever()

        client, upstream = server.meet(proxy)
        client.send(last)
        references = pipes.get(timeout=PATIENCE)
        upstream.reset()
        with contextlib.suppress(ConnectionResetError):
            client.read_all()
    assert [reference() for reference in references] == [None, None]
