"""Each format behind a length, against mitmproxy with an addon on the same libraries."""

from midwire.grammar.protobuf.compiling import compile_proto
from tests.bench.contest import round_trips
from tests.bench.proxies import midwire, mitmproxy, running
from tests.bench.report import Table, at_least
from tests.bench.scripts import shop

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


def run(bench):
    descriptors = bench.scratch / "shop.pb"
    descriptors.write_bytes(compile_proto(shop.SCHEMA))
    title = "Formats behind a length: decode and log every message, override one field"
    table = Table(title, ["midwire", "mitmproxy"])
    for format in shop.ENCODERS:
        jobs = {
            "round trip": (shop.script(format), 3, None),
            "1 MiB of text": (shop.large_script(format, shop.text), 1, bench.pick(3, 1)),
            "1 MiB of small records": (shop.large_script(format, shop.rows), 1, bench.pick(3, 1)),
        }
        for label, (script, goal, turns) in jobs.items():
            with running(bench, script, rivals(format, descriptors)) as proxies:
                medians = round_trips(bench, proxies, turns)["median"]
            table.add(f"`{format}`, {label}", "µs", medians, RATIO, at_least(goal))
    yield table
