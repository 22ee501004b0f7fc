"""The processes of a campaign's workers, and the pipes to them."""

import contextlib
import multiprocessing
import shutil
import signal
import traceback
from collections.abc import Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from multiprocessing.sharedctypes import Synchronized
from typing import Any, NamedTuple

import trio
from loguru import logger

from ..errors import UsageError
from ..pipeline.pipeline import sole_exception
from ..system.signals import stop_signals
from .plan import Plan
from .triage.known import KnownCrash
from .worker import work

# A fork needs nothing pickled, a user's grammar included, and imports nothing again.
_PROCESSES = multiprocessing.get_context("fork")
_TICK_SECONDS = 0.1
_STOP_SECONDS = 3.0


class LogLine(NamedTuple):
    level: str
    text: str


class _PipeChannel:
    """A worker's end of its pipe. A thread reads it, so that the campaign never waits to write."""

    def __init__(self, pipe: Connection, counter: "Synchronized[int]") -> None:
        self._pipe, self._counter = pipe, counter
        self._crashes: list[KnownCrash] = []

    def next_number(self) -> int:
        with self._counter.get_lock():
            self._counter.value += 1
            return self._counter.value

    def send(self, news: Any) -> None:
        with contextlib.suppress(OSError):
            self._pipe.send(news)

    def known_crashes(self) -> list[KnownCrash]:
        return [self._crashes.pop(0) for _ in range(len(self._crashes))]

    def listen(self) -> None:
        """Until the campaign says stop, or is gone."""
        with contextlib.suppress(EOFError, OSError):
            while crash := self._pipe.recv():
                self._crashes.append(crash)


class WorkerPool(contextlib.AbstractContextManager["WorkerPool"]):
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._pipes: list[Connection] = []
        self._processes: dict[Connection, BaseProcess] = {}
        self._counter = _PROCESSES.Value("q", 0)
        for index in range(plan.jobs):
            ours, theirs = _PROCESSES.Pipe()
            self._pipes.append(ours)
            self._processes[ours] = _PROCESSES.Process(
                target=self._run_worker, args=(index, theirs)
            )
            self._processes[ours].start()
            theirs.close()

    @property
    def is_working(self) -> bool:
        return bool(self._pipes)

    def news(self) -> Iterator[Any]:
        """What the workers say within a moment. Known crashes are passed on to the others."""
        for pipe in wait(self._pipes, _TICK_SECONDS):
            assert isinstance(pipe, Connection)
            try:
                news = pipe.recv()
            except (EOFError, OSError):
                self._reap(pipe)
                continue
            if isinstance(news, KnownCrash):
                self._tell(news, but=pipe)
            else:
                yield news

    def stop(self) -> None:
        self._tell(None)

    def __exit__(self, *_: object) -> None:
        for pipe in self._pipes:
            pipe.close()
        for process in self._processes.values():
            process.join(_STOP_SECONDS)
            process.kill()  # its target's watchdog sees to the rest
            process.join()
            for draft in self._plan.out.glob(f".draft-{process.pid}-*"):
                shutil.rmtree(draft, ignore_errors=True)

    def _reap(self, pipe: Connection) -> None:
        self._pipes.remove(pipe)
        pipe.close()
        process = self._processes[pipe]
        process.join(_STOP_SECONDS)
        if status := process.exitcode:
            raise UsageError(f"a job ended early, with status {status}; was it out of memory?")

    def _tell(self, crash: KnownCrash | None, but: Connection | None = None) -> None:
        for pipe in self._pipes:
            if pipe is not but:
                with contextlib.suppress(OSError):
                    pipe.send(crash)

    def _run_worker(self, index: int, pipe: Connection) -> None:
        for other in self._pipes:
            other.close()
        for number in stop_signals():  # the campaign decides; targets would inherit SIG_IGN
            signal.signal(number, lambda *_: None)
        channel = _PipeChannel(pipe, self._counter)
        logger.remove()
        logger.disable("midwire.pipeline.connection")  # a lost peer is a case's usual end
        logger.disable("midwire.transports.udp")  # and a datagram may grow too long to be sent
        logger.add(
            lambda entry: channel.send(
                LogLine(entry.record["level"].name, entry.record["message"])
            ),
            level="INFO",
            diagnose=False,
        )
        try:
            trio.run(self._work_until_stopped, index, channel)
        except BaseException as group:
            error = sole_exception(group)
            is_usage = isinstance(error, UsageError)
            channel.send(
                error if is_usage else RuntimeError("".join(traceback.format_exception(error)))
            )

    async def _work_until_stopped(self, index: int, channel: _PipeChannel) -> None:
        async def stop_when_told() -> None:
            await trio.to_thread.run_sync(channel.listen, abandon_on_cancel=True)
            nursery.cancel_scope.cancel()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(stop_when_told)
            await work(self._plan, index, channel)
            nursery.cancel_scope.cancel()
