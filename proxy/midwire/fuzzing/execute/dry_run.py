"""The dry run: the unchanged recording, played before any case to learn what is normal."""

import itertools
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loguru import logger

from ...errors import UsageError
from ...pipeline.message import Item, Message
from ...replay import Baseline, Harness, Outcome, Pace, Verdict, opening_of, other_openings
from ...replay.faults import TargetFault
from ...replay.judge import calibrate_client, is_answered, judge_client, judge_server, of_faults
from ..generate.recording import Recording
from ..generate.seed import Seed
from ..generate.thinning import RecordingVersion
from .answers import gist_of
from .script import CasePlugin

_PACE = Pace(speed=None, spacing=0.001)
_SETTLING_SECONDS = 0.02
"""A server that leaves after one conversation, or logs its end, needs a moment."""
_HANG_UP_TRIES = 10
"""Whether a server reads a message before it sees the hang-up behind it is a race."""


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


async def accepted_version(
    harness: Harness,
    plugin: CasePlugin,
    path: Path,
    versions: Iterable[RecordingVersion],
    deadline: float,
) -> Recording:
    """The shortest version of a recording that draws the answers that it should."""
    *thinned, whole = versions
    for version in thinned:
        recording = Recording(version.items, harness.side, is_thinned=True)
        plugin.add(recording)
        script = plugin.script(tuple(recording.steps), recording)
        outcome, live = await _play_when_ready(harness, plugin, script, recording, deadline)
        answers = [each for each in live if each.sender != harness.side]
        is_accepted = not (outcome.unsent or 2 * outcome.missing >= max(1, outcome.answers))
        is_accepted &= _sorts_of(answers) <= _sorts_of(recording.all_answers)
        await harness.restart()
        if is_accepted:
            logger.info("{}: {:,} repeated messages are left out", path, version.left_out)
            return recording
    if whole.is_cut_off:
        logger.warning(
            "{}: the target refuses it without its repetition, so its last {:,} messages are not "
            "fuzzed; record a shorter conversation that has them",
            path,
            whole.left_out,
        )
    recording = Recording(whole.items, harness.side)
    if not recording.steps:
        raise UsageError(f"{path} has no message from the {harness.side}, so nothing to fuzz")
    plugin.add(recording)
    return recording


async def dry_run(
    harness: Harness, plugin: CasePlugin, seed: Seed, deadline: float
) -> TargetProfile:
    """Raises UsageError if a recording is refused. Answers that never come are not kept."""
    profile, first = TargetProfile(), seed.recordings[0]
    if harness.side == "server" and harness.target:
        profile.baseline, faults = await calibrate_client(
            harness, [first.items], _PACE, _PACE.timeout
        )
        profile.accept(harness, faults, "the unchanged recording or a plain disconnect")
    for recording in seed.recordings:
        live = await _check_recording(harness, plugin, seed, recording, profile, deadline)
        if recording is first:
            await _learn_how_it_ends(harness, plugin, first, profile, live)
        await harness.restart()
        if _may_skip_waiting(harness, recording, profile):
            await _try_without_waiting(harness, plugin, recording, live)
    return profile


async def _check_recording(
    harness: Harness,
    plugin: CasePlugin,
    seed: Seed,
    recording: Recording,
    profile: TargetProfile,
    deadline: float,
) -> list[Item]:
    script = recording.items
    if recording.is_thinned:
        script = plugin.script(tuple(recording.steps), recording)
    outcome, live = await _play_when_ready(harness, plugin, script, recording, deadline)
    _check_answers(outcome, recording, _names_heard(live, harness))
    await _check_health(harness, seed, profile, outcome.connected)
    if harness.side == "client" and recording is seed.recordings[0] and not profile.client_limit:
        others = other_openings(lambda: recording.items, harness.connector.pairing, seed.opening)
        harness.other_checks = [
            check for check in others if await is_answered(harness, check, _PACE.timeout)
        ]
    if recording is seed.recordings[0]:
        await harness.learn_whether_it_rests()

    missing = {each.name for each in outcome.differences if each.kind == "missing"}
    for answers in recording.answers.values():
        answers[:] = [
            each for each in answers if isinstance(each, Message) and each.name not in missing
        ]
    if not missing:
        profile.latency = max([profile.latency, *_answer_times(live, harness)])
    return live


async def _learn_how_it_ends(
    harness: Harness,
    plugin: CasePlugin,
    recording: Recording,
    profile: TargetProfile,
    live: list[Item],
) -> None:
    if any(item.kind == "reset" for item in live):
        # A reset leaves the peer nothing to close, but a case ends by hanging up.
        _, live = await _play(harness, plugin, plugin.script(tuple(recording.steps), recording))
    profile.closes = any(
        item.kind in ("eof", "reset", "close-frame") and item.sender != harness.side
        for item in live
    )
    if harness.side == "client":
        profile.drops_data_at_hang_up = await _drops_data_at_hang_up(
            harness, plugin, recording, profile
        )


