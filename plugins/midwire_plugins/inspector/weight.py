"""What a value costs in memory."""

import gc
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from midwire import Connection
from midwire.grammar import MessageType

_SHARED = (type, ModuleType, FunctionType, Connection, MessageType)
_ROUNDING = 8  # the allocator deals in sixteens


def weight(value: Any, besides: Any = None) -> int:
    """The bytes of `value` and all inside it, leaving out what `besides` holds too."""
    counted = {id(each) for each in _reachable(besides, set())}
    return sum(sys.getsizeof(each) + _ROUNDING for each in _reachable(value, counted))


def _reachable(value: Any, counted: set[int]) -> Iterator[Any]:
    waiting = [value]
    while waiting:
        each = waiting.pop()
        if id(each) not in counted and not isinstance(each, _SHARED):
            counted.add(id(each))
            waiting += gc.get_referents(each)
            yield each
