"""A long run of rough traffic through one midwire: `python -m tests.bench.soak [--seconds N]`.

Clients come and go, reset and stop reading, while the rules and a plugin are saved over and over
and everything is logged and recorded. They take turns at every layer of soak_layers.py. The server
echoes, so each client can check its own bytes.
"""

import random
import re
import tempfile
import zlib
from collections import Counter
from pathlib import Path

import click
import trio

from midwire import Message
from midwire.capture import open_capture
from tests.bench.harness import MIB, MIDWIRE, PATIENCE, BenchError, Process
from tests.bench.report import MISSED, Table, at_least, at_most
from tests.bench.scripts.tetrinet import script
from tests.bench.soak_layers import END, GREETING, ZIP, Layers, arrange_reset
from tests.bench.traffic import Certificates

ROUNDS = 10  # each ends with no client left, and the proxy's vital signs are taken
MESSAGES = [each.request + END for each in script().exchanges if not each.edited]
LONG_LINE = b"pline 1 " + b"x" * 16_000 + END

RULES = '[[rule]]\nmatch = "pline[text=never{version}]"\ndrop = true\n'
PLUGIN = """
import trio
from midwire import on
from midwire.grammar import Zlib

@on("f")
def look(message):
    assert message.fields["player"] == 1

@on("lvl")
async def dawdle(message):
    await trio.lowlevel.checkpoint()

@on("gmsg[text=zip]")
def compress(message):
    message.connection.add_transform(message.sender, Zlib())

@on("plineact", sender="client")
def report(message):
    message.fields["text"] = f"{version} {{trio.lowlevel.current_statistics().tasks_living}}"
"""


