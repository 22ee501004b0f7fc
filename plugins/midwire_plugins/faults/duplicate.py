"""`duplicate = true`: the message is sent twice. `duplicate = 3`: with three copies."""

from typing import Any

from midwire import Delivery, UsageError

from .fault import Fault, Occasion

MOST_COPIES = 100_000


class Duplicate(Fault):
    def __init__(self, setting: Any) -> None:
        if not isinstance(setting, int) or not 0 <= setting <= MOST_COPIES:
            raise UsageError(f"duplicate takes true, or a number of copies up to {MOST_COPIES:,}")
        self._copies = int(setting)

    async def act(self, delivery: Delivery, occasion: Occasion) -> None:
        for _ in range(self._copies):
            await delivery.write(delivery.data)
