"""Sweeps: all the values worth trying in one place of a message, which chance would seldom hit.

Each recorded sort of message is swept, and so is each message that has reached something new:
with the operands that the target compared it with, with the dictionary, with every next letter,
with small numbers and pairs of them, and with long runs of itself.

A connection costs as much as dozens of messages, so values go in bursts, many to a case, and
trimming finds the one that mattered. A target may hang up at the first bad one, so the same values
then go one to a case. The sweep that has had the fewest cases is next: short ones end soon, and a
new message is taken up at once.
"""

import heapq
import itertools
import random
import re
import string
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ...fields import shapes
from ...fields.paths import FieldPath, value_at
from ...pipeline.message import Message
from ..coverage import Comparison
from ..mutate.dictionary import Dictionary, WordSource
from ..mutate.edits import WORD, as_bytes, changed_part, like
from ..mutate.kinds import Kind
from ..mutate.mutation import Mutation
from ..mutate.values import UNLIKELY
from .case import Case, Step
from .deterministic import ripe_place
from .seed import Seed

BURST = 48
_LATER = 12.0
"""What it costs a sweep to yield an empty case, which says that the rest can wait."""
_OTHERS = 6.0
"""How long a sweep waits that is another job's, or of unlikely words."""
_MOST_SWEEPS = 4096
_MOST_KEYS = 100_000
_MOST_SLOTS = 12
_MOST_OPERANDS = 8 * BURST
_MOST_WORDS = 1500
_RUNS = (12, 40, 300)
_SMALL = 100
_LETTERS = [letter.encode() for letter in string.printable.strip()]
_DECIMAL = re.compile(rb"-?[0-9]{1,20}")
_HEX = re.compile(rb"(?:0x)?[0-9a-fA-F]{1,16}")
_FIELD_WORD = re.compile(rb"[^\s,;=:]+")
_NUMBER_IN_WORD = re.compile(rb"\b0x[0-9a-fA-F]+|(?<=[#$%])[0-9a-fA-F]+|-?[0-9]+")


class _Slot(NamedTuple):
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

    def filled(self, step: Step, new: bytes | int) -> Step:
        if isinstance(self.value, int):
            return step.with_value(self.path, new)
        text = as_bytes(value_at(step.shown, self.path))
        word = new if isinstance(new, bytes) else b"%d" % new
        text = text[: self.start] + self.joint + word + text[self.end :]
        return step.with_value(self.path, like(self.value, text))


