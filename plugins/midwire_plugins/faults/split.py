"""`split = 3`: written three bytes at a time. `{ size = 3, gap = "20ms" }` sets the pause."""

from typing import Any

import trio

from midwire import Delivery, UsageError

from .fault import Fault, Occasion
from .units import seconds, size


class Split(Fault):
    def __init__(self, setting: Any) -> None:
        if not isinstance(setting, dict):
            setting = {"size": 1 if setting is True else setting}
        if setting.keys() - {"size", "gap"}:
            raise UsageError('split takes a size, or { size = 3, gap = "20ms" }')
        self._size = size("split", setting.get("size", 1))
        # Without a pause the pieces would meet again in the reader's buffer.
        self._gap = seconds("gap", setting.get("gap", "2ms"))

    async def act(self, delivery: Delivery, occasion: Occasion) -> None:
        written = 0
        while delivery.divisible and len(delivery.data) - written > self._size:
            await delivery.write(delivery.data[written : written + self._size])
            written += self._size
            if not await occasion.pause_until(trio.current_time() + self._gap):
                break
        delivery.data = delivery.data[written:]
