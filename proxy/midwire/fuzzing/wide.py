"""The wide phase: every single change, the likeliest first, in an order that the seed fixes."""

import itertools
import random
from collections.abc import Iterator
from typing import NamedTuple

from .case import Case, Step
from .material import Material
from .values import LIKELIEST, LIKELY

TAIL = 16
"""Recorded steps that follow a change, to let it take effect."""
_MOST_PLACES = 24
_CROWD = 8


class Change(NamedTuple):
    """`new` in place of `removed` recorded steps."""

    position: int
    removed: int
    new: tuple[Step, ...]

    def case(self, material: Material) -> Case:
        steps, end = material.steps, self.position + self.removed
        return (*steps[: self.position], *self.new, *steps[end : end + TAIL])


def wide_changes(material: Material, seed: int) -> list[Change]:
    lots = random.Random(f"{seed} wide")
    places = places_of(material)
    # Late in a recording most has been set up, and its last message often undoes that.
    ripe = max(len(material.steps) - 1, min(2, len(material.steps)))
    early = [place for place in places if 0 < place < ripe][1:2]
    recorded = list(filter(material.may_change, material.firsts))
    rounds = [
        list(_in_place(material, recorded, LIKELIEST)),
        [*_added(material, [ripe], LIKELIEST), *_reordered(material, places)],
        [*_in_place(material, recorded, LIKELY), *_added(material, early, LIKELIEST)],
        list(_added(material, [ripe], LIKELY)),
    ]
    changes = []
    for groups in rounds:
        lots.shuffle(groups)
        # Dealt from each in turn, so that two jobs seldom meet one bug at the same moment.
        hands = [lots.sample(group, len(group)) for group in groups]
        changes += [each for turn in itertools.zip_longest(*hands) for each in turn if each]
    return changes


def places_of(material: Material) -> list[int]:
    """Where to put a step: around the first of each sort, and at the end."""
    firsts = [step.position or 0 for step in material.firsts]
    places = dict.fromkeys([len(material.steps), *(each + 1 for each in firsts), *firsts])
    return sorted(list(places)[:_MOST_PLACES])


def connection_at(steps: Case | list[Step], position: int) -> int:
    return steps[max(0, min(position, len(steps)) - 1)].connection


def _in_place(material: Material, steps: list[Step], tier: int) -> Iterator[list[Change]]:
    for step in steps:
        mutations = (each for each in material.mutations(step) if each.tier == tier)
        yield [Change(step.position or 0, 1, (step.mutated(each),)) for each in mutations]


def _added(material: Material, places: list[int], tier: int) -> Iterator[list[Change]]:
    for place, step in itertools.product(places, material.lacking):
        added = step.added(connection_at(material.steps, place))
        mutations = (each for each in material.mutations(step) if each.tier == tier)
        yield [Change(place, 0, (added.mutated(each),)) for each in mutations]


def _reordered(material: Material, places: list[int]) -> Iterator[list[Change]]:
    steps = material.steps
    for place in places if material.changes_sequence else ():
        number = connection_at(steps, place)
        extras = (*material.alphabet, *material.foreign)
        changes = [Change(place, 0, (step.added(number),)) for step in extras]
        if place < len(steps) and material.may_change(step := steps[place]):
            changes += [
                Change(place, 1, ()),
                Change(place, 0, (step.added(step.connection),) * _CROWD),
            ]
            changes += [
                Change(place, 2, (after.added(after.connection), step))
                for after in steps[place + 1 : place + 2]
            ]
        if material.may_change(material.hang_up):
            for ending in (material.hang_up, material.reset):
                changes.append(Change(place, len(steps), (ending.added(number),)))
            changes += _newcomers(material, place)
        yield changes


def _newcomers(material: Material, place: int) -> Iterator[Change]:
    """Another connection starts the same conversation; or a crowd of them does."""
    if material.steps[0].item.sender == "client":
        first = material.steps[0]
        start = [step for step in material.steps[:TAIL] if step.connection == first.connection]
        number = max(step.connection for step in material.steps) + 1
        yield Change(place, 0, tuple(step.added(number) for step in start))
        yield Change(place, 0, tuple(first.added(number + more) for more in range(_CROWD)))
