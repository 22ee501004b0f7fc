"""`--record`: everything that passes, written to a capture as it goes."""

import sys
from collections.abc import Sequence
from contextlib import closing

import trio
from loguru import logger

from midwire import FileName, Item, Pipeline, Plugin, UsageError
from midwire.capture import Recorder
from midwire.transports import explain

BACKLOG_BYTES = 16 << 20
"""How much waits in memory for a full disk, before the traffic waits too."""
_RETRY_SECONDS = 0.25


class RecordPlugin(Plugin):
    name = "record"

    def __init__(self, path: FileName | None = None) -> None:
        """Without `path`, it records to the file that the options name."""
        self._path = path
        self._is_failing = False
        self._is_damaged = False
        self._failed = trio.Event()

    def start(self, pipeline: Pipeline) -> None:
        path = self._path or pipeline.options.record or ""
        self._recorder = Recorder(path, pipeline, overwrite=pipeline.options.overwrite)

    def observe(self, items: Sequence[Item]) -> None:
        self._recorder.add(items)
        self._flush()
        if not self._is_damaged and (damage := self._recorder.damage):
            self._is_damaged = True
            logger.error("{}; it goes on, and will be saved when the run ends", damage)

    async def relieve(self) -> None:
        while self.congested:
            await trio.sleep(_RETRY_SECONDS)

    async def run(self) -> None:
        while True:
            await self._failed.wait()
            while self._is_failing:
                await trio.sleep(_RETRY_SECONDS)
                self._flush()
            self._failed = trio.Event()

    def close(self) -> None:
        recorder = self._recorder
        if recorder.is_empty and isinstance(sys.exception(), Exception):  # the run never began
            recorder.abandon()
            return
        self._flush()
        with closing(recorder):
            if damage := recorder.damage:
                raise UsageError(f"{damage}; {recorder.recover()}")
            if recorder.backlog:
                raise UsageError(f"{recorder.path} lacks its last {recorder.backlog:,} bytes")

    def _flush(self) -> None:
        recorder = self._recorder
        try:
            recorder.flush()
        except OSError as error:
            if not self._is_failing:
                logger.error(
                    "cannot write {}: {}; {} MiB can wait for room, and then the traffic waits",
                    recorder.path,
                    explain(error),
                    BACKLOG_BYTES >> 20,
                )
            self._is_failing = True
            self._failed.set()
        else:
            if self._is_failing:
                logger.info("{} is being written again, and nothing was lost", recorder.path)
            self._is_failing = False
        self.congested = recorder.backlog > BACKLOG_BYTES
