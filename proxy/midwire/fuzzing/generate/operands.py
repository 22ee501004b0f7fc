"""What a target's comparisons say that it wanted in place of a part of the message."""

from collections.abc import Iterator, Sequence

from ..coverage import Comparison
from ..mutate.kinds import Kind
from ..mutate.mutation import Mutation
from ..mutate.values import UNLIKELY
from .slots import DECIMAL, HEX, Slot

_PLAIN = 255
"""Numbers up to this are swept anyway."""


class Operands:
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
        # A few letters at once are compared as one number.
        if old.isascii() and (len(old) > 1 or (len(new) > 2 and new.isalnum())):
            self._texts.add((old, new))

    def wanted(self, slot: Slot) -> Iterator[bytes | int]:
        old = slot.old
        if DECIMAL.fullmatch(old):
            for number in self._numbers.get(int(old), ()):
                yield from (number, number + 1, number - 1)
        elif not isinstance(slot.value, int):  # C reads what is no number as 0
            for number in self._numbers.get(0, ()):
                yield from slot.spellings(number) if number > _PLAIN else ()
        if isinstance(slot.value, int):
            return
        if HEX.fullmatch(old):
            for number in self._numbers.get(int(old, 16), ()):
                yield from slot.spellings(number)[-1:]
        for ours, theirs in self._texts:
            if ours.lower().startswith(old.lower()) if old else not ours:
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
