"""Network faults for single messages, one module each. They run in the order of this table."""

from collections.abc import Callable
from typing import Any

from .close import Close
from .delay import Delay
from .duplicate import Duplicate
from .fault import Fault, Occasion
from .jitter import Jitter
from .rate import Rate
from .reorder import Reorder
from .reset import Reset
from .split import Split
from .stall import Stall

FAULTS: dict[str, Callable[[Any], Fault]] = {
    "delay": Delay,
    "jitter": Jitter,
    "stall": Stall,
    "reorder": Reorder,
    "close": Close,
    "reset": Reset,
    "duplicate": Duplicate,
    "split": Split,
    "rate": Rate,
}

__all__ = ["FAULTS", "Fault", "Occasion"]
