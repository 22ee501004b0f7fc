"""The deterministic stage: every single change, the likeliest first, as `--seed` orders them."""

import itertools
import random
from collections.abc import Iterator
from typing import NamedTuple

from ..mutate.values import LIKELIEST, LIKELY
from .case import Case, Step
from .seed import Seed

TAIL = 16
"""Recorded steps that follow a change, to let it take effect."""
_MOST_PLACES = 24
_MANY = 8


class Splice(NamedTuple):
    """`new` in place of `removed` recorded steps."""

    position: int
    removed: int
    new: tuple[Step, ...]

    def case(self, seed: Seed) -> Case:
        steps, end = seed.steps, self.position + self.removed
        return (*steps[: self.position], *self.new, *steps[end : end + TAIL])


def deterministic_changes(seed: Seed, random_seed: int) -> list[Splice]:
    rng = random.Random(f"{random_seed} wide")
    places = places_of(seed)
    # Late in a recording most has been set up, and its last message often undoes that.
    ripe = max(len(seed.steps) - 1, min(2, len(seed.steps)))
    early = [place for place in places if 0 < place < ripe][1:2]
    recorded = list(filter(seed.may_change, seed.firsts))
    rounds = [
        list(_in_place(seed, recorded, LIKELIEST)),
        [*_added(seed, [ripe], LIKELIEST), *_reordered(seed, places)],
        [*_in_place(seed, recorded, LIKELY), *_added(seed, early, LIKELIEST)],
        list(_added(seed, [ripe], LIKELY)),
    ]
    changes = []
    for groups in rounds:
        rng.shuffle(groups)
        # Dealt from each in turn, so that two jobs seldom meet one bug at the same moment.
        hands = [rng.sample(group, len(group)) for group in groups]
        changes += [each for turn in itertools.zip_longest(*hands) for each in turn if each]
    return changes


def places_of(seed: Seed) -> list[int]:
    """Where to put a step: around the first of each sort, and at the end."""
    firsts = [step.position or 0 for step in seed.firsts]
    places = dict.fromkeys([len(seed.steps), *(each + 1 for each in firsts), *firsts])
    return sorted(list(places)[:_MOST_PLACES])


def connection_at(steps: Case | list[Step], position: int) -> int:
    return steps[max(0, min(position, len(steps)) - 1)].connection


def _in_place(seed: Seed, steps: list[Step], tier: int) -> Iterator[list[Splice]]:
    for step in steps:
        mutations = (each for each in seed.mutations(step) if each.tier == tier)
        yield [Splice(step.position or 0, 1, (step.mutated(each),)) for each in mutations]


def _added(seed: Seed, places: list[int], tier: int) -> Iterator[list[Splice]]:
    for place, step in itertools.product(places, seed.lacking):
        added = step.added(connection_at(seed.steps, place))
        mutations = (each for each in seed.mutations(step) if each.tier == tier)
        yield [Splice(place, 0, (added.mutated(each),)) for each in mutations]


def _reordered(seed: Seed, places: list[int]) -> Iterator[list[Splice]]:
    steps = seed.steps
    for place in places if seed.changes_sequence else ():
        number = connection_at(steps, place)
        extras = (*seed.alphabet, *seed.foreign)
        changes = [Splice(place, 0, (step.added(number),)) for step in extras]
        if place < len(steps) and seed.may_change(step := steps[place]):
            changes += [
                Splice(place, 1, ()),
                Splice(place, 0, (step.added(step.connection),) * _MANY),
            ]
            changes += [
                Splice(place, 2, (after.added(after.connection), step))
                for after in steps[place + 1 : place + 2]
            ]
        if seed.may_change(seed.hang_up):
            for ending in (seed.hang_up, seed.reset):
                changes.append(Splice(place, len(steps), (ending.added(number),)))
            changes += _more_clients(seed, place)
        yield changes


def _more_clients(seed: Seed, place: int) -> Iterator[Splice]:
    """Another connection starts the same conversation; or a crowd of them does."""
    if seed.steps[0].item.sender == "client":
        first = seed.steps[0]
        start = [step for step in seed.steps[:TAIL] if step.connection == first.connection]
        number = max(step.connection for step in seed.steps) + 1
        yield Splice(place, 0, tuple(step.added(number) for step in start))
        yield Splice(place, 0, tuple(first.added(number + more) for more in range(_MANY)))
