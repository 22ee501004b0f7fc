"""The values that a sweep puts into a slot, the likelier first."""

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import Any

from ..coverage import Comparison
from ..mutate.dictionary import Dictionary, WordSource
from ..mutate.edits import as_bytes
from .case import Step, command_in
from .operands import Operands
from .seed import Seed
from .slots import DECIMAL, Slot, fits

_MOST_OPERANDS = 384
_MOST_ARGUMENTS = 4
_MOST_WORDS = 1500
_MOST_CUTS = 24
_SMALLEST, _SMALL = 48, 256


class SweepValues:
    def __init__(self, seed: Seed, dictionary: Dictionary, rng: random.Random) -> None:
        self._seed, self._dictionary, self._rng = seed, dictionary, rng

    def arguments(self, step: Step, slots: list[Slot]) -> Iterator[Step]:
        """A command may show nothing new until all its arguments are there, and of their kinds."""
        for slot in [each for each in slots if not isinstance(each.value, int)][:1]:
            text = as_bytes(slot.value)
            rest = Slot(slot.path, slot.value, len(text.split()[0]), len(text), b" ")
            for count in range(1, _MOST_ARGUMENTS + 1):
                for words in itertools.product((b"1", b"a"), repeat=count):
                    yield rest.filled(step, b" ".join(words))
            for other in self._seed.firsts:
                for value in other.shown.values() if command_in(other.shown) else ():
                    yield rest.filled(step, as_bytes(value).partition(b" ")[2])

    def words(self, step: Step, slot: Slot, *, are_likely: bool) -> Iterator[Step]:
        """The likely ones are the user's, the recordings' and the target's whole strings."""
        words = self._dictionary.words(WordSource.PROGRAM)
        if not are_likely:
            words = self._dictionary.words()[len(words) :]
        self._rng.shuffle(words)
        words.sort(key=lambda word: _style(word) != _style(slot.old))
        words = words[:_MOST_WORDS]
        if are_likely:
            own = as_bytes(slot.value).split()[1:]  # two arguments may have to be the same
            given = self._dictionary.words(WordSource.USER)
            words = list(dict.fromkeys([*own, b"1", *given, *words]))
        for word in words:
            yield slot.filled(step, word)

    def numbers(self, step: Step, slot: Slot) -> Iterator[Step]:
        small = [
            number if DECIMAL.fullmatch(slot.old) else b"%x" % number
            for number in filter(fits(step, slot), range(_SMALL + 1))
        ]
        yield from (slot.filled(step, each) for each in small[:_SMALLEST])
        yield from self.constants(step, slot)
        yield from (slot.filled(step, each) for each in small[_SMALLEST:])

    def constants(self, step: Step, slot: Slot) -> Iterator[Step]:
        """The target's own numbers."""
        for number in filter(fits(step, slot), self._dictionary.numbers):
            if number > _SMALL:
                yield from (slot.filled(step, each) for each in slot.spellings(number))

    def pairs(self, step: Step, first: Slot, second: Slot) -> Iterator[Step]:
        """In growing squares. The later slot is filled first, so that the other does not move."""
        allows = fits(step, first), fits(step, second)
        for larger in range(_SMALL):
            for smaller in range(larger + 1):
                for one, other in {(smaller, larger), (larger, smaller)}:
                    if allows[0](one) and allows[1](other):
                        yield first.filled(second.filled(step, other), one)

    def operands(
        self, step: Step, slots: list[Slot], comparisons: Sequence[Comparison]
    ) -> Iterator[Step]:
        """Where one side of a comparison stands in the message, put the other there."""
        operands = Operands(comparisons)
        del comparisons  # thousands of sweeps may be under way
        wanted = [(n, new) for n, slot in enumerate(slots) for new in set(operands.wanted(slot))]
        wanted = self._some(sorted(wanted, key=repr), _MOST_OPERANDS)
        cuts = []
        if self._seed.may_damage(step) and len(step.shown) > 1:
            cuts = self._some(list(operands.cuts(step.shown_data)), _MOST_CUTS)
        del operands
        for number, new in wanted:
            if not self._dictionary.is_secret(new if isinstance(new, bytes) else b"%d" % new):
                yield slots[number].filled(step, new)
        for cut in cuts:
            yield step.mutated(*step.mutations, cut)
        # A compiler joins `a == 3 && b == 7` into one branch, so that neither alone shows.
        numbers = sorted([each for each in wanted if isinstance(each[1], int)][:16])
        for (first, one), (second, other) in itertools.combinations(numbers, 2):
            if slots[first][:3] != slots[second][:3]:
                yield slots[first].filled(slots[second].filled(step, other), one)

    def _some(self, values: list[Any], most: int) -> list[Any]:
        return self._rng.sample(values, min(len(values), most))


def _style(word: bytes) -> tuple[bool, bool]:
    return word.isupper(), word.isalnum()
