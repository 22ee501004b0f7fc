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
_SEARCH_SECONDS = 60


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
        lead = None
        for horizon in (*_HORIZONS, None):
            suspects = [each for each in history if not horizon or ended - each.time < horizon]
            found = await _narrow(trials, suspects, ended)
            if isinstance(found, Blame):
                return found
            # A late death may be the work of a case before these, which a wider horizon holds.
            lead = lead or found
            if (lead and lead.grace < _HORIZONS[0] / 2) or len(suspects) == len(history):
                break
        return lead and await _together(trials, lead)
    return None


class _Lead(NamedTuple):
    """Cases that fail a fresh target within `grace`, though no single one is known to."""

    cases: list[Played]
    grace: float


async def _narrow(trials: Trials, suspects: list[Played], ended: float) -> Blame | _Lead | None:
    """Play them again more slowly. Only a late killer comes as long before the end as it did."""
    lead = None
    while suspects:
        patience = PROMPT + 1.3 * min(ended - suspects[0].time, _HORIZONS[-1])
        if len(suspects) == 1:
            return await _confirm(trials, suspects, patience) or lead
        ages = await trials.rerun(suspects, min(_LONGEST_GAP, _SLOWING / len(suspects)), patience)
        if ages is None:
            break
        guilty = suspects[: len(ages)]
        shifts = [abs(age - (ended - each.time)) for age, each in zip(ages, guilty, strict=True)]
        ranked = sorted(range(len(guilty)), key=shifts.__getitem__)
        likeliest = sorted(ranked[: 1 + len(guilty) // _NARROWING])
        lead = _Lead(guilty, PROMPT + 1.3 * ages[likeliest[0]])
        suspects = [guilty[index] for index in likeliest]
    return lead


async def _together(trials: Trials, lead: _Lead) -> Blame | None:
    async def fails(some: Sequence[Played]) -> bool:
        return await trials.rerun(some, 0, lead.grace) is not None

    return await _confirm(trials, await fewest(lead.cases, fails), lead.grace)


async def _confirm(trials: Trials, suspects: Sequence[Played], grace: float) -> Blame | None:
    case = in_sequence((each.case for each in suspects), trials.material.hang_up)
    await trials.restart()
    failure = await trials.attempt(case, grace)
    return failure and Blame(case, suspects[-1].number, failure)
