"""`delay = "200ms"`: latency."""

from typing import Any

from midwire import Delivery

from .fault import Fault, Occasion
from .units import seconds


class Delay(Fault):
    def __init__(self, setting: Any) -> None:
        self._seconds = seconds("delay", setting)

    async def act(self, delivery: Delivery, occasion: Occasion) -> None:
        await occasion.hold(delivery, self._seconds)
