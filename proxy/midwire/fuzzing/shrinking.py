"""The fewest steps and the simplest values that still fail. It does no I/O of its own."""

import itertools
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, TypeVar

from .case import Case, Step, unchanged_steps
from .kinds import Kind
from .mutation import Mutation

T = TypeVar("T")
Test = Callable[[Case], Awaitable[bool]]

_MOST_COMBINED = 20


async def fewest(
    items: Sequence[T], fails: Callable[[tuple[T, ...]], Awaitable[bool]], keep: int = 0
) -> tuple[T, ...]:
    """Leave out ever smaller runs, from the end backwards, but never the first `keep`."""
    items, size = tuple(items), len(items)
    while size > 1:
        size = (min(size, len(items) - keep) + 1) // 2
        for end in range(len(items), keep, -max(size, 1)):
            rest = items[: max(keep, end - size)] + items[end:]
            if rest and await fails(rest):
                items = rest
    return items


async def fatal_start(case: Case, fails: Test) -> Case:
    """Up to the step that fails, sought upwards from the first change: a survival costs little."""
    for end in range(unchanged_steps(case) + 1, len(case)):
        if await fails(case[:end]):
            return case[:end]
    return case


async def shortest(case: Case, fails: Test, keep: int, matters: Callable[[Step], bool]) -> Case:
    """A failure costs a restart and a survival next to nothing, so small guesses come first."""
    for guess in _guesses(case, keep, matters):
        if len(guess) < len(case) and await fails(guess):
            case = guess
            break
    return await least_mutated(await fewest(case, fails, keep), fails)


async def least_mutated(case: Case, fails: Test) -> Case:
    for index in range(len(case)):
        for mutation in case[index].mutations:
            others = (each for each in case[index].mutations if each is not mutation)
            if await fails(plainer := _with(case, index, case[index].mutated(*others))):
                case = plainer
    return case


async def simplest(case: Case, fails: Test, choices: Callable[[Step], list[Mutation]]) -> Case:
    for index, step in enumerate(case):
        if len(step.mutations) == 1:
            for simpler in _simpler(step.mutations[0], choices(step)):
                if await fails(candidate := _with(case, index, step.mutated(simpler))):
                    case = candidate
                    break
    return case


def parts_of(case: Case) -> list[Case]:
    """Its first step with up to three of the others, the shortest first."""
    parts = (
        (case[0], *others)
        for count in range(min(4, len(case) - 1))
        for others in itertools.combinations(case[1:][-_MOST_COMBINED:], count)
    )
    different = {tuple((each.sketch, each.connection) for each in part): part for part in parts}
    return list(different.values())


def _guesses(case: Case, keep: int, matters: Callable[[Step], bool]) -> Iterator[Case]:
    """The changed steps alone, then with those that matter, then with all that came before."""
    odd = [n for n, step in enumerate(case) if step.mutations or step.position is None]
    odd = odd or [n for n, step in enumerate(case) if step.position != n][:1] or [len(case) - 1]
    flawed = [n for n in odd if case[n].is_flawed]
    before = [n for n in range(odd[-1]) if matters(case[n])]
    if not flawed:
        opener = next(step for step in case if step.connection == case[-1].connection)
        yield (opener, case[-1])[opener is case[-1] :]
    for chosen in (flawed, odd, before + flawed, before + odd, range(odd[-1] + 1)):
        if places := sorted({*range(keep), *chosen}):
            yield tuple(case[n] for n in places)


def _simpler(mutation: Mutation, choices: list[Mutation]) -> list[Mutation]:
    """Those of its family and sign that are smaller, the smallest first."""
    if mutation.cut or mutation.kind is Kind.WRONG_TYPE:
        return []
    alike = [
        each
        for each in choices
        if (each.path, each.kind.family) == (mutation.path, mutation.kind.family)
        and (each.kind is Kind.BELOW) == (mutation.kind is Kind.BELOW)
        and not each.cut
        and _size(each.value) < _size(mutation.value)
    ]
    return sorted(alike, key=lambda each: _size(each.value))


def _size(value: Any) -> float:
    if isinstance(value, int | float):
        return abs(value)
    return len(value) if isinstance(value, str | bytes | list) else 0


def _with(case: Case, index: int, step: Step) -> Case:
    return (*case[:index], step, *case[index + 1 :])
