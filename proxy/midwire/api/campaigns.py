"""Fuzz campaigns, from ordinary code and from Trio."""

import functools
import threading
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec

import trio

from midwire import fuzzing, sole_exception
from midwire.fuzzing import Campaign

from .arguments import spelled

P = ParamSpec("P")


def _with_any_address(function: Callable[P, Campaign]) -> Callable[P, Campaign]:
    @functools.wraps(function)
    def run(*arguments: Any, to: Any = None, listen: Any = None, **settings: Any) -> Campaign:
        settings |= {"to": spelled(to), "listen": spelled(listen, listening=True)}
        return function(*arguments, **settings)

    return run


def _in_a_thread(function: Callable[P, Campaign]) -> Callable[P, Coroutine[Any, Any, Campaign]]:
    async def run(*arguments: Any, **settings: Any) -> Campaign:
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


fuzz = _with_any_address(fuzzing.fuzz)
async_fuzz = _in_a_thread(fuzz)
