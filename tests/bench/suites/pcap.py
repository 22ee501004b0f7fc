"""Reading a pcap. The columns are the CPU time of these, output going to a file:

    open      a Python loop over `open_capture(FILE, PROTOCOL)`, start-up included
    convert   midwire convert FILE out.jsonl --protocol PROTOCOL
    show      midwire show FILE --protocol PROTOCOL

`open` cuts the streams into named messages, `convert` also sets their secrets apart and writes
them, and `show` decodes and prints each one's fields.
"""

import sys
from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from midwire import Event, Message, Options, Pipeline, load_protocol
from midwire.capture import open_capture, write_capture
from tests.bench.report import Table
from tests.bench.suites.captures import timed

SAMPLES = Path(__file__).parents[3] / "captures"
OPEN = """
import sys
from midwire.api import open_capture
assert sum(1 for _ in open_capture(*sys.argv[1:3])) > int(sys.argv[3])
"""
FULL_SEGMENT = 1448


class PcapKind(NamedTuple):
    protocol: str
    count: int
    packets: Iterable
    """Of each: its connection, its sender and its bytes."""
    written_as: str = ""


def said(protocol, count, senders=("client", "server")):
    """So many messages of the sample game, over and over, with tokens where it has blanks."""
    items = open_capture(SAMPLES / f"{protocol}.jsonl")
    game = [
        (each.sender, each.data.replace(b"***", b"t0k") if each.hidden else each.data)
        for each in items
        if isinstance(each, Message)
    ]
    return islice(cycle(each for each in game if each[0] in senders), count)


def kinds(count):
    def spread(messages, each=count):
        return ((1 + index // each, *message) for index, message in enumerate(messages))

    stream = b"".join(data for _, data in said("tetrinet", count, ["server"]))
    starts = range(0, len(stream), FULL_SEGMENT)
    full = ((1, "server", stream[start : start + FULL_SEGMENT]) for start in starts)
    long = [(1, "server", b"pline 1 " + b"0123456789" * 6000 + b"\xff")] * (count // 100)
    return {
        "TetriNET, a message a packet": PcapKind(
            "tetrinet", count, spread(said("tetrinet", count))
        ),
        "Ribbon, a message a packet": PcapKind("ribbon", count, spread(said("ribbon", count))),
        "TetriNET, 20 messages a connection": PcapKind(
            "tetrinet", count, spread(said("tetrinet", count), 20)
        ),
        "TetriNET, short messages in full segments": PcapKind("tetrinet", count, full, "raw"),
        "TetriNET, a 60 kB message a segment": PcapKind("tetrinet", len(long), long),
    }


def write_pcap(path, kind):
    """As tcpdump would have saved it: with its secrets."""
    protocol = load_protocol(kind.written_as or kind.protocol)
    pipeline = Pipeline(protocol, Options(reveal_secrets=True))

    def items():
        connection = None
        for index, (number, sender, data) in enumerate(kind.packets):
            time = 1.8e9 + index / 1000
            if not connection or connection.id != number:
                if connection:
                    yield Event("close", connection, time)
                connection = pipeline.new_connection(None, None, number)
            yield connection.read(sender, "binary", data, time)

    write_capture(path, items(), overwrite=True)


def measure(bench, table, label, kind):
    write_pcap(pcap := bench.scratch / "big.pcap", kind)
    loop = [sys.executable, "-c", OPEN, pcap]
    given = pcap, "--protocol", kind.protocol
    jobs = {
        "open": lambda: bench.time([*loop, kind.protocol, kind.count]),
        "convert": lambda: timed(bench, "convert", *given, f"{pcap}.jsonl", "--overwrite"),
        "show": lambda: timed(bench, "show", *given, lines=kind.count),
    }
    took = bench.interleave(jobs, lambda job: {"cpu": job().cpu_seconds}, bench.pick(5, 1))["cpu"]
    table.add(label, "s", took)


def run(bench):
    count = bench.pick(200_000, 30_000)
    title = f"CPU time to read a pcap of {count:,} messages ({count // 100:,} of 60 kB)"
    table = Table(title, ["open", "convert", "show"])
    for label, kind in kinds(count).items():
        measure(bench, table, label, kind)
    yield table
