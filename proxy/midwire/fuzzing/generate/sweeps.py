"""Sweeps: all the values worth trying in one place of a message, which chance would seldom hit.

Each recorded sort of message is swept, and so is each message that has reached something new:
with the operands that the target compared it with, with the dictionary, with every next letter,
with small numbers and pairs of them, and with long runs of itself.

A connection costs as much as dozens of messages, so values go in bursts, many to a case, and
trimming finds the one that mattered. A target may hang up at the first bad one, so the same values
then go one to a case. The sweep that has had the fewest cases is next: short ones end soon, and a
new message is taken up at once.
"""

import functools
import heapq
import itertools
import random
import zlib
from collections.abc import Generator, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from ..coverage import Comparison
from ..mutate.dictionary import Dictionary
from ..mutate.edits import as_bytes
from .case import Case, Step, command_in
from .deterministic import ripe_place
from .letters import LetterPlace, Standouts, letter_places, with_each_letter
from .seed import Seed
from .slots import DECIMAL, HEX, Slot, slots_of
from .sweep_values import SweepValues

BURST = 48
_LATER = 12.0
"""What it costs a sweep to yield an empty case, which says that the rest can wait."""
_OTHERS = 6.0
"""How long a sweep waits that is another job's, or of unlikely words."""
_BACKLOG_STEP = 0.025
_LETTER_WAITS = {
    LetterPlace.NEXT: (0, _OTHERS + 1),
    LetterPlace.FIRST: (0.75, _LATER),
    LetterPlace.EDITED: (1.5, 2 * _LATER),
    LetterPlace.OTHER: (3, 3 * _LATER),
}
"""For the bursts of letters, and for the cases of one letter each."""
_MOST_SWEEPS = 4096
_MOST_KEYS = 100_000
_MOST_SLOTS = 12
_RUNS = (12, 40, 300)


class _Sweep(NamedTuple):
    key: Hashable
    """Equal for those that would have the same effect."""
    cases: Iterator[Case]
    price: float = 1
    wait: float = 0
    is_urgent: bool = False
    """Whether the job that has come upon it takes it up at once, whoever's share it is."""


