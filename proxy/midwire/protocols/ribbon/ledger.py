"""How one sender's ids map to those that its peer is given, after drops and injections."""

from bisect import bisect_right

REMEMBERED_SHIFTS = 4096
"""Twice the messages that the official client keeps for sending again."""
_WIDEST_GAP = 5200  # the official client gives up beyond this, so an id further on is a stray


class Ledger:
    __slots__ = ("_base", "_offsets", "_starts", "highest")

    def __init__(self) -> None:
        self.highest = 0
        """Of the sender's own ids."""
        # From the id `_starts[n]` on, the peer is given the id plus `_offsets[n]`.
        self._starts: list[int] = []
        self._offsets: list[int] = []
        self._base = 0

    def outgoing(self, number: int) -> int:
        """The id that the peer knows it by. A dropped message shares the one before it."""
        return number + self._offset(bisect_right(self._starts, number))

    def incoming(self, received: int) -> int:
        """The sender's last id that the peer has had, if the peer says that it has `received`."""
        if (number := received - self._offset(len(self._starts))) > self.highest:
            return number
        low, high = 0, self.highest  # a range this long is more than `bisect` can measure
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (middle, high) if self.outgoing(middle) <= received else (low, middle - 1)
        return low

    def was_dropped(self, number: int) -> bool:
        place = bisect_right(self._starts, number)
        starts_here = place > 0 and self._starts[place - 1] == number
        return starts_here and self._offset(place) < self._offset(place - 1)

    def count(self, number: int, dropped: bool) -> None:
        """Take note of a message. Dropping a repeat leaves no gap, and so moves nothing."""
        highest = self.highest
        if highest < number and (number <= highest + _WIDEST_GAP or not highest):
            self.highest = number
            if dropped:
                self._shift(number, -1)

    def insert(self) -> int:
        """Make room for an injected message, and give its id."""
        number = self.outgoing(self.highest + 1)
        self._shift(self.highest + 1, 1)
        return number

    @property
    def is_shifted(self) -> bool:
        return bool(self._starts)

    def _offset(self, place: int) -> int:
        return self._offsets[place - 1] if place else self._base

    def _shift(self, start: int, step: int) -> None:
        self._offsets.append(self._offset(len(self._starts)) + step)
        self._starts.append(start)
        if len(self._starts) > REMEMBERED_SHIFTS:
            del self._starts[0]
            self._base = self._offsets.pop(0)
