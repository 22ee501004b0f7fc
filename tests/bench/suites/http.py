"""Plain HTTP on a WebSocket port: kept-alive requests against mitmproxy, and a large download."""

import contextlib
import json
import os
import socket
import threading
from time import perf_counter

from tests.bench.harness import MIB, MIDWIRE, PATIENCE, PEERS, free_port, program
from tests.bench.proxies import ADDONS
from tests.bench.report import Table, at_least, at_most

HEADERS = b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n"
ORDER = json.dumps({"type": "buy", "item": "sword", "price": 10}).encode()
RECEIPT = json.dumps({"type": "receipt", "coins": 90, "items": ["sword", "shield"]}).encode()
REQUEST = (
    b"POST /shop HTTP/1.1\r\nHost: game.test\r\nOrigin: http://game.test\r\nAccept: */*\r\n"
    b"User-Agent: Mozilla/5.0 (X11; Linux x86_64)\r\n" + HEADERS % len(ORDER) + ORDER
)
RESPONSE = b"HTTP/1.1 200 OK\r\nServer: bench\r\n" + HEADERS % len(RECEIPT) + RECEIPT
BLOCK = os.urandom(100_000)


def answer(sock):
    with sock, contextlib.suppress(OSError):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := sock.recv(1 << 16):
            if data.startswith(b"GET /"):
                blocks = int(data.split()[1][1:])
                sock.sendall(
                    b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (blocks * len(BLOCK))
                )
                for _ in range(blocks):
                    sock.sendall(BLOCK)
            elif data.endswith(b"}"):
                sock.sendall(RESPONSE)


@contextlib.contextmanager
def serving():
    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=answer, args=(server.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{server.getsockname()[1]}"


def midwire(to, *options):
    return lambda port: [MIDWIRE, "run", "websocket", "--listen", port, "--to", to, *options]


def mitmproxy(bench, to, *options):
    words = [program(PEERS / "mitmdump"), "--set", f"confdir={bench.scratch / 'mitmproxy'}"]
    return lambda port: [*words, "--mode", f"reverse:{to}@127.0.0.1:{port}", *options]


@contextlib.contextmanager
def connected(bench, command):
    def dial():
        with contextlib.suppress(OSError):
            return socket.create_connection(("127.0.0.1", port), PATIENCE)

    port = free_port()
    with bench.start(command(port)) as process, process.wait_until(dial, "its port") as sock:
        yield process, sock


def requests(bench, process, sock):
    start, cpu, count = perf_counter(), process.cpu_seconds(), 0
    while perf_counter() < start + bench.seconds:
        sock.sendall(REQUEST)
        response = b""
        while not response.endswith(b"}") and (data := sock.recv(1 << 16)):
            response += data
        if b'"coins": 1000' not in response:
            raise process.failure(f"the override is not in {response!r}")
        count += 1
    rate = count / (perf_counter() - start)
    return {"rate": rate, "cpu": (process.cpu_seconds() - cpu) / count * 1e6}


def download(process, sock, megabytes):
    left, buffer = megabytes * 10**6, bytearray(MIB)
    sock.sendall(b"GET /%d HTTP/1.1\r\nHost: game.test\r\n\r\n" % (left // len(BLOCK)))
    with sock.makefile("rb") as stream:
        while stream.readline().strip():
            pass
        while left and (size := stream.readinto1(buffer)):
            left -= size
    if left:
        raise process.failure(f"{left} bytes did not arrive")


def kept_alive(bench, to):
    commands = {
        "midwire": midwire(to, "--set", "receipt.coins=1000"),
        "mitmproxy": mitmproxy(bench, to, "--quiet", "--scripts", ADDONS / "http_shop.py"),
    }
    with contextlib.ExitStack() as stack:
        rivals = {name: stack.enter_context(connected(bench, it)) for name, it in commands.items()}
        figures = bench.interleave(rivals, lambda rival: requests(bench, *rival))
    table = Table("HTTP: decode and log both JSON bodies, override one field", list(rivals))
    table.add("kept-alive requests a second", "", figures["rate"], tuple(rivals), at_least(3))
    table.add("proxy's CPU time for a request", "µs", figures["cpu"], ("mitmproxy", "midwire"))
    return table


def downloads(bench, to):
    record = "--record", bench.scratch / "download.jsonl"
    commands = {"log": midwire(to), "log and recording": midwire(to, *record)}
    rates, peaks, growth = {}, {}, {}
    for name, command in commands.items():
        with connected(bench, command) as (process, sock):
            download(process, sock, 10)
            before, start = process.peak_memory(), perf_counter()
            download(process, sock, 100)
            rates[name], peaks[name] = 100 / (perf_counter() - start), process.peak_memory()
            growth[name] = peaks[name] - before
    table = Table("HTTP: a download of 100 MB through midwire", list(commands))
    table.add("speed", "MB/s", rates)
    table.add("peak memory", "MiB", peaks)
    table.add("more than for 10 MB", "MiB", growth, goal=at_most(5))
    return table


def run(bench):
    with serving() as to:
        yield kept_alive(bench, to)
        yield downloads(bench, to)
