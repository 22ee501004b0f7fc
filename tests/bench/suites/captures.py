"""Recording, showing and converting: time beside the live log, and memory."""

from itertools import cycle, islice

from tests.bench.contest import side_by_side
from tests.bench.harness import MIDWIRE, BenchError
from tests.bench.proxies import midwire, running
from tests.bench.report import Table, at_most
from tests.bench.scripts import ribbon, tetrinet


def recording(bench, protocol, *options, **more):
    path = bench.scratch / f"{protocol}.jsonl"
    return path, midwire(protocol, "--record", path, "--overwrite", *options, **more)


def play(bench, script, contestant, messages, at_once=200):
    """A proxy's CPU time and peak memory after one client's stream of so many messages."""
    with running(bench, script, {"it": contestant}) as proxies:
        proxy = proxies["it"]
        steps = cycle(proxy.steps)
        with proxy.connect() as peer:
            for _ in range(messages // 2 // at_once):
                block, got = list(islice(steps, at_once)), []
                peer.sock.sendall(b"".join(step.frame for step in block))
                while len(got) < at_once:
                    got += peer.receive()
                peer.expect([step.expected for step in block], got)
                proxy.exchanged += at_once
            proxy.catch_up(peer)
        return proxy.process.cpu_seconds(), proxy.process.peak_memory()


def timed(bench, *arguments, lines=0):
    took = bench.time([MIDWIRE, *arguments])
    with took.stdout.open("rb") as output:
        if sum(1 for _ in output) < lines:
            raise BenchError(f"midwire {arguments[0]} printed fewer than {lines:,} lines")
    took.stdout.unlink()
    return took


def memory(bench, script, counts):
    peaks = {}
    for count in counts:
        (path, recorder), column = recording(bench, "tetrinet"), f"{count:,} messages"
        pcap, again = path.with_suffix(".pcapng"), path.with_name("again.jsonl")
        peaks.setdefault("run --record", {})[column] = play(bench, script, recorder, count)[1]
        for label, arguments in {
            "show": ("show", path),
            "convert to pcapng": ("convert", path, pcap, "--overwrite"),
            "convert from pcapng": ("convert", pcap, again, "--overwrite"),
        }.items():
            peaks.setdefault(label, {})[column] = timed(bench, *arguments).peak_memory
    table = Table("Captures: peak memory", columns := list(peaks["show"]))
    for label, values in peaks.items():
        table.add(label, "MiB", values, (columns[1], columns[0]), at_most(1.1))
    return table


def showing(bench, protocol, script, count):
    path, recorder = recording(bench, protocol, "--quiet")
    play(bench, script, recorder, count, at_once=1)
    jobs = {
        "show": lambda: timed(bench, "show", path, lines=count).cpu_seconds,
        "live log": lambda: play(bench, script, midwire(protocol), count)[0],
    }
    took = bench.interleave(jobs, lambda job: {"cpu": job()}, bench.pick(3, 1))["cpu"]
    table = Table(f"Captures: CPU time for {count:,} {protocol} messages", list(jobs))
    table.add("`show`, beside the live log", "s", took, tuple(jobs), at_most(1.5))
    return table


def run(bench):
    scripts = {"tetrinet": tetrinet.script(), "ribbon": ribbon.script()}
    for protocol, script in scripts.items():
        pair = {"recording": recording(bench, protocol)[1], "not recording": midwire(protocol)}
        yield side_by_side(bench, f"Captures: recording {protocol}", script, pair, at_most(1.15))
        yield showing(bench, protocol, script, bench.pick(100_000, 50_000))
    yield memory(bench, scripts["tetrinet"], bench.pick((100_000, 1_000_000), (10_000, 100_000)))
