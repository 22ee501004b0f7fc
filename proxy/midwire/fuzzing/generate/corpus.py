"""The cases that are worth changing further, and which of them is next."""

import itertools
import random
from collections import Counter
from collections.abc import Collection, Hashable, Sized
from dataclasses import dataclass

from .case import Case

MOST_ENTRIES = 4096
_PICKS_PER_WEIGHING = 200
_MOST_FEATURES = 24


@dataclass(eq=False)
class CorpusEntry:
    case: Case
    features: list[Hashable]
    """The rarest of the edges or answers that it reaches."""
    cost: int
    picks: int = 0
    failures: int = 0
    """How often a case that was made of it has met a bug."""


def cost_of(case: Case) -> int:
    """About how long it takes, in steps. A mutation counts too: it may void all that follows."""
    values = [each.value for step in case for each in step.mutations]
    length = sum(len(value) for value in values if isinstance(value, Sized))
    connections = len({step.connection for step in case})
    return len(case) + len(values) + length // 256 + 16 * connections


class Corpus:
    """It favours an entry that reaches what few others do, is cheap, and has had few turns."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._entries: list[CorpusEntry] = []
        self._holders: Counter[Hashable] = Counter()
        self._drawn: list[CorpusEntry] = []

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, case: Case, features: Collection[Hashable]) -> None:
        self._holders.update(features)
        rarest = sorted(features, key=self._holders.__getitem__)[:_MOST_FEATURES]
        if len(self._entries) >= MOST_ENTRIES:
            self._entries.remove(min(self._rng.sample(self._entries, 16), key=self._weight))
        self._entries.append(CorpusEntry(case, rarest, cost_of(case)))

    def pick(self) -> CorpusEntry | None:
        if self._entries and not self._drawn:
            odds = list(itertools.accumulate(map(self._weight, self._entries)))
            count = min(_PICKS_PER_WEIGHING, len(odds))
            self._drawn = self._rng.choices(self._entries, cum_weights=odds, k=count)
        if not self._drawn:
            return None
        entry = self._drawn.pop()
        entry.picks += 1
        return entry

    def _weight(self, entry: CorpusEntry) -> float:
        rarity = 0.05 + sum(1 / self._holders[each] for each in entry.features)
        weight: float = (rarity / (8 + entry.picks)) ** 0.5 / entry.cost**2
        return weight / (1 + entry.failures) ** 2
