"""Long work in short slices, so that traffic passes in between."""

from time import perf_counter

import trio

SLICE = 0.001


class Pace:
    """In a loop: `if perf_counter() > pace.due: await pace.rest()`."""

    def __init__(self) -> None:
        self.due = perf_counter() + SLICE

    async def rest(self, share: float = 1.0) -> None:
        """Give way, for long enough that the work takes no more than `share` of the time."""
        worked = perf_counter() - self.due + SLICE
        await trio.sleep(worked * (1 / share - 1))
        self.due = perf_counter() + SLICE
