"""Foreseeing that a case would only meet a known bug again, which costs a restart."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .case import Case, Sketch

Context = frozenset[tuple[int, Any]]
_MOST_SURVIVORS = 400
_MOST_CONTEXTS = 64
_ANY_OPENER = 4
"""If this many messages are fatal as the first, any is."""


@dataclass(frozen=True)
class Lesson:
    """`case` failed with `ending`, because it has the steps of `pattern` in this order."""

    ending: tuple[Any, ...]
    pattern: tuple[Sketch, ...]
    case: tuple[Sketch, ...]
    is_costly: bool
    """A hang or a late death. Nothing of the same family is tried again."""


@dataclass
class _Order:
    """Valid messages in a fatal order. Others among them may make it harmless: a `start`, say."""

    fatal: deque[Context] = field(default_factory=lambda: deque(maxlen=_MOST_CONTEXTS))
    harmless: list[Context] = field(default_factory=list)

    needed: frozenset[Sketch] | None = None
    """What came before its last step in every case that was survived."""
    tolerated: set[Sketch] = field(default_factory=set)
    blamed: set[Sketch] = field(default_factory=set)

    def note_survivor(self, pattern: tuple[Sketch, ...], case: tuple[Sketch, ...]) -> None:
        self._excuse(_context(pattern, case))
        for before in _lead_ins(pattern, case):
            self.needed = before if self.needed is None else self.needed & before
            self.tolerated |= before

    def is_risky(self, before: frozenset[Sketch]) -> bool:
        lacks = self.needed is None or not self.needed <= before
        return lacks or not before.isdisjoint(self.blamed - self.tolerated)

    def _excuse(self, context: Context | None) -> None:
        if context is not None and not self.excuses(context):
            others = [each for each in self.harmless if not context <= each]
            self.harmless = [*others, context][-_MOST_CONTEXTS:]

    def excuses(self, context: Context) -> bool:
        return any(each <= context for each in self.harmless)


class Known:
    def __init__(self) -> None:
        self._flawed: dict[tuple[Sketch, ...], Lesson] = {}
        self._orders: dict[tuple[Sketch, ...], _Order] = {}
        self._patterns: dict[tuple[Any, ...], dict[tuple[Sketch, ...], Lesson]] = {}
        self._survivors: dict[tuple[Sketch, ...], None] = {}

    def learn(self, lesson: Lesson) -> None:
        pattern = lesson.pattern
        self._patterns.setdefault(lesson.ending, {}).setdefault(pattern, lesson)
        if any(sketch.flaws for sketch in pattern):
            self._flawed[pattern] = lesson
            return
        if pattern not in self._orders:
            self._orders[pattern] = _Order()
            for survivor in self._survivors:
                self._orders[pattern].note_survivor(pattern, survivor)
        if (context := _context(pattern, lesson.case)) is not None:
            self._orders[pattern].fatal.append(context)
            self._orders[pattern].blamed.update(*_lead_ins(pattern, lesson.case))

    def survived(self, case: Case) -> None:
        sketches = sketch(case)
        if not any(each.flaws for each in sketches):
            if len(self._survivors) < _MOST_SURVIVORS:
                self._survivors[sketches] = None
            for pattern, order in self._orders.items():
                order.note_survivor(pattern, sketches)

    def foresees(self, case: Case) -> bool:
        if case[0].position != 0 and sum(len(each) == 1 for each in self._orders) >= _ANY_OPENER:
            return True
        sketches = sketch(case)
        for pattern, lesson in self._flawed.items():
            if _matches(pattern, sketches, by_family=lesson.is_costly):
                return True
        for pattern, order in self._orders.items():
            context = _context(pattern, sketches)
            if context is not None and (
                context in order.fatal
                or (pattern[-1].is_stranger and order.needed is None and len(order.fatal) > 1)
                or (any(context <= each for each in order.fatal) and not order.excuses(context))
            ):
                return True
        return False

    def fears(self, case: Case) -> bool:
        """A wider net than `foresees`, for random cases: another costs nothing to draw."""
        sketches = sketch(case)
        return self.foresees(case) or any(
            order.is_risky(before)
            for pattern, order in self._orders.items()
            for before in _lead_ins(pattern, sketches)
        )

    def has_met(self, ending: tuple[Any, ...]) -> bool:
        return ending in self._patterns

    def ends_in(self, ending: tuple[Any, ...], name: str) -> bool:
        return any(pattern[-1].name == name for pattern in self._patterns.get(ending, ()))

    def is_lesson(self, ending: tuple[Any, ...], case: Case) -> bool:
        return sketch(case) in self._patterns.get(ending, ())

    def explain(self, ending: tuple[Any, ...], case: Case) -> Lesson | None:
        """What there is to learn, if `case` is another way to a bug that is known to end so."""
        sketches = sketch(case)
        has_stack = bool(ending[-1])
        changed = {step.sketch for step in case if step.mutations or step.position is None}
        for pattern, lesson in self._patterns.get(ending, {}).items():
            if pattern in self._flawed:
                if matched := _matches(pattern, sketches, by_family=True):
                    alike = (
                        sketches[n] if was.flaws else was
                        for was, n in zip(pattern, matched, strict=True)
                    )
                    return Lesson(ending, tuple(alike), sketches, lesson.is_costly)
            elif (context := _context(pattern, sketches)) is not None and (
                has_stack
                or (changed == {pattern[-1]} and not self._orders[pattern].excuses(context))
            ):
                return Lesson(ending, pattern, sketches, lesson.is_costly)
        return None


def sketch(case: Case) -> tuple[Sketch, ...]:
    return tuple(step.sketch for step in case)


def _matches(
    pattern: tuple[Sketch, ...], case: tuple[Sketch, ...], *, by_family: bool = False
) -> list[int]:
    """Where the steps of `pattern` stand in `case`; empty unless all do."""
    places: list[int] = []
    for place, step in enumerate(case):
        wanted = pattern[len(places)]
        if step.name == wanted.name and step.switches == wanted.switches:
            fits = wanted.flaws <= step.flaws
            if by_family and not fits:
                families = {(flaw.field, flaw.kind.family) for flaw in step.flaws}
                fits = all((flaw.field, flaw.kind.family) in families for flaw in wanted.flaws)
            places += [place] * fits
            if len(places) == len(pattern):
                return places
    return []


def _lead_ins(pattern: tuple[Sketch, ...], case: tuple[Sketch, ...]) -> Iterator[frozenset[Sketch]]:
    """For each step of `case` that completes `pattern`, the steps before it."""
    for first in _matches(pattern, case)[-1:]:
        for place in range(first, len(case)):
            if case[place][:2] == pattern[-1][:2]:
                yield frozenset(case[:place])


def _context(pattern: tuple[Sketch, ...], case: tuple[Sketch, ...]) -> Context | None:
    """The other steps of `case`, each with how much of `pattern` came before it."""
    if not (places := _matches(pattern, case)):
        return None
    return frozenset(
        (sum(each < place for each in places), step)
        for place, step in enumerate(case)
        if place not in places and (place < places[-1] or not step.flaws)
    )
