"""Cutting, naming and decoding with a grammar, against Construct's own parse of the same bytes."""

import random
import runpy
import sys
from time import process_time

import construct as c

from midwire import Pipeline
from midwire.grammar import LengthPrefix, define
from midwire.transports import Framer
from tests.bench import snapshots
from tests.bench.harness import MIDWIRE, ROOT, BenchError
from tests.bench.report import Table, at_least, at_most

DNS_RESPONSE = (
    "1234858000010002000000000467616d6504746573740000010001"
    "c00c000100010000003c0004c0000201c00c000100010000003c0004c0000202"
)
BATCH_BYTES = 1 << 12


def example(name):
    return runpy.run_path(str(ROOT / "docs/examples" / f"{name}.py"))


def jobs():
    """A label, the protocol, the construct that parses the same bytes, and one message."""
    game, mqtt, dns = example("mygame"), example("mqtt"), example("dns")
    framed = c.Prefixed(c.Int16ub, game["Packet"])
    scores = {"table": [{"player": n, "points": n} for n in range(200)]}
    for label, name, body in [
        ("`move`, three numbers", "move", {"x": 1, "y": 2, "running": True}),
        ("`chat`, one string", "chat", {"text": "good game, everyone"}),
        ("`scores`, 200 records", "scores", scores),
    ]:
        yield label, game["protocol"], framed, framed.build({"type": name, "body": body})
        bare = game["Packet"].build({"type": name, "body": body})
        yield f"{label}, cut by the grammar", define(game["Packet"]), game["Packet"], bare
    ways = [c.Const(letter) + game["Score"] for letter in (b"A", b"B", b"C")]
    yield "the second of three in a `Select`", define(ways), c.Select(*ways), b"B\1\0\0\0\2"
    publish = b"\x30\x0e\x00\x06lightson, 80"
    yield "MQTT `publish`", define(mqtt["Packet"]), mqtt["Packet"], publish
    yield "DNS response", dns["protocol"], dns["Message"], bytes.fromhex(DNS_RESPONSE)
    samples = c.Struct("samples" / c.GreedyRange(c.Int16ub))
    framed = c.Prefixed(c.Int32ub, samples)
    large = framed.build({"samples": [7] * 50_000})
    yield "50,000 integers", define(samples, framing=LengthPrefix(c.Int32ub)), framed, large


def microseconds(work, count, seconds):
    start, done = process_time(), 0
    while (spent := process_time() - start) < seconds:
        work()
        done += count
    return {"time": spent / done * 1e6}


def compare(bench, protocol, construct, message):
    messages = [message] * max(1, BATCH_BYTES // len(message))
    connection = Pipeline(protocol).new_connection()
    framer, stream = Framer(connection.codec.framing("server"), 1 << 20), b"".join(messages)
    datagrams = [("binary", data) for data in messages]

    def midwire():
        for kind, data in datagrams if protocol.transport == "datagram" else framer.feed(stream):
            if data != message or not connection.read("server", kind, data, 0).view:
                raise BenchError(f"{protocol.name} did not decode {message[:20]!r}")

    def parse():
        for data in messages:
            construct.parse(data)

    def measure(work):
        return microseconds(work, len(messages), bench.seconds / 10)

    return bench.interleave({"midwire": midwire, "Construct": parse}, measure, 5)["time"]


def decode_to_json(bench):
    rng, rounds = random.Random(1), bench.pick(5000, 1000)
    stream = bench.scratch / "snapshots.bin"
    stream.write_bytes(b"".join(snapshots.traffic(rng) for _ in range(rounds)))
    script = [sys.executable, snapshots.__file__]
    commands = {
        "midwire": [MIDWIRE, "decode", snapshots.__file__, stream, "--format", "json"],
        "parse": [*script, "parse", stream],
        "compile": [*script, "compile", stream],
    }

    def measure(command):
        took = bench.time(command)
        if took.stdout.read_text().count('"sequence": 7') != 4 * rounds:
            raise BenchError(f"{command} did not decode every message")
        return {"time": took.cpu_seconds}

    times = bench.interleave(commands, measure, 3)["time"]
    table = Table(f"`decode` to JSON: CPU time for {4 * rounds:,} messages", list(commands))
    table.add("against `parse`", "s", times, ("parse", "midwire"), at_least(4))
    table.add("against `compile()`", "s", times, ("compile", "midwire"), at_least(2))
    return table


def run(bench):
    yield decode_to_json(bench)
    title = "Construct grammars: CPU time to cut, name and decode a message, against `parse` alone"
    table = Table(title, ["midwire", "Construct"])
    for label, *job in jobs():
        table.add(label, "µs", compare(bench, *job), ("midwire", "Construct"), at_most(1.3))
    yield table
