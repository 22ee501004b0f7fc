"""One whole replay of a capture, from the first connection to the verdict."""

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import trio
from loguru import logger

from ..address import Address
from ..capture import Capture
from ..errors import UsageError
from ..grammar import HttpHead, Side
from ..grammar.engineio import is_polling
from ..loading.installed import assemble
from ..options import Options
from ..pipeline.message import Item
from ..pipeline.pipeline import Pipeline
from ..pipeline.plugin import Plugin
from ..relay.following import followed_fields
from .addresses import AddressTexts
from .connector import NO_POLLING
from .disconnects import faults_of_leaving
from .engineio.sessions import SessionJoiner
from .harness import Harness, open_harness
from .judge import (
    calibrate_client,
    judge_client,
    judge_other_servers,
    judge_server,
    of_faults,
    still_standing,
)
from .lacking import warn_of_missing_secrets
from .monitor import OutputRules
from .opening import Opening, opening_of
from .outcome import Difference, Outcome
from .pace import Pace
from .pairing import other_openings, pair
from .readiness import without_plugins
from .settings import START_SECONDS, TargetSettings
from .verdict import Baseline, Verdict

GRACE_SECONDS = 1.0
"""A server that dies this long after the last message has still died of it."""
_MOST_OPENING_ITEMS = 1000
_MEMORY_MARGIN = 0.9
"""A shrunk case only just passes the limit, and a program's size varies from run to run."""


@dataclass(frozen=True)
class Report:
    outcome: Outcome
    verdict: Verdict | None
    """How the target failed, if it did."""
    failed: bool
    """Whether there is a verdict, or a check found a difference."""


async def replay(
    capture: Capture,
    *,
    to: AddressTexts = None,
    listen: AddressTexts = None,
    target: str | None = None,
    options: Options | None = None,
    plugins: Iterable[Plugin] = (),
    pace: Pace | None = None,
    check: bool = False,
    ignore: Sequence[str] = (),
    connections: Collection[int] = (),
    fail_on: Iterable[str] = (),
    allow_output: Iterable[str] = (),
    start_timeout: float = START_SECONDS,
    reset: str | None = None,
    isolate: bool = False,
    max_memory: int | None = None,
    tell: Callable[[Difference], None] | None = None,
    through: Callable[[Iterable[Item]], Iterable[Item]] = iter,
    task_status: trio.TaskStatus[list[Address]] = trio.TASK_STATUS_IGNORED,
) -> Report:
    """Play the client against `to`, or the server at `listen`. Raises UsageError.

    `tell` hears of each difference as it is found, and `through` may wrap the recorded items.
    Started in a nursery, it hands over the addresses that it listens on.
    """
    pace, baseline = pace or Pace(), Baseline.from_notes(capture.notes)
    rules = OutputRules(fail_on, allow_output)
    if target and baseline and baseline.max_memory and max_memory in (None, baseline.max_memory):
        max_memory = int(_MEMORY_MARGIN * baseline.max_memory)
    settings = TargetSettings(
        start_timeout=start_timeout, reset=reset, isolate=isolate, max_memory=max_memory
    )
    if baseline:  # a finding may depend on what arrives in one read
        pace = replace(pace, spacing=0)
    pace = replace(pace, ignored_paths=[text for text in ignore if text.startswith("/")])
    if options and options.record and Path(options.record).resolve() == capture.path.resolve():
        raise UsageError(f"--record would replace {capture.path} while it is being replayed")
    pairing = pair(capture, to, listen, options, connections)
    pipeline = assemble(capture.protocol, capture.options(options))
    async with (
        pipeline.running(),
        open_harness(
            pipeline,
            to=to,
            listen=listen,
            command=target,
            pairing=pairing,
            rules=rules,
            settings=settings,
        ) as harness,
    ):
        for plugin in plugins:
            pipeline.add(plugin)
        harness.watch_plugins()
        if baseline:
            _adopt(baseline, harness, capture)
        selectors = [text for text in ignore if not text.startswith("/")]
        ignored = pipeline.selectors("--ignore", selectors) + followed_fields(pipeline)
        opening = Opening(is_wanted=bool(target))

        async def play(recorded: Iterable[Item]) -> Outcome:
            items = opening.find_in(recorded)
            if connections:
                items = (item for item in items if item.connection.id in connections)
            items = warn_of_missing_secrets(items, capture, pipeline, harness.side)
            return await harness.play(through(items), pace, check=check, ignore=ignored, tell=tell)

        recorded = playable(capture, pipeline, harness.side)
        for address in harness.addresses:
            logger.info("listening on {}", address.authority)
        task_status.started(harness.addresses)
        outcome = await play(recorded)
        if target and not baseline and _went_unanswered(outcome):
            start = itertools.islice(_read_aside(capture, harness), _MOST_OPENING_ITEMS)
            if await harness.was_unready(outcome, opening_of(start)):
                outcome = await play(playable(capture, pipeline, harness.side))
        if not outcome.connected:
            _explain_silence(capture, harness, outcome, connections)
        verdict = await _judge(harness, baseline, opening, outcome, pace.timeout)
        if target and to and not (verdict or connections):
            others = other_openings(lambda: _read_aside(capture, harness), pairing, opening.items)
            verdict = await judge_other_servers(harness, others, pace.timeout)
    return Report(outcome, verdict, bool(verdict or (check and outcome.different)))


