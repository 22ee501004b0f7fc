"""Recording, showing and converting: time beside the live log and tshark, and memory."""

from itertools import cycle, islice

from tests.bench.contest import side_by_side
from tests.bench.harness import MIDWIRE, BenchError, program
from tests.bench.proxies import midwire, running
from tests.bench.report import Table, at_least, at_most
from tests.bench.scripts import ribbon, tetrinet

AT_ONCE = 200  # exchanges in one write


def recording(bench, protocol, *options, **more):
    path = bench.scratch / f"{protocol}.jsonl"
    return path, midwire(protocol, "--record", path, "--overwrite", *options, **more)


def play(bench, script, contestant, messages):
    """A proxy's CPU time and peak memory after one client's stream of so many messages."""
    with running(bench, script, {"it": contestant}) as proxies:
        proxy = proxies["it"]
        steps = cycle(proxy.steps)
        with proxy.connect() as peer:
            for _ in range(messages // 2 // AT_ONCE):
                block, got = list(islice(steps, AT_ONCE)), []
                peer.sock.sendall(b"".join(step.frame for step in block))
                while len(got) < AT_ONCE:
                    got += peer.receive()
                peer.expect([step.expected for step in block], got)
                proxy.exchanged += AT_ONCE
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


def reading(bench, protocol, script, count):
    path, recorder = recording(bench, protocol, "--quiet")
    play(bench, script, recorder, count)
    pcap = path.with_suffix(".pcap")
    timed(bench, "convert", path, pcap, "--overwrite", "--reveal-secrets")
    follow = [program("tshark"), "-qr", pcap, "-z", "follow,tcp,raw,0", "-z", "follow,tcp,raw,1"]
    jobs = {
        "live": lambda: play(bench, script, midwire(protocol), count)[0],
        "show": lambda: timed(bench, "show", path, lines=count).cpu_seconds,
        "pcap": lambda: timed(bench, "show", pcap, lines=count).cpu_seconds,
        "convert": lambda: timed(bench, "convert", pcap, path, "--overwrite").cpu_seconds,
        "tshark": lambda: bench.time(follow).cpu_seconds,
    }
    took = bench.interleave(jobs, lambda job: {"cpu": job()}, bench.pick(3, 1))["cpu"]
    table = Table(f"Captures: CPU time for {count:,} {protocol} messages", ["midwire", "beside"])
    for label, ours, theirs, ratio, goal in (
        ("`show`, beside the live log", "show", "live", ("midwire", "beside"), at_most(1.5)),
        ("`show` of a pcap, beside tshark", "pcap", "tshark", ("beside", "midwire"), at_least(1)),
        ("`convert` of a pcap, beside tshark", "convert", "tshark", ("beside", "midwire"), None),
    ):
        table.add(label, "s", {"midwire": took[ours], "beside": took[theirs]}, ratio, goal)
    return table


def run(bench):
    scripts = {"tetrinet": tetrinet.script(), "ribbon": ribbon.script()}
    for protocol, script in scripts.items():
        pair = {"recording": recording(bench, protocol)[1], "not recording": midwire(protocol)}
        yield side_by_side(bench, f"Captures: recording {protocol}", script, pair, at_most(1.15))
        yield reading(bench, protocol, script, bench.pick(100_000, 50_000))
    yield memory(bench, scripts["tetrinet"], bench.pick((100_000, 1_000_000), (10_000, 100_000)))
