"""Reading a pcap, beside tshark. The columns are the CPU time of these, output going to a file:

    tshark    tshark -r FILE -q -z follow,tcp,raw,0
    raw       a Python loop over `open_capture(FILE, "raw")`, start-up included
    open      the same with the file's protocol
    convert   midwire convert FILE out.jsonl --protocol PROTOCOL
    show      midwire show FILE --protocol PROTOCOL

tshark dissects every packet, and prints the first connection's segments as hex. `raw` puts every
connection's segments in order, which is the same job but for WebSocket's frames. `open` cuts them
into named messages, `convert` also sets their secrets apart and writes them, and `show` decodes and
prints each one's fields.
"""

import sys
from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from midwire import Event, Message, Options, Pipeline, load_protocol
from midwire.capture import open_capture, write_capture
from tests.bench.harness import program
from tests.bench.report import Table, at_least
from tests.bench.suites.captures import timed

SAMPLES = Path(__file__).parents[3] / "captures"
OPEN = """
import sys
from midwire.api import open_capture
assert sum(1 for _ in open_capture(*sys.argv[1:3])) > int(sys.argv[3])
"""
# One of tshark's guesses takes a long TetriNET stream for a message that never ends, and then
# takes minutes. With this it is at its best.
WITHOUT_GUESSING = ("-o", "tcp.desegment_tcp_streams:FALSE")
FULL_SEGMENT = 1448


class Kind(NamedTuple):
    protocol: str
    count: int
    packets: Iterable
    """Of each: its connection, its sender and its bytes."""
    tshark_options: tuple = ()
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
        "TetriNET, a message a packet, tshark without desegmenting": Kind(
            "tetrinet", count, spread(said("tetrinet", count)), WITHOUT_GUESSING
        ),
        "Ribbon, a message a packet": Kind("ribbon", count, spread(said("ribbon", count))),
        "TetriNET, 20 messages a connection": Kind(
            "tetrinet", count, spread(said("tetrinet", count), 20)
        ),
        "TetriNET, short messages in full segments": Kind("tetrinet", count, full, (), "raw"),
        "TetriNET, a 60 kB message a segment": Kind("tetrinet", len(long), long),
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
    follow = [program("tshark"), "-r", pcap, "-q", "-z", "follow,tcp,raw,0", *kind.tshark_options]
    loop = [sys.executable, "-c", OPEN, pcap]
    given = pcap, "--protocol", kind.protocol
    jobs = {
        "tshark": lambda: bench.time(follow),
        "raw": lambda: bench.time([*loop, "raw", kind.count // 100]),
        "open": lambda: bench.time([*loop, kind.protocol, kind.count]),
        "convert": lambda: timed(bench, "convert", *given, f"{pcap}.jsonl", "--overwrite"),
        "show": lambda: timed(bench, "show", *given, lines=kind.count),
    }
    took = bench.interleave(jobs, lambda job: {"cpu": job().cpu_seconds}, bench.pick(5, 1))["cpu"]
    table.add(label, "s", took, ("tshark", "open"), None if kind.written_as else at_least(1))
    if kind.written_as:  # tshark does nothing for each of the fifty messages in a segment
        same_job = {name: took[name] for name in ("tshark", "raw")}
        table.add("the same, left uncut", "s", same_job, ("tshark", "raw"), at_least(1))


def run(bench):
    count = bench.pick(200_000, 30_000)
    title = f"CPU time to read a pcap of {count:,} messages ({count // 100:,} of 60 kB)"
    table = Table(title, ["tshark", "raw", "open", "convert", "show"])
    for label, kind in kinds(count).items():
        measure(bench, table, label, kind)
    yield table
