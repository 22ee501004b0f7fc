"""The bound on what all connections buffer together.

Each may hold a message of up to the size limit, so many could fill the memory. At the bound, those
that hold much are no longer read. That alone would be a deadlock, as only more bytes can finish a
message and free its room. So one connection at a time may go past the bound, in both directions,
until its message has left. If it keeps the others waiting for too long, it is closed.
"""

from collections.abc import Callable

import trio

from ..pipeline.connection import Connection

TOTAL_BYTES = 256 << 20
FREE_BYTES = 1 << 16
"""A direction that holds no more than this is not counted, and never waits."""
_OVERDRAFT_SECONDS = 10
_POLL_SECONDS = 0.02

Measure = Callable[[], int]
"""Says how many bytes one direction holds just now."""


class BufferBudget:
    def __init__(self) -> None:
        self._holders: dict[Measure, Connection] = {}
        self._overdrawn: Connection | None = None
        self._line = trio.StrictFIFOLock()

    async def wait_for_room(self, connection: Connection, measure: Measure) -> None:
        """Call this before each read of a direction that holds more than FREE_BYTES."""
        self._holders[measure] = connection
        if connection is self._overdrawn or self._total() < TOTAL_BYTES:
            return
        async with self._line:
            deadline = trio.current_time() + _OVERDRAFT_SECONDS
            while self._total() >= TOTAL_BYTES:
                self._overdrawn = self._overdrawn or connection
                if self._overdrawn is connection:
                    return
                if trio.current_time() > deadline:
                    self._close(self._overdrawn)
                await trio.sleep(_POLL_SECONDS)

    def release(self, measure: Measure) -> None:
        """A direction has finished a message, or has ended. The next may be another's turn."""
        connection = self._holders.pop(measure, None)
        if connection is self._overdrawn and connection not in self._holders.values():
            self._overdrawn = None

    def _total(self) -> int:
        total = 0
        for measure in list(self._holders):
            size = measure()
            if size > FREE_BYTES:
                total += size
            else:
                self.release(measure)
        return total

    def _close(self, connection: Connection) -> None:
        if not connection.close_reason:
            cause = f"all connections together hold {TOTAL_BYTES >> 20} MiB"
            connection.report("error", f"closed: {cause}, and this one kept the others waiting")
            connection.close(cause)
