"""The havoc stage: changes stacked on cases that drew a new sequence of answers."""

import itertools
import random
from collections.abc import Sized

from ..mutate.values import LIKELIEST
from .case import Case, Step
from .deterministic import TAIL, Splice, connection_at, places_of
from .seed import Seed

_MOST_CASES = 256
_MOST_SEQUENCES = 20_000
_LONGEST = 48
_LEAST_DAMAGE = 0.01
_DRAWN_AT_ONCE = 16  # far faster than one after each case, when the target has had the core


def _cost(case: Case) -> int:
    """About how long it takes, in steps. A mutation counts too: it may void all that follows."""
    values = [each.value for step in case for each in step.mutations]
    length = sum(len(value) for value in values if isinstance(value, Sized))
    connections = len({step.connection for step in case})
    return len(case) + 4 * len(values) + length // 256 + 24 * connections


class _Corpus:
    """For each sequence of answers, the cheapest case that drew it."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._met: set[int] = set()
        self._cheapest: dict[int, tuple[Case, int]] = {}
        self._cases: list[Case] = []
        self._odds: list[float] = []

    def consider(self, case: Case, sequence: int) -> None:
        if known := self._cheapest.get(sequence):
            if len(case) > len(known[0]) or _cost(case) >= known[1]:
                return
        elif sequence in self._met or len(self._met) >= _MOST_SEQUENCES:
            return
        self._met.add(sequence)
        self._cheapest[sequence] = case, _cost(case)
        if len(self._cheapest) > _MOST_CASES:
            del self._cheapest[self._rng.choice(list(self._cheapest))]
        self._cases = [case for case, _ in self._cheapest.values()]
        # A crowd of clients draws new answers most easily, and would soon take all the time.
        self._odds = list(itertools.accumulate(cost**-3 for _, cost in self._cheapest.values()))

    def pick(self) -> Case | None:
        return self._rng.choices(self._cases, cum_weights=self._odds)[0] if self._cases else None


class HavocStage:
    def __init__(self, seed: Seed, stream: str) -> None:
        self._seed = seed
        self._rng = random.Random(stream)
        self._plain = [Splice(place, 0, ()).case(seed) for place in places_of(seed)]
        self._longest = max(map(len, self._plain)) + _LONGEST
        self._corpus = _Corpus(self._rng)
        self._endings = seed.hang_up.item, seed.reset.item
        self._drawn: list[Case] = []
        self._damage_share = 1.0
        self._likeliest = {
            step.item: [each for each in seed.mutations(step) if each.tier == LIKELIEST]
            for step in seed.alphabet
        }

    def learn(self, case: Case, answers: set[tuple[str, str]]) -> None:
        if case[-1].item in self._endings:  # nothing could be stacked on after that
            case = case[:-1]
        if 0 < len(case) < self._longest:
            self._corpus.consider(case, hash(frozenset(answers)))

    def note_failure(self, case: Case) -> None:
        """Damaged bytes can make any message of another, so nothing foresees where they lead."""
        if any(each.cut for step in case for each in step.mutations):
            self._damage_share = max(_LEAST_DAMAGE, self._damage_share / 2)
            self._drawn.clear()

    def next_case(self) -> Case:
        if not self._drawn:
            self._drawn = [self._draw() for _ in range(_DRAWN_AT_ONCE)]
        return self._drawn.pop()

    def _draw(self) -> Case:
        rng = self._rng
        steps = list((rng.random() < 0.5 and self._corpus.pick()) or rng.choice(self._plain))
        changed = [n for n, step in enumerate(steps) if step.mutations or step.position is None]
        near = max(1, len(steps) - TAIL)
        place = changed[-1] + 1 if changed and rng.random() < 0.6 else rng.randint(near, len(steps))
        for _ in range(rng.choice((1, 2, 2, 3, 4, 8))):
            place = min(self._change(steps, place), len(steps))
        return tuple(steps)

    def _change(self, steps: list[Step], place: int) -> int:
        """Make one change near `place`, and say where the next should go."""
        seed, rng = self._seed, self._rng
        draw = rng.random() if seed.changes_sequence else 0
        if draw < 0.25:
            if choices := [n for n, step in enumerate(steps) if seed.mutations(step)]:
                index = rng.choice(choices[-TAIL:])
                steps[index] = self._mutated(steps[index])
                return max(place, index + 1)
        elif draw < 0.32 and place < len(steps) > 1 and seed.may_change(steps[place]):
            del steps[place]
            return place
        step = rng.choice(seed.alphabet).added(connection_at(steps, place))
        steps.insert(place, self._mutated(step) if draw < 0.5 else step)
        return place + 1

    def _mutated(self, step: Step) -> Step:
        likeliest = self._likeliest.get(step.item) if self._rng.random() < 0.5 else None
        mutations = likeliest or self._seed.mutations(step)
        mutation = self._rng.choice(mutations) if mutations else None
        if mutation is None or (mutation.cut and self._rng.random() > self._damage_share):
            return step
        return step.mutated(*step.mutations[-1:], mutation)