class Soak:
    def __init__(self, folder):
        self.rules, self.plugin = folder / "rules.toml", folder / "plugin.py"
        self.capture = folder / "capture.jsonl"
        self.layers = Layers(Certificates(folder), folder / "socket")
        self.counts = Counter()
        self.checksums = Counter()  # of the connections that ran to their end
        self.rng = random.Random(1)
        self.save()

    def save(self):
        self.counts["saves"] += 1
        self.rules.write_text(RULES.format(version=self.counts["saves"]))
        self.plugin.write_text(PLUGIN.format(version=self.counts["saves"]))

    def chatter(self, most):
        """A game's bytes, cut into writes with no regard for messages."""
        data = b"".join(self.rng.choices(MESSAGES, k=self.rng.randint(1, most)))
        size = self.rng.randint(1, 400) + len(data) // 100
        return [data[at : at + size] for at in range(0, len(data), size)]

    async def converse(self, kind, writes, pace=0.0, stall=0.0):
        """Each kind of conversation goes through the layers in turn."""
        self.counts[kind] += 1
        layer = Layers.names[self.counts[kind] % len(Layers.names)]
        sent, received = b"".join(writes), bytearray()

        async def write():
            for data in writes:
                await stream.send_all(data)
                await trio.sleep(pace)
            if kind == "reset":
                nursery.cancel_scope.cancel()
            elif isinstance(stream, trio.SocketStream):
                await stream.send_eof()

        with trio.fail_after(PATIENCE):
            stream = await self.layers.open(layer)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(write)
                await trio.sleep(stall)
                while len(received) < len(sent) and (data := await stream.receive_some()):
                    received += data
            await (arrange_reset(stream) if kind == "reset" else stream).aclose()
        if received != (sent[: len(received)] if kind == "reset" else sent):
            raise BenchError(f"{kind}, {layer}: sent {len(sent)} bytes, got {len(received)} others")
        self.counts["bytes"] += len(received)
        if kind != "reset":
            self.counts[layer] += 1
            self.checksums[zlib.crc32(GREETING + ZIP * (layer == "zlib") + sent)] += 1

    async def save_soon(self):
        await trio.sleep(1)
        self.save()

    async def round(self, seconds):
        end = trio.current_time() + seconds

        async def keep(action):
            while trio.current_time() < end:
                await action()

        async def stall():
            # More than the kernel buffers, so that the proxy has to stop reading.
            await self.converse("stalled", [LONG_LINE] * (8 * MIB // len(LONG_LINE)), stall=3)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(stall)
            nursery.start_soon(keep, self.save_soon)
            for _ in range(4):
                nursery.start_soon(keep, lambda: self.converse("long", self.chatter(200), 0.005))
                nursery.start_soon(keep, lambda: self.converse("short", self.chatter(3), 0.02))
                nursery.start_soon(keep, lambda: self.converse("reset", self.chatter(20), 0.01))

    async def vital_signs(self, process):
        """Wait for the last save to be loaded, and for the clients' tasks to wind down."""
        with trio.fail_after(PATIENCE):
            async with await self.layers.open("tcp") as stream:
                version = None
                while version != self.counts["saves"]:
                    await trio.sleep(0.5)
                    await stream.send_all(b"plineact 1 ?" + END)
                    version, tasks = map(int, (await stream.receive_some())[:-1].split()[2:])
                descriptors = process.descriptors()
        return {"memory": process.memory(), "descriptors": descriptors, "tasks": tasks}

    def unrecorded(self):
        """How many finished connections the capture does not hold byte for byte, both ways."""
        running, recorded = Counter(), Counter()
        for item in open_capture(self.capture):
            number = item.connection.id
            if isinstance(item, Message) and item.name != "http":
                running[number, item.sender] = zlib.crc32(item.data, running[number, item.sender])
            elif item.kind == "close":
                there, back = (running.pop((number, side), 0) for side in ("client", "server"))
                recorded[there] += there == back
        return (self.checksums - recorded).total()


async def soak(seconds, folder):
    run, signs = Soak(folder), []
    async with trio.open_nursery() as nursery:
        command = [MIDWIRE, "run", "tetrinet", *await run.layers.serve(nursery)]
        command += ["--rules", run.rules, "--plugin", run.plugin, "--record", run.capture]
        with Process(command, folder) as process:
            said = process.wait_for_stderr(r"(listening on .*\n){5}")[0]
            run.layers.use_ports(map(int, re.findall(r"listening on \S*127.0.0.1:(\d+)", said)))
            for number in range(1, ROUNDS + 1):
                await run.round(seconds / ROUNDS)
                signs.append(await run.vital_signs(process))
                click.echo(f"round {number} of {ROUNDS}: {signs[-1]}", err=True)
            if process.stop() or "Traceback" in process.stderr.read_text():
                raise process.failure("midwire did not end cleanly")
        nursery.cancel_scope.cancel()

    table = Table(f"Soak, {seconds} s", ["midwire"])

    def add(label, value, goal, unit=""):
        table.add(label, unit, {"midwire": value}, goal=goal)

    last, counts = signs[-1], run.counts
    # The allocator holds on to a few MiB now and then, so compare floors. Round 1 warms up.
    early, late = (min(each["memory"] for each in part) for part in (signs[1:4], signs[-3:]))
    add("connections that ran to their end", run.checksums.total(), at_least(1))
    for layer in Layers.names:
        add(f"of them, through {layer}", counts[layer], at_least(1))
    add("of them, readers that stalled", counts["stalled"], at_least(1))
    add("connections that were reset", counts["reset"], at_least(1))
    add("saves of the rules and the plugin", counts["saves"], at_least(1))
    add("bytes that came back as they were sent", counts["bytes"] / MIB, None, "MiB")
    add("finished connections whose checksum is not in the capture", run.unrecorded(), at_most(0))
    add("memory at the end", last["memory"], None, "MiB")
    add("growth, from rounds 2-4 to the last three", late - early, at_most(5), "MiB")
    add("descriptors gained", last["descriptors"] - signs[0]["descriptors"], at_most(0))
    add("tasks gained", last["tasks"] - signs[0]["tasks"], at_most(0))
    return table


@click.command()
@click.option("--seconds", type=click.IntRange(10, 86_400), default=600, show_default=True)
def main(seconds):
    """Soak midwire in rough traffic, and exit 1 if it leaks or loses anything."""
    with tempfile.TemporaryDirectory(prefix="midwire-soak-") as folder:
        table = trio.run(soak, seconds, Path(folder))
    click.echo(table)
    raise SystemExit(MISSED in str(table))


main()
