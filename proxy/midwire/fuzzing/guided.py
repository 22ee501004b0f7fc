"""The guided phase: changes stacked on cases that drew a new sequence of answers."""

import random

from .case import Case, Step
from .material import Material
from .values import LIKELIEST
from .wide import TAIL, Change, connection_at, places_of

_MOST_CASES = 256
_MOST_SEQUENCES = 20_000
_LONGEST = 48


class Guide:
    def __init__(self, material: Material, stream: str) -> None:
        self._material = material
        self._lots = random.Random(stream)
        self._plain = [Change(place, 0, ()).case(material) for place in places_of(material)]
        self._longest = max(map(len, self._plain)) + _LONGEST
        self._favoured: list[Case] = []
        self._sequences: set[int] = set()
        self._likeliest = {
            step.item: [each for each in material.mutations(step) if each.tier == LIKELIEST]
            for step in material.alphabet
        }

    def learn(self, case: Case, answers: list[str]) -> None:
        sequence = hash(frozenset(zip(["", *answers], answers, strict=False)))
        if sequence in self._sequences or len(self._sequences) >= _MOST_SEQUENCES:
            return
        self._sequences.add(sequence)
        if len(case) < self._longest:
            self._favoured.append(case)
        if len(self._favoured) > _MOST_CASES:
            del self._favoured[self._lots.randrange(_MOST_CASES)]

    def next_case(self) -> Case:
        lots = self._lots
        steps = list(
            lots.choice(self._favoured if self._favoured and lots.random() < 0.5 else self._plain)
        )
        changed = [n for n, step in enumerate(steps) if step.mutations or step.position is None]
        near = max(1, len(steps) - TAIL)
        place = (
            changed[-1] + 1 if changed and lots.random() < 0.6 else lots.randint(near, len(steps))
        )
        for _ in range(lots.choice((1, 2, 2, 3, 4, 8))):
            place = min(self._change(steps, place), len(steps))
        return tuple(steps)

    def _change(self, steps: list[Step], place: int) -> int:
        """Make one change near `place`, and say where the next should go."""
        material, lots = self._material, self._lots
        draw = lots.random() if material.changes_sequence else 0
        if draw < 0.25:
            if choices := [n for n, step in enumerate(steps) if material.mutations(step)]:
                index = lots.choice(choices[-TAIL:])
                steps[index] = self._mutated(steps[index])
                return max(place, index + 1)
        elif draw < 0.32 and place < len(steps) > 1 and material.may_change(steps[place]):
            del steps[place]
            return place
        step = lots.choice(material.alphabet).added(connection_at(steps, place))
        steps.insert(place, self._mutated(step) if draw < 0.5 else step)
        return place + 1

    def _mutated(self, step: Step) -> Step:
        likeliest = self._likeliest.get(step.item) if self._lots.random() < 0.5 else None
        mutations = likeliest or self._material.mutations(step)
        return (
            step.mutated(*step.mutations[-1:], self._lots.choice(mutations)) if mutations else step
        )
