"""What all faults share."""

from dataclasses import dataclass, field
from random import Random

import trio

from midwire import Delivery


class Fault:
    """Made from its setting in a rule. Raises UsageError."""

    async def act(self, delivery: Delivery, occasion: "Occasion") -> None:
        """Do the harm. Whatever `delivery.data` holds afterwards is then written."""
        raise NotImplementedError


@dataclass(frozen=True)
class Occasion:
    """One fault meeting one message. Those of one rule are equal, so a batch suffers it once."""

    fault: Fault
    dice: Random | None = field(compare=False)
    withdrawn: trio.Event
    """Set when the rule is removed, changed or switched off."""

    async def __call__(self, delivery: Delivery) -> None:
        if not self.withdrawn.is_set():
            await self.fault.act(delivery, self)

    async def pause_until(self, deadline: float) -> bool:
        """Wait on Trio's clock. False if the rule was withdrawn first."""
        with trio.move_on_at(deadline):
            await self.withdrawn.wait()
        return not self.withdrawn.is_set()

    async def hold(self, delivery: Delivery, seconds: float) -> None:
        """Add to the message's latency. It counts from arrival, so a queue adds nothing to it."""
        if await self.pause_until(delivery.arrived + seconds):
            delivery.arrived += seconds
