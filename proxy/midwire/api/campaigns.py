"""Fuzz campaigns, from ordinary code and from Trio."""

import functools
import threading
from collections.abc import Callable, Coroutine, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import trio

from midwire import FileName, Options, sole_exception
from midwire.capture import Capture

from .arguments import Addresses, spelled

if TYPE_CHECKING:
    from midwire.fuzzing import Campaign

P = ParamSpec("P")
T = TypeVar("T")


def fuzz(
    capture: Capture | FileName | Sequence[Capture | FileName],
    *,
    out: FileName,
    to: Addresses | None = None,
    listen: Addresses | None = None,
    target: str | None = None,
    cases: int | None = None,
    time: float | None = None,
    seed: int | None = None,
    jobs: int = 1,
    shard: tuple[int, int] = (1, 1),
    dictionaries: Iterable[FileName] = (),
    corpus: FileName | None = None,
    coverage: bool = True,
    fail_on: Iterable[str] = (),
    allow_output: Iterable[str] = (),
    start_timeout: float = 30.0,
    reset: str | None = None,
    isolate: bool = False,
    max_memory: int | None = None,
    options: Options | None = None,
    progress: "Callable[[Campaign], None] | None" = None,
    stop: threading.Event | None = None,
) -> "Campaign":
    """`midwire.fuzzing.fuzz`, with addresses in the forms that the rest of the API takes."""
    from midwire import fuzzing  # a proxy starts sooner without it

    return fuzzing.fuzz(
        capture,
        out=out,
        to=spelled(to),
        listen=spelled(listen, listening=True),
        target=target,
        cases=cases,
        time=time,
        seed=seed,
        jobs=jobs,
        shard=shard,
        dictionaries=dictionaries,
        corpus=corpus,
        coverage=coverage,
        fail_on=fail_on,
        allow_output=allow_output,
        start_timeout=start_timeout,
        reset=reset,
        isolate=isolate,
        max_memory=max_memory,
        options=options,
        progress=progress,
        stop=stop,
    )


def _in_a_thread(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    async def run(*arguments: Any, **settings: Any) -> T:
        """`fuzz` for Trio. Cancelling it stops the campaign, and keeps the findings so far."""
        stop = settings["stop"] = settings.get("stop") or threading.Event()

        async def stop_when_cancelled() -> None:
            try:
                await trio.sleep_forever()
            finally:
                stop.set()

        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(stop_when_cancelled)
                work = functools.partial(function, *arguments, **settings)
                campaign = await trio.to_thread.run_sync(work)
                nursery.cancel_scope.cancel()
        except BaseExceptionGroup as group:
            raise sole_exception(group) from None
        return campaign

    return run


async_fuzz = _in_a_thread(fuzz)
