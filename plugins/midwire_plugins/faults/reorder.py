"""`reorder = true`: the next message overtakes this one. `"2s"`: if it comes by then."""

from typing import Any

from midwire import GiveWay

from .units import seconds


def reorder(setting: Any) -> GiveWay:
    return GiveWay(1.0 if setting is True else seconds("reorder", setting))