class Sweeps:
    def __init__(
        self, seed: Seed, dictionary: Dictionary, rng: random.Random, job: tuple[int, int]
    ) -> None:
        """`job` is this one's index, and how many there are."""
        self._job = job
        self._seed, self._dictionary, self._rng = seed, dictionary, rng
        self._queue: list[tuple[float, int, float, Iterator[Case]]] = []
        """Each with what it has cost so far, its age, and what one more case will cost it."""
        self._ages = itertools.count()
        self._begun: set[int] = set()

    @property
    def is_pressing(self) -> bool:
        """Whether some sweep is still among its likelier values."""
        return bool(self._queue) and self._queue[0][0] < _LATER

    def next_case(self) -> Case | None:
        while self._queue:
            spent, age, price, cases = heapq.heappop(self._queue)
            if (case := next(cases, None)) is not None:
                spent += price if case else _LATER
                heapq.heappush(self._queue, (spent, age, price, cases))
            if case:
                return case
        return None

    def add(self, case: Case, index: int, comparisons: Sequence[Comparison]) -> None:
        """Sweep the step at `index`. The target made `comparisons` on the way to its end."""
        step = case[index]
        slots = self._slots(step)
        is_recorded = not step.mutations and step.position is not None
        is_late = index >= ripe_place(self._seed.recordings[0])
        price = 0.5 if is_recorded else 1.0

        def begin(key: Hashable, steps: Iterable[Step], price: float, wait: float = 0) -> None:
            if self._is_new(key := (step.summary.name, key, is_late)):
                # Every job meets the same messages. Each begins with its own share of the sweeps.
                is_ours = zlib.crc32(repr(key).encode()) % self._job[1] == self._job[0]
                self._push(
                    _in_bursts(case, index, steps), price, wait + (0 if is_ours else _OTHERS)
                )

        if comparisons:
            self._push(_in_bursts(case, index, self._operands(step, slots, comparisons)), price / 4)
        if self._seed.changes_sequence and self._is_new((step.summary.name, len(slots))):
            self._push(_runs(case, index, slots), price)
        for slot in slots:
            context = _context(slot)
            if _DECIMAL.fullmatch(slot.old) or (_HEX.fullmatch(slot.old) and len(slot.old) > 2):
                begin(("numbers", context), self._numbers(step, slot), price / 2)
            if not isinstance(slot.value, int):
                begin(("words", context), self._words(step, slot, are_likely=True), price)
                begin(("prose", context), self._words(step, slot, are_likely=False), price, _OTHERS)
                if is_recorded:
                    begin(("letters", context), _letters(step, slot, slot.start), price)
        if edit := _latest_edit(step):
            for skipped in range(2):  # the letter after it may have been right already
                place = edit.end + skipped
                key: Hashable = "letters", edit.path, as_bytes(edit.value)[:place]
                begin(key, _letters(step, edit, place), price / 4 + 2 * skipped)
        numbers = [slot for slot in slots if _DECIMAL.fullmatch(slot.old)]
        for first, second in itertools.pairwise(numbers[:4]):
            key = "pairs", first.path, second.path, _context(first)
            begin(key, self._pairs(step, first, second), price / 4 if len(numbers) < 4 else price)

    def _is_new(self, key: Hashable) -> bool:
        if len(self._begun) >= _MOST_KEYS or hash(key) in self._begun:
            return False
        self._begun.add(hash(key))
        return True

    def _push(self, cases: Iterator[Case], price: float, wait: float = 0) -> None:
        if len(self._queue) >= _MOST_SWEEPS:
            self._queue.pop()  # a leaf of the heap, and so one that has had its turns
        heapq.heappush(self._queue, (price + wait, next(self._ages), price, cases))

    def _slots(self, step: Step) -> list[_Slot]:
        slots = []
        for path, value in self._seed.places(step):
            if type(value) is int:
                slots.append(_Slot(path, value))
            elif (code := _code_of(step, path, value)) is not None:
                slots.append(_Slot(path, code))
            elif isinstance(value, str | bytes) and len(text := as_bytes(value)) < 256:
                slots += [_Slot(path, value, *span) for span in word_spans(text)]
                if len(step.shown) == 1 or b" " in text or not text:
                    slots.append(_Slot(path, value, len(text), len(text), b" " if text else b""))
        if len(slots) > _MOST_SLOTS:
            slots = [slots[n] for n in sorted(self._rng.sample(range(len(slots)), _MOST_SLOTS))]
        return slots

    def _words(self, step: Step, slot: _Slot, *, are_likely: bool) -> Iterator[Step]:
        """The likely ones are the user's, the recordings' and the target's whole strings."""
        words = self._dictionary.words(WordSource.PROGRAM)
        if not are_likely:
            words = self._dictionary.words()[len(words) :]
        self._rng.shuffle(words)
        words.sort(key=lambda word: _style(word) != _style(slot.old))
        words = words[:_MOST_WORDS]
        if are_likely:
            own = as_bytes(slot.value).split()[1:]  # two arguments may have to be the same
            given = self._dictionary.words(WordSource.USER)
            words = list(dict.fromkeys([*own, b"1", *given, *words]))
        for word in words:
            yield slot.filled(step, word)

    def _numbers(self, step: Step, slot: _Slot) -> Iterator[Step]:
        known = self._dictionary.numbers
        numbers = dict.fromkeys([*range(BURST), *known, *range(BURST, 257)])
        for number in filter(_fits(step, slot), numbers):
            if _DECIMAL.fullmatch(slot.old):
                yield slot.filled(step, number)
            if not isinstance(slot.value, int) and (number > 256 or not slot.old.isdigit()):
                yield slot.filled(step, b"%x" % number)

    def _pairs(self, step: Step, first: _Slot, second: _Slot) -> Iterator[Step]:
        """In growing squares. The later slot is filled first, so that the other does not move."""
        fits = _fits(step, first), _fits(step, second)
        for larger in range(_SMALL):
            for smaller in range(larger + 1):
                for one, other in {(smaller, larger), (larger, smaller)}:
                    if fits[0](one) and fits[1](other):
                        yield first.filled(second.filled(step, other), one)

    def _operands(
        self, step: Step, slots: list[_Slot], comparisons: Sequence[Comparison]
    ) -> Iterator[Step]:
        """Where one side of a comparison stands in the message, put the other there."""
        operands = _Operands(comparisons)
        del comparisons  # thousands of sweeps may be under way
        wanted = [(n, new) for n, slot in enumerate(slots) for new in set(operands.wanted(slot))]
        wanted = self._some(sorted(wanted, key=repr), _MOST_OPERANDS)
        cuts = []
        if self._seed.may_damage(step) and len(step.shown) > 1:
            cuts = self._some(list(operands.cuts(step.shown_data)), BURST // 2)
        del operands
        for number, new in wanted:
            if not self._dictionary.is_secret(new if isinstance(new, bytes) else b"%d" % new):
                yield slots[number].filled(step, new)
        for cut in cuts:
            yield step.mutated(*step.mutations, cut)
        # A compiler joins `a == 3 && b == 7` into one branch, so that neither alone shows.
        numbers = sorted([each for each in wanted if isinstance(each[1], int)][:16])
        for (first, one), (second, other) in itertools.combinations(numbers, 2):
            if slots[first][:3] != slots[second][:3]:
                yield slots[first].filled(slots[second].filled(step, other), one)

    def _some(self, values: list[Any], most: int) -> list[Any]:
        return self._rng.sample(values, min(len(values), most))


class _Operands:
    """For each operand, what it was compared with. Either may be the one from the message."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self._numbers: dict[int, set[int]] = {}
        self._texts: set[tuple[bytes, bytes]] = set()
        for left, right, size in comparisons:
            for ours, theirs in (left, right), (right, left):
                if isinstance(ours, bytes) and isinstance(theirs, bytes):
                    self._texts.add((ours, theirs))
                elif isinstance(ours, int) and isinstance(theirs, int):
                    self._add_numbers(ours, theirs, size)

    def _add_numbers(self, ours: int, theirs: int, size: int) -> None:
        signed = theirs - 256**size if theirs >= 256**size // 2 else theirs
        self._numbers.setdefault(ours, set()).update((theirs, signed))
        old, new = (each.to_bytes(size, "little").rstrip(b"\0") for each in (ours, theirs))
        if len(old) > 1 and old.isascii():  # a few letters at once are compared as one number
            self._texts.add((old, new))

    def wanted(self, slot: _Slot) -> Iterator[bytes | int]:
        old = slot.old
        if _DECIMAL.fullmatch(old):
            for number in self._numbers.get(int(old), ()):
                yield from (number, number + 1, number - 1)
        if isinstance(slot.value, int) or not old:
            return
        if _HEX.fullmatch(old):
            yield from (b"%x" % number for number in self._numbers.get(int(old, 16), ()))
        for ours, theirs in self._texts:
            if ours.lower().startswith(old.lower()):
                yield theirs.partition(b"\0")[0]
            elif len(ours) > 1 and ours in old:
                yield old.replace(ours, theirs, 1)

    def cuts(self, data: bytes) -> Iterator[Mutation]:
        """For the numbers that are no field of the grammar."""
        for ours, others in self._numbers.items():
            for theirs in (each for each in others if ours and each >= 0):
                width = (max(ours, theirs).bit_length() + 7) // 8
                old, new = ours.to_bytes(width, "big"), theirs.to_bytes(width, "big")
                for order in (1, -1)[:width]:
                    if (start := data.rfind(old[::order])) >= 0:
                        cut = slice(start, start + width)
                        yield Mutation(Kind.SPLICED, UNLIKELY, (), new[::order], cut)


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


def _fits(step: Step, slot: _Slot) -> Callable[[int], bool]:
    """What is out of a field's range is for the deterministic stage."""
    assert isinstance(step.item, Message)
    shape = step.item.type.shape.at(step.shown, slot.path)
    return shape.allows if isinstance(shape, shapes.Number) else lambda number: True


def _letters(step: Step, slot: _Slot, place: int) -> Iterator[Step]:
    has_next = as_bytes(slot.value)[place : place + 1].strip()
    letter = _Slot(slot.path, slot.value, place, place + len(has_next), slot.joint)
    return (letter.filled(step, each) for each in _LETTERS)


def _latest_edit(step: Step) -> _Slot | None:
    """It ends after the first letter of a word that the step's latest edit has made."""
    latest = step.mutations[-1] if step.mutations else None
    if not (latest and latest.kind is Kind.EDITED and isinstance(latest.value, str | bytes)):
        return None
    before = latest.before
    old = as_bytes(before) if isinstance(before, str | bytes) else b""
    cut, new = changed_part(old, as_bytes(latest.value))
    start = cut.start + len(new) - len(new.lstrip())
    return _Slot(latest.path, latest.value, start, start + 1)


def _context(slot: _Slot) -> Hashable:
    """Slots that agree in this would be swept to the same effect."""
    if isinstance(slot.value, int):
        return slot.path
    text = as_bytes(slot.value)
    before, after = text[: slot.start] + slot.joint, text[slot.end :]
    return slot.path, _DECIMAL.sub(b"0", before), len(after.split())


def _style(word: bytes) -> tuple[bool, bool]:
    return word.isupper(), word.isalnum()


def _in_bursts(case: Case, index: int, steps: Iterable[Step]) -> Iterator[Case]:
    before, after = case[:index], case[index + 1 : index + 3]
    rest = iter(steps)
    first: list[Step] = []
    while burst := list(itertools.islice(rest, BURST)):
        first += burst[: 2 * BURST - len(first)]
        yield (*before, burst[0], *(step.added(step.connection) for step in burst[1:]), *after)
    if index:  # a login may count only once, so that its bursts were of no use
        yield ()
    for step in first[1:]:
        yield (*before, step, *after)


def _runs(case: Case, index: int, slots: list[_Slot]) -> Iterator[Case]:
    """The step again and again: as it is, and with another name or number each time."""
    step, before, after = case[index], case[: index + 1], case[index + 1 : index + 3]
    again = step.added(step.connection)
    for count in _RUNS:
        if count == _RUNS[-1]:
            yield ()
        yield (*before, *[again] * count, *after)
        for slot in [each for each in slots if each.old][-2:]:
            is_number = _DECIMAL.fullmatch(slot.old)
            values: list[Any] = [n if is_number else slot.old + b"%d" % n for n in range(count)]
            yield (*before, *(slot.filled(again, value) for value in values), *after)
