"""The deterministic stage: every single change, the likeliest first, as `--seed` orders them."""

import itertools
import random
from collections.abc import Iterator
from typing import NamedTuple

from ..mutate.values import LIKELIEST, LIKELY
from .case import Case, Step
from .recording import Recording
from .seed import Seed

TAIL = 16
"""Recorded steps that follow a change, to let it take effect."""
_MOST_PLACES = 24
_MANY = 8


class Splice(NamedTuple):
    """`new` in place of `removed` recorded steps."""

    recording: Recording
    position: int
    removed: int
    new: tuple[Step, ...]

    def case(self) -> Case:
        steps, end = self.recording.steps, self.position + self.removed
        return (*steps[: self.position], *self.new, *steps[end : end + TAIL])


def deterministic_changes(seed: Seed, random_seed: int) -> list[Splice]:
    rng = random.Random(f"{random_seed} wide")
    first = seed.recordings[0]
    ripe = ripe_place(first)
    early = [place for place in places_of(seed, first) if 0 < place < ripe][1:2]
    reordered = [group for each in seed.recordings for group in _reordered(seed, each)]
    rounds = [
        list(_in_place(seed, LIKELIEST)),
        [*_added(seed, [ripe], LIKELIEST), *reordered],
        [*_in_place(seed, LIKELY), *_added(seed, early, LIKELIEST)],
        list(_added(seed, [ripe], LIKELY)),
    ]
    changes = []
    for groups in rounds:
        rng.shuffle(groups)
        # Dealt from each in turn, so that two jobs seldom meet one bug at the same moment.
        hands = [rng.sample(group, len(group)) for group in groups]
        changes += [each for turn in itertools.zip_longest(*hands) for each in turn if each]
    return changes


def ripe_place(recording: Recording) -> int:
    """Late in a recording most has been set up, and its last message often undoes that."""
    return max(len(recording.steps) - 1, min(2, len(recording.steps)))


def firsts_in(seed: Seed, recording: Recording) -> list[int]:
    """The positions of those steps that are the first of their sort in any recording."""
    firsts = set(seed.firsts)
    return [position for position, step in enumerate(recording.steps) if step in firsts]


def places_of(seed: Seed, recording: Recording) -> list[int]:
    """Where to put a step: around the first of each sort, and at the end."""
    firsts = firsts_in(seed, recording)
    places = dict.fromkeys([len(recording.steps), *(each + 1 for each in firsts), *firsts])
    return sorted(list(places)[:_MOST_PLACES])


def connection_at(steps: Case | list[Step], position: int) -> int:
    return steps[max(0, min(position, len(steps)) - 1)].connection


def _in_place(seed: Seed, tier: int) -> Iterator[list[Splice]]:
    for recording in seed.recordings:
        for place in firsts_in(seed, recording):
            if seed.may_change(step := recording.steps[place]):
                mutations = (each for each in seed.mutations(step) if each.tier == tier)
                yield [Splice(recording, place, 1, (step.mutated(each),)) for each in mutations]


def _added(seed: Seed, places: list[int], tier: int) -> Iterator[list[Splice]]:
    for place, step in itertools.product(places, seed.lacking):
        added = step.added(connection_at(seed.steps, place))
        mutations = (each for each in seed.mutations(step) if each.tier == tier)
        yield [Splice(seed.recordings[0], place, 0, (added.mutated(each),)) for each in mutations]


def _reordered(seed: Seed, recording: Recording) -> Iterator[list[Splice]]:
    if not seed.changes_sequence:
        return
    steps = recording.steps
    for place in places_of(seed, recording):
        number = connection_at(steps, place)
        extras = (*seed.alphabet, *seed.foreign)
        changes = [Splice(recording, place, 0, (step.added(number),)) for step in extras]
        if place < len(steps) and seed.may_change(step := steps[place]):
            changes += [
                Splice(recording, place, 1, ()),
                Splice(recording, place, 0, (step.added(step.connection),) * _MANY),
            ]
            changes += [
                Splice(recording, place, 2, (after.added(after.connection), step))
                for after in steps[place + 1 : place + 2]
            ]
        if seed.may_change(seed.hang_up):
            for ending in (seed.hang_up, seed.reset):
                changes.append(Splice(recording, place, len(steps), (ending.added(number),)))
            changes += _more_clients(recording, place)
        yield changes


def _more_clients(recording: Recording, place: int) -> Iterator[Splice]:
    """Another connection starts the same conversation; or a crowd of them does."""
    if recording.steps[0].item.sender == "client":
        first = recording.steps[0]
        start = [step for step in recording.steps[:TAIL] if step.connection == first.connection]
        number = max(step.connection for step in recording.steps) + 1
        yield Splice(recording, place, 0, tuple(step.added(number) for step in start))
        yield Splice(
            recording, place, 0, tuple(first.added(number + more) for more in range(_MANY))
        )
