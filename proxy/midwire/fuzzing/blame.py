"""Which of the cases that a target was sent is the one that failed it."""

from collections.abc import Sequence
from typing import NamedTuple

import trio

from .case import Case, in_sequence
from .shrinking import fewest
from .trials import Failure, Played, Trials

PROMPT = 0.02
"""Seconds that a target gets to die, if it is not known to take longer."""
_LATE_SECONDS = 0.15
_HORIZONS = (0.9, 1.8, 4.0)
_SLOWING = 0.4
_LONGEST_GAP = 0.04
_NARROWING = 6
_STRETCH = 4
_SEARCH_SECONDS = 60


class Blame(NamedTuple):
    case: Case
    number: int
    failure: Failure

    @property
    def grace(self) -> float:
        return PROMPT + 1.3 * self.failure.delay

    @property
    def is_slow_to_show(self) -> bool:
        """Whether the target dies so late that waiting for it is most of an attempt."""
        return self.failure.delay > _LATE_SECONDS


def nearest(trials: Trials) -> list[Played]:
    """The latest cases, the likelier first. One that got no answer may have met a dying target."""
    count = 1 if trials.against_client else 2 if trials.silences < 2 else 3
    last = trials.history[-count:]
    return last[::-1] if trials.answers else last


async def find_culprit(trials: Trials) -> Blame | None:
    """A case that fails a fresh target by itself."""
    ended, history = trials.failed_at, trials.history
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
            if (lead and lead.grace < _HORIZONS[0] / 3) or len(suspects) == len(history):
                break
        return lead and await _together(trials, lead)
    return None


class _Lead(NamedTuple):
    """Cases that fail a fresh target within `grace`, though no single one is known to."""

    cases: list[Played]
    grace: float


async def _narrow(trials: Trials, suspects: list[Played], ended: float) -> Blame | _Lead | None:
    """Play them again more slowly. Only a late killer comes as long before the end as it did."""
    lead, stretch = None, 1
    runners_up: list[Played] = []
    while suspects:
        patience = PROMPT + 1.3 * min(max(0, ended - suspects[0].time), _HORIZONS[-1])
        gap = min(_LONGEST_GAP, _SLOWING / len(suspects))
        if len(suspects) == 1 and (blame := await _confirm(trials, suspects, patience)):
            return blame
        ages = await trials.rerun(suspects, stretch * gap, patience) if suspects[1:] else None
        if ages is None:  # the target may keep time only to a tenth of a second
            suspects, runners_up, stretch = runners_up, [], _STRETCH
            continue
        guilty = suspects[: len(ages)]
        shifts = [abs(age - (ended - each.time)) for age, each in zip(ages, guilty, strict=True)]
        ranked = sorted(range(len(guilty)), key=shifts.__getitem__)
        count = 1 if gap == _LONGEST_GAP else 1 + len(guilty) // _NARROWING
        lead = _Lead(guilty, PROMPT + 1.3 * ages[min(ranked[:count])])
        suspects, runners_up = (
            [guilty[index] for index in sorted(places)]
            for places in (ranked[:count], ranked[count : 5 * count])
        )
    return lead


async def first_fatal(trials: Trials, cases: list[Case], like: Blame) -> Blame | None:
    """The first of `cases` that kills as late as `like` does, told by the time of death.

    Waiting for each in turn would take that long for every one that is harmless.
    """
    suspects = [Played(case, like.number, time=0) for case in cases]  # each as if it were `like`
    found = await _narrow(trials, suspects, like.failure.delay)
    await trials.restart()
    return found if isinstance(found, Blame) else None


async def _together(trials: Trials, lead: _Lead) -> Blame | None:
    async def fails(some: Sequence[Played]) -> bool:
        return await trials.rerun(some, 0, lead.grace) is not None

    return await _confirm(trials, await fewest(lead.cases, fails), lead.grace)


async def _confirm(trials: Trials, suspects: Sequence[Played], grace: float) -> Blame | None:
    case = in_sequence((each.case for each in suspects), trials.material.hang_up)
    await trials.restart()
    failure = await trials.attempt(case, grace)
    return failure and Blame(case, suspects[-1].number, failure)
