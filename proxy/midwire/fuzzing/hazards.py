"""Where a valid message is known to be fatal, so that a case can go without it.

The peer's state is taken to be the latest pivot: a message that is likely to change it.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .case import Case, Sketch, places_in
from .kinds import Kind
from .material import Material

Sketches = tuple[Sketch, ...]
_Sort = tuple[Any, ...]
"""A message's name and its switches."""


class _State(NamedTuple):
    pivot: _Sort = ()
    is_doubtful: bool = False
    """The pivot was damaged, so it may or may not have counted."""


_Spot = tuple[_State, _Sort]


def _is_garbled(step: Sketch) -> bool:
    return any(flaw.kind.family in ("bytes", "truncated") for flaw in step.flaws)


class _Hazard:
    """The states in which messages of one name are fatal."""

    def __init__(self, name: str, pivots: set[str], recording: Sketches) -> None:
        self._name, self._pivots, self._recording = name, set(pivots), recording
        self._proven: set[_Sort] = set()
        """Pivots that a shrunk case needed."""
        self._idle: set[_Sort] = set()
        """Pivots after which the message was both survived and fatal."""
        self._fatal: set[_Spot] = set()

    def learn(self, pattern: Sketches, case: Sketches, survivors: Sequence[Sketches]) -> None:
        self._pivots.update(each.name for each in pattern[:-1])
        self._proven.update(each[:2] for each in pattern[:-1])
        earliest = max(places_in(pattern, case), default=0)
        suspects, survived = self._spots(case, earliest), self._survived(survivors)
        # Damaged bytes may do anything, and so cannot show that a pivot says nothing.
        if survived.issuperset(suspects) and not any(map(_is_garbled, case)):
            before = self._idle
            self._idle = before | {state.pivot for state, _ in suspects} - self._proven
            if self._spots(pattern)[-1] in self._survived(survivors):
                self._idle = before  # one of them is what makes the message safe
            suspects, survived = self._spots(case, earliest), self._survived(survivors)
        self._fatal.add(self._spots(pattern)[-1])
        if self._fatal.isdisjoint(suspects):
            self._fatal.update([spot for spot in suspects if spot not in survived][:1])
        self._fatal.difference_update(self._spots(self._recording))

    def _survived(self, survivors: Sequence[Sketches]) -> set[_Spot]:
        return {spot for each in survivors for spot in self._spots(each)}

    def defused(self, case: Case, *, is_wide: bool) -> Case:
        kept, state, before, connections = [], _State(), None, set()
        for step in case:
            if step.connection not in connections:
                connections.add(step.connection)
                state = _State()
            sketch = step.sketch
            is_risky = sketch.name == self._name and (
                (state, sketch[:2]) in self._fatal or (state.is_doubtful and not is_wide)
            )
            if not is_risky:
                kept.append(step)
                state, before = self._after(state, sketch, before), sketch
        return tuple(kept)

    def _spots(self, case: Sketches, earliest: int = 0) -> list[_Spot]:
        spots, state, before = [], _State(), None
        for place, sketch in enumerate(case):
            if sketch.name == self._name and place >= earliest:
                spots.append((state, sketch[:2]))
            state, before = self._after(state, sketch, before), sketch
        return spots

    def _after(self, state: _State, step: Sketch, before: Sketch | None) -> _State:
        if not (step.switches or step.name in self._pivots) or step[:2] in self._idle:
            return state
        is_swallowed = before and any(flaw.kind is Kind.TRUNCATED for flaw in before.flaws)
        return _State(step[:2], bool(step.flaws or is_swallowed))


class Hazards:
    def __init__(self, material: Material, recording: Sketches) -> None:
        steps = material.steps
        # A recording's last message often undoes what it has set up.
        ends = steps[0], steps[-1], material.hang_up, material.reset
        self._pivots = {step.name for step in (*ends, *filter(material.is_answered, steps))}
        self._recording = recording
        self._by_name: dict[str, _Hazard] = {}

    def learn(self, pattern: Sketches, case: Sketches, survivors: Iterable[Sketches]) -> None:
        """`pattern` is fatal, and `case` failed at a message like its last."""
        name = pattern[-1].name
        hazard = self._by_name.setdefault(name, _Hazard(name, self._pivots, self._recording))
        hazard.learn(pattern, case, list(survivors))

    def defused(self, case: Case, *, is_wide: bool) -> Case:
        """A wide case is the only one of its kind, so it loses no message on a mere doubt."""
        length = None
        while length != len(case):  # one message that goes may be what made another safe
            length = len(case)
            for hazard in self._by_name.values():
                case = hazard.defused(case, is_wide=is_wide)
        return case