class Sweeps:
    def __init__(
        self, seed: Seed, dictionary: Dictionary, rng: random.Random, job: tuple[int, int]
    ) -> None:
        """`job` is this one's index, and how many there are."""
        self._job = job
        self._seed, self._rng = seed, rng
        self._values = SweepValues(seed, dictionary, rng)
        self._queue: list[tuple[float, int, float, Iterator[Case]]] = []
        """Each with what it has cost so far, its age, and what one more case will cost it."""
        self._ages = itertools.count()
        self._backlog = 0.0
        self._begun: set[int] = set()
        self._counts: dict[Step, bytes] = {}
        """For the steps that `_spelled` waits to hear of, how often they passed each edge."""

    @property
    def is_pressing(self) -> bool:
        """Whether some sweep is still among its likelier values."""
        return bool(self._queue) and self._queue[0][0] < _LATER

    def next_case(self) -> Case | None:
        while self._queue:
            spent, age, price, cases = heapq.heappop(self._queue)
            if (case := next(cases, None)) is not None:
                spent += price if case else _LATER
                heapq.heappush(self._queue, (spent, age, price, cases))
            if case:
                return case
        return None

    def note_counts(self, case: Case, counts: bytes) -> None:
        if case[-1] in self._counts:
            self._counts[case[-1]] = counts

    def add(self, case: Case, index: int, comparisons: Sequence[Comparison]) -> None:
        """Sweep the step at `index`. The target made `comparisons` on the way to its end."""
        step = case[index]
        slots = list(slots_of(step, self._seed))
        if len(slots) > _MOST_SLOTS:
            slots = [slots[n] for n in sorted(self._rng.sample(range(len(slots)), _MOST_SLOTS))]
        is_recorded = not step.mutations and step.position is not None
        is_late = index >= ripe_place(self._seed.recordings[0])
        price = 0.5 if is_recorded else 1.0
        # A large target has news faster than it can be swept, and the first sweeps must go on.
        self._backlog = min(self._backlog + _BACKLOG_STEP, _OTHERS)
        if comparisons:
            operands = self._values.operands(step, slots, comparisons)
            self._push(_in_bursts(case, index, operands), price / 4, self._backlog)
        if self._seed.changes_sequence and self._is_new((step.summary.name, len(slots))):
            self._push(_runs(case, index, slots), price, self._backlog)
        for sweep in *self._of_values(case, index, slots), *self._of_letters(case, index, slots):
            if self._is_new(key := (step.summary.name, sweep.key, is_late)):
                # Every job meets the same messages. Each begins with its own share of the sweeps.
                is_ours = zlib.crc32(repr(key).encode()) % self._job[1] == self._job[0]
                wait = 0 if sweep.is_urgent else self._backlog + (0 if is_ours else _OTHERS)
                self._push(sweep.cases, price * sweep.price, sweep.wait + wait)

    def _of_values(self, case: Case, index: int, slots: list[Slot]) -> Iterator[_Sweep]:
        step, values = case[index], self._values
        bursts = functools.partial(_in_bursts, case, index)
        if command_in(step.shown):
            yield _Sweep("arguments", bursts(values.arguments(step, slots)))
        numbers = [slot for slot in slots if DECIMAL.fullmatch(slot.old)]
        for slot in slots:
            context = _context(slot)
            # One number may have opened the way to the check of another.
            others = tuple(each.old for each in numbers[:3] if each != slot and each.end)
            if slot in numbers or (HEX.fullmatch(slot.old) and len(slot.old) > 2):
                yield _Sweep(("numbers", context, others), bursts(values.numbers(step, slot)), 0.5)
            elif slot.start:
                constants = bursts(values.constants(step, slot))
                yield _Sweep(("constants", context), constants, wait=_OTHERS)
            if not isinstance(slot.value, int):
                yield _Sweep(("words", context), bursts(values.words(step, slot, are_likely=True)))
                prose = bursts(values.words(step, slot, are_likely=False))
                yield _Sweep(("prose", context), prose, wait=_OTHERS)
        for first, second in itertools.pairwise(numbers[:4]):
            key = "pairs", first.path, second.path, _context(first)
            pairs = bursts(values.pairs(step, first, second))
            is_likely = len(numbers) < 4 and not isinstance(first.value, int)
            yield _Sweep(key, pairs, 0.125 if is_likely else 1)

    def _of_letters(self, case: Case, index: int, slots: list[Slot]) -> Iterator[_Sweep]:
        step = case[index]
        for letter, place in letter_places(step, slots):
            text = as_bytes(letter.value)  # what follows the letter may matter by its length
            key = "letters", letter.path, text[: letter.start], len(text) // 4
            if is_next := place is LetterPlace.NEXT:
                self._is_new(("found", letter.path, text[: letter.start - 1]))
            together, alone = _LETTER_WAITS[place]
            bursts = _in_bursts(case, index, with_each_letter(step, letter), alone=False)
            yield _Sweep(key, bursts, 0.25, together, is_next)
            # At no price its cases follow each other, so that few sweeps hold counts at once.
            yield _Sweep((key, place), self._spelled(case[:index], step, letter), 0, alone, is_next)

    def _is_new(self, key: Hashable) -> bool:
        if len(self._begun) >= _MOST_KEYS or hash(key) in self._begun:
            return False
        self._begun.add(hash(key))
        return True

    def _push(self, cases: Iterator[Case], price: float, wait: float = 0) -> None:
        if len(self._queue) >= _MOST_SWEEPS:
            self._queue.pop()  # a leaf of the heap, and so one that has had its turns
        heapq.heappush(self._queue, (price + wait, next(self._ages), price, cases))

    def _spelled(self, before: Case, step: Step, letter: Slot) -> Iterator[Case]:
        """One letter to a case, going on from each that stands out."""
        if hash(("found", letter.path, as_bytes(letter.value)[: letter.start])) in self._begun:
            yield ()  # a burst has found a letter for this place meanwhile
        standouts, steps = Standouts(), list(with_each_letter(step, letter))
        for each in steps:
            standouts.add(each, (yield from self._counted(before, each)))
        for each in standouts.best():
            # A separator stands out wherever it is, but a word seldom has one letter three times.
            key = step.summary.name, letter.path, steps.index(each)
            is_steady = standouts.recurs(each, (yield from self._counted(before, each)))
            if is_steady and (self._is_new((key, 1)) or self._is_new((key, 2))):
                self._push(self._spelled(before, each, letter.next_in(each)), 0, _OTHERS + 1)

    def _counted(self, before: Case, step: Step) -> Generator[Case, None, bytes]:
        self._counts[step] = b""
        yield (*before, step)
        return self._counts.pop(step)


def _context(slot: Slot) -> Hashable:
    """Slots that agree in this would be swept to the same effect."""
    if isinstance(slot.value, int):
        return slot.path
    text = as_bytes(slot.value)
    before, after = text[: slot.start] + slot.joint, text[slot.end :]
    return slot.path, DECIMAL.sub(b"0", before), len(after.split())


def _in_bursts(
    case: Case, index: int, steps: Iterator[Step], *, alone: bool = True
) -> Iterator[Case]:
    """With `alone`, the first few then get a case each."""
    before, after = case[:index], case[index + 1 : index + 3]
    first: list[Step] = []
    while burst := list(itertools.islice(steps, BURST)):
        first += burst[: 2 * BURST - len(first)] if alone else []
        yield (*before, burst[0], *(step.added(step.connection) for step in burst[1:]), *after)
    if index:  # a login may count only once, so that its bursts were of no use
        yield ()
    for step in first[1:]:
        yield (*before, step, *after)


def _runs(case: Case, index: int, slots: list[Slot]) -> Iterator[Case]:
    """The step again and again: as it is, and with another name or number each time."""
    step, before, after = case[index], case[: index + 1], case[index + 1 : index + 3]
    again = step.added(step.connection)
    for count in _RUNS:
        if count == _RUNS[-1]:
            yield ()
        yield (*before, *[again] * count, *after)
        for slot in [each for each in slots if each.old][-2:]:
            is_number = DECIMAL.fullmatch(slot.old)
            values: list[Any] = [n if is_number else slot.old + b"%d" % n for n in range(count)]
            yield (*before, *(slot.filled(again, value) for value in values), *after)
