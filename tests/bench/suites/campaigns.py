"""Fuzz campaigns beside boofuzz: the same targets, the same time, one job each.

$MIDWIRE_SOAK gives the seconds of the run that watches memory: 600 for ten minutes.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.bench.harness import MIDWIRE, PEERS, ROOT, BenchError, free_port
from tests.bench.report import Table, at_least, at_most
from tests.bench.traffic import Certificates
from tests.targets import games

BOOFUZZ = ROOT / "tests/bench/addons/boofuzz_tetrinet.py"
ADDER = ROOT / "tests/bench/addons/adder.py"
WAYS = {"TCP": "tcp", "UDP": "udp", "WebSocket": "ws", "TLS": "tls", "a TCP client": "client"}
PLANTED = 10
BOTH = "midwire", "boofuzz"
UNLOGGED = {"BOOFUZZ_UNLOGGED": "1"}


def fuzz_command(bench, target, *limits):
    shutil.rmtree(out := bench.scratch / "findings", ignore_errors=True)
    peer = "--to", "127.0.0.1:{port}", "--target", target
    return [MIDWIRE, "fuzz", games.GAME, *peer, "--out", out, "--seed", "1", *map(str, limits)]


def midwire(bench, target, seconds, env):
    return cases_of(fuzz_command(bench, target, "--time", seconds), env)


def cases_of(command, env=None):
    said = subprocess.run(command, env=env, capture_output=True, text=True).stderr
    if not (counts := re.findall(r"([\d,]+) cases", said)):
        raise BenchError(f"midwire fuzz failed: {said}")
    return int(counts[-1].replace(",", ""))


def boofuzz(bench, target, seconds, env):
    port = free_port()
    command = [
        PEERS / "python",
        BOOFUZZ,
        str(seconds),
        str(port),
        *shlex.split(target.format(port=port)),
    ]
    done = subprocess.run(command, env=env, capture_output=True, text=True, cwd=bench.scratch)
    if done.returncode:
        raise BenchError(f"boofuzz failed: {done.stderr[-500:]}")
    return int(done.stdout.split()[-1])


def bugs_met(bench, fuzzer, target, seconds):
    (log := bench.scratch / "planted").write_text("")
    fuzzer(bench, target, seconds, os.environ | {"PLANTED_LOG": str(log)})
    return len(set(log.read_text().splitlines()))


def rates_against(bench, target, seconds, fuzzers):
    def measure(fuzzer):
        return {"rate": fuzzer(bench, target, seconds, None) / seconds}

    return bench.interleave(fuzzers, measure, bench.pick(3, 1))["rate"]


def job_memory(campaign):
    [job] = Path(f"/proc/{campaign.pid}/task/{campaign.pid}/children").read_text().split()
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{job}/status").read_text())[1]) / 1024


def on_each_transport(bench):
    seconds, folder = bench.pick(10, 3), bench.scratch
    talk = [("client", b'{"type":"add","n":5}\n'), ("server", b'{"type":"ok","gold":5}\n')] * 4
    recording = games.record(folder / "adding.jsonl", "json", talk)
    certificate = Certificates(folder).leaf
    table = Table(f"Cases a second in {seconds} s, with one Python peer", ["plain", "with a rule"])
    for label, way in WAYS.items():
        is_client = way == "client"
        where = ["--listen", "{port}"] if is_client else ["--to", f"{way}://127.0.0.1:{{port}}"]
        python = [sys.executable] if way == "ws" else [sys.executable, "-S"]
        target = f"{shlex.join([*python, str(ADDER)])} {{port}} {way} {certificate}"
        command = [MIDWIRE, "fuzz", recording, *where, "--target", target, "--time", str(seconds)]
        command += ["--seed", "1", "--no-coverage", *["--insecure"] * (way == "tls")]
        rule = "--set", "ok.gold=7" if is_client else "add.n=7"
        rates = {
            column: cases_of([*command, *more, "--out", folder / f"{way} {column}"]) / seconds
            for column, more in {"plain": (), "with a rule": rule}.items()
        }
        table.add(label, "", rates, ("with a rule", "plain"))
    return table


def run(bench):
    seconds, fuzzers = bench.pick(30, 5), {"midwire": midwire, "boofuzz": boofuzz}
    in_c = games.c_target(bench.scratch)
    correct = f"{in_c} --correct"
    table = Table(f"Campaigns of {seconds} s", list(fuzzers))
    targets = {"Python": games.python_target("tetrinet_server"), "C": in_c}
    for label, target in targets.items():
        bugs = {name: bugs_met(bench, each, target, seconds) for name, each in fuzzers.items()}
        goal = at_least(min(2, 100 * PLANTED // max(1, bugs["boofuzz"]) / 100))  # twice, or all
        ratio = BOTH if bugs["boofuzz"] else None
        table.add(f"bugs met, of {PLANTED}, in the {label} server", "", bugs, ratio, ratio and goal)
    for label, target in targets.items():
        rates = rates_against(bench, f"{target} --correct", seconds, fuzzers)
        table.add(f"cases a second, correct {label} server", "", rates, BOTH)
    rates["boofuzz"] = boofuzz(bench, correct, seconds, os.environ | UNLOGGED) / seconds
    table.add("the same, with boofuzz's database off", "", rates, BOTH)
    cases = bench.pick(20_000, 1000)
    bench.time(fuzz_command(bench, correct, "--cases", cases))
    found = len(list((bench.scratch / "findings").glob("*/finding.json")))
    table.add(
        f"findings in {cases:,} cases, correct C server", "", {"midwire": found}, goal=at_most(0)
    )
    yield table
    yield on_each_transport(bench)

    soak = int(os.environ.get("MIDWIRE_SOAK", bench.pick(60, 10)))
    command = fuzz_command(bench, correct, "--time", soak)
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as campaign:
        memory = {}
        for label in ("halfway", "at the end"):
            time.sleep(0.45 * soak)
            memory[label] = job_memory(campaign)
    table = Table(f"A job's peak memory in a campaign of {soak} s", list(memory))
    table.add("correct C server", "MiB", memory, ("at the end", "halfway"), at_most(1.1))
    yield table
