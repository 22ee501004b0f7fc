"""`reorder = true`: the next message overtakes this one. `"2s"`: if it comes by then."""

from typing import Any

import trio

from midwire import Delivery

from .fault import Fault, Occasion
from .units import seconds


class Reorder(Fault):
    def __init__(self, setting: Any) -> None:
        self._patience = 1.0 if setting is True else seconds("reorder", setting)

    async def act(self, delivery: Delivery, occasion: Occasion) -> None:
        if not delivery.is_overtaking:
            await delivery.let_next_pass(delivery.arrived + self._patience - trio.current_time())
