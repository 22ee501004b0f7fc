"""A player and its peer: playing against the peer, and keeping watch on it."""

import math
import socket
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext

import trio
from loguru import logger

from ..address import Address
from ..errors import UsageError, explain
from ..pipeline.message import Item, Message
from ..pipeline.pipeline import Pipeline, sole_exception
from ..render import printable
from ..selectors.matching import Selector
from ..system.private_network import PrivateNetwork
from .addresses import (
    AddressTexts,
    address_with,
    listed,
    placeholder_in,
    refuse_shared_placeholder,
    with_scheme,
)
from .connector import Connector
from .cpu import CpuWatch, stays_busy
from .faults import TargetFault
from .monitor import Monitor, OutputRules
from .outcome import Difference, Outcome, Watcher
from .pace import Pace
from .pairing import Pairing
from .player import Player
from .readiness import is_answer, time_to_answer
from .settings import TargetSettings
from .target import Instrumentation, Target
from .waiting import Changes

_MOST_SECRET_MESSAGES = 32
_LARGEST_UNEXAMINED = 1 << 14
_MOST_UNEXAMINED = 1024
_LATE_SECONDS = 0.3
"""A first answer that takes longer may have waited for the server to be ready."""
_SETTLING_SECONDS = 1.0
_REPORT_SECONDS = 5.0
"""A sanitizer takes its time over a stack."""


@asynccontextmanager
async def open_harness(
    pipeline: Pipeline,
    *,
    to: AddressTexts = None,
    listen: AddressTexts = None,
    command: str | None = None,
    pairing: Pairing | None = None,
    settings: TargetSettings | None = None,
    rules: OutputRules | None = None,
    instrumentation: Instrumentation | None = None,
) -> AsyncIterator["Harness"]:
    """Be the client of a server at `to`, or the server at `listen`. Raises UsageError.

    `command` starts that peer. `{port}` in it and in the address stands for a free port.
    `pairing` says which recorded connections each address is for, and their transport.
    """
    if bool(to) == bool(listen):
        raise UsageError("give either --to, to play the client, or --listen, to play the server")
    pairing = pairing or Pairing()
    texts = list(map(with_scheme, listed(to or listen), pairing.transports))
    settings = settings or TargetSettings()
    if command is None:
        settings.refuse_without_target()
        if to and (placeholder := max(map(placeholder_in, texts))):
            raise UsageError(f"--to has {placeholder}, which needs a --target to listen there")
        if rules and rules.fail_on:
            raise UsageError("--fail-on needs a --target, whose output it reads")
    servers = [address_with("--to", text, 1) for text in texts] if to else []
    refuse_shared_placeholder(texts)
    with _network_for(settings) as private:
        open_socket = private.open_socket if private else socket.socket
        connector = Connector(
            pipeline,
            to=servers,
            listen=() if to else texts,
            pairing=pairing,
            open_socket=open_socket,
        )
        try:
            async with trio.open_nursery() as nursery:
                harness = Harness(pipeline, connector, Monitor(rules))
                if command is not None:
                    harness.target = Target(
                        command,
                        texts,
                        connector,
                        nursery,
                        harness,
                        settings,
                        private,
                        instrumentation,
                    )
                await _open(connector, harness.target, nursery)
                yield harness
                nursery.cancel_scope.cancel()
        except BaseExceptionGroup as group:
            raise sole_exception(group) from None


def _network_for(settings: TargetSettings) -> AbstractContextManager[PrivateNetwork | None]:
    try:
        return PrivateNetwork() if settings.isolate else nullcontext()
    except OSError as error:
        raise UsageError(
            f"--isolate: cannot make a private network: {error}; it needs root, or a system that "
            "allows user namespaces (`unshare --user --net true` shows whether this one does)"
        ) from None


async def _open(connector: Connector, target: Target | None, nursery: trio.Nursery) -> None:
    if connector.to is None:
        await nursery.start(connector.serve)
        return
    for network, to in zip(connector.networks, connector.servers, strict=True):
        try:
            await network.check(to)
        except OSError as error:
            raise UsageError(f"cannot find {to.host}: {explain(error)}") from None
    if target:
        await target.locate()


