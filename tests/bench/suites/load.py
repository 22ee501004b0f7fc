"""Many connections at once, and what a flooding client does to a quiet one."""

import multiprocessing
import time
from contextlib import ExitStack
from itertools import cycle

from tests.bench import measures
from tests.bench.proxies import midwire, running
from tests.bench.report import Table, at_most
from tests.bench.scripts import ribbon, tetrinet

PAUSE = 0.002  # seconds between the quiet client's messages


def crowd(proxy, count):
    """Hold `count` connections open, and have each of them served again at the end."""
    before, start = proxy.process.memory(), time.perf_counter()
    with ExitStack() as stack:
        peers = [stack.enter_context(proxy.connect()) for _ in range(count)]
        opened = time.perf_counter() - start
        for peer, step in zip(peers, cycle(proxy.steps)):
            peer.ask(step)
        proxy.exchanged += count
        proxy.catch_up(peers[0])
        memory = proxy.process.memory()
    return {"opened": opened, "memory": memory, "each": (memory - before) * 1024 / count}


def quiet_p99(proxy, peer, goes_on):
    times, steps = [], cycle(proxy.steps)
    while goes_on() or len(times) < 2:
        start = time.perf_counter()
        peer.ask(next(steps))
        times.append((time.perf_counter() - start) * 1000)
        time.sleep(PAUSE)
    proxy.exchanged += len(times)
    return measures.p99(times)


def flood(proxy, seconds):
    fork = multiprocessing.get_context("fork")
    flooded = fork.Value("q")

    def flooder():
        proxy.exchanged = 0
        with proxy.connect() as peer:
            measures.saturate(proxy, peer, seconds)
        flooded.value = proxy.exchanged

    with proxy.connect() as peer:
        end = time.monotonic() + seconds
        alone = quiet_p99(proxy, peer, lambda: time.monotonic() < end)
        child = fork.Process(target=flooder)
        child.start()
        beside = quiet_p99(proxy, peer, child.is_alive)
        if child.exitcode:
            raise proxy.process.failure("the flooding client failed")
        proxy.exchanged += flooded.value
        proxy.catch_up(peer)
    return {"alone": alone, "beside": beside, "added": beside - alone}


def run(bench):
    count = bench.pick(5000, 500)
    jobs = {
        "TetriNET": (tetrinet.script(), midwire("tetrinet", *tetrinet.OVERRIDE, edits=True)),
        "Ribbon": (
            ribbon.script(),
            midwire("ribbon", "--set", ribbon.OVERRIDES["garbage"], edits=True),
        ),
    }
    with ExitStack() as stack:
        proxies = {}
        for name, (script, job) in jobs.items():
            proxies |= stack.enter_context(running(bench, script, {name: job}))
        crowds = bench.interleave(proxies, lambda proxy: crowd(proxy, count), repeats=1)
        floods = bench.interleave(proxies, lambda proxy: flood(proxy, bench.seconds * 3), repeats=3)

    table = Table("Under load, with the log and one override", list(jobs))
    table.add(f"opening {count:,} connections", "s", crowds["opened"])
    table.add("memory with all of them open", "MiB", crowds["memory"])
    table.add("memory for each", "KiB", crowds["each"])
    table.add("a quiet client's 99th percentile, alone", "ms", floods["alone"])
    table.add("the same, beside a flooding client", "ms", floods["beside"])
    table.add("added by the flood", "ms", floods["added"], goal=at_most(5))
    yield table
