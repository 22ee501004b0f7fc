"""Standard error and signals, as every command treats them."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from typing import Any

import trio
from loguru import logger

from midwire import LogWriter, sole_exception
from midwire.render import printable, wants_colour
from midwire.system.signals import stop_signals
from midwire.system.standard_streams import STDERR

_LABELS = {"WARNING": ("warning", 33), "ERROR": ("error", 31)}


@contextlib.contextmanager
def notices() -> Iterator[LogWriter]:
    """Send loguru to standard error, escaped and never blocking."""
    writer = LogWriter(STDERR, "... %d notices were skipped while they were not read\n")
    colour = wants_colour(STDERR)

    def write(entry: Any) -> None:
        text = printable(entry.record["message"])
        if label := _LABELS.get(entry.record["level"].name):
            text = f"\x1b[{label[1]}m{label[0]}:\x1b[0m {text}" if colour else f"{label[0]}: {text}"
        writer.write(text + "\n")

    logger.remove()
    logger.add(write, level="INFO", format="{message}", diagnose=False)
    try:
        yield writer
    finally:
        writer.close()


@contextlib.asynccontextmanager
async def until_interrupted() -> AsyncIterator[trio.Nursery]:
    """A block that SIGINT, SIGTERM and SIGHUP cancel, so that everything around it is flushed.

    Tasks that are started in the nursery are cancelled when the block ends.
    """

    async def wait(task_status: trio.TaskStatus[None]) -> None:
        with trio.open_signal_receiver(*stop_signals()) as signals:
            task_status.started()
            await anext(signals)
        nursery.cancel_scope.cancel()

    try:
        async with trio.open_nursery() as nursery:
            await nursery.start(wait)
            yield nursery
            nursery.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        raise sole_exception(group) from None
