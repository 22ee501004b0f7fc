"""Where a valid message is known to be fatal, so that a case can go without it.

Say that `pause` kills a server unless a game has started. The obvious remedy is to skip every case
that holds the shrunk one, `login pause`. But `login start pause` holds it too, and so does nearly
any long case: every bug behind a `pause` would be hidden. Skipping only the very case that failed
is no better, as the next random one meets the bug again, and each time costs a restart.

So the peer's state is guessed, and the message is left out only in the states where it is fatal:

1. The state is the latest pivot on the connection: a message that is likely to change it. At first
   those are the ones with a switch, the answered ones and the recording's ends. Every step that a
   shrunk case needed becomes one.
2. The message is fatal in the state at the end of its shrunk case. When another case fails of it,
   so it is in the first of that case's states in which it has not been survived.
3. If it has been survived in all of those, their pivots say nothing, and count no longer.
4. What the recording does is never fatal.
5. A damaged pivot may or may not have counted. After one, a havoc case goes without the message. A
   deterministic case keeps it, being the only one of its kind.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..generate.case import Case, StepSummary, Summaries, places_in
from ..mutate.kinds import Kind

_Sort = tuple[Any, ...]
"""A message's name and its switches."""


class _PeerState(NamedTuple):
    pivot: _Sort = ()
    is_doubtful: bool = False
    """The pivot was damaged, so it may or may not have counted."""


_Spot = tuple[_PeerState, _Sort]
"""A message, and the state that it came in."""


def _is_garbled(step: StepSummary) -> bool:
    return any(flaw.kind.family in ("bytes", "truncated") for flaw in step.flaws)


class _Hazard:
    """The states in which messages of one name are fatal."""

    def __init__(self, name: str, pivots: set[str], recording: Summaries) -> None:
        self._name, self._pivots, self._recording = name, set(pivots), recording
        self._proven: set[_Sort] = set()
        """Pivots that a shrunk case needed."""
        self._idle: set[_Sort] = set()
        """Pivots after which the message was both survived and fatal."""
        self._fatal: set[_Spot] = set()

    def learn(self, pattern: Summaries, case: Summaries, survivors: Sequence[Summaries]) -> None:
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

    def _survived(self, survivors: Sequence[Summaries]) -> set[_Spot]:
        return {spot for each in survivors for spot in self._spots(each)}

    def avoided(self, case: Case, *, is_deterministic: bool) -> Case:
        kept, state, before, connections = [], _PeerState(), None, set()
        for step in case:
            if step.connection not in connections:
                connections.add(step.connection)
                state = _PeerState()
            summary = step.summary
            is_risky = summary.name == self._name and (
                (state, summary[:2]) in self._fatal or (state.is_doubtful and not is_deterministic)
            )
            if not is_risky:
                kept.append(step)
                state, before = self._after(state, summary, before), summary
        return tuple(kept)

    def _spots(self, case: Summaries, earliest: int = 0) -> list[_Spot]:
        spots, state, before = [], _PeerState(), None
        for place, summary in enumerate(case):
            if summary.name == self._name and place >= earliest:
                spots.append((state, summary[:2]))
            state, before = self._after(state, summary, before), summary
        return spots

    def _after(
        self, state: _PeerState, step: StepSummary, before: StepSummary | None
    ) -> _PeerState:
        if not (step.switches or step.name in self._pivots) or step[:2] in self._idle:
            return state
        is_swallowed = before and any(flaw.kind is Kind.TRUNCATED for flaw in before.flaws)
        return _PeerState(step[:2], bool(step.flaws or is_swallowed))


class Hazards:
    def __init__(self, recording: Summaries, pivots: set[str]) -> None:
        self._recording, self._pivots = recording, pivots
        self._by_name: dict[str, _Hazard] = {}

    def learn(self, pattern: Summaries, case: Summaries, survivors: Iterable[Summaries]) -> None:
        """`pattern` is fatal, and `case` failed at a message like its last."""
        name = pattern[-1].name
        hazard = self._by_name.setdefault(name, _Hazard(name, self._pivots, self._recording))
        hazard.learn(pattern, case, list(survivors))

    def avoided(self, case: Case, *, is_deterministic: bool) -> Case:
        length = None
        while length != len(case):  # one message that goes may be what made another safe
            length = len(case)
            for hazard in self._by_name.values():
                case = hazard.avoided(case, is_deterministic=is_deterministic)
        return case
