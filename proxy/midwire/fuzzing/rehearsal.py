"""The unchanged run that comes before any case."""

import itertools

import trio
from loguru import logger

from ..errors import UsageError
from ..pipeline.message import Message
from ..replay import Harness, Outcome, Pace
from .material import Material
from .script import Scripter
from .trials import Habits

_PACE = Pace(speed=None, spacing=0.001)


async def rehearse(harness: Harness, scripter: Scripter, material: Material) -> Habits:
    """Raises UsageError if the recording is refused. Answers that never come are not kept."""
    baseline = await harness.calibrate(material.items, _PACE)
    with scripter.witnessing():
        outcome = await harness.play(material.items, _PACE)
    live = scripter.seen
    if not outcome.connected:
        raise UsageError(
            harness.target.with_last_words(outcome.refusal) if harness.target else outcome.refusal
        )
    heard = {
        item.name for item in live if isinstance(item, Message) and item.sender != harness.side
    }
    _check_answers(outcome, material, heard)
    if harness.target and harness.side == "client":
        await trio.sleep(0.02)  # a server that leaves after one conversation needs a moment
    timeout = _PACE.timeout if harness.side == "client" or baseline.leaves else 0
    if verdict := await harness.judge(material.opening, baseline, timeout=timeout):
        problem = f"the target {verdict.cause} after the unchanged recording"
        raise UsageError(harness.target.with_last_words(problem) if harness.target else problem)
    missing = {each.name for each in outcome.differences if each.kind == "missing"}
    for answers in material.answers.values():
        answers[:] = [
            each for each in answers if isinstance(each, Message) and each.name not in missing
        ]
    waits = [
        answer.time - question.time
        for question, answer in itertools.pairwise(item for item in live if item.sender)
        if answer.sender != harness.side and answer.kind not in ("eof", "reset") and not missing
    ]
    if any(item.kind == "reset" for item in live):
        # A reset leaves the server nothing to close, but a case ends by hanging up.
        with scripter.witnessing():
            await harness.play(scripter.script(tuple(material.steps)), _PACE)
        live = scripter.seen
    closes = any(
        item.kind in ("eof", "reset", "close-frame") and item.sender != harness.side
        for item in live
    )
    return Habits(baseline, max([0.002, *waits]), closes)


def _check_answers(outcome: Outcome, material: Material, heard: set[str]) -> None:
    """A peer may leave out some answers. It refuses if most are missing, or others come instead."""
    answers = (each for said in material.answers.values() for each in said)
    recorded = [each.name for each in answers if isinstance(each, Message)]
    never, instead = set(recorded) - heard, heard - set(recorded)
    told = "; ".join(map(str, outcome.differences[:2]))
    if outcome.unsent or (never and instead) or 2 * outcome.missing >= max(1, len(recorded)):
        told += f"; it sent {', '.join(sorted(instead)[:3])} instead" * bool(instead)
        raise UsageError(
            f"the unchanged recording is refused, so fuzzing would prove nothing: {told} "
            "(see `midwire replay --check`; --set or --plugin can mend a login)"
        )
    if outcome.missing:
        logger.warning("the unchanged recording draws fewer answers than it did: {}", told)
