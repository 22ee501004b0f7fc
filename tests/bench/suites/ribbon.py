"""Ribbon against mitmproxy: the standard job, then size, edits and TLS one at a time."""

from itertools import product

from tests.bench.contest import against_mitmproxy, round_trips
from tests.bench.proxies import midwire, mitmproxy, running
from tests.bench.report import Table, at_least
from tests.bench.scripts.ribbon import OVERRIDES, keys, script, snapshot
from tests.bench.traffic import Certificates

GOALS = {
    "median": at_least(3),
    "clients": at_least(3),
    "stream": at_least(6),
    "connections": at_least(2),
    "start": at_least(2),
    "memory": at_least(2),
}
SIZES = {"small": keys, "3 KB `full`": snapshot}


def rivals(override):
    if override is None:
        return {"midwire": midwire("ribbon"), "mitmproxy": mitmproxy("ribbon")}
    return {
        "midwire": midwire("ribbon", "--set", OVERRIDES[override], edits=True),
        "mitmproxy": mitmproxy("ribbon", "--set", f"override={override}", edits=True),
    }


def run(bench):
    title = "Ribbon: decode and log every message, cancel incoming garbage"
    yield against_mitmproxy(bench, title, script(), rivals("garbage"), GOALS)

    table = Table("Ribbon: median round trip by size, edit and TLS", ["midwire", "mitmproxy"])
    cases = list(product([None, Certificates(bench.scratch)], SIZES, [None, "frame"]))
    for tls, size, override in bench.pick(cases, cases[-1:]):
        match = script(SIZES[size], override, tls, length=100)
        with running(bench, match, rivals(override)) as proxies:
            medians = round_trips(bench, proxies)["median"]
        label = size + (", every reply edited" if override else "") + (", TLS" if tls else "")
        table.add(label, "µs", medians, ("mitmproxy", "midwire"), at_least(3))
    yield table
