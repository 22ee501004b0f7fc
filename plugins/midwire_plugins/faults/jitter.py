"""`jitter = "50ms"`: a random latency of up to that much, on top of any delay."""

from typing import Any

from midwire import Delivery

from .fault import Fault, Occasion
from .units import seconds


class Jitter(Fault):
    def __init__(self, setting: Any) -> None:
        self._most = seconds("jitter", setting)

    async def act(self, delivery: Delivery, occasion: Occasion) -> None:
        assert occasion.dice
        await occasion.hold(delivery, occasion.dice.uniform(0, self._most))
