"""The contestants: how each is started between the peers, and how its log is checked."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tests.bench import traffic
from tests.bench.harness import MIDWIRE, PEERS, Bench, Process, free_port, program
from tests.bench.traffic import LAST_WORD, Peer, Script, Step

ADDONS = Path(__file__).with_name("addons")


@dataclass(frozen=True)
class Contestant:
    command: Callable[[Bench, Script, int, int], list]  # given the listening and upstream ports
    edits: bool = False  # it applies the script's override
    logs: bool = False  # it prints a line for each message
    forks: bool = False  # its own CPU time and memory say nothing


def midwire(protocol, *options, edits=False) -> Contestant:
    def command(bench, script, port, upstream):
        scheme = script.scheme
        words = [MIDWIRE, "run", protocol, "--to", f"{scheme}://127.0.0.1:{upstream}"]
        words += ["--listen", f"{scheme}://127.0.0.1:{port}"]
        if script.tls:
            words += ["--tls-cert", script.tls.leaf, "--upstream-ca", script.tls.ca]
        return [*words, *options]

    return Contestant(command, edits, logs="--quiet" not in options)


def mitmproxy(addon: str, *options, edits=False) -> Contestant:
    def command(bench, script, port, upstream):
        scheme = script.scheme.replace("ws", "http")
        words = [program(PEERS / "mitmdump"), "--quiet", "--scripts", ADDONS / f"{addon}.py"]
        words += ["--mode", f"reverse:{scheme}://127.0.0.1:{upstream}@127.0.0.1:{port}"]
        words += ["--set", f"confdir={bench.scratch / 'mitmproxy'}"]
        if script.tls:
            words += ["--certs", script.tls.leaf]
            words += ["--set", f"ssl_verify_upstream_trusted_ca={script.tls.ca}"]
        return [*words, *options]

    return Contestant(command, edits, logs=True)


def socat(*options) -> Contestant:
    def command(bench, script, port, upstream):
        listen = f"TCP4-LISTEN:{port},bind=127.0.0.1,reuseaddr,fork,nodelay,backlog=1024"
        return [program("socat"), *options, listen, f"TCP4:127.0.0.1:{upstream},nodelay"]

    return Contestant(command, forks=True)


class Proxy:
    """A running contestant. Measures add the exchanges that they make to `exchanged`."""

    def __init__(self, contestant: Contestant, process: Process, port: int, script: Script):
        self.contestant, self.process, self.port, self.script = contestant, process, port, script
        self.exchanged = 0
        self._log_seen = 0
        self._greeting = script.step(script.greeting, contestant.edits)
        self._farewell = script.step(script.farewell, contestant.edits)
        with self.connect():
            self.start_up = time.perf_counter() - process.started

    @cached_property
    def steps(self) -> list[Step]:
        return [self.script.step(each, self.contestant.edits) for each in self.script.exchanges]

    def connect(self) -> Peer:
        """A new client, once its greeting has been answered."""
        peer = self.process.wait_until(lambda: traffic.connect(self.port, self.script), "its port")
        peer.ask(self._greeting)
        self.exchanged += 2 if self.script.starttls else 1
        return peer

    def catch_up(self, peer: Peer) -> None:
        """Wait until the log holds all that was said so far."""
        peer.ask(self._farewell)
        self.exchanged += 1
        if self.contestant.logs:
            self.process.wait_until(self._last_word_is_logged, "the log's last line")

    def _last_word_is_logged(self) -> bool:
        with self.process.stdout.open("rb") as log:
            log.seek(max(self._log_seen, log.seek(0, os.SEEK_END) - (1 << 16)))
            found = LAST_WORD.encode() in log.read()
            if found:
                self._log_seen = log.tell()
        return found

    def check_log(self) -> None:
        """Stop the proxy, and fail unless it logged each message once."""
        self.process.stop()
        if self.contestant.logs:
            is_message = re.compile(self.script.logged.encode()).search
            with self.process.stdout.open("rb") as log:
                lines = sum(1 for line in log if is_message(line))
            if lines != 2 * self.exchanged:
                raise self.process.failure(f"{lines} log lines for {2 * self.exchanged} messages")


@contextmanager
def running(
    bench: Bench, script: Script, contestants: Mapping[str, Contestant]
) -> Iterator[dict[str, Proxy]]:
    """Start the script's server and the contestants; at the end, check their logs."""
    with ExitStack() as stack:
        upstream = stack.enter_context(traffic.serving(script))
        proxies = {}
        for name, contestant in contestants.items():
            port = free_port()
            command = contestant.command(bench, script, port, upstream)
            process = stack.enter_context(bench.start(command))
            try:
                proxies[name] = Proxy(contestant, process, port, script)
            except OSError as error:
                raise process.failure(str(error)) from error
        yield proxies
        for proxy in proxies.values():
            proxy.check_log()
