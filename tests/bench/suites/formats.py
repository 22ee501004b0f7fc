"""Each format, against mitmproxy with an addon on the same libraries."""

from midwire.grammar.protobuf.compiling import compile_proto
from tests.bench.contest import round_trips
from tests.bench.proxies import midwire, mitmproxy, running
from tests.bench.report import Table, at_least
from tests.bench.scripts import shop, socketio

RATIO = ("mitmproxy", "midwire")


def rivals(format, descriptors):
    options = ["--framing", "u32be", "--set"]
    options.append("quote.args[0]=10" if format == "words" else "quote.price=10")
    if format == "protobuf":
        options += ["--proto", shop.SCHEMA]
    settings = ["--set", f"shop_format={format}", "--set", f"shop_schema={descriptors}"]
    return {
        "midwire": midwire(format, *options, edits=True),
        "mitmproxy": mitmproxy("shop", *settings, edits=True),
    }


def socketio_rivals():
    return {
        "midwire": midwire("socketio", "--set", "quote.args[0].price=10", edits=True),
        "mitmproxy": mitmproxy("socketio_shop", edits=True),
    }


def add_rows(table, bench, name, scripts, contestants):
    """`scripts` are the usual conversation, and the two with a large message."""
    turns = bench.pick(3, 1)
    jobs = [
        ("round trip", 3, None),
        ("1 MiB of text", 1, turns),
        ("1 MiB of small records", 1, turns),
    ]
    for (label, goal, turns), script in zip(jobs, scripts, strict=True):
        with running(bench, script, contestants) as proxies:
            medians = round_trips(bench, proxies, turns)["median"]
        table.add(f"`{name}`, {label}", "µs", medians, RATIO, at_least(goal))


def run(bench):
    descriptors = bench.scratch / "shop.pb"
    descriptors.write_bytes(compile_proto(shop.SCHEMA))
    title = "Formats: decode and log every message, override one field"
    table = Table(title, ["midwire", "mitmproxy"])
    for format in shop.ENCODERS:
        large = [shop.large_script(format, each) for each in (shop.text, shop.rows)]
        add_rows(table, bench, format, [shop.script(format), *large], rivals(format, descriptors))
    large = [socketio.large_script(each) for each in (shop.text, shop.rows)]
    add_rows(table, bench, "socketio", [socketio.script(), *large], socketio_rivals())
    yield table
