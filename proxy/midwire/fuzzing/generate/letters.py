"""Spelling out a word that a target checks letter by letter.

Where each letter has a branch of its own, the right one reaches a new edge, and the case is kept.
In a loop it only passes the same edges once more, which a trace's buckets hide from the fourth
letter on. So the exact counts are compared, among cases that differ in that letter alone.
"""

import enum
import re
import string
from collections.abc import Iterable, Iterator

from ..mutate.edits import as_bytes, changed_part
from ..mutate.kinds import Kind
from .case import Step, command_in
from .slots import Slot, letter_at

_LETTERS = [letter.encode() for letter in string.printable.strip()]
_LONGEST = 12
_PASSED = re.compile(rb"[^\0]")
_MOST_STANDOUTS = 6


class LetterPlace(enum.Enum):
    """Why the first wrong letter of a word may be here."""

    NEXT = "it follows one letter that has reached something new"
    FIRST = "an argument starts here"
    EDITED = "any number of an edit's letters may be right, and so may the old one after them"
    OTHER = "a part of a recorded word may be checked"


def letter_places(step: Step, slots: Iterable[Slot]) -> Iterator[tuple[Slot, LetterPlace]]:
    latest = step.mutations[-1] if step.mutations else None
    if latest and latest.kind is Kind.EDITED and isinstance(latest.value, str | bytes):
        old = as_bytes(latest.before) if isinstance(latest.before, str | bytes) else b""
        cut, new = changed_part(old, as_bytes(latest.value))
        first = cut.start + len(new) - len(new.lstrip()) + 1
        for place in range(first, cut.start + min(len(new), _LONGEST) + 2):
            is_next = len(new.strip()) == 1 and place == first
            why = LetterPlace.NEXT if is_next else LetterPlace.EDITED
            yield letter_at(latest.path, latest.value, place), why
    for slot in slots:
        if slot.joint:
            yield slot, LetterPlace.EDITED
        elif not isinstance(slot.value, int):
            is_command = not slot.start and command_in(step.shown)
            why = LetterPlace.OTHER if is_command else LetterPlace.FIRST
            yield letter_at(slot.path, slot.value, slot.start), why
            end = slot.start if step.mutations else min(slot.end + 1, slot.start + _LONGEST)
            for place in range(slot.start + 1, end):
                yield letter_at(slot.path, slot.value, place), LetterPlace.OTHER


def with_each_letter(step: Step, letter: Slot) -> Iterator[Step]:
    return (letter.filled(step, each) for each in _LETTERS)


class Standouts:
    """Finds the steps that pass some edge more often than all others, or all but one."""

    def __init__(self) -> None:
        self._most: dict[int, tuple[int, list[Step]]] = {}
        """For each edge, its highest count, and the steps that have had it."""

    def add(self, step: Step, counts: bytes) -> None:
        for passed in _PASSED.finditer(counts):
            edge = passed.start()
            most, steps = self._most.get(edge, (0, []))
            if counts[edge] > most:
                self._most[edge] = counts[edge], [step]
            elif counts[edge] == most:
                steps.append(step)

    def best(self) -> list[Step]:
        """Of a capital and its small letter, one."""
        steps = (steps[0] for _, steps in self._most.values() if len(steps) <= 2)
        return list(dict.fromkeys(steps))[:_MOST_STANDOUTS]

    def recurs(self, step: Step, counts: bytes) -> bool:
        """Whether it stands out again, in a second run with these `counts`."""
        return any(
            len(steps) <= 2 and steps[0] is step and counts[edge : edge + 1] == bytes([most])
            for edge, (most, steps) in self._most.items()
        )
