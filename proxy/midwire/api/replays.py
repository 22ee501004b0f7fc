"""Replays, with arguments in the forms that the rest of the API takes."""

import functools
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, ParamSpec, TypeVar

import trio

from midwire import Address, FileName, Options, Pipeline, Plugin
from midwire.address_forms import Addresses, spelled
from midwire.capture import Capture, as_capture

from .extensions import Extensions, PluginLike

if TYPE_CHECKING:
    from midwire.replay import Report

P = ParamSpec("P")
T = TypeVar("T")


class _CallersPlugins(Plugin):
    """Adds the caller's plugins to a pipeline that another assembles, and keeps a failure."""

    def __init__(self, plugins: Iterable[PluginLike]) -> None:
        self._plugins = plugins
        self.failure: BaseException | None = None

    def start(self, pipeline: Pipeline) -> None:
        pipeline.dispatcher.on_failure = self._fail
        extensions = Extensions(pipeline)
        for plugin in self._plugins:
            extensions.add_plugin(plugin)

    def _fail(self, error: BaseException) -> None:
        self.failure = self.failure or error


async def async_replay(
    capture: Capture | FileName,
    *,
    to: Addresses | None = None,
    listen: Addresses | None = None,
    target: str | None = None,
    speed: float | None = 1.0,
    timeout: float = 2.0,
    check: bool = False,
    ignore: Sequence[str] = (),
    any_order: bool = False,
    connections: Collection[int] = (),
    fail_on: Iterable[str] = (),
    allow_output: Iterable[str] = (),
    start_timeout: float = 30.0,
    reset: str | None = None,
    isolate: bool = False,
    max_memory: int | None = None,
    options: Options | None = None,
    plugins: Iterable[PluginLike] = (),
    task_status: trio.TaskStatus[list[Address]] = trio.TASK_STATUS_IGNORED,
) -> "Report":
    """Play the client against `to`, or the server at `listen`. A `speed` of None makes no pauses.

    Started in a nursery, it hands over the addresses that it listens on. Raises UsageError, and
    at the end whatever a handler raised.
    """
    from midwire import replay as player  # a proxy starts sooner without it

    added = _CallersPlugins(plugins)
    report = await player.replay(
        as_capture(capture, options),
        to=spelled(to),
        listen=spelled(listen, listening=True),
        target=target,
        options=options,
        plugins=[added],
        pace=player.Pace(speed=speed, timeout=timeout, any_order=any_order),
        check=check,
        ignore=[ignore] if isinstance(ignore, str) else ignore,
        connections=connections,
        fail_on=fail_on,
        allow_output=allow_output,
        start_timeout=start_timeout,
        reset=reset,
        isolate=isolate,
        max_memory=max_memory,
        task_status=task_status,
    )
    if added.failure:
        raise added.failure
    return report


def _blocking(function: Callable[P, Awaitable[T]]) -> Callable[P, T]:
    @functools.wraps(function, assigned=["__doc__", "__module__"])
    def run(*arguments: P.args, **settings: P.kwargs) -> T:
        return trio.run(functools.partial(function, *arguments, **settings))

    return run


replay = _blocking(async_replay)
