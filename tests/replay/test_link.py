import shlex
import socket
import sys

import pytest
import trio
from websockets.sync.client import connect

from midwire import Options, Pipeline, load_protocol
from midwire.api import replay
from midwire.replay import Pace, open_harness
from tests.bench.suites.campaigns import ADDER
from tests.support.command import PATIENCE
from tests.support.replays import as_client, transcript
from tests.support.tls import Credentials
from tests.support.websocket import serving


def test_a_closed_udp_port_is_told_from_silence(cli, peers):
    capture = transcript(cli, "raw", ("C", b"a"), ("C", b"b"), ("S", b"c"), transport="udp")
    silent, closed = (peers.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in "ab")
    silent.bind(("127.0.0.1", 0))
    closed.connect(silent.getsockname())  # holds the port, and refuses everybody else

    def refusal(sock):
        to = f"udp://127.0.0.1:{sock.getsockname()[1]}"
        return replay(capture, to=to, speed=None, timeout=0.2).outcome.refusal

    assert refusal(silent) == ""
    assert refusal(closed).endswith("connection refused")


def test_a_stream_protocol_that_was_recorded_over_websocket_is_replayed_so(cli):
    def echo(peer):
        for message in peer:
            peer.send(message)

    with serving(echo) as port:
        proxy = cli.proxy("lines", f"ws://127.0.0.1:{port}", "--record", "c.jsonl")
        with connect(f"ws://127.0.0.1:{proxy.port}", proxy=None) as client:
            client.send('{"type":"a","n":1}')
            client.recv()
        proxy.stdout.wait_for(r"\(close\)")
        proxy.stop()
        said = cli("replay", "c.jsonl", "--to", f"127.0.0.1:{port}", "--check").stderr
        assert "1 sent, 1 received, as recorded" in said
        cli("fuzz", "c.jsonl", "--to", f"127.0.0.1:{port}", "--cases", "20", "--out", "out")


@pytest.mark.parametrize("pieces", [(b"a go", b"ld b go"), (b"a g", b"o", b"l", b"d b go")])
def test_a_pattern_to_replace_may_span_recorded_reads_and_its_start_may_be_a_prompt(
    cli, peers, pieces
):
    steps = [("C", piece, number / 100) for number, piece in enumerate(pieces)]
    capture = transcript(cli, "raw", *steps, ("S", b"ok"), ("C", b" g"), ("C", "eof"))
    rules = cli.write("rules.toml", '[[rule]]\nmatch = "*"\nreplace = { gold = "lead" }')
    replay, server = as_client(cli, peers, capture, "--rules", rules, "--timeout", PATIENCE)
    server.expect(b"a lead b go")
    server.send(b"ok")
    assert server.read_all() == b" g"
    server.close()
    assert replay.wait() == 0


def test_an_answer_that_is_still_queued_when_the_server_closes_is_not_missing(cli, peers):
    capture = transcript(cli, "lines", ("C", b"a\n"), ("S", b"b\n"), ("S", "eof"))
    rules = cli.write("rules.toml", '[[rule]]\nmatch = "server:*"\ndelay = "200ms"')
    options = "--rules", rules, "--check", "--timeout", PATIENCE
    replay, server = as_client(cli, peers, capture, *options)
    server.expect(b"a\n")
    server.send(b"b\n")
    server.close()
    assert replay.wait() == 0, replay.stderr.text


def test_a_handshake_that_a_server_leaves_waiting_can_be_given_up(cli):
    """This one takes a client at a time, and the first is still there."""
    certificate = Credentials(cli).server
    target = f"{shlex.join([sys.executable, '-S', str(ADDER)])} {{port}} tls {certificate}"
    pipeline = Pipeline(load_protocol("lines"), Options(insecure=True))
    items = [pipeline.new_connection(id=n).read("client", "binary", b"a\n", 0) for n in (1, 2)]

    async def play():
        async with open_harness(pipeline, to="tls://127.0.0.1:{port}", command=target) as harness:
            return await harness.play(items, Pace(speed=None, handshake=0.05))

    outcome = trio.run(play)
    assert outcome.connected == 1 and "did not take it in time" in str(outcome.differences[0])
