"""`migrate` keeps the client on the proxy, and takes the proxy to the new server."""

import json
import re

import pytest
from websockets.exceptions import InvalidStatus

from tests.interop.namespace import Namespace
from tests.support import ribbon as r
from tests.support.command import MIDWIRE, Running


@pytest.fixture
def other():
    with r.Upstream() as server:
        yield server


def endpoint_in(packet):
    strict = r.Strict()
    strict.take(packet)
    [message] = [*strict.handled, *strict.held.values()]
    return message["data"]["endpoint"]


def test_the_client_reaches_the_new_server_from_every_envelope(cli, upstream, other):
    proxy = cli.proxy("ribbon", f"ws://127.0.0.1:{upstream.port}/first?key=1", "-v")
    forms = [
        r.extracted,
        lambda message: r.batch(r.PONG, r.batch(r.standard(message))),
        lambda message: r.buffer(r.doubled(message)),
        lambda message: r.standard(r.hello(message)),
        lambda message: r.standard(r.hello(r.untagged(message))),
    ]
    links = [upstream.meet(proxy) for _ in forms]
    urls = []
    for number, (link, form) in enumerate(zip(links, forms, strict=True)):
        endpoint = f"ws://127.0.0.1:{other.port}/worker{number}?pass=hunter-two"
        urls.append(endpoint_in(link.carry("server", form(r.migrate(1, endpoint)))))
    for number, url in reversed(list(enumerate(urls))):
        assert url.startswith(f"ws://127.0.0.1:{proxy.port}/")
        assert other.meet_at(url).server.request.path == f"/worker{number}?pass=hunter-two"
    assert upstream.meet(proxy).server.request.path == "/first?key=1"
    assert "hunter" not in proxy.stop().stdout.text + proxy.stderr.text


def test_the_count_carries_across_two_migrations(start, upstream, other):
    _, link = start("--drop", "chat[data=drop]")
    link.carry("server", r.standard(r.hello()))
    peers, counts = {"client": r.Strict(), "server": r.Strict()}, {"client": 0, "server": 0}

    def say(sender, message):
        counts[sender] += 1
        for packet in link.flush(sender, r.extracted(message | {"id": counts[sender]})):
            peers[sender].take(packet)

    for place in other, upstream, None:
        for sender in peers:
            say(sender, r.chat(0, "drop"))
            say(sender, r.chat(0, "kept"))
        if place:
            say("server", r.migrate(0, f"ws://127.0.0.1:{place.port}"))
            link.close()
            link = place.meet_at(peers["server"].handled[-1]["data"]["endpoint"])
            assert link.server.request.path == "/"
            link.carry("client", r.standard(r.resume()))
    assert peers["client"].texts == peers["server"].texts == ["kept"] * 3


def test_only_a_server_names_an_endpoint(start, upstream, other):
    proxy, link = start()
    claimed = r.standard(r.migrate(1, f"ws://127.0.0.1:{other.port}/"))
    assert link.carry("client", claimed) == claimed
    with pytest.raises(InvalidStatus, match="404"):
        upstream.meet(proxy, "/midwire/0123456789abcdef")
    nonsense = r.standard(r.migrate(1, "not a URL"))
    assert link.carry("server", nonsense) == nonsense
    proxy.stderr.wait_for("names no ws:// or wss:// address")


@pytest.mark.parametrize(
    "damaged",
    [
        lambda message: r.standard(message) + b"\0",
        lambda message: r.extracted(message)[:-2],
        lambda message: r.batch(r.PONG, r.standard(message)[:-2]),
        lambda message: r.standard(r.hello(r.untagged(message) + b"\0")),
        lambda message: json.dumps(message)[:-1],
    ],
)
def test_a_damaged_migrate_is_rewritten(start, other, damaged):
    proxy, link = start()
    arrived = link.carry("server", damaged(r.migrate(1, f"ws://127.0.0.1:{other.port}/x")))
    url = re.search(rf"ws://127.0.0.1:{proxy.port}/midwire/\w{{16}}", str(arrived))[0]
    assert arrived == damaged(r.migrate(1, url))
    assert other.meet_at(url).server.request.path == "/x"


@pytest.mark.parametrize(
    "damaged",
    [
        lambda message: r.batch(r.standard(message)) + b"\0",
        lambda message: r.standard(r.hello(message)) + b"\0",
        lambda message: r.buffer(r.standard(message)) + b"\0",
        lambda message: r.standard(message)[:40],
        lambda message: b"\1" + r.untagged(message),
    ],
)
def test_a_migrate_that_cannot_be_rewritten_is_warned_of(start, damaged):
    proxy, link = start()
    packet = damaged(r.migrate(1, "ws://127.0.0.1:9/elsewhere"))
    assert link.carry("server", packet) == packet
    proxy.stderr.wait_for("leaves the proxy")


def test_a_bare_path_stays_on_the_same_host(cli, upstream):
    proxy = cli.proxy("ribbon", f"ws://127.0.0.1:{upstream.port}/first")
    path = endpoint_in(upstream.meet(proxy).carry("server", r.standard(r.migrate(1, "/second"))))
    assert upstream.meet(proxy, path).server.request.path == "/second"


def test_fuzzing_does_not_follow_a_migrate_off_loopback():
    with Namespace() as network:
        network.run("ip", "address", "add", "192.0.2.1/32", "dev", "lo")
        with r.Upstream(network) as upstream:
            addresses = ["--listen", "9000", "--to", f"127.0.0.1:{upstream.port}"]
            command = [*network.prefix, MIDWIRE, "run", "ribbon", *addresses, "--fuzz", "chat"]
            proxy = Running(command)
            upstream.callback(proxy.process.wait)
            upstream.callback(proxy.process.kill)
            proxy.stderr.wait_for("listening on")
            link = upstream.meet_at("ws://127.0.0.1:9000/")
            away = r.migrate(1, f"ws://192.0.2.1:{upstream.port}/")
            with pytest.raises(InvalidStatus, match="502"):
                upstream.meet_at(endpoint_in(link.carry("server", r.standard(away))))
            proxy.stderr.wait_for("192.0.2.1.* is not a loopback address")
