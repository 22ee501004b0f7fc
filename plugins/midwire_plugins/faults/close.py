"""`close = true`: the connection is closed in place of this message. `close = 5`: after 5 bytes."""

from typing import Any

from midwire import Delivery

from .fault import Fault, Occasion
from .units import size


class Close(Fault):
    key = "close"

    def __init__(self, setting: Any) -> None:
        self._bytes_first = 0 if setting is True or setting == 0 else size(self.key, setting)

    async def act(self, delivery: Delivery, occasion: Occasion) -> None:
        if self._bytes_first:
            await delivery.write(delivery.data[: self._bytes_first])
        await delivery.end(f"a rule's {self.key}", reset=self.key == "reset")
