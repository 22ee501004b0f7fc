"""Starting, watching and timing processes. They inherit the benchmark's one core."""

import itertools
import os
import re
import shlex
import shutil
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tests.support import command as real_command

MIDWIRE = real_command.MIDWIRE
ROOT = Path(__file__).parents[2]
PEERS = ROOT / ".venv-peers" / "bin"
PATIENCE = 60  # seconds before a wait counts as a hang
MIB = 1 << 20

_serial = itertools.count()


class BenchError(Exception):
    """A contestant is missing, or did not do the job, so its figures would mean nothing."""


def program(name) -> str:
    found = shutil.which(name)
    if found is None:
        raise BenchError(f"{name} is not installed; docs/performance.md lists what is needed")
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Process:
    """A program whose output goes to files. Leaving its `with` block stops it."""

    def __init__(self, command, scratch: Path):
        self.command = [str(word) for word in command]
        stem = scratch / f"{Path(self.command[0]).name}-{next(_serial)}"
        self.stdout, self.stderr = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self.stdout.open("wb") as out, self.stderr.open("wb") as err:
            self.started = time.perf_counter()
            self.popen = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )
        self.proc = Path("/proc", str(self.popen.pid))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.stdout.unlink()

    def stop(self) -> int:
        self.popen.terminate()
        try:
            return self.popen.wait(PATIENCE)
        finally:
            self.popen.kill()

    def failure(self, what: str) -> BenchError:
        said = self.stderr.read_text(errors="replace")[-2000:]
        return BenchError(f"{what}: {shlex.join(self.command)}\n{said}")

    def wait_until(self, ready: Callable, what: str):
        """Poll `ready` until it returns something, and return that."""
        deadline = time.monotonic() + PATIENCE
        while not (result := ready()):
            if self.popen.poll() is not None or time.monotonic() > deadline:
                raise self.failure(f"waited in vain for {what}")
            time.sleep(0.002)
        return result

    def wait_for_stderr(self, pattern: str) -> re.Match:
        return self.wait_until(lambda: re.search(pattern, self.stderr.read_text()), pattern)

    def memory(self) -> float:
        """Resident memory now, in MiB."""
        return self._status("VmRSS")

    def peak_memory(self) -> float:
        """The most resident memory so far, in MiB."""
        return self._status("VmHWM")

    def cpu_seconds(self) -> float:
        """CPU time of the live threads, which other load on the machine hardly disturbs."""
        threads = self.proc.glob("task/*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def descriptors(self) -> int:
        return len(os.listdir(self.proc / "fd"))

    def _status(self, key: str) -> float:
        return int(re.search(rf"{key}:\s*(\d+)", (self.proc / "status").read_text())[1]) / 1024


class Took(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_memory: float  # MiB
    stdout: Path


@dataclass
class Bench:
    """What a suite is given: how thorough to be, and a folder that is removed afterwards."""

    quick: bool
    scratch: Path

    def pick(self, full, quick):
        return quick if self.quick else full

    @property
    def repeats(self) -> int:
        return self.pick(5, 3)

    @property
    def seconds(self) -> float:
        """How long one repeat of a measure lasts."""
        return self.pick(0.6, 0.15)

    def start(self, command) -> Process:
        return Process(command, self.scratch)

    def time(self, command, status: int = 0) -> Took:
        """Run a command to its end, which must come with exit status `status`."""
        # GNU time stands between, as a child's peak memory starts at that of its parent.
        usage = self.scratch / "usage"
        process = self.start([program("time"), "-qo", usage, "-f", "%U %S %M", *command])
        if process.popen.wait() != status:
            raise process.failure(f"exit status {process.popen.returncode}")
        seconds = time.perf_counter() - process.started
        user, system, kib = map(float, usage.read_text().split())
        return Took(seconds, user + system, kib / 1024, process.stdout)

    def interleave(self, contestants: Mapping, measure: Callable, repeats: int | None = None):
        """Measure the contestants in turns, so that noise hits all alike, and take medians.

        `measure(contestant)` returns `{figure: number}`; the result is `{figure: {name: median}}`.
        """
        samples = {}
        for _ in range(repeats or self.repeats):
            for name, contestant in contestants.items():
                for figure, value in measure(contestant).items():
                    samples.setdefault(figure, {}).setdefault(name, []).append(value)
        return {
            figure: {name: statistics.median(values) for name, values in by_name.items()}
            for figure, by_name in samples.items()
        }
