"""Which of the cases that a target was sent is the one that failed it.

The obvious answer, the last case, is often wrong. A server takes a moment to die, so the next case
meets it dying; a timer may kill it seconds and thousands of cases later; and some bugs need what an
earlier connection has left behind. So no case is blamed until it has failed a fresh target:

1. The latest two or three are tried alone.
2. Then those of the last second, and of ever longer horizons, are played again with pauses between
   them. A late failure comes as long after its cause as it did before, while its distance from
   every other case changes. The few whose distance changed least are kept, and played again.
3. If they fail together and none does alone, the fewest that still do are joined into one case.
"""

from collections.abc import Sequence
from typing import NamedTuple

import trio

from ..execute.executor import Executor, Failure, Played
from ..generate.case import Case, in_sequence
from .shrinking import fewest

PROMPT = 0.02
"""Seconds that a target gets to die, if it is not known to take longer."""
_LATE_SECONDS = 0.15
_HORIZONS = (0.9, 1.8, 4.0)
_SLOWING = 0.4
"""Seconds that the pauses add to one round."""
_LONGEST_GAP = 0.04
_NARROWING = 6
"""One in this many is kept after a round."""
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


def nearest(history: Sequence[Played], executor: Executor) -> list[Played]:
    """The latest cases, the likelier first. One that got no answer may have met a dying target."""
    if executor.against_client:
        return list(history[-1:])
    last = list(history[-2:] if executor.silences < 2 else history[-3:])
    return last[::-1] if executor.answers else last


async def find_culprit(
    executor: Executor, latest: Sequence[Played], history: Sequence[Played], ended: float
) -> Blame | None:
    """A case that fails a fresh target by itself. `ended` is when `history` made one fail."""
    for suspect in latest:
        if blame := await _confirm(executor, [suspect], PROMPT):
            return blame
    if executor.against_client:
        return None
    with trio.move_on_after(_SEARCH_SECONDS):
        group = None
        for horizon in (*_HORIZONS, None):
            suspects = [each for each in history if not horizon or ended - each.time < horizon]
            found = await _narrow(executor, suspects, ended)
            if isinstance(found, Blame):
                return found
            # A late death may be the work of a case before these, which a wider horizon holds.
            group = group or found
            if (group and group.grace < _HORIZONS[0] / 3) or len(suspects) == len(history):
                break
        return group and await _together(executor, group)
    return None


class _Group(NamedTuple):
    """Cases that fail a fresh target within `grace`, though no single one is known to."""

    cases: list[Played]
    grace: float


async def _narrow(
    executor: Executor, suspects: list[Played], ended: float
) -> Blame | _Group | None:
    """Play them again more slowly. Only a late killer comes as long before the end as it did."""
    group, stretch = None, 1
    runners_up: list[Played] = []
    while suspects:
        patience = PROMPT + 1.3 * min(max(0, ended - suspects[0].time), _HORIZONS[-1])
        gap = min(_LONGEST_GAP, _SLOWING / len(suspects))
        if len(suspects) == 1 and (blame := await _confirm(executor, suspects, patience)):
            return blame
        ages = await executor.rerun(suspects, stretch * gap, patience) if suspects[1:] else None
        if ages is None:  # the target may keep time only to a tenth of a second
            suspects, runners_up, stretch = runners_up, [], _STRETCH
            continue
        guilty = suspects[: len(ages)]
        shifts = [abs(age - (ended - each.time)) for age, each in zip(ages, guilty, strict=True)]
        ranked = sorted(range(len(guilty)), key=shifts.__getitem__)
        count = 1 if gap == _LONGEST_GAP else 1 + len(guilty) // _NARROWING
        group = _Group(guilty, PROMPT + 1.3 * ages[min(ranked[:count])])
        suspects, runners_up = (
            [guilty[index] for index in sorted(places)]
            for places in (ranked[:count], ranked[count : 5 * count])
        )
    return group


async def first_fatal(executor: Executor, cases: list[Case], like: Blame) -> Blame | None:
    """The first of `cases` that kills as late as `like` does, told by the time of death.

    Waiting for each in turn would take that long for every one that is harmless.
    """
    suspects = [Played(case, like.number, time=0) for case in cases]  # each as if it were `like`
    found = await _narrow(executor, suspects, like.failure.delay)
    await executor.restart()
    return found if isinstance(found, Blame) else None


async def _together(executor: Executor, group: _Group) -> Blame | None:
    async def fails(some: Sequence[Played]) -> bool:
        return await executor.rerun(some, 0, group.grace) is not None

    return await _confirm(executor, await fewest(group.cases, fails), group.grace)


async def _confirm(executor: Executor, suspects: Sequence[Played], grace: float) -> Blame | None:
    case = in_sequence((each.case for each in suspects), executor.seed.hang_up)
    await executor.restart()
    failure = await executor.attempt(case, grace)
    return failure and Blame(case, suspects[-1].number, failure)