class Harness:
    """Made by `open_harness`."""

    def __init__(self, pipeline: Pipeline, connector: Connector, monitor: Monitor) -> None:
        self.pipeline, self.connector, self.monitor = pipeline, connector, monitor
        self.target: Target | None = None
        self.side = connector.side
        """The side that midwire plays."""
        self.first_fault_at: float | None = None
        """Since the target started, on Trio's clock."""
        self.ready_check: Sequence[Item] = ()
        """What each start of the target must answer, if its port accepts before it is ready."""
        self.other_checks: Sequence[Sequence[Item]] = ()
        """What a healthy target answers at its other addresses, time and again."""
        self.expects_rest = False
        """Whether a target that keeps a core busy has failed."""
        self._cpu = CpuWatch()
        self._ready_at = 0.0
        self._first_answer_at: float | None = None
        self._unexamined: deque[Item] = deque(maxlen=_MOST_UNEXAMINED)
        self.defers_secrets = False
        """Looking for them costs more than playing. While none has shown, only the latest
        messages are then looked at, and only when the target's output is read."""
        self._with_secrets: deque[Item] = deque(maxlen=_MOST_SECRET_MESSAGES)
        self._changes = Changes()

    @property
    def addresses(self) -> list[Address]:
        """Where it listens, if it does."""
        return self.connector.addresses

    async def play(
        self,
        items: Iterable[Item],
        pace: Pace | None = None,
        *,
        check: bool = False,
        ignore: Sequence[Selector] = (),
        watch: Watcher | None = None,
        tell: Callable[[Difference], None] | None = None,
    ) -> Outcome:
        """Play our side of `items`. A server is started if none has been; a client, every time.

        `watch` is shown the live conversation as it happens, and `tell` each difference.
        """
        if self.side == "server":
            await self.restart()
        await self.start()

        def overhear(live: Sequence[Item]) -> None:
            self._remember(live)
            if watch:
                watch(live)

        player = Player(
            self.pipeline,
            self.connector,
            pace or Pace(),
            Outcome(tell=tell),
            patience=self.target.settings.start_timeout if self.target else math.inf,
            ignore=ignore if check else None,
            watch=overhear,
        )
        return await player.play(items)

    async def start(self) -> None:
        """Start the target unless that is done, and wait until a server listens."""
        if self.target and not self.target.program:
            await self.target.start()
            timeout = self.target.settings.start_timeout
            if self.ready_check and await self._time_to_answer(self.ready_check, timeout) is None:
                problem = f"the target listens, but gave no answer within {timeout:g} s"
                raise UsageError(self.explained(f"{problem} (--start-timeout)"))
            self._ready_at, self._first_answer_at = trio.current_time(), None
            if self.side == "client":
                self.forget_faults()  # no message can have caused these

    async def was_unready(
        self, first: Outcome, opening: Sequence[Item], patience: float = math.inf
    ) -> bool:
        """Ask after the first `play`. If so, it is ready now and after each start: play again."""
        if not (self.target and self.side == "client" and opening) or self.has_failed():
            return False
        if "certificate" in first.refusal:  # it is ready, and waiting would not mend that
            return False
        if self._first_answer_at is None:
            patience = min(patience, self.target.settings.start_timeout)
            logger.info("the target has not answered; waiting up to {:.0f} s for it", patience)
            is_ready_now = await self._time_to_answer(opening, patience) is not None
        else:
            delay = self._first_answer_at - self._ready_at
            if delay < _LATE_SECONDS + opening[-1].time - opening[0].time:
                return False
            seconds = await self._time_to_answer(opening, min(patience, delay))
            is_ready_now = seconds is not None and seconds < delay / 4
        if is_ready_now:
            logger.info("the target's port accepts before it is ready, so its answer is awaited")
            self.ready_check = opening
            if first.answers or first.timeouts:  # it has read the first try by now
                await self.restart()
        return is_ready_now

    async def learn_whether_it_rests(self) -> None:
        """Ask after the unchanged recording."""
        self.expects_rest = True
        if await self.stays_busy(_SETTLING_SECONDS):
            self.expects_rest = False
            logger.warning(
                "no finding, as the unchanged recording causes it too: the target keeps a core busy"
            )

    async def stays_busy(self, seconds: float) -> bool:
        """Whether a target that should rest keeps a core busy for this long."""
        program = self.target and self.target.program
        return bool(program and self.expects_rest and await stays_busy(program.pid, seconds))

    async def seems_busy(self) -> bool:
        """Cheap enough to ask after every case. Only a judge can be sure."""
        program = self.target and self.target.program
        return bool(program and self.expects_rest and await self._cpu.glance(program.pid))

    async def restart(self) -> None:
        """Stop the target, so that the next `play` has a fresh one."""
        if self.target:
            await self.target.stop()
        self.monitor.reset()
        self.first_fault_at = None

    def watch_plugins(self) -> None:
        """From now on, a plugin's failed `assert` is a fault of the target."""
        dispatcher = self.pipeline.dispatcher
        earlier = dispatcher.on_failure

        def note(error: BaseException) -> None:
            if isinstance(error, AssertionError):
                self.monitor.add(TargetFault.of_assertion(error))
                self._note_change()
            if earlier:
                earlier(error)

        dispatcher.on_failure = note

    def exit_status(self) -> int | None:
        """The target's, if it has exited. Asking also brings the monitor up to date."""
        return self.target.poll() if self.target else None

    def has_failed(self) -> bool:
        """Whether the target has exited, or has a fault."""
        if self.target:
            self.target.check_memory()
        return self.exit_status() is not None or bool(self.monitor.faults)

    def has_exited(self) -> bool:
        return self.exit_status() is not None

    async def wait_for_report(self) -> int | None:
        """Wait until no report is half written, as its rest may show it to be a usual one.

        Returns the exit status. Asking for that again might read the start of the next report.
        """

        def is_over() -> bool:
            return self.has_exited() or not self.monitor.is_reporting

        deadline = trio.current_time() + _REPORT_SECONDS
        while (status := self.exit_status()) is None and self.monitor.is_reporting:
            if trio.current_time() >= deadline:
                break
            await self._changes.wait_until(is_over, deadline)
        return status

    async def has_failed_for_good(self) -> bool:
        """`has_failed`, but not for half a report."""
        if self.target:
            self.target.check_memory()
        return await self.wait_for_report() is not None or bool(self.monitor.faults)

    async def take_faults(self) -> list[TargetFault]:
        await self.wait_for_report()
        self.first_fault_at = None
        return self.monitor.take()

    def forget_faults(self) -> None:
        self.exit_status()
        self.first_fault_at = None
        self.monitor.take()

    async def wait_until(self, condition: Callable[[], bool], seconds: float) -> bool:
        """Wait for something that the target does, but no longer than this."""
        if seconds <= 0:
            return condition()
        return await self._changes.wait_until(condition, trio.current_time() + seconds)

    def output(self) -> str:
        """The end of the target's standard output and error, safe to print."""
        self.exit_status()
        return self.safe(self.monitor.output)

    def safe(self, text: str) -> str:
        """`text` escaped, and without the secrets that were played."""
        self._look_for_secrets()
        for item in dict.fromkeys(self._with_secrets):
            text = item.connection.secrets.scrub(text, item if isinstance(item, Message) else None)
        lines = (printable(line.rstrip().expandtabs()) for line in text.split("\n"))
        return "\n".join(lines).rstrip()

    def explained(self, problem: str) -> str:
        """`problem` with the target's last output, if there is a target."""
        return self.target.with_last_output(problem) if self.target else problem

    # What the target's program tells its listener.

    def wrote(self, data: bytes) -> None:
        self.monitor.feed(data)
        self._note_change()

    def lost_worker(self, signal_number: int) -> None:
        self.monitor.add(TargetFault.of_worker(signal_number))
        self._note_change()

    def exited(self) -> None:
        self.connector.note_peer_is_gone()
        self.wrote(b"\n")  # its last line may lack one

    async def _time_to_answer(self, opening: Sequence[Item], seconds: float) -> float | None:
        return await time_to_answer(
            self.pipeline, self.connector, opening, seconds, self.has_exited
        )

    def _note_change(self) -> None:
        if not self.monitor.faults:
            self.first_fault_at = None  # half a report may have turned out to be a usual one
        elif self.first_fault_at is None:
            self.first_fault_at = trio.current_time()
        self._changes.announce()

    def _remember(self, live: Sequence[Item]) -> None:
        """Keep what the target may repeat in its output."""
        for item in live:
            if item.sender == self.side:
                self.monitor.note_sent(item.data)
            elif self._first_answer_at is None and is_answer(item):
                self._first_answer_at = trio.current_time()
            self._unexamined.append(item)
            if (
                self._with_secrets
                or not self.defers_secrets
                or len(item.data) > _LARGEST_UNEXAMINED
            ):
                self._look_for_secrets()

    def _look_for_secrets(self) -> None:
        self._with_secrets += (item for item in self._unexamined if item.redacted() is not item)
        self._unexamined.clear()
