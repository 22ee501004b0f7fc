"""The standard tables: midwire against a rival on one script."""

from collections.abc import Mapping
from functools import partial

from tests.bench import measures
from tests.bench.harness import Bench
from tests.bench.proxies import Contestant, Proxy, running
from tests.bench.report import Goal, Table
from tests.bench.traffic import Script

# figure: label, unit, whether less is better
FIGURES = {
    "median": ("round trip, median", "µs", True),
    "p99": ("round trip, 99th percentile", "µs", True),
    "cpu": ("proxy's CPU time for a round trip", "µs", True),
    "clients": ("messages a second, 200 clients", "", False),
    "stream": ("messages a second, one saturated stream", "", False),
    "connections": ("connections a second", "", False),
    "start": ("start-up, to the first reply", "ms", True),
    "memory": ("peak memory", "MiB", True),
}
THROUGHPUT = {
    "clients": measures.many_clients,
    "stream": measures.stream,
    "connections": measures.connections,
}


def against_mitmproxy(
    bench: Bench,
    title: str,
    script: Script,
    contestants: Mapping[str, Contestant],
    goals: Mapping[str, Goal | None],
) -> Table:
    """Round trips, and the figures that `goals` names. A ratio above 1 is in midwire's favour."""
    with running(bench, script, contestants) as proxies:
        figures = round_trips(bench, proxies)
        for figure, measure in THROUGHPUT.items():
            if figure in goals:
                figures |= bench.interleave(proxies, partial(measure, seconds=bench.seconds))
        if "memory" in goals:
            figures["memory"] = {
                name: proxy.process.peak_memory()
                for name, proxy in proxies.items()
                if not proxy.contestant.forks
            }

    def start_up(contestant):
        with running(bench, script, {"it": contestant}) as proxies:
            return {"start": proxies["it"].start_up * 1000}

    if "start" in goals:
        figures |= bench.interleave(contestants, start_up, bench.pick(5, 1))

    table = Table(title, list(contestants))
    for figure, (label, unit, less_is_better) in FIGURES.items():
        if figure in figures:
            ratio = ("mitmproxy", "midwire") if less_is_better else ("midwire", "mitmproxy")
            table.add(label, unit, figures[figure], ratio, goals.get(figure))
    return table


def side_by_side(
    bench: Bench, title: str, script: Script, pair: Mapping[str, Contestant], goal: Goal
) -> Table:
    """Round trips of two contestants. The ratio is the first one's time over the second's."""
    with running(bench, script, pair) as proxies:
        figures = round_trips(bench, proxies)
    table = Table(title, list(pair))
    for figure, values in figures.items():
        if len(values) == len(pair):
            label, unit, _ = FIGURES[figure]
            table.add(label, unit, values, tuple(pair), goal if figure == "median" else None)
    return table


def round_trips(bench: Bench, proxies: Mapping[str, Proxy], turns: int | None = None):
    """Many short turns, as a machine's speed drifts from one second to the next."""
    measure = partial(measures.round_trip, seconds=bench.seconds / 6)
    return bench.interleave(proxies, measure, turns or bench.repeats * 3)
