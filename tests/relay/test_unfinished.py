"""Bytes that wait for the rest of a message."""

import pytest
import trio
import trio.testing

from midwire import Pipeline, Plugin, load_protocol
from midwire.capture import open_capture
from midwire.grammar import Delimiter
from midwire.relay.unfinished import StallWatch
from midwire.transports import Framer, Peer, Stream
from tests.support.websocket import ACCEPTED, REQUEST


def test_a_prompt_is_told_of_once_and_is_in_the_capture(cli, peers):
    server = peers.server()
    proxy = cli.proxy("lines", server.port, "--record", "c.jsonl")
    _, upstream = server.meet(proxy)
    upstream.send(b"login: ")
    proxy.stderr.wait_for(r"from the server, 7 bytes wait for the terminator '\\n'")
    proxy.stop()
    assert proxy.stdout.text.count("(waiting)") == 1
    (message,) = open_capture(cli.folder / "c.jsonl").messages()
    assert (message.data, message.undelivered) == (b"login: ", "midwire stopped")


def test_half_a_frame_and_half_a_head(cli, peers):
    server = peers.server()
    proxy = cli.proxy("websocket", server.port, "--record", "c.jsonl")
    peers.connect(proxy.port).send(REQUEST)
    server.accept().send(ACCEPTED + b"\x81\x05ab")
    peers.connect(proxy.port).send(b"GET / HTTP/1.1\r\nCookie: sid=SECRET")
    proxy.stderr.wait_for("4 bytes wait for the rest of a WebSocket frame, at least 3 more bytes")
    proxy.stderr.wait_for("34 bytes wait for the blank line that ends an HTTP request's head")
    proxy.stop()
    lost = {
        each.kind: each.data for each in open_capture(cli.folder / "c.jsonl") if each.undelivered
    }
    assert lost == {"opaque": b"\x81\x05ab", "request": b"GET / HTTP/1.1\r\nCookie: sid=SECRET"}
    assert "SECRET" not in (cli.folder / "c.jsonl").read_text() + proxy.stdout.text


class Trickle(Stream):
    """Brings `size` bytes twice a second."""

    def __init__(self, size):
        self._size, self._due = size, 0.5

    async def wait_readable(self):
        await trio.sleep_until(self._due)

    def receive_nowait(self):
        if trio.current_time() < self._due:
            return None
        self._due += 0.5
        return bytes(self._size)


@pytest.mark.parametrize(("size", "stalls"), [(5, 1), (4096, 0)], ids=["misread", "large"])
def test_a_trickle_is_a_stall_but_a_large_message_is_not(size, stalls):
    pipeline = Pipeline(load_protocol("lines"), plugins=[Plugin()])
    peer = Peer(Trickle(size), Framer(Delimiter(b"\n"), 1 << 20))
    watch = StallWatch(pipeline.new_connection(), "client", peer, pipeline.tally)

    async def receive_for_a_while():
        return [await watch.receive() for _ in range(40)].count(True)

    clock = trio.testing.MockClock(autojump_threshold=0)
    assert trio.run(receive_for_a_while, clock=clock) == stalls
