"""JSON lines through a SOCKS5 listener, against mitmproxy's."""

import socket

from tests.bench.contest import against_mitmproxy
from tests.bench.harness import MIDWIRE, PEERS, program
from tests.bench.proxies import ADDONS, Contestant
from tests.bench.report import at_least
from tests.bench.scripts import orders
from tests.bench.wires import Delimited


class ThroughSocks(Delimited):
    upstream = 0

    def open(self, sock):
        sock.sendall(b"\5\1\0")
        sock.recv(2, socket.MSG_WAITALL)
        sock.sendall(b"\5\1\0\1\x7f\0\0\1" + ThroughSocks.upstream.to_bytes(2))
        reply = b""
        while len(reply) < 10 and (more := sock.recv(10 - len(reply))):
            reply += more
        if reply[:2] != b"\5\0":
            raise ConnectionError(f"the SOCKS reply was {reply!r}")


def midwire(bench, script, port, upstream):
    ThroughSocks.upstream = upstream
    return [MIDWIRE, "run", "lines", "--listen", f"socks5://{port}", *orders.OVERRIDE]


def mitmproxy(bench, script, port, upstream):
    words = [program(PEERS / "mitmdump"), "--quiet", "--scripts", ADDONS / "orders.py"]
    words += ["--set", f"confdir={bench.scratch / 'mitmproxy'}"]
    return [*words, "--mode", f"socks5@127.0.0.1:{port}"]


def run(bench):
    rivals = {
        "midwire": Contestant(midwire, edits=True, logs=True),
        "mitmproxy": Contestant(mitmproxy, edits=True, logs=True),
    }
    title = "`lines` through SOCKS5: decode and log every JSON message, override one field"
    script = orders.script(ThroughSocks(b"\n"))
    yield against_mitmproxy(bench, title, script, rivals, {"median": at_least(3)})
