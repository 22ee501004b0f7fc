"""Network faults for single messages, one module each. They run in the order of this table."""

from collections.abc import Callable
from typing import Any

from midwire import GiveWay, Repeat

from .close import Close
from .delay import Delay
from .duplicate import duplicate
from .fault import Fault, Occasion
from .jitter import Jitter
from .rate import Rate
from .reorder import reorder
from .reset import Reset
from .split import Split
from .stall import Stall

FAULTS: dict[str, Callable[[Any], Fault | GiveWay | Repeat]] = {
    "delay": Delay,
    "jitter": Jitter,
    "stall": Stall,
    "reorder": reorder,
    "close": Close,
    "reset": Reset,
    "duplicate": duplicate,
    "split": Split,
    "rate": Rate,
}

__all__ = ["FAULTS", "Fault", "Occasion"]
