"""`rate = "10KB/s"`: a limit on bandwidth, for each direction of each connection."""

from typing import Any

import trio

from midwire import Delivery

from .fault import Fault, Occasion
from .units import size

_SLICES_A_SECOND = 50


class Rate(Fault):
    def __init__(self, setting: Any) -> None:
        self._bytes_a_second = size("rate", str(setting).lower().removesuffix("/s"))

    async def act(self, delivery: Delivery, occasion: Occasion) -> None:
        data, item = delivery.data, delivery.item
        step = self._bytes_a_second // _SLICES_A_SECOND + 1 if delivery.divisible else len(data)
        # The line's own clock, so that the timer's lateness does not add up over small messages.
        free_at = item.connection.state.setdefault(Rate, {})
        due = max(free_at.get(item.sender, 0), delivery.arrived, trio.current_time() - 0.1)
        for start in range(0, len(data), step or 1):
            due += len(piece := data[start : start + step]) / self._bytes_a_second
            if not await occasion.pause_until(due):
                delivery.data = data[start:]
                return
            await delivery.write(piece)
        free_at[item.sender], delivery.data = due, b""
