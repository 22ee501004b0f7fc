"""What each feature costs: on a round trip, on very large messages, and as a command."""

import sys
from dataclasses import replace

from tests.bench.contest import round_trips
from tests.bench.harness import MIB, MIDWIRE, ROOT
from tests.bench.proxies import Contestant, midwire, mitmproxy, running
from tests.bench.report import Table
from tests.bench.scripts import orders, ribbon, tetrinet
from tests.bench.traffic import Exchange
from tests.bench.wires import Delimited

PLUGIN = """
from midwire import on

seen = set()

@on("*")
{keyword} count_players(message):
    seen.add(message.fields.get("player"))
"""
API_PROGRAM = """
import signal, sys
from midwire.api import start_proxy

with start_proxy("tetrinet", listen=int(sys.argv[1]), to=("127.0.0.1", int(sys.argv[2]))) as proxy:
    proxy.add_rule("newgame", set={"starting_level": 10})
    signal.pause()
"""
NEARLY_A_MIB = MIB - 200


def options_on_a_round_trip(bench):
    def plugin(keyword):
        path = bench.scratch / f"{keyword.replace(' ', '_')}_plugin.py"
        path.write_text(PLUGIN.format(keyword=keyword))
        return "--plugin", path

    options = {
        "the log and one override": (),
        "the override alone, `--quiet`": ("--quiet",),
        "`--format json`": ("--format", "json"),
        "a `def` handler that reads every message": plugin("def"),
        "the same as `async def`": plugin("async def"),
    }
    contestants = {
        label: midwire("tetrinet", *tetrinet.OVERRIDE, *more, edits=True)
        for label, more in options.items()
    }
    contestants["`start_proxy` from Python, with the override"] = Contestant(
        lambda bench, script, *ports: [sys.executable, "-c", API_PROGRAM, *ports], edits=True
    )
    with running(bench, tetrinet.script(), contestants) as proxies:
        figures = round_trips(bench, proxies)
    columns = {"median": "median", "99th percentile": "p99", "proxy's CPU time": "cpu"}
    table = Table("What a feature costs on a TetriNET round trip", list(columns))
    for label in contestants:
        table.add(label, "µs", {head: figures[key][label] for head, key in columns.items()})
    return table


def large_messages(bench):
    chat = b"pline 1 " + b"x" * NEARLY_A_MIB
    order = orders.encode("ask", 1, items=[f"sku-{n:05}" for n in range(NEARLY_A_MIB // 12)])
    frames = [
        {"frame": n + 256, "type": "keydown", "data": {"key": "hardDrop", "subframe": 0.5}}
        for n in range(NEARLY_A_MIB // 60)
    ]
    data = {"listenID": "a" * 28, "frames": frames}
    replay = ribbon.packet({"id": 2, "command": "replay", "data": data})
    cases = {
        "`tetrinet`, one line of chat": ("tetrinet", "tetrinet", tetrinet.script(1), chat),
        "`lines`, a JSON list": ("lines", "orders", orders.script(Delimited(b"\n"), 1), order),
        f"`ribbon`, {len(frames):,} frames": ("ribbon", "ribbon", ribbon.script(length=1), replay),
    }
    table = Table(
        "Median round trip of 1 MiB messages, decoded and logged", ["midwire", "mitmproxy"]
    )
    for label, (protocol, addon, script, message) in cases.items():
        script = replace(script, exchanges=[Exchange(message, message)])
        rivals = {"midwire": midwire(protocol), "mitmproxy": mitmproxy(addon)}
        with running(bench, script, rivals) as proxies:
            medians = round_trips(bench, proxies, turns=bench.pick(3, 1))["median"]
        millis = {name: micros / 1000 for name, micros in medians.items()}
        table.add(label, "ms", millis, ("mitmproxy", "midwire"))
    return table


def commands(bench):
    replies = [each.reply + b"\xff" for each in tetrinet.script().exchanges]
    many = len(replies) * bench.pick(50, 5)
    one, stream = bench.scratch / "one.bin", bench.scratch / "stream.bin"
    one.write_bytes(replies[0])
    stream.write_bytes(b"".join(replies) * (many // len(replies)))
    decode = ["decode", "tetrinet", "--from", "server"]
    calls = {
        "`--help`": ["--help"],
        "`describe tetrinet`": ["describe", "tetrinet"],
        "`describe ribbon replay`": ["describe", "ribbon", "replay"],
        "`decode tetrinet`, one message": [*decode, one],
        f"`decode tetrinet`, {many:,} messages": [*decode, stream],
        "the same as JSON": [*decode, stream, "--format", "json"],
        "`check tetrinet`, the sample game": [
            "check",
            "tetrinet",
            ROOT / "captures/tetrinet.jsonl",
        ],
        "`check ribbon`, the sample game": ["check", "ribbon", ROOT / "captures/ribbon.jsonl"],
        "`demo tetrinet`": ["demo", "tetrinet"],
        "`demo ribbon`": ["demo", "ribbon"],
    }

    def cost(arguments):
        took = bench.time([MIDWIRE, *arguments])
        return {
            "seconds": took.seconds,
            "CPU seconds": took.cpu_seconds,
            "peak MiB": took.peak_memory,
        }

    figures = bench.interleave(calls, cost, bench.pick(3, 1))
    table = Table("Commands, from start to exit", list(figures))
    for label in calls:
        table.add(label, "", {head: values[label] for head, values in figures.items()})
    return table


def run(bench):
    yield options_on_a_round_trip(bench)
    yield large_messages(bench)
    yield commands(bench)
