"""The stated limits on traffic, just below and just above. Only the tests move the clock."""

import contextlib
import socket
from functools import partial

import pytest
import trio
import trio.testing
from websockets.frames import Opcode

from midwire import Address, Options, Pipeline, UsageError, load_protocol
from midwire.api import open_proxy
from midwire.relay import pipe
from midwire.relay.opening import open_client
from midwire.transports import Network, Stream, udp
from midwire.transports.http import HttpLayer
from midwire.transports.websocket import WebSocketLayer
from tests.support.command import PATIENCE
from tests.support.websocket import ACCEPTED, frame

pytestmark = pytest.mark.parametrize("over", [0, 1], ids=["at", "over"])

HERE = Address("127.0.0.1", 0)


def run(test):
    trio.run(test, clock=trio.testing.MockClock())


async def let_pass(seconds):
    await trio.testing.wait_all_tasks_blocked()
    trio.lowlevel.current_clock().jump(seconds)
    await trio.testing.wait_all_tasks_blocked()


async def times_out(call, seconds):
    failures = []

    async def attempt():
        try:
            await call()
        except TimeoutError as error:
            failures.append(str(error))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(attempt)
        await let_pass(seconds)
        nursery.cancel_scope.cancel()
    return any("within 10 s" in failure for failure in failures)


@pytest.mark.parametrize("pieces", [1, 2])
def test_a_websocket_message(over, pieces):
    half, framer = bytes(1 << 19), WebSocketLayer("server", 1 << 20)
    whole = frame(Opcode.BINARY, half * 2 + bytes(over))
    halves = frame(Opcode.BINARY, half, fin=False) + frame(Opcode.CONT, half + bytes(over))
    packets = framer.feed(whole if pieces == 1 else halves)
    assert (len(packets), bool(framer.failure)) == (1 - over, over)


def test_a_response_head(over):
    framer = HttpLayer("server", WebSocketLayer("server", 1 << 20))
    reason = b"a" * ((64 << 10) - len(ACCEPTED) + over)
    packets = framer.feed(ACCEPTED.replace(b"Protocols", b"Protocols" + reason))
    assert (len(packets), bool(framer.failure)) == (1 - over, over)


def test_a_silent_websocket_client(over):
    pipeline = Pipeline(load_protocol("websocket"))
    network = Network(pipeline.protocol, Options(), listen=HERE)

    async def wait():
        connection = pipeline.new_connection()
        client = network.client_peer(Stream(), connection)
        with await network.listen():
            opening = partial(open_client, pipeline, network, connection, client)
            assert await times_out(opening, 9.9 + over / 5) == over

    run(wait)


def test_a_silent_tls_server(peers, over):
    to = Address("127.0.0.1", peers.server().port, "tls")
    network = Network(load_protocol("raw"), Options(insecure=True), to=to)
    connection = Pipeline(load_protocol("raw")).new_connection()

    async def wait():
        await network.check(to)
        assert await times_out(lambda: network.dial(to, connection), 9.9 + over / 5) == over

    run(wait)


def test_an_idle_udp_client(peers, monkeypatch, over):
    monkeypatch.setattr(pipe, "time", trio.current_time)

    async def idle():
        with trio.socket.socket(type=socket.SOCK_DGRAM) as server:
            await server.bind(("127.0.0.1", 0))
            async with open_proxy("raw", f"udp://127.0.0.1:{server.getsockname()[1]}") as proxy:
                client = peers.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                client.sendto(b"hi", (proxy.host, proxy.port))
                await server.recv(9)
                await let_pass(119.8 + over * 0.3)
                await let_pass(0.1)
                assert len(proxy.pipeline.connections) == 1 - over

    run(idle)


def test_datagrams_that_wait(over):
    association = udp._Association(None, ("127.0.0.1", 1), [], lambda: None)
    for _ in range(1024 + over):
        association.deliver(bytes(1024 - 64))
    assert len(list(iter(association.receive_nowait, None))) == 1024


@contextlib.asynccontextmanager
async def stalled(peers):
    """A connection and its client's send queue, behind a message of 1 KiB that is never sent."""
    async with open_proxy("lines", peers.server().port) as proxy:
        proxy.add_rule("*", stall=True)
        sender, arrived = trio.open_memory_channel(1)
        proxy.on("*")(sender.send_nowait)
        peers.connect(proxy.port).send(b"x" * 1023 + b"\n")
        with trio.fail_after(PATIENCE):
            connection = (await arrived.receive()).connection
        yield connection, connection.pipes["client"].send_queue


def test_messages_that_are_held(peers, over):
    async def fill():
        async with stalled(peers) as (connection, send_queue):
            connection.send_to_server(bytes((4 << 20) - 3 * 1024 + over))
            assert send_queue.is_full() == over

    trio.run(fill)


def test_injected_bytes(peers, over):
    async def fill():
        async with stalled(peers) as (connection, _):
            connection.send_to_server(bytes((32 << 20) - 3 * 1024 + over))
            with pytest.raises(UsageError, match="32 MiB") if over else contextlib.nullcontext():
                connection.send_to_server(b"more\n")

    trio.run(fill)
