"""Which case has each number of a campaign."""

import random
from collections.abc import Iterator, Sequence

from ..coverage import Comparison
from ..mutate.dictionary import Dictionary
from ..plan import Plan
from .case import Case, Step, changed_places, fields_in
from .corpus import Corpus
from .deterministic import deterministic_changes, firsts_in, ripe_place
from .havoc import HavocStage
from .seed import Seed
from .sweeps import Sweeps

_MOST_DRAWS = 200
_GUIDED_STRIDE = 2
_SWEEP_SHARES = 0.15, 0.6
"""Of the other cases: as a rule, and while a sweep is pressing."""


class CaseGenerator:
    """The deterministic stage has the first numbers, which mean the same to every worker.

    With coverage it has only every other one, as a large grammar's would take all the time.
    """

    def __init__(
        self, seed: Seed, words: Dictionary, plan: Plan, worker: int, *, is_guided: bool
    ) -> None:
        random_seed, shard = plan.seed, plan.shard
        self._stride = _GUIDED_STRIDE if is_guided else 1
        index, count = shard
        self._seed = seed
        self._names = {step.summary.name for step in seed.alphabet}
        self._changes = deterministic_changes(seed, random_seed)[(index - 1) % count :: count]
        self._rng = random.Random(f"{random_seed} {index % count}/{count} {worker}")
        self.changes_sequence = seed.changes_sequence
        self.corpus = Corpus(self._rng)
        self.sweeps = Sweeps(seed, words, self._rng, (worker, plan.jobs))
        self.havoc = HavocStage(seed, self.corpus, words, self._rng)
        self.deterministic_cases = len(self._changes)
        self.fields = set(fields_in(step for change in self._changes for step in change.new))
        """All that the deterministic stage mutates."""

    def starts(self) -> Iterator[Case]:
        """For each sort of message, a case that ends in it."""
        seed = self._seed
        for recording in seed.recordings:
            for place in firsts_in(seed, recording):
                if seed.may_change(recording.steps[place]):
                    yield tuple(recording.steps[: place + 1])
        yield from map(self._late, seed.lacking)

    def build_on(self, case: Case, place: int, comparisons: Sequence[Comparison]) -> None:
        """The step at `place` has reached something new."""
        step = case[place]
        self.havoc.learn(step)
        self.sweeps.add(case, place, comparisons)
        # A new command was found in the place of another, and may need what that one set up.
        if self.changes_sequence and step.summary.name not in self._names:
            self._names.add(step.summary.name)
            late = self._late(step)
            self.sweeps.add(late, len(late) - 1, ())

    def _late(self, step: Step) -> Case:
        first = self._seed.recordings[0]
        before = first.steps[: ripe_place(first)]
        return (*before, step.added(before[-1].connection))

    def allows(self, case: Case) -> bool:
        """A stored case may be from a campaign with another `--only`."""
        return all(self._seed.may_change(case[place]) for place in changed_places(case))

    def is_deterministic(self, number: int) -> bool:
        return self.is_early(number) and number % self._stride == 0

    def is_early(self, number: int) -> bool:
        """Whether the deterministic stage is still under way."""
        return number <= self._stride * self.deterministic_cases

    def candidates(self, number: int) -> Iterator[Case]:
        """The case for `number`, and after the first stage others, should that one be no use."""
        if self.is_deterministic(number):
            yield self._changes[number // self._stride - 1].case()
            return
        share = _SWEEP_SHARES[self.sweeps.is_pressing]
        for _ in range(_MOST_DRAWS):
            swept = self.sweeps.next_case() if self._rng.random() < share else None
            yield swept or self.havoc.next_case()