def _may_skip_waiting(harness: Harness, recording: Recording, profile: TargetProfile) -> bool:
    """Not if a plugin may need an answer for the next message, nor if order is at stake."""
    first = recording.first_answered
    if first is None or first + 2 >= len(recording.steps) or profile.drops_data_at_hang_up:
        return False
    is_simple = len({step.connection for step in recording.steps}) == 1
    is_simple &= all(isinstance(step.item, Message) for step in recording.steps[first:])
    has_plugins = bool(harness.pipeline.options.plugin)
    return is_simple and not has_plugins and harness.side == "client" and bool(harness.target)


async def _try_without_waiting(
    harness: Harness, plugin: CasePlugin, recording: Recording, in_turn: list[Item]
) -> None:
    """Each wait costs a round trip. Only the first is kept, if the answers are then the same."""
    recording.awaited = (recording.first_answered or 0) + 1
    script = plugin.script(tuple(recording.steps), recording)
    pace = Pace(speed=None, spacing=0, linger=0.1)
    _, live = await _play(harness, plugin, script, pace)
    if _in_order(live, harness) != _in_order(in_turn, harness) or harness.has_failed():
        recording.awaited = len(recording.steps)
    await harness.restart()


def _in_order(items: Iterable[Item], harness: Harness) -> list[str]:
    answers = (each for each in items if isinstance(each, Message) and each.sender != harness.side)
    return [gist_of(part) for answer in answers for part in answer.parts or (answer,)]


async def _play_when_ready(
    harness: Harness,
    plugin: CasePlugin,
    script: Sequence[Item],
    recording: Recording,
    deadline: float,
) -> tuple[Outcome, list[Item]]:
    outcome, live = await _play(harness, plugin, script)
    # Some time is left over for saying that the recording is refused.
    patience = 0.9 * (deadline - time.monotonic())
    if await harness.was_unready(outcome, opening_of(recording.items), patience):
        outcome, live = await _play(harness, plugin, script)
    if harness.target and harness.target.is_overgrown:  # whatever else went wrong follows from that
        raise UsageError("the target grew past --max-memory with the unchanged recording")
    if not outcome.connected:
        raise UsageError(harness.explained(outcome.refusal))
    return outcome, live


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
        profile.accept(harness, await harness.take_faults(), "the unchanged recording")
    elif verdict and not verdict.is_clean_exit:
        problem = f"the target {verdict.cause} after the unchanged recording"
        raise UsageError(harness.explained(problem))
    if harness.side == "client" and harness.exit_status() == 0:
        profile.client_limit = served


async def _drops_data_at_hang_up(
    harness: Harness, plugin: CasePlugin, recording: Recording, profile: TargetProfile
) -> bool:
    """Some servers drop what comes together with a hang-up, as a case's change would."""
    first = recording.first_answered
    if first is None or harness.connector.network.datagrams:
        return False
    answers = recording.answers[first]
    unanswered = plugin.script(tuple(recording.steps[: first + 1]), recording)[: -len(answers)]
    pace = Pace(speed=None, spacing=0, linger=0.15 + 4 * profile.latency)
    # A try is slow if it has to wait out `linger`, or to start the server again.
    is_quick = profile.closes and not profile.client_limit
    for _ in range(_HANG_UP_TRIES if is_quick else 1):
        _, live = await _play(harness, plugin, unanswered, pace)
        if not _names_heard(answers, harness) <= _names_heard(live, harness):
            return True
    return False


def _names_heard(items: Iterable[Item], harness: Harness) -> set[str]:
    answers = (each for each in items if isinstance(each, Message) and each.sender != harness.side)
    return {part.name for answer in answers for part in answer.parts or (answer,)}


def _sorts_of(answers: Iterable[Item]) -> set[tuple[str, ...]]:
    """A refusal may have the name of any other answer, but seldom its first word."""
    messages = (each for each in answers if isinstance(each, Message))
    return {tuple(gist_of(part).split()[:2]) for each in messages for part in each.parts or (each,)}


def _answer_times(live: Iterable[Item], harness: Harness) -> list[float]:
    return [
        answer.time - question.time
        for question, answer in itertools.pairwise(item for item in live if item.sender)
        if answer.sender != harness.side and answer.kind not in ("eof", "reset")
    ]


def _check_answers(outcome: Outcome, recording: Recording, heard: set[str]) -> None:
    """A peer may leave out some answers. It refuses if most are missing, or others come instead."""
    recorded = [each.name for each in recording.all_answers]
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
