"""Making a failing case as small as it can be. It does no I/O of its own.

One case is smaller than another if it has, in this order:

1. fewer malformed steps;
2. fewer steps;
3. fewer mutations;
4. smaller values.

Each pass is one method, which offers smaller cases and keeps those that fail in the same way. A
failure costs a restart and a survival next to nothing, so passes try the smallest guess first.

The obvious way, to keep whatever still fails, slips from one bug into another when the target dies
without a stack: leave out the login, and a server that dies of any early message dies too. So a
shorter case counts only if it passes a control: it must stop failing without its mutations, or, if
it has none, without its last step.
"""

import itertools
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, TypeVar

from ...fields.paths import FieldPath
from ..generate.case import Case, Step, changed_places, unchanged_steps
from ..mutate.kinds import Kind
from ..mutate.mutation import Mutation

T = TypeVar("T")

_MOST_COMBINED = 20
_BURST = 8
"""More changed steps than this."""


class Shrinker:
    """`case` is at all times the smallest that is known to fail.

    `fails` plays a case and says whether it fails as the first one did. `is_known` spares that for
    a case that is a known way to this failure.
    """

    def __init__(
        self,
        case: Case,
        fails: Callable[[Case], Awaitable[bool]],
        *,
        has_stack: bool,
        is_known: Callable[[Case], bool] = lambda case: False,
    ) -> None:
        self.case = case
        self._play, self._has_stack, self._is_known = fails, has_stack, is_known
        self._results = {case: True, (): False}
        self._keep = int(case[0].position == 0)
        """The recording's first step goes last: most messages mean nothing without a login."""

    @property
    def is_malformed(self) -> bool:
        return any(step.is_flawed for step in self.case)

    async def single_out(self, place: int) -> None:
        """Of a burst, the step at `place` alone. That saves a restart for each halving."""
        start = unchanged_steps(self.case)
        if start <= place < len(self.case) and len(changed_places(self.case)) > _BURST:
            guess = (*self.case[:start], self.case[place])
            if await self._fails_by_itself(guess):
                self.case = guess

    async def mend_steps(self) -> None:
        """The order of the steps may be all that matters."""
        await self._offer(_mended(self.case))

    async def drop_malformed_steps(self) -> None:
        """A peer that ignores a damaged message may fail for the want of it."""
        if self.is_malformed:
            last = max(n for n, step in enumerate(self.case) if step.is_flawed)
            without = tuple(step for step in self.case if not step.is_flawed)
            if await self._fails(without) and not await self._fails(self.case[: last + 1]):
                self.case = without

    async def drop_tail(self) -> None:
        """End at the step that fails, sought upwards from the first change."""
        for end in range(unchanged_steps(self.case) + 1, len(self.case)):
            if await self._offer(self.case[:end]):
                return

    async def guess_steps(self, matters: Callable[[Step], bool]) -> None:
        """The changed steps alone, then with those that matter, then with all that came before."""
        for guess in _guesses(self.case, self._keep, matters):
            if len(guess) < len(self.case) and await self._fails_by_itself(guess):
                self.case = guess
                return

    async def drop_runs(self) -> None:
        self.case = await fewest(self.case, self._fails_by_itself, self._keep)

    async def drop_mutations(self) -> None:
        for index in range(len(self.case)):
            for mutation in self.case[index].mutations:
                step = self.case[index]
                others = (each for each in step.mutations if each is not mutation)
                await self._offer(_with(self.case, index, step.mutated(*others)))

    async def drop_first_step(self) -> None:
        """Only where a stack or a lone mutation shows that it is still the same bug."""
        is_certain = self._has_stack or (len(self.case) == 2 and self.is_malformed)
        if self._keep and is_certain and await self._fails_by_itself(self.case[1:]):
            self.case = self.case[1:]

    async def lower_values(self, choices: Callable[[Step], list[Mutation]]) -> None:
        for index, step in enumerate(self.case):
            if len(step.mutations) == 1:
                for smaller in _smaller(step.mutations[0], choices(step)):
                    if await self._offer(_with(self.case, index, step.mutated(smaller))):
                        break

    async def drop_words(self) -> None:
        """From the end of an edited text. If any first word will do, it becomes the same one."""
        for index in range(len(self.case)):
            for mutation in self.case[index].mutations:
                if mutation.kind is Kind.EDITED and isinstance(mutation.value, str):
                    await self._drop_words(index, mutation.path, mutation.value.split(" "))

    async def _drop_words(self, index: int, path: FieldPath, words: list[str]) -> None:
        async def offer(fewer: list[str]) -> bool:
            step = self.case[index].with_value(path, " ".join(fewer))
            return await self._offer(_with(self.case, index, step))

        for count in range(1, min(len(words), _MOST_COMBINED)):
            if await offer(words[:count]):
                words = words[:count]
                break
        if len(words) > 1:
            await offer(["x", *words[1:]])

    async def _offer(self, case: Case) -> bool:
        if fails := await self._fails(case):
            self.case = case
        return fails

    async def _fails(self, case: Case) -> bool:
        if case not in self._results:
            # What is known of a malformed step leaves out its value, which may matter.
            if self._is_known(case) and not any(step.is_flawed for step in case):
                return True
            self._results[case] = await self._play(case)
        return self._results[case]

    async def _fails_by_itself(self, case: Case) -> bool:
        if not await self._fails(case):
            return False
        if self._has_stack or case == self.case[: len(case)]:
            return True
        control = case[:-1] if _mended(case) == case else _mended(case)
        return not await self._fails(control)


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


def parts_of(case: Case) -> list[Case]:
    """Its first step with up to three of the others, the shortest first."""
    parts = (
        (case[0], *others)
        for count in range(min(4, len(case) - 1))
        for others in itertools.combinations(case[1:][-_MOST_COMBINED:], count)
    )
    different = {tuple((each.summary, each.connection) for each in part): part for part in parts}
    return list(different.values())


def _guesses(case: Case, keep: int, matters: Callable[[Step], bool]) -> Iterator[Case]:
    changed = changed_places(case)
    if not changed:  # the step after one that was left out, or else the last
        changed = [min(unchanged_steps(case), len(case) - 1)]
    flawed = [n for n in changed if case[n].is_flawed]
    before = [n for n in range(changed[-1]) if matters(case[n])]
    if not flawed:
        opener = next(step for step in case if step.connection == case[-1].connection)
        yield (opener,) if opener is case[-1] else (opener, case[-1])
    for chosen in (flawed, changed, before + flawed, before + changed, range(changed[-1] + 1)):
        if places := sorted({*range(keep), *chosen}):
            yield tuple(case[n] for n in places)


def _smaller(mutation: Mutation, choices: list[Mutation]) -> list[Mutation]:
    """Those of its family and sign that are smaller, the smallest first."""
    if mutation.cut or mutation.kind in (Kind.WRONG_TYPE, Kind.EDITED):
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


def _mended(case: Case) -> Case:
    return tuple(step.mutated() if step.is_flawed else step for step in case)


def _with(case: Case, index: int, step: Step) -> Case:
    return (*case[:index], step, *case[index + 1 :])
