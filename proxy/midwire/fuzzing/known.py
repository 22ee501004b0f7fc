"""Foreseeing that a case would only meet a known bug again, which costs a restart."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from .case import Case, Sketch, places_in, sketch
from .hazards import Hazards
from .material import Material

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
    is_shunned: bool = False
    """Whether it costs too much to find out which those are."""

    def note_survivor(self, pattern: tuple[Sketch, ...], case: tuple[Sketch, ...]) -> None:
        context = _context(pattern, case)
        if context is not None and not self.excuses(context):
            others = [each for each in self.harmless if not context <= each]
            self.harmless = [*others, context][-_MOST_CONTEXTS:]

    def excuses(self, context: Context) -> bool:
        return any(each <= context for each in self.harmless)


class Known:
    def __init__(self, material: Material) -> None:
        self._recording = sketch(tuple(material.steps))
        self._hazards = Hazards(material, self._recording)
        self._connections = {step.connection for step in material.steps}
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
            is_shunned = lesson.is_costly and not places_in(pattern, self._recording)
            self._orders[pattern] = _Order(is_shunned=is_shunned)
            for survivor in self._survivors:
                self._orders[pattern].note_survivor(pattern, survivor)
        if (context := _context(pattern, lesson.case)) is not None:
            self._orders[pattern].fatal.append(context)
        if lesson.ending:  # a late death may have been laid to the wrong case
            self._hazards.learn(
                pattern, pattern if lesson.is_costly else lesson.case, self._survivors
            )

    def survived(self, case: Case) -> None:
        """Not one that may have been turned away, nor one with more clients than sketches show."""
        if case[0].position != 0 or any(step.is_flawed for step in case if step.mutations):
            return
        if all(step.connection in self._connections for step in case):
            sketches = sketch(case)
            if len(self._survivors) < _MOST_SURVIVORS:
                self._survivors[sketches] = None
            for pattern, order in self._orders.items():
                order.note_survivor(pattern, sketches)

    def worth_playing(self, case: Case, *, is_wide: bool = True) -> Case:
        """`case` without the messages that are known to be fatal there, or else nothing."""
        if not self._patterns:
            return case
        case = self._hazards.defused(case, is_wide=is_wide)
        return () if not case or self._foresees(case) else case

    def spares(self, case: Case) -> bool:
        return self.worth_playing(case, is_wide=False) == case

    def _foresees(self, case: Case) -> bool:
        if case[0].position != 0 and sum(len(each) == 1 for each in self._orders) >= _ANY_OPENER:
            return True
        sketches = sketch(case)
        for pattern, lesson in self._flawed.items():
            if places_in(pattern, sketches, by_family=lesson.is_costly):
                return True
        for pattern, order in self._orders.items():
            context = _context(pattern, sketches)
            if context is not None and (
                order.is_shunned
                or context in order.fatal
                or (pattern[-1].is_stranger and not order.harmless and len(order.fatal) > 1)
                or (any(context <= each for each in order.fatal) and not order.excuses(context))
            ):
                return True
        return False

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
                if matched := places_in(pattern, sketches, by_family=True):
                    alike = (
                        sketches[n] if was.flaws else was
                        for was, n in zip(pattern, matched, strict=True)
                    )
                    return Lesson(ending, tuple(alike), sketches, lesson.is_costly)
            elif (has_stack and any(each.name == pattern[-1].name for each in sketches)) or (
                (context := _context(pattern, sketches)) is not None
                and changed == {pattern[-1]}
                and not self._orders[pattern].excuses(context)
            ):
                return Lesson(ending, pattern, sketches, lesson.is_costly)
        return None


def _context(pattern: tuple[Sketch, ...], case: tuple[Sketch, ...]) -> Context | None:
    """The other steps of `case`, each with how much of `pattern` came before it."""
    if not (places := places_in(pattern, case)):
        return None
    return frozenset(
        (sum(each < place for each in places), step)
        for place, step in enumerate(case)
        if place not in places and (place < places[-1] or not step.flaws)
    )
