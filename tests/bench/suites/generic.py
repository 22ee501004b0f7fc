"""The protocols with no grammar: `raw` against socat, `lines` and `websocket` against mitmproxy."""

import socket
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

from websockets.frames import Opcode

from tests.bench.contest import against_mitmproxy, side_by_side
from tests.bench.harness import MIB, PATIENCE, free_port
from tests.bench.proxies import midwire, mitmproxy, socat
from tests.bench.report import at_least, at_most
from tests.bench.scripts import orders
from tests.bench.traffic import connect
from tests.bench.wires import Delimited, WebSocket

LINES = Delimited(b"\n")


def drain(sink):
    buffer, total = bytearray(MIB), 0
    with sink.accept()[0] as sock:
        while size := sock.recv_into(buffer):
            total += size
    return total


def bulk_rate(bench, script, contestant):
    """One way, into a server that only counts, so that the relay is most of the work."""
    port, block, sent = free_port(), bytes(MIB), 0
    with (
        socket.create_server(("127.0.0.1", 0)) as sink,
        bench.start(contestant.command(bench, script, port, sink.getsockname()[1])) as relay,
        ThreadPoolExecutor() as pool,
    ):
        sink.settimeout(PATIENCE)
        with relay.wait_until(lambda: connect(port, script), "its port") as peer:
            received = pool.submit(drain, sink)
            start = perf_counter()
            while perf_counter() < start + bench.seconds:
                peer.sock.sendall(block)
                sent += MIB
        if received.result(PATIENCE) != sent:
            raise relay.failure(f"{received.result()} of {sent} bytes arrived")
        return {"rate": sent / MIB / (perf_counter() - start)}


def run(bench):
    script = orders.script(LINES)
    # With its default of 8 KiB a read, socat would be easy to beat.
    pair = {"midwire": midwire("raw", "--quiet"), "socat": socat("-b", 1 << 16)}
    table = side_by_side(bench, "`raw --quiet`", script, pair, at_most(1.5))
    rates = bench.interleave(pair, lambda contestant: bulk_rate(bench, script, contestant))
    table.add("one stream, one way", "MiB/s", rates["rate"], tuple(pair), at_least(0.7))
    yield table

    for protocol, wire in {"lines": LINES, "websocket": WebSocket(Opcode.TEXT)}.items():
        rivals = {
            "midwire": midwire(protocol, *orders.OVERRIDE, edits=True),
            "mitmproxy": mitmproxy("orders", edits=True),
        }
        title = f"`{protocol}`: decode and log every JSON message, override one field"
        goals = {"median": at_least(3), "stream": None}
        yield against_mitmproxy(bench, title, orders.script(wire), rivals, goals)
