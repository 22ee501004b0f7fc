"""`stall = true`: nothing more passes until the rule goes. `stall = "5s"`: for that long."""

import math
from typing import Any

from midwire import Delivery

from .fault import Fault, Occasion
from .units import seconds


class Stall(Fault):
    def __init__(self, setting: Any) -> None:
        self._seconds = math.inf if setting is True else seconds("stall", setting)

    async def act(self, delivery: Delivery, occasion: Occasion) -> None:
        await occasion.hold(delivery, self._seconds)
