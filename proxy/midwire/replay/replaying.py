"""One whole replay of a capture, from the first connection to the verdict."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import trio
from loguru import logger

from ..address import Address
from ..capture import Capture
from ..errors import UsageError
from ..loading.installed import assemble
from ..options import Options
from ..pipeline.message import Item
from ..pipeline.pipeline import Pipeline
from ..pipeline.plugin import Plugin
from .harness import START_SECONDS, Harness, open_harness
from .lacking import warn_of_missing_secrets
from .opening import Opening
from .outcome import Difference, Outcome
from .pace import Pace
from .verdict import Baseline, Verdict

GRACE_SECONDS = 1.0
"""A server that dies this long after the last message has still died of it."""


@dataclass(frozen=True)
class Report:
    outcome: Outcome
    verdict: Verdict | None
    """The target's crash or hang."""
    failed: bool
    """Whether there is a verdict, or a check found a difference."""


async def replay(
    capture: Capture,
    *,
    to: str | None = None,
    listen: str | None = None,
    target: str | None = None,
    options: Options | None = None,
    plugins: Iterable[Plugin] = (),
    pace: Pace | None = None,
    check: bool = False,
    ignore: Sequence[str] = (),
    connections: Collection[int] = (),
    start_timeout: float = START_SECONDS,
    tell: Callable[[Difference], None] | None = None,
    through: Callable[[Iterable[Item]], Iterable[Item]] = iter,
    task_status: trio.TaskStatus[list[Address]] = trio.TASK_STATUS_IGNORED,
) -> Report:
    """Play the client against `to`, or the server at `listen`. Raises UsageError.

    `tell` hears of each difference as it is found, and `through` may wrap the recorded items.
    Started in a nursery, it hands over the addresses that it listens on.
    """
    pace, baseline = pace or Pace(), Baseline.from_notes(capture.notes)
    if baseline:  # a finding may depend on what arrives in one read
        pace = replace(pace, spacing=0)
    if options and options.record and Path(options.record).resolve() == capture.path.resolve():
        raise UsageError(f"--record would replace {capture.path} while it is being replayed")
    pipeline = assemble(capture.protocol, capture.options(options))
    async with (
        pipeline.running(),
        open_harness(
            pipeline,
            to=to,
            listen=listen,
            command=target,
            datagrams=capture.transport == "udp",
            start_timeout=start_timeout,
        ) as harness,
    ):
        for plugin in plugins:
            pipeline.add(plugin)
        ignored = pipeline.selectors("--ignore", ignore)
        opening = Opening(is_wanted=bool(target))
        items = opening.find_in(capture.items(pipeline))
        if connections:
            items = (item for item in items if item.connection.id in connections)
        items = warn_of_missing_secrets(items, capture, pipeline, harness.side)
        for address in harness.addresses:
            logger.info("listening on {}", address.authority)
        task_status.started(harness.addresses)
        outcome = await harness.play(through(items), pace, check=check, ignore=ignored, tell=tell)
        if not outcome.connected:
            _explain_silence(capture, harness, outcome, connections)
        verdict = (
            await _judge(baseline, pipeline, harness, opening, outcome, pace) if target else None
        )
    return Report(outcome, verdict, bool(verdict or (check and outcome.different)))


def _explain_silence(
    capture: Capture, harness: Harness, outcome: Outcome, connections: Collection[int]
) -> None:
    if not outcome.refusal:
        which = " in connection " + ", ".join(map(str, connections)) if connections else ""
        raise UsageError(f"{capture.path} has nothing to replay{which}")
    raise UsageError(
        harness.target.with_last_words(outcome.refusal) if harness.target else outcome.refusal
    )


async def _judge(
    baseline: Baseline | None,
    pipeline: Pipeline,
    harness: Harness,
    opening: Opening,
    outcome: Outcome,
    pace: Pace,
) -> Verdict | None:
    # What the judge plays is no part of the conversation that is logged and recorded.
    for observer in [plugin for plugin in pipeline.plugins if not list(plugin.handlers())]:
        pipeline.remove(observer)
    grace = max(GRACE_SECONDS, baseline.grace if baseline else 0)
    verdict = await harness.judge(opening.items, baseline, timeout=pace.timeout, grace=grace)
    # Outside a finding, a server may well serve one conversation in full and then leave.
    has_served = harness.side == "client" and not (baseline or outcome.missing or outcome.unsent)
    return None if verdict and verdict.status == 0 and has_served else verdict
