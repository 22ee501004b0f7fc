"""Which of the cases that a target was sent is the one that failed it."""

from collections.abc import Sequence
from typing import NamedTuple

import trio

from .case import Case, in_sequence
from .shrinking import fewest
from .trials import Failure, Played, Trials

PROMPT = 0.02
"""Seconds that a target gets to die, if it is not known to take longer."""
_HORIZONS = (0.6, 1.6, 4.0)
_SLOWING = 0.4
_LONGEST_GAP = 0.04
_NARROWING = 6
_SEARCH_SECONDS = 15


class Blame(NamedTuple):
    case: Case
    number: int
    failure: Failure

    @property
    def grace(self) -> float:
        return PROMPT + 1.3 * self.failure.delay


def nearest(trials: Trials) -> list[Played]:
    """The latest cases, the likelier first. One that got no answer may have met a dying target."""
    last = trials.history[-1 if trials.against_client else -2 :]
    return last[::-1] if trials.answers else last


async def find_culprit(trials: Trials) -> Blame | None:
    """A case that fails a fresh target by itself."""
    ended, history = trio.current_time(), trials.history
    for suspect in nearest(trials):
        if blame := await _confirm(trials, [suspect], PROMPT):
            return blame
    if trials.against_client:
        return None
    with trio.move_on_after(_SEARCH_SECONDS):
        for horizon in (*_HORIZONS, None):
            suspects = [each for each in history if not horizon or ended - each.time < horizon]
            if blame := await _narrow(trials, suspects, ended):
                return blame
            if len(suspects) == len(history):
                break
    return None


async def _narrow(trials: Trials, suspects: list[Played], ended: float) -> Blame | None:
    """Play them again more slowly. Only a late killer comes as long before the end as it did."""
    guilty: list[Played] = []
    grace = 0.0
    while suspects:
        patience = PROMPT + 1.3 * min(ended - suspects[0].time, _HORIZONS[-1])
        if len(suspects) == 1:
            if blame := await _confirm(trials, suspects, patience):
                return blame
            break
        ages = await trials.rerun(suspects, min(_LONGEST_GAP, _SLOWING / len(suspects)), patience)
        if ages is None:
            break
        guilty = suspects[: len(ages)]
        shifts = [abs(age - (ended - each.time)) for age, each in zip(ages, guilty, strict=True)]
        ranked = sorted(range(len(guilty)), key=shifts.__getitem__)
        likeliest = sorted(ranked[: 1 + len(guilty) // _NARROWING])
        grace = PROMPT + 1.3 * ages[likeliest[0]]
        suspects = [guilty[index] for index in likeliest]

    async def fails(some: Sequence[Played]) -> bool:
        return await trials.rerun(some, 0, grace) is not None

    return await _confirm(trials, await fewest(guilty, fails), grace) if guilty else None


async def _confirm(trials: Trials, suspects: Sequence[Played], grace: float) -> Blame | None:
    case = in_sequence((each.case for each in suspects), trials.material.hang_up)
    await trials.restart()
    failure = await trials.attempt(case, grace)
    return failure and Blame(case, suspects[-1].number, failure)