def _adopt(baseline: Baseline, harness: Harness, capture: Capture) -> None:
    """Take over what the campaign had learnt of the target."""
    harness.monitor.usual.update(baseline.usual)
    harness.expects_rest = baseline.rests
    if baseline.accepts_early:
        harness.ready_check = opening_of(_read_aside(capture, harness))


def playable(capture: Capture, pipeline: Pipeline, side: Side) -> Iterable[Item]:
    """The capture's items, as the player of `side` takes them. Raises UsageError."""
    items = capture.items(pipeline)
    if not pipeline.protocol.is_engine_io:
        return items
    if side == "client":
        return SessionJoiner().join(items)
    requests = (item for item in capture.items(without_plugins(pipeline)) if item.kind == "request")
    if any(is_polling(HttpHead.of(request.data)) for request in requests):
        raise UsageError(f"{capture.path}: {NO_POLLING}")
    return items


def _read_aside(capture: Capture, harness: Harness) -> Iterable[Item]:
    return playable(capture, without_plugins(harness.pipeline), harness.side)


def _went_unanswered(outcome: Outcome) -> bool:
    was_cut_off = outcome.missing or outcome.unsent or outcome.refusal
    return bool(outcome.timeouts or (was_cut_off and not outcome.answers))


def _explain_silence(
    capture: Capture, harness: Harness, outcome: Outcome, connections: Collection[int]
) -> None:
    if not outcome.refusal:
        which = " in connection " + ", ".join(map(str, connections)) if connections else ""
        raise UsageError(f"{capture.path} has nothing to replay{which}")
    raise UsageError(harness.explained(outcome.refusal))


async def _judge(
    harness: Harness, baseline: Baseline | None, opening: Opening, outcome: Outcome, timeout: float
) -> Verdict | None:
    # What the judge plays is no part of the conversation that is logged and recorded.
    pipeline = harness.pipeline
    pipeline.flush()
    for observer in [plugin for plugin in pipeline.plugins if not list(plugin.handlers())]:
        pipeline.remove(observer)
    if not harness.target:
        return of_faults(harness, harness.monitor.faults)
    if harness.side == "server":
        verdict = await _judge_client(harness, baseline, timeout)
    else:
        verdict = await _judge_server(harness, baseline, opening, outcome, timeout)
    if verdict and verdict.faults and not baseline:  # only a finding says what is usual
        usual = await faults_of_leaving(harness, opening.first)
        harness.monitor.usual.update(fault.key for fault in usual)
        return still_standing(harness, verdict)
    return verdict


async def _judge_server(
    harness: Harness, baseline: Baseline | None, opening: Opening, outcome: Outcome, timeout: float
) -> Verdict | None:
    grace = max(GRACE_SECONDS, baseline.grace if baseline else 0)
    verdict = await judge_server(
        harness, opening.items, is_proven=bool(baseline), timeout=timeout, grace=grace
    )
    # Outside a finding, a server may well serve one conversation in full and then leave.
    may_leave = 0 in baseline.statuses if baseline else not (outcome.missing or outcome.unsent)
    return None if verdict and verdict.is_clean_exit and may_leave else verdict


async def _judge_client(
    harness: Harness, baseline: Baseline | None, timeout: float
) -> Verdict | None:
    """Outside a finding, a client that does not exit with 0 is compared with a plain disconnect."""
    verdict = await judge_client(harness, baseline or Baseline(frozenset({0}), True), timeout)
    if baseline or not verdict or verdict.signal or harness.monitor.faults:
        return verdict
    usual, _ = await calibrate_client(harness, [], None, timeout)
    is_usual = not usual.leaves if verdict.kind == "hang" else verdict.status in usual.statuses
    return None if is_usual else verdict
