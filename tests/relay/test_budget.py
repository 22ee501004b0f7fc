"""The bound on what all connections buffer together, made small."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from midwire.api import start_proxy
from midwire.relay import budget, group
from tests.support.command import PATIENCE

MIB = 1 << 20


@pytest.fixture
def crowd(peers, monkeypatch):
    monkeypatch.setattr(budget, "TOTAL_BYTES", MIB)
    server = peers.server()
    with start_proxy("lines", server.port) as proxy:
        yield proxy, lambda count: [server.meet(proxy) for _ in range(count)]


def test_messages_that_together_pass_the_bound_all_arrive(crowd):
    _, meet = crowd
    pairs, line = meet(group.CROWD), b"x" * MIB + b"\n"
    for client, _ in pairs:
        client.send_meanwhile(line * 2)
    with ThreadPoolExecutor(len(pairs)) as pool:
        received = pool.map(lambda pair: pair[1].read(2 * len(line)), pairs)
        assert all(each == line * 2 for each in received)


def test_those_that_never_finish_are_held_to_the_bound_and_starve_nobody(crowd, monkeypatch):
    monkeypatch.setattr(budget, "_OVERDRAFT_SECONDS", 0.3)
    proxy, meet = crowd
    (quiet, quiet_upstream), *hogs = meet(3)
    for client, _ in hogs:
        client.send_meanwhile(b"x" * 3 * MIB)
    quiet.send(b"small\n")
    quiet_upstream.expect(b"small\n")
    lost = proxy.wait_for(where=lambda message: message.undelivered, timeout=PATIENCE)
    assert lost.undelivered == "all connections together hold 1 MiB"
    assert len(lost.data) == 3 * MIB
