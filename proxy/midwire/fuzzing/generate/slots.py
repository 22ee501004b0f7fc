"""The places in a message that a sweep puts its values into."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ...fields import shapes
from ...fields.paths import FieldPath, value_at
from ...pipeline.message import Message
from ..mutate.edits import WORD, as_bytes, like
from .case import Step
from .seed import Seed

DECIMAL = re.compile(rb"-?[0-9]{1,20}")
HEX = re.compile(rb"(?:0x)?[0-9a-fA-F]{1,16}")
_FIELD_WORD = re.compile(rb"[^\s,;=:]+")
_NUMBER_IN_WORD = re.compile(rb"\b0x[0-9a-fA-F]+|(?<=[#$%])[0-9a-fA-F]+|-?[0-9]+")


class Slot(NamedTuple):
    """A number among the fields, or a part of a text."""

    path: FieldPath
    value: Any
    start: int = 0
    end: int = 0
    joint: bytes = b""
    """What goes before a new word."""

    @property
    def old(self) -> bytes:
        if isinstance(self.value, int):
            return b"%d" % self.value
        return as_bytes(self.value)[self.start : self.end]

    def spellings(self, number: int) -> list[bytes | int]:
        """Text does not always show which base its reader expects."""
        if isinstance(self.value, int):
            return [number]
        if self.old.startswith(b"0x"):
            return [b"0x%x" % number]
        return [number, b"%x" % number]

    def next_in(self, step: Step) -> "Slot":
        """The letter after the one that `step` has here."""
        place = self.start + len(self.joint) + 1
        return letter_at(self.path, value_at(step.shown, self.path), place)

    def filled(self, step: Step, new: bytes | int) -> Step:
        if isinstance(self.value, int):
            return step.with_value(self.path, new)
        text = as_bytes(value_at(step.shown, self.path))
        word = new if isinstance(new, bytes) else b"%d" % new
        text = text[: self.start] + self.joint + word + text[self.end :]
        return step.with_value(self.path, like(self.value, text))


def letter_at(path: FieldPath, value: str | bytes, place: int) -> Slot:
    """At the end of a word, it is one letter more."""
    return Slot(path, value, place, place + len(as_bytes(value)[place : place + 1].strip()))


def slots_of(step: Step, seed: Seed) -> Iterator[Slot]:
    for path, value in seed.places(step):
        if type(value) is int:
            yield Slot(path, value)
        elif (code := _code_of(step, path, value)) is not None:
            yield Slot(path, code)
        elif isinstance(value, str | bytes) and len(text := as_bytes(value)) < 256:
            yield from (Slot(path, value, *span) for span in word_spans(text))
            if len(step.shown) == 1 or b" " in text or not text:
                yield Slot(path, value, len(text), len(text), b" " if text else b"")


def word_spans(text: bytes) -> list[tuple[int, int]]:
    """Each word, each part of one such as `a=b`, and each number in one such as `80x24`."""
    patterns = WORD, _FIELD_WORD, _NUMBER_IN_WORD
    return sorted({word.span() for pattern in patterns for word in pattern.finditer(text)})


def _code_of(step: Step, path: FieldPath, value: Any) -> int | None:
    """The number that a choice travels as. The target may know more than the grammar names."""
    if not (isinstance(step.item, Message) and isinstance(value, str)):
        return None
    code = getattr(step.item.type.shape.at(step.shown, path), "codes", {}).get(value)
    return code if isinstance(code, int) else None


def fits(step: Step, slot: Slot) -> Callable[[int], bool]:
    """What is out of a field's range is for the deterministic stage."""
    assert isinstance(step.item, Message)
    shape = step.item.type.shape.at(step.shown, slot.path)
    return shape.allows if isinstance(shape, shapes.Number) else lambda number: True
