"""Decoding and building a large message in a thread, so that other connections go on meanwhile.

A grammar may need seconds for a MiB. Only it and the search for secrets run in the thread, on a
copy of the message: handlers and observers stay on the event loop, and never see a message half
changed. The message's own direction waits, so its order is kept. The wait cannot be cancelled, or
a handler that closes the connection would cut off a large message where it lets a small one leave.
"""

import copy
from collections.abc import Callable
from contextlib import suppress

import trio

from .message import Message

LARGE_MESSAGE = 1 << 16
_MOST_THREADS = 2  # they share one core with the event loop


class GrammarThreads:
    def __init__(self) -> None:
        self._limiter = trio.CapacityLimiter(_MOST_THREADS)

    async def decode(self, message: Message) -> None:
        if message.decodes is None:
            await self._run(message, lambda twin: twin.view)

    async def commit_edits(self, message: Message, by: str) -> None:
        """See `Message.commit_edits`."""
        await self._run(message, lambda twin: twin.commit_edits(by))

    async def prepare_for_log(self, message: Message) -> None:
        def prepare(twin: Message) -> None:
            with suppress(Exception):  # the log meets it again, and reports it
                if twin.view:
                    twin.connection.secrets.search_ahead(twin)

        await self._run(message, prepare)

    async def _run(self, message: Message, work: Callable[[Message], object]) -> None:
        twin = copy.copy(message)
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(work, twin, limiter=self._limiter)
        message.take_over(twin)
