"""The processes of a campaign's jobs, and the pipes to them."""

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
from .job import work
from .known import Lesson
from .plan import Plan

# A fork needs nothing pickled, a user's grammar included, and imports nothing again.
_PROCESSES = multiprocessing.get_context("fork")
_TICK_SECONDS = 0.1
_STOP_SECONDS = 3.0
_STOPS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


class Notice(NamedTuple):
    level: str
    text: str


class _Office:
    """A job's end of its pipe. A thread reads it, so that the campaign never waits to write."""

    def __init__(self, pipe: Connection, counter: "Synchronized[int]") -> None:
        self._pipe, self._counter = pipe, counter
        self._lessons: list[Lesson] = []

    def next_number(self) -> int:
        with self._counter.get_lock():
            self._counter.value += 1
            return self._counter.value

    def send(self, news: Any) -> None:
        with contextlib.suppress(OSError):
            self._pipe.send(news)

    def lessons(self) -> list[Lesson]:
        return [self._lessons.pop(0) for _ in range(len(self._lessons))]

    def listen(self) -> None:
        """Until the campaign says stop, or is gone."""
        with contextlib.suppress(EOFError, OSError):
            while lesson := self._pipe.recv():
                self._lessons.append(lesson)


class Workforce(contextlib.AbstractContextManager["Workforce"]):
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._pipes: list[Connection] = []
        self._processes: dict[Connection, BaseProcess] = {}
        self._counter = _PROCESSES.Value("q", 0)
        for index in range(plan.jobs):
            ours, theirs = _PROCESSES.Pipe()
            self._pipes.append(ours)
            self._processes[ours] = _PROCESSES.Process(target=self._be_job, args=(index, theirs))
            self._processes[ours].start()
            theirs.close()

    @property
    def is_working(self) -> bool:
        return bool(self._pipes)

    def news(self) -> Iterator[Any]:
        """What the jobs say within a moment. Lessons are passed on to the others."""
        for pipe in wait(self._pipes, _TICK_SECONDS):
            assert isinstance(pipe, Connection)
            try:
                news = pipe.recv()
            except (EOFError, OSError):
                self._part(pipe)
                continue
            if isinstance(news, Lesson):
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
            process.kill()  # its target's warden sees to the rest
            process.join()
            for draft in self._plan.out.glob(f".draft-{process.pid}-*"):
                shutil.rmtree(draft, ignore_errors=True)

    def _part(self, pipe: Connection) -> None:
        self._pipes.remove(pipe)
        pipe.close()
        process = self._processes[pipe]
        process.join(_STOP_SECONDS)
        if status := process.exitcode:
            raise UsageError(f"a job ended early, with status {status}; was it out of memory?")

    def _tell(self, lesson: Lesson | None, but: Connection | None = None) -> None:
        for pipe in self._pipes:
            if pipe is not but:
                with contextlib.suppress(OSError):
                    pipe.send(lesson)

    def _be_job(self, index: int, pipe: Connection) -> None:
        for other in self._pipes:
            other.close()
        for number in _STOPS:  # the campaign decides; ignoring them would be inherited by targets
            signal.signal(number, lambda *_: None)
        office = _Office(pipe, self._counter)
        logger.remove()
        logger.disable("midwire.pipeline.connection")  # a lost peer is a case's usual end
        logger.add(
            lambda entry: office.send(Notice(entry.record["level"].name, entry.record["message"])),
            level="INFO",
            diagnose=False,
        )
        try:
            trio.run(self._work_until_stopped, index, office)
        except BaseException as group:
            error = sole_exception(group)
            is_usage = isinstance(error, UsageError)
            office.send(
                error if is_usage else RuntimeError("".join(traceback.format_exception(error)))
            )

    async def _work_until_stopped(self, index: int, office: _Office) -> None:
        async def obey() -> None:
            await trio.to_thread.run_sync(office.listen, abandon_on_cancel=True)
            nursery.cancel_scope.cancel()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(obey)
            await work(self._plan, index, office)
            nursery.cancel_scope.cancel()
