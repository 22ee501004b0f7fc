"""The measures of a running proxy. Each returns `{figure: number}`, for `Bench.interleave`."""

import select
import statistics
from collections import deque
from contextlib import ExitStack
from itertools import cycle, islice
from time import perf_counter

from tests.bench.harness import PATIENCE
from tests.bench.proxies import Proxy
from tests.bench.traffic import READ_SIZE, Peer, Step

BLOCKS_IN_FLIGHT = 3  # enough to keep the proxy busy, and too few to fill the socket buffers


def p99(values) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[98]


def round_trip(proxy: Proxy, seconds: float) -> dict[str, float]:
    """One client, one message at a time. Times are in microseconds."""
    times = []
    with proxy.connect() as peer:
        cpu_before = proxy.process.cpu_seconds()
        steps = cycle(proxy.steps)
        end = perf_counter() + seconds
        while (start := perf_counter()) < end or len(times) < 5:
            peer.ask(next(steps))
            times.append((perf_counter() - start) * 1e6)
        proxy.exchanged += len(times)
        proxy.catch_up(peer)
    figures = {"median": statistics.median(times), "p99": p99(times)}
    if not proxy.contestant.forks:
        figures["cpu"] = (proxy.process.cpu_seconds() - cpu_before) / len(times) * 1e6
    return figures


def many_clients(proxy: Proxy, seconds: float, clients: int = 200) -> dict[str, float]:
    """Each client sends its next message when the last one is answered."""
    with ExitStack() as stack, select.epoll() as poller:
        peers = [stack.enter_context(proxy.connect()) for _ in range(clients)]
        proxy.catch_up(peers[0])
        steps, waiting, before = cycle(proxy.steps), {}, proxy.exchanged

        def send(peer: Peer) -> None:
            step = next(steps)
            peer.sock.sendall(step.frame)
            waiting[peer.sock.fileno()] = peer, step

        start = perf_counter()
        for peer in peers:
            poller.register(peer.sock, select.EPOLLIN)
            send(peer)
        while waiting:
            if not (ready := poller.poll(PATIENCE)):
                raise proxy.process.failure(f"{len(waiting)} clients got no reply")
            go_on = perf_counter() < start + seconds
            for descriptor, _ in ready:
                peer, step = waiting[descriptor]
                if payloads := peer.receive():
                    peer.expect([step.expected], payloads)
                    proxy.exchanged += 1
                    del waiting[descriptor]
                    if go_on:
                        send(peer)
        proxy.catch_up(peers[0])
        return {"clients": 2 * (proxy.exchanged - before) / (perf_counter() - start)}


def stream(proxy: Proxy, seconds: float) -> dict[str, float]:
    """One client that sends ahead of the replies. The clock stops when the log is complete."""
    with proxy.connect() as peer:
        before = proxy.exchanged
        start = saturate(proxy, peer, seconds)
        proxy.catch_up(peer)
        return {"stream": 2 * (proxy.exchanged - before) / (perf_counter() - start)}


def saturate(proxy: Proxy, peer: Peer, seconds: float) -> float:
    """Keep the proxy busy, check every reply, and return the time of the first write."""
    blocks, in_flight, got = cycle(_blocks(proxy.steps)), deque(), []
    start = perf_counter()
    while True:
        while len(in_flight) < BLOCKS_IN_FLIGHT and perf_counter() < start + seconds:
            frames, expected = next(blocks)
            peer.sock.sendall(frames)
            in_flight.append(expected)
        if not in_flight:
            return start
        expected = in_flight.popleft()
        while len(got) < len(expected):
            got += peer.receive()
        peer.expect(expected, got[: len(expected)])
        del got[: len(expected)]
        proxy.exchanged += len(expected)


def _blocks(steps: list[Step]) -> list[tuple[bytes, list[bytes]]]:
    """Join the steps into writes of about READ_SIZE bytes."""
    average = statistics.fmean(len(step.frame) for step in steps)
    count = max(1, int(READ_SIZE / average))
    source = cycle(steps)
    groups = [list(islice(source, count)) for _ in range(0, len(steps), count)]
    return [(b"".join(s.frame for s in group), [s.expected for s in group]) for group in groups]


def connections(proxy: Proxy, seconds: float) -> dict[str, float]:
    """Connect, get the greeting answered and close, one client after another."""
    count, start = 0, perf_counter()
    while perf_counter() < start + seconds:
        with proxy.connect():
            count += 1
    took = perf_counter() - start
    with proxy.connect() as peer:
        proxy.catch_up(peer)
    return {"connections": count / took}
