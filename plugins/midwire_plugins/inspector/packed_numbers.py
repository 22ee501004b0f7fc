"""The numbers of a message, packed when it is indexed, so that a plot need not decode it again."""

from array import array
from itertools import islice
from sys import float_info
from typing import Any

from midwire import FieldPath, Fields, walk

from .memory_size import memory_size

MOST_WALKED = 256
"""Fields of one message. A plot of a later one decodes the message."""
_MOST_LAYOUTS = 1024
_LARGEST = float_info.max / 4  # so that the span of an axis is a float too
_PACKED_SIZE = 48

Layout = dict[FieldPath, int]
"""The place of each field among a message's packed numbers. Messages that are alike share one."""

CUT_SHORT: FieldPath = ()
"""In a layout, this says that the message has more fields than were walked."""


def is_plottable(value: Any) -> bool:
    """A boolean is no number here, nor is NaN or infinity."""
    return (
        isinstance(value, int | float) and type(value) is not bool and -_LARGEST < value < _LARGEST
    )


class NumberPacker:
    def __init__(self) -> None:
        self._layouts: dict[tuple[FieldPath, ...], Layout] = {}

    def pack(self, fields: Fields) -> tuple[Layout, bytes, int]:
        """The layout, the numbers as doubles, and the bytes of memory that this adds."""
        walked = list(islice(walk(fields), MOST_WALKED))
        numbers = {path: value for path, value in walked if is_plottable(value)}
        paths = (*numbers, CUT_SHORT) if len(walked) == MOST_WALKED else tuple(numbers)
        packed = array("d", numbers.values()).tobytes()
        cost = len(packed) + _PACKED_SIZE
        if paths not in self._layouts:
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
            self._layouts[paths] = {path: place for place, path in enumerate(paths)}
            cost += memory_size(self._layouts[paths])
        return self._layouts[paths], packed, cost
