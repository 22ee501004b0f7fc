"""Standard error and signals, as every command treats them."""

import contextlib
import resource
import signal
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import trio
from loguru import logger

from midwire import LogWriter, sole_exception
from midwire.render import printable, wants_colour

_STDERR = 2
_LABELS = {"WARNING": ("warning", 33), "ERROR": ("error", 31)}


@contextlib.contextmanager
def notices() -> Iterator[Callable[[str], None]]:
    """Send loguru to standard error, escaped and never blocking. Yields a way to say an error."""
    outlet = LogWriter(_STDERR, "... %d notices were skipped while they were not read\n")
    colour = wants_colour(_STDERR)

    def write(entry: Any) -> None:
        text = printable(entry.record["message"])
        if label := _LABELS.get(entry.record["level"].name):
            text = f"\x1b[{label[1]}m{label[0]}:\x1b[0m {text}" if colour else f"{label[0]}: {text}"
        outlet.write(text + "\n")

    logger.remove()
    logger.add(write, level="INFO", format="{message}", diagnose=False)
    try:
        yield lambda text: logger.error("{}", " ".join(text.split("\n")))
    finally:
        outlet.close()


@contextlib.asynccontextmanager
async def until_interrupted() -> AsyncIterator[trio.Nursery]:
    """A block that SIGINT, SIGTERM and SIGHUP cancel, so that everything around it is flushed.

    Tasks that are started in the nursery are cancelled when the block ends.
    """
    wanted = [signal.SIGINT, signal.SIGTERM]
    wanted += [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)  # nohup

    async def wait(task_status: trio.TaskStatus[None]) -> None:
        with trio.open_signal_receiver(*wanted) as signals:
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


def allow_many_connections() -> None:
    """Each client takes two descriptors, and the usual soft limit is only 1,024 or 256."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 1 << 20), hard))
