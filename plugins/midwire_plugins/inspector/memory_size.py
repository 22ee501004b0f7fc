"""What a value costs in memory."""

import gc
import sys
from types import FunctionType, ModuleType
from typing import Any

from midwire import Connection
from midwire.grammar import MessageType

_SHARED = (type, ModuleType, FunctionType, Connection, MessageType)
_ROUNDING = 8  # the allocator deals in sixteens


def memory_size(value: Any) -> int:
    """The bytes of `value` and of all inside it."""
    total, counted, waiting = 0, set(), [value]
    while waiting:
        each = waiting.pop()
        if id(each) not in counted and not isinstance(each, _SHARED):
            counted.add(id(each))
            waiting += gc.get_referents(each)
            total += sys.getsizeof(each) + _ROUNDING
    return total
