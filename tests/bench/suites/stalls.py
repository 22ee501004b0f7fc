"""The longest that one message of 1 MiB holds up another connection."""

import dataclasses
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.bench.harness import MIB
from tests.bench.proxies import midwire, running
from tests.bench.report import Table, at_most
from tests.bench.scripts import orders, ribbon, shop, tetrinet, world
from tests.bench.traffic import LAST_WORD, Exchange, Script
from tests.bench.wires import Delimited

PAUSE = 0.002  # seconds between the quiet client's messages
TEXT = shop.text(MIB // 44)["text"]


def with_reply(script, request, reply, edited):
    return dataclasses.replace(script, exchanges=[Exchange(request, reply, edited)])


def tetrinet_jobs():
    model = dataclasses.replace(tetrinet.script(0), logged=r" (f|lvl|pline\w*|login|playernum) ")
    replies = {
        "text": ("plineact.player", f"plineact %d {TEXT}"),
        "small records": ("f.player", "f %d " + '"3456789:' * (MIB // 9)),
    }
    for label, (field, reply) in replies.items():
        versions = [(reply % player).encode() for player in (2, 3)]
        script = with_reply(model, b"lvl 1 1", *versions)
        yield f"TetriNET, {label}", script, ["tetrinet"], f"server:{field}=3"


def format_jobs():
    contents = {"text": shop.text, "small records": shop.rows, "deep values": shop.trees}
    for label, fill in contents.items():
        script = shop.large_script("json", fill)
        lines = dataclasses.replace(orders.script(Delimited(b"\n"), 0), exchanges=script.exchanges)
        yield f"`lines`, {label}", lines, ["lines"], "quote.price=10"
    for format in ("json", "msgpack", "cbor", "protobuf"):
        words = [format, "--framing", "u32be"]
        if format == "protobuf":
            words += ["--proto", shop.SCHEMA]
        for label, fill in contents.items():
            yield f"`{format}`, {label}", shop.large_script(format, fill), words, "quote.price=10"


def ribbon_jobs():
    def replay(provisioned, **more):
        data = {"listenID": "a" * 28, "frames": [], "provisioned": provisioned} | more
        return ribbon.packet({"id": 2, "command": "replay", "data": data})

    key = {"type": "keydown", "data": {"key": "moveLeft", "subframe": 0.5}}
    contents = {
        "text": {"listenID": TEXT},
        "small records": {"frames": [{"frame": n, **key} for n in range(MIB // 60)]},
        "deep values": shop.trees(MIB // 200),
    }
    for label, more in contents.items():
        script = with_reply(
            ribbon.script(length=0), replay(1), replay(30, **more), replay(0, **more)
        )
        yield f"Ribbon, {label}", script, ["ribbon"], "server:replay.data.provisioned=0"


def grammar_jobs():
    small = partial(world.encode, 10)
    farewell = Exchange(small("bye"), small(LAST_WORD))
    model = Script(shop.Prefixed(b""), Exchange(small("hi"), small("hi")), [], farewell, " world ")
    for label, more in {"text": {"text": TEXT}, "small records": {"units": MIB // 14}}.items():
        script = with_reply(model, small("ask"), world.encode(9, **more), world.encode(10, **more))
        yield f"a user's grammar, {label}", script, [world.__file__], "server:world.tick=10"


def jobs():
    """A label, a script whose one exchange is large, midwire's arguments, and an override."""
    for group in (tetrinet_jobs, format_jobs, ribbon_jobs, grammar_jobs):
        yield from group()


def longest_wait(proxy, clock=time.perf_counter):
    """Of a quiet client, from when another asks for the large message until that is logged."""
    greeting = proxy.script.step(proxy.script.greeting, proxy.contestant.edits)
    waits, large = [], proxy.steps[0]

    def exchange(peer):
        peer.ask(large)
        proxy.catch_up(peer)

    with proxy.connect() as quiet, proxy.connect() as loud, ThreadPoolExecutor() as pool:
        done = pool.submit(exchange, loud)
        while not done.done():
            start = clock()
            time.sleep(PAUSE)
            quiet.ask(greeting)
            waits.append(clock() - start)
        done.result()
    proxy.exchanged += 1 + len(waits)
    return {"wait": max(waits, default=0) * 1000}


def run(bench):
    title = "The longest that one message of 1 MiB holds up another connection"
    table = Table(title, ["logged", "logged and edited"])
    for label, script, words, override in jobs():
        contestants = {
            "logged": midwire(*words),
            "logged and edited": midwire(*words, "--set", override, edits=True),
        }
        with running(bench, script, contestants) as proxies:
            waits = bench.interleave(proxies, longest_wait, bench.pick(3, 1))["wait"]
        table.add(label, "ms", waits, goal=at_most(100))
    yield table
