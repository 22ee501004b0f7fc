"""How one sender's ids map to those that its peer is given, after drops and injections.

Each side numbers its messages 1, 2, 3 and so on. A strict peer holds back all that follows a gap,
and discards an id that it has had. So:

1. The peer is given ids with no gap. A drop moves all later ids down by one, an injection up.
2. An id maps to the same id for ever. A repeat stays a repeat, and that of a dropped message is
   dropped too.
3. Only a new highest id moves anything. Dropping a repeat leaves no gap.
4. When the peer tells the last id that it has had, that is mapped back to the sender's count.

The obvious way, a counter that stamps each message as it leaves, breaks rule 2. After a reconnect
a sender repeats its recent messages under their old ids, and the peer would take them for new. It
would also hide the gaps and repeats that a tester put there on purpose. One running offset fails
too, as an old id needs the offset of its own time. So the offset is kept for each stretch of ids:

    sender's id     1   2   3       4       2 is dropped, and one is injected before 4
    peer's id       1   -   2   3   4
    offset          0  -1  -1       0
"""

from bisect import bisect_right

REMEMBERED_SHIFTS = 100_000
_WIDEST_GAP = 5200  # the official client gives up beyond this, so an id further on is a stray


class IdMap:
    __slots__ = ("_first_offset", "_forgotten", "_offsets", "_starts", "highest", "lowest")

    def __init__(self) -> None:
        self.lowest = self.highest = 0
        """Of the sender's own ids that have passed."""
        # From the id `_starts[n]` on, the peer is given the id plus `_offsets[n]`.
        self._starts: list[int] = []
        self._offsets: list[int] = []
        self._first_offset = 0
        self._forgotten: int | None = None

    @property
    def is_shifted(self) -> bool:
        return bool(self._starts)

    def count(self, number: int, dropped: bool) -> None:
        """Take note of a message from the sender."""
        if number < self.lowest or not self.highest:
            self.lowest = number
        is_stray = self.highest > 0 and number > self.highest + _WIDEST_GAP
        if number > self.highest and not is_stray:
            self.highest = number
            if dropped:
                self._shift(number, -1)

    def insert(self) -> int:
        """Make room for an injected message, and give its id."""
        number = self.outgoing(self.highest + 1)
        self._shift(self.highest + 1, 1)
        return number

    def outgoing(self, number: int) -> int:
        """The id that the peer knows it by. A dropped message shares the one before it."""
        return number + self._offset(bisect_right(self._starts, number))

    def incoming(self, received: int) -> int:
        """The sender's last id that the peer has had, if the peer says that it has `received`."""
        number = received - self._offset(len(self._starts))
        if number > self.highest:
            return number
        low, high = 0, self.highest  # a range this long is more than `bisect` can measure
        while low < high:
            middle = (low + high + 1) // 2
            if self.outgoing(middle) <= received:
                low = middle
            else:
                high = middle - 1
        return low

    def was_dropped(self, number: int) -> bool:
        place = bisect_right(self._starts, number)
        starts_here = place > 0 and self._starts[place - 1] == number
        return starts_here and self._offset(place) < self._offset(place - 1)

    def forget_up_to(self, number: int) -> None:
        """What the peer was given for these ids is no longer known."""
        self._forgotten = max(number, self._forgotten or 0)

    def is_forgotten(self, number: int) -> bool:
        return self._forgotten is not None and number <= self._forgotten

    def injected_before(self, number: int) -> range:
        """The peer's ids of what was injected just before the sender's `number`."""
        end = self.outgoing(number)
        if self.was_dropped(number):
            end += 1
        return range(self.outgoing(number - 1) + 1, end)

    def _offset(self, shifts: int) -> int:
        """The offset after so many of the shifts."""
        return self._offsets[shifts - 1] if shifts else self._first_offset

    def _shift(self, start: int, step: int) -> None:
        self._offsets.append(self._offset(len(self._starts)) + step)
        self._starts.append(start)
        if len(self._starts) > REMEMBERED_SHIFTS:
            self.forget_up_to(self._starts.pop(0))
            self._first_offset = self._offsets.pop(0)
