"""Foreseeing that a case would only meet a known bug again, which costs a restart.

A bug that needs a malformed step is avoided by going without that step. One that
valid messages cause, in some order, is left to `Hazards`, which learns from meeting it again. A
hang or a late death costs too much for that, so every case with its steps is skipped.
"""

from dataclasses import dataclass, replace

from ..generate.case import Case, Summaries, places_in, summarize
from ..generate.seed import Seed
from .hazards import Hazards
from .identity import Ending

_MOST_SURVIVORS = 400
_MOST_PATTERNS = 1024
_ANY_MESSAGE = 2
"""If a flaw is costly in this many messages, it is in the code that all of them share."""
_RUN = 5
"""If a bug needs one message this often, it is their number that counts and not their values."""
_ANY_OPENER = 4
"""If this many messages are fatal as the first, any is."""


@dataclass(frozen=True)
class KnownCrash:
    """`case` failed with `ending`, because it has the steps of `pattern` in this order."""

    ending: Ending | None
    """None for steps that are only to be avoided."""
    pattern: Summaries
    case: Summaries
    is_costly: bool = False
    """A hang or a late death. Nothing of the same family is tried again."""
    is_survived: bool = False
    """The target lives on, so the next time it need not even be restarted."""


class KnownCrashes:
    def __init__(self, seed: Seed) -> None:
        steps = seed.steps
        # A recording's last message often undoes what it has set up.
        ends = steps[0], steps[-1], seed.hang_up, seed.reset
        pivots = {step.summary.name for step in (*ends, *filter(seed.is_answered, steps))}
        self._recording = summarize(tuple(steps))
        self._hazards = Hazards(self._recording, pivots)
        self._connections = {step.connection for step in steps}
        self._by_ending: dict[Ending | None, dict[Summaries, KnownCrash]] = {}
        self._skipped: dict[Summaries, KnownCrash] = {}
        self._costly: dict[str, set[str]] = {}
        """For a family of flaws, the messages in which it has caused a hang or a late death."""
        self._fatal_openers: set[Summaries] = set()
        self._survivors: dict[Summaries, None] = {}

    def learn(self, crash: KnownCrash) -> None:
        pattern = crash.pattern
        if crash.is_costly:
            for step in pattern:
                for flaw in step.flaws:
                    self._costly.setdefault(flaw.kind.family, set()).add(step.name)
        self._by_ending.setdefault(crash.ending, {}).setdefault(pattern, crash)
        is_run = sum(each.name == pattern[-1].name for each in pattern) >= _RUN
        if is_run := is_run and crash.ending is not None:
            pattern = tuple(each._replace(flaws=frozenset()) for each in pattern)
        if _is_malformed(pattern) or (is_run and not places_in(pattern, self._recording)):
            self._skipped[pattern] = crash
            if len(self._skipped) > _MOST_PATTERNS:
                del self._skipped[next(iter(self._skipped))]
            return
        if crash.is_costly and not places_in(pattern, self._recording):
            self._skipped[pattern] = crash
        if len(pattern) == 1:
            self._fatal_openers.add(pattern)
        # A late death may have been laid to the wrong case.
        self._hazards.learn(pattern, pattern if crash.is_costly else crash.case, self._survivors)

    def survived(self, case: Case) -> None:
        """Not one that may have been turned away, nor one with more clients than summaries show."""
        if len(self._survivors) >= _MOST_SURVIVORS or case[0].position != 0:
            return
        if all(step.connection in self._connections and not step.is_flawed for step in case):
            self._survivors[summarize(case)] = None

    def worth_playing(self, case: Case, *, is_deterministic: bool) -> Case:
        """`case` without the messages that are known to be fatal there, or else nothing."""
        if not self._by_ending:
            return case
        case = self._hazards.avoided(case, is_deterministic=is_deterministic)
        while case and (place := self._fatal_place(case)) is not None:
            if is_deterministic or place == 0:
                return ()
            case = case[:place] + case[place + 1 :]  # its other steps are worth as much as before
        return case

    def spares(self, case: Case) -> bool:
        return self.worth_playing(case, is_deterministic=False) == case

    def has_met(self, ending: Ending) -> bool:
        return ending in self._by_ending

    def ends_in(self, ending: Ending, name: str) -> bool:
        return any(pattern[-1].name == name for pattern in self._by_ending.get(ending, ()))

    def has_pattern(self, ending: Ending, case: Case) -> bool:
        return summarize(case) in self._by_ending.get(ending, ())

    def explain(self, ending: Ending, case: Case) -> KnownCrash | None:
        """What there is to learn, if `case` is another way to a bug that is known to end so."""
        summaries = summarize(case)
        changed = {step.summary for step in case if step.mutations or step.position is None}
        for pattern, crash in self._by_ending.get(ending, {}).items():
            if _is_malformed(pattern):
                if places := places_in(pattern, summaries, by_family=True):
                    pairs = zip(pattern, places, strict=True)
                    alike = tuple(summaries[n] if was.flaws else was for was, n in pairs)
                    return replace(crash, pattern=alike, case=summaries)
            elif ending.stack:
                if any(each.name == pattern[-1].name for each in summaries):
                    return replace(crash, case=summaries)
            elif changed == {pattern[-1]} and places_in(pattern, summaries):
                return replace(crash, case=summaries)
        return None

    def _fatal_place(self, case: Case) -> int | None:
        if case[0].position != 0 and len(self._fatal_openers) >= _ANY_OPENER:
            return 0
        summaries = summarize(case)
        for family, names in self._costly.items():
            if len(names) >= _ANY_MESSAGE and family not in ("edited", "range"):
                for place, step in enumerate(summaries):
                    if any(flaw.kind.family == family for flaw in step.flaws):
                        return place
        names = {each.name for each in summaries}
        for pattern, crash in self._skipped.items():
            if pattern[-1].name not in names:
                continue
            if places := places_in(pattern, summaries, by_family=crash.is_costly):
                flawed = [n for was, n in zip(pattern, places, strict=True) if was.flaws]
                return (flawed or places)[-1]
        return None


def _is_malformed(pattern: Summaries) -> bool:
    return any(summary.flaws for summary in pattern)
