"""Branches that a campaign gains over its seed on real servers: one job, and no hints.

It measures coverage only. Findings are counted by kind, and deleted. Each server runs as `nobody`
in a network of its own, so this needs root. For one campaign, with its status lines:

    python -m tests.bench.suites.reach dnsmasq 10 [--unguided]
"""

import contextlib
import json
import os
import re
import shlex
import socket
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import click

from tests.bench.harness import MIDWIRE, BenchError, Process, program
from tests.bench.real_servers import PORT, SERVERS
from tests.bench.report import Table, at_least
from tests.interop.namespace import Namespace, eventually

AFLNET = {"dnsmasq": 120}
"""In 120 s, measured earlier with the same six queries. Debian has no package of AFLNet."""
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
WITHOUT_GUIDANCE = ["env", "-u", "__AFL_SHM_ID", "-u", "__AFL_CMPLOG_SHM_ID"]
PROXY_PORT = PORT + 1


class Reached(NamedTuple):
    by_seed: int
    gained: int
    cases: int
    findings: Counter
    """By kind."""


def measure(server, seconds, *, guided, echo=lambda line: None):
    if os.geteuid() != 0:
        raise BenchError("it needs root, to run the servers as nobody")
    with tempfile.TemporaryDirectory(prefix="midwire-reach-") as name, Namespace() as network:
        folder = Path(name)
        folder.chmod(0o755)
        target = target_command(server, folder)
        seed = record_seed(server, network, target, folder)
        by_seed = branches(server, folder)
        if not guided:
            target = [*WITHOUT_GUIDANCE, *target]
        peer = "--to", f"{server.scheme}://127.0.0.1:{PORT}", "--target", shlex.join(target)
        command = [MIDWIRE, "fuzz", seed, "--protocol", server.protocol, *peer, "--seed", 1]
        command += ["--out", folder / "out", "--time", seconds]
        campaign = network.start(*command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        said = ""
        for line in campaign.stderr:
            said += line.decode()
            echo(line.decode().rstrip())
        counts = re.findall(r"([\d,]+) cases", said)
        if campaign.wait() not in (0, 1) or not counts:
            raise BenchError(f"midwire fuzz failed: {said}")
        files = folder.glob("out/*/finding.json")
        findings = Counter(json.loads(each.read_text())["kind"] for each in files)
        gained = branches(server, folder) - by_seed
        return Reached(by_seed, gained, int(counts[-1].replace(",", "")), findings)


def target_command(server, folder):
    (profiles := folder / "profiles").mkdir()
    profiles.chmod(0o777)
    (configuration := folder / "server.conf").write_text(server.configuration)
    configuration.chmod(0o644)
    # %c keeps the counters in the file, where they outlast a SIGKILL, and %m adds up the restarts.
    counters = f"LLVM_PROFILE_FILE={profiles}/%m%c.profraw"
    arguments = server.arguments.format(configuration=configuration).split()
    return ["env", counters, *AS_NOBODY, str(server.executable()), *arguments]


def record_seed(server, network, target, folder):
    seed = folder / "seed.jsonl"
    kind = socket.SOCK_DGRAM if server.scheme == "udp" else socket.SOCK_STREAM
    host = f"{server.scheme}://127.0.0.1"
    route = "--listen", f"{host}:{PROXY_PORT}", "--to", f"{host}:{PORT}"
    recorder = [MIDWIRE, "run", server.protocol, *route, "--record", seed]
    with (
        Process([*network.prefix, *target], folder) as running,
        Process([*network.prefix, *recorder], folder) as proxy,
        network.socket(kind=kind) as client,
    ):
        eventually(
            lambda: network.run("ss", "-Hltun", f"sport = :{PORT}"), running.stderr.read_text
        )
        proxy.wait_for_stderr("listening on")
        client.connect(("127.0.0.1", PROXY_PORT))
        client.settimeout(0.2)  # some messages have no answer, and some have many
        for message in server.seed:
            client.send(message)
            with contextlib.suppress(TimeoutError):
                while client.recv(1 << 16):
                    pass
        running.popen.kill()  # as a campaign does, so that a clean exit counts for neither
    return seed


def branches(server, folder):
    """How many the server has covered in all its runs so far."""
    merged = folder / "merged.profdata"
    raw = list(folder.glob("profiles/*.profraw"))
    subprocess.run([program("llvm-profdata"), "merge", "-o", merged, *raw], check=True)
    export = [program("llvm-cov"), "export", "-summary-only", f"-instr-profile={merged}"]
    summary = json.loads(subprocess.check_output([*export, server.executable()]))
    return summary["data"][0]["totals"]["branches"]["covered"]


def run(bench):
    seconds = bench.pick(120, 5)
    columns = ["guided", "unguided", "AFLNet, measured earlier"]
    gains = Table(f"Branches gained over the seed in {seconds} s", columns)
    others = Table("The same campaigns", columns[:2])
    for name, server in SERVERS.items():
        runs = {each: measure(server, seconds, guided=each == "guided") for each in columns[:2]}
        gained = {column: reached.gained for column, reached in runs.items()}
        label = f"{name}, whose seed covers {runs['guided'].by_seed:,}"
        if name in AFLNET and not bench.quick:
            gained[columns[2]] = AFLNET[name]
            gains.add(label, "", gained, ("guided", columns[2]), at_least(2))
        else:
            gains.add(label, "", gained)
        rates = {column: reached.cases / seconds for column, reached in runs.items()}
        others.add(f"{name}, cases a second", "", rates)
        for kind in sorted({"crash"}.union(*(each.findings for each in runs.values()))):
            counts = {column: reached.findings[kind] for column, reached in runs.items()}
            others.add(f"{name}, findings of the kind {kind}", "", counts)
    yield gains
    yield others


@click.command()
@click.argument("name", type=click.Choice(list(SERVERS)))
@click.argument("seconds", type=float)
@click.option("--unguided", is_flag=True, help="Keep the server's coverage from the campaign.")
def main(name, seconds, unguided):
    click.echo(measure(SERVERS[name], seconds, guided=not unguided, echo=click.echo))


if __name__ == "__main__":
    main()
