"""The fewest steps and the simplest values that still fail. It does no I/O of its own."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from .case import Case, Step
from .kinds import Kind
from .mutation import Mutation

T = TypeVar("T")
Test = Callable[[Case], Awaitable[bool]]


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


async def shortest(case: Case, fails: Test, keep: int) -> Case:
    """Most bugs need only the changed step and some of what leads up to it, so that goes first."""
    changed = [n for n, step in enumerate(case) if step.mutations or step.position != n]
    odd = [n for n in changed if case[n].mutations or case[n].position is None] or changed[:1]
    if odd and await fails(head := case[: odd[-1] + 1]):
        case = head
    if len(case) > keep + 1 and await fails(ends := case[:keep] + case[-1:]):
        case = ends
    case = await fewest(case, fails, keep)
    for index in range(len(case)):
        for mutation in case[index].mutations:
            others = (each for each in case[index].mutations if each is not mutation)
            if await fails(plainer := _with(case, index, case[index].mutated(*others))):
                case = plainer
    return case


async def simplest(case: Case, fails: Test, choices: Callable[[Step], list[Mutation]]) -> Case:
    for index, step in enumerate(case):
        if len(step.mutations) == 1:
            ladder = _simpler(step.mutations[0], choices(step))
            low, high, middle = 0, len(ladder), 0
            while low < high:
                if await fails(simpler := _with(case, index, step.mutated(ladder[middle]))):
                    case, high = simpler, middle
                else:
                    low = middle + 1
                middle = (low + high) // 2
    return case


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
