"""The havoc stage: random changes, stacked on a recording or on a case from the corpus."""

import random

from ..mutate.dictionary import Dictionary
from ..mutate.values import LIKELIEST
from .case import Case, Step, changed_places
from .corpus import Corpus, CorpusEntry
from .deterministic import TAIL, Splice, connection_at, places_of
from .editor import StepEditor
from .seed import Seed

_LEAST_DAMAGE = 0.01
_MOST_NAMES = 256
_MOST_OF_A_NAME = 32
_RUNS = (2, 3, 9, 10, 17, 33)


class HavocStage:
    def __init__(self, seed: Seed, corpus: Corpus, words: Dictionary, rng: random.Random) -> None:
        self._seed, self._corpus, self._rng = seed, corpus, rng
        self._editor = StepEditor(seed, words, rng)
        self._plain = [
            Splice(recording, place, 0, ()).case()
            for recording in seed.recordings
            for place in places_of(seed, recording)
        ]
        self._learnt: dict[str, list[Step]] = {}
        """The steps that have reached something new, by name."""
        self._parent: CorpusEntry | None = None
        self._damage_share = 1.0
        self._likeliest = {
            step.item: [each for each in seed.mutations(step) if each.tier == LIKELIEST]
            for step in seed.alphabet
        }

    def learn(self, step: Step) -> None:
        """`step` has reached something new, so other cases may get it, or its values."""
        name = step.summary.name
        if name in self._learnt or len(self._learnt) < _MOST_NAMES:
            steps = self._learnt.setdefault(name, [])
            steps.append(step)
            if len(steps) > _MOST_OF_A_NAME:
                del steps[self._rng.randrange(len(steps))]
        self._editor.learn(step.shown)

    def note_failure(self, case: Case) -> None:
        """Damaged bytes can make any message of another, so nothing foresees where they lead."""
        if self._parent:
            self._parent.failures += 1
        if any(each.cut for step in case for each in step.mutations):
            self._damage_share = max(_LEAST_DAMAGE, self._damage_share * 0.8)

    def next_case(self) -> Case:
        rng = self._rng
        self._parent = self._corpus.pick() if rng.random() < 0.7 else None
        steps = list(self._parent.case if self._parent else rng.choice(self._plain))
        changed = changed_places(steps)
        if changed and rng.random() < 0.7:
            place = changed[-1] + 1
        else:
            place = rng.randint(max(1, len(steps) - TAIL), len(steps))
        draw = rng.random() if self._seed.changes_sequence else 1
        if draw < 0.25:
            self._add_variants(steps, place)
        elif draw < 0.4:
            self._add_others(steps, place)
        else:
            for _ in range(rng.choice((1, 2, 2, 3, 4, 8))):
                place = min(self._change(steps, place), len(steps))
        return tuple(steps)

    def _add_variants(self, steps: list[Step], place: int) -> None:
        """Many edits of one step, since a connection costs as much as dozens of messages."""
        if self._seed.places(step := steps[place - 1]):
            again = step.added(step.connection)
            count = self._rng.choice((4, 12, 24))
            steps[place:place] = [self._edited(again) for _ in range(count)]

    def _add_others(self, steps: list[Step], place: int) -> None:
        """A long walk among valid messages passes through states that no answer shows."""
        number = connection_at(steps, place)
        if self._rng.random() < 0.1 and steps[0].item.sender == "client":
            number = max(step.connection for step in steps) + 1
            steps[place:place] = [step.added(number) for step in steps[: min(place, 4)]]
            place += min(place, 4)
        count = self._rng.choice((4, 12, 24))
        steps[place:place] = [self._any_step().added(number) for _ in range(count)]

    def _change(self, steps: list[Step], place: int) -> int:
        """Make one change near `place`, and say where the next should go."""
        seed, rng = self._seed, self._rng
        draw = rng.random() if seed.changes_sequence else 0
        if draw < 0.4:
            if choices := [n for n, step in enumerate(steps) if seed.mutations(step)]:
                is_near = place - 1 in choices and rng.random() < 0.6
                index = place - 1 if is_near else rng.choice(choices[-TAIL:])
                steps[index] = self._mutated(steps[index])
                return max(place, index + 1)
        elif draw < 0.46 and place < len(steps) > 1 and seed.may_change(steps[place]):
            del steps[place]
            return place
        elif draw < 0.49 and len(steps) < 100:
            group = filter(seed.may_change, steps[max(0, place - rng.choice((1, 1, 2))) : place])
            run = [step.added(step.connection) for step in group] * rng.choice(_RUNS)
            steps[place:place] = run
            return place + len(run)
        step = self._any_step().added(connection_at(steps, place))
        steps.insert(place, self._mutated(step) if draw < 0.65 else step)
        return place + 1

    def _any_step(self) -> Step:
        rng = self._rng
        if self._learnt and rng.random() < 0.5:
            return rng.choice(rng.choice(list(self._learnt.values())))
        return rng.choice(self._seed.alphabet)

    def _edited(self, step: Step) -> Step:
        return self._editor.edited(step, may_damage=self._rng.random() < self._damage_share)

    def _mutated(self, step: Step) -> Step:
        if self._rng.random() < 0.65:
            return self._edited(step)
        likeliest = self._likeliest.get(step.item) if self._rng.random() < 0.5 else None
        mutations = likeliest or self._seed.mutations(step)
        mutation = self._rng.choice(mutations) if mutations else None
        if mutation is None or mutation.is_slow:
            return step
        if mutation.cut and self._rng.random() > self._damage_share:
            return step
        return step.mutated(*step.mutations[-3:], mutation)
