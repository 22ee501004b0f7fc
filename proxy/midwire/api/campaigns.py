"""Fuzz campaigns, from ordinary code and from Trio."""

import functools
import threading
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

import trio

from midwire import sole_exception
from midwire.fuzzing import fuzz

__all__ = ["async_fuzz", "fuzz"]

P = ParamSpec("P")
T = TypeVar("T")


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
