"""Replay: speed, and memory for a capture and for one ten times as long."""

import json
import socket
import threading

from tests.bench.harness import MIDWIRE
from tests.bench.report import Table, at_most

HEADER = {"midwire": "capture", "version": 1, "protocol": "tetrinet"}
BURST = 50


def write_capture(path, count, burst):
    """`count` chat lines: the client says `burst` of them, and the server repeats those."""
    with path.open("w") as file:
        print(json.dumps(HEADER), file=file)
        for start in range(0, count // 2, burst):
            for sender in "client", "server":
                for number in range(start, start + burst):
                    data = (b"pline 1 line number %d\xff" % number).hex()
                    line = {"time": start / 1000, "conn": 1, "from": sender, "hex": data}
                    print(json.dumps(line), file=file)


def echo(listener):
    with listener.accept()[0] as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := client.recv(1 << 16):
            client.sendall(data)


def replay(bench, count, burst):
    write_capture(path := bench.scratch / "replay.jsonl", count, burst)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=echo, args=(listener,), daemon=True).start()
        to = f"127.0.0.1:{listener.getsockname()[1]}"
        options = "--speed", "max", "--check", "--quiet"
        return bench.time([MIDWIRE, "replay", path, "--to", to, *options])


def run(bench):
    small, large = bench.pick((100_000, 1_000_000), (10_000, 100_000))
    took = {f"{count:,} messages": (count, replay(bench, count, BURST)) for count in (small, large)}
    table = Table("replay --check --speed max, against a server that echoes", list(took))
    memory = {name: each.peak_memory for name, (_, each) in took.items()}
    table.add("peak memory", "MiB", memory, tuple(reversed(took)), at_most(1.05))
    rates = {name: count / each.cpu_seconds for name, (count, each) in took.items()}
    table.add(f"messages a CPU second, in bursts of {BURST}", "", rates)
    one_by_one = small / replay(bench, small, 1).cpu_seconds
    table.add("the same, waiting for each answer", "", {next(iter(took)): one_by_one})
    yield table
