"""Noticing that two answers have changed places."""

from typing import NamedTuple

from .comparator import Answer, Comparator


class _Pair(NamedTuple):
    recorded: Answer
    live: Answer


class Order:
    """Is told of each pair of like answers as soon as its later half is known.

    One half is then the newest of its side. So the pair crosses an earlier one exactly if it
    crosses the one that reaches furthest on the other side, and two pairs are all there is to keep.
    """

    def __init__(self, comparator: Comparator) -> None:
        self._comparator = comparator
        self._last_recorded: _Pair | None = None
        self._last_live: _Pair | None = None
        self._told: _Pair | None = None
        """An answer that overtook many is one difference."""

    def pair(self, recorded: Answer, live: Answer) -> None:
        if not recorded.serial or recorded.is_ignored:
            return
        new, crossed = _Pair(recorded, live), None
        if (last := self._last_recorded) and recorded.serial < last.recorded.serial:
            crossed, sooner, later = last, last.live, live
        else:
            self._last_recorded = new
        if (last := self._last_live) and live.serial < last.live.serial:
            crossed, sooner, later = last, live, last.live
        else:
            self._last_live = new
        if crossed and crossed is not self._told:
            self._told = crossed
            self._comparator.reordered(sooner, later)
