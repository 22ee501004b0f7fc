"""What the pipes of one proxy, or of one replay, have in common."""

import trio

from ..pipeline.pipeline import Pipeline
from .budget import BufferBudget
from .send_queue import SendQueue

CROWD = 16
"""From this many connections on, their writes are made together."""


class PipeGroup:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.budget = BufferBudget()
        self._unflushed: list[SendQueue] = []

    async def flush_with_others(self, send_queue: SendQueue) -> None:
        """Flush once every pipe that is ready has had its turn. The first of them does it for all.

        A write wakes its peer, which may take the processor and empty its caches. Handling many
        messages and then writing them all takes a quarter less time than doing both in turns.
        """
        self._unflushed.append(send_queue)
        if len(self._unflushed) == 1:
            await trio.lowlevel.cancel_shielded_checkpoint()
            unflushed, self._unflushed = self._unflushed, []
            for each in unflushed:
                each.flush()
