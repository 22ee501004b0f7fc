"""The dry run: the unchanged recording, played before any case to learn what is normal."""

import itertools
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from loguru import logger

from ...errors import UsageError
from ...pipeline.message import Item, Message
from ...replay import Baseline, Harness, Outcome, Pace, Verdict
from ...replay.faults import TargetFault
from ...replay.judge import calibrate_client, judge_client, judge_server, of_faults
from ..generate.seed import Seed
from .script import CasePlugin

_PACE = Pace(speed=None, spacing=0.001)
_SETTLING_SECONDS = 0.02
"""A server that leaves after one conversation, or logs its end, needs a moment."""


@dataclass
class TargetProfile:
    """How the target behaves when nothing is wrong."""

    baseline: Baseline = field(default_factory=Baseline)
    latency: float = 0.002
    closes: bool = False
    """Whether it closes a connection once it has read all of it."""
    drops_data_at_hang_up: bool = False
    client_limit: int | None = None
    """After how many connections a server exits by design, if it has been seen to."""
    usual_faults: list[TargetFault] = field(default_factory=list)

    def accept(self, harness: Harness, faults: Iterable[TargetFault], cause: str) -> None:
        """Let these pass from now on, and say so: a bug that looks the same will pass too."""
        for fault in faults:
            if verdict := of_faults(harness, [fault]):
                place = f" at {fault.stack[0].strip()}" if fault.stack else ""
                what = harness.safe(verdict.cause + place)
                logger.warning("no finding, as {} causes it too: the target {}", cause, what)
                harness.monitor.usual.add(fault.key)
                self.usual_faults.append(fault)


async def dry_run(
    harness: Harness, plugin: CasePlugin, seed: Seed, deadline: float
) -> TargetProfile:
    """Raises UsageError if the recording is refused. Answers that never come are not kept."""
    profile = TargetProfile()
    if harness.side == "server" and harness.target:
        profile.baseline, faults = await calibrate_client(
            harness, [seed.items], _PACE, _PACE.timeout
        )
        profile.accept(harness, faults, "the unchanged recording or a plain disconnect")
    outcome, live = await _play(harness, plugin, seed.items)
    # Some time is left over for saying that the recording is refused.
    if await harness.was_unready(outcome, seed.opening, 0.9 * (deadline - time.monotonic())):
        outcome, live = await _play(harness, plugin, seed.items)
    if not outcome.connected:
        raise UsageError(harness.explained(outcome.refusal))
    _check_answers(outcome, seed, _names_heard(live, harness))
    await _check_health(harness, seed, profile, outcome.connected)
    await harness.learn_whether_it_rests()

    missing = {each.name for each in outcome.differences if each.kind == "missing"}
    for answers in seed.answers.values():
        answers[:] = [
            each for each in answers if isinstance(each, Message) and each.name not in missing
        ]
    if not missing:
        profile.latency = max([profile.latency, *_answer_times(live, harness)])
    if any(item.kind == "reset" for item in live):
        # A reset leaves the peer nothing to close, but a case ends by hanging up.
        _, live = await _play(harness, plugin, plugin.script(tuple(seed.steps)))
    profile.closes = any(
        item.kind in ("eof", "reset", "close-frame") and item.sender != harness.side
        for item in live
    )
    if harness.side == "client":
        profile.drops_data_at_hang_up = await _drops_data_at_hang_up(harness, plugin, seed, profile)
    await harness.restart()
    return profile


async def _play(
    harness: Harness, plugin: CasePlugin, items: Iterable[Item], pace: Pace = _PACE
) -> tuple[Outcome, list[Item]]:
    if harness.has_exited():
        await harness.restart()
    with plugin.recording():
        outcome = await harness.play(items, pace)
    return outcome, plugin.seen


async def _check_health(harness: Harness, seed: Seed, profile: TargetProfile, served: int) -> None:
    verdict: Verdict | None
    if harness.side == "server":
        timeout = _PACE.timeout if profile.baseline.leaves else 0
        verdict = await judge_client(harness, profile.baseline, timeout)
    else:
        if not await harness.wait_until(harness.has_exited, _SETTLING_SECONDS):
            served += 1  # the health check is a client too
        verdict = await judge_server(
            harness, seed.health_check, is_proven=True, timeout=_PACE.timeout
        )
    if verdict and verdict.faults:
        profile.accept(harness, harness.take_faults(), "the unchanged recording")
    elif verdict and not verdict.is_clean_exit:
        problem = f"the target {verdict.cause} after the unchanged recording"
        raise UsageError(harness.explained(problem))
    if harness.side == "client" and harness.exit_status() == 0:
        profile.client_limit = served


async def _drops_data_at_hang_up(
    harness: Harness, plugin: CasePlugin, seed: Seed, profile: TargetProfile
) -> bool:
    """Some servers drop what comes together with a hang-up, as a case's change would."""
    first = next((n for n, step in enumerate(seed.steps) if seed.is_answered(step)), None)
    if first is None or harness.connector.network.datagrams:
        return False
    answers = seed.answers[first]
    unanswered = plugin.script(tuple(seed.steps[: first + 1]))[: -len(answers)]
    pace = Pace(speed=None, spacing=0, linger=0.15 + 4 * profile.latency)
    _, live = await _play(harness, plugin, unanswered, pace)
    return not _names_heard(answers, harness) <= _names_heard(live, harness)


def _names_heard(items: Iterable[Item], harness: Harness) -> set[str]:
    answers = (each for each in items if isinstance(each, Message) and each.sender != harness.side)
    return {part.name for answer in answers for part in answer.parts or (answer,)}


def _answer_times(live: Iterable[Item], harness: Harness) -> list[float]:
    return [
        answer.time - question.time
        for question, answer in itertools.pairwise(item for item in live if item.sender)
        if answer.sender != harness.side and answer.kind not in ("eof", "reset")
    ]


def _check_answers(outcome: Outcome, seed: Seed, heard: set[str]) -> None:
    """A peer may leave out some answers. It refuses if most are missing, or others come instead."""
    answers = (each for said in seed.answers.values() for each in said)
    recorded = [each.name for each in answers if isinstance(each, Message)]
    never, instead = set(recorded) - heard, heard - set(recorded)
    told = "; ".join(map(str, outcome.differences[:2]))
    if outcome.unsent or (never and instead) or 2 * outcome.missing >= max(1, len(recorded)):
        if instead:
            told += f"; it sent {', '.join(sorted(instead)[:3])} instead"
        raise UsageError(
            f"the unchanged recording is refused, so fuzzing would prove nothing: {told} "
            "(see `midwire replay --check`; --set or --plugin can mend a login)"
        )
    if outcome.missing:
        logger.warning("the unchanged recording draws fewer answers than it did: {}", told)
