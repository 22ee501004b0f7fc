"""A message's way through the handlers, with the parts of a batch and all that it carries."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import time

import trio

from ..pipeline.aside import LARGE_MESSAGE
from ..pipeline.message import Message
from ..pipeline.pipeline import Pipeline

_LARGE_BATCH = 1 << 14
_TURN_SECONDS = 0.01


class HandlerChain:
    """Serves one direction of one connection, a message at a time."""

    is_mending_batch = False
    """While this is so, an injection must wait: the codec may have numbered some of the parts."""
    part_in_hand: Message | None = None
    """Of a batch, the one that is with the handlers."""
    last_active = 0.0
    is_stopped = False
    _waiting: trio.CancelScope | None = None

    def __init__(self, pipeline: Pipeline, before_waiting: Callable[[], None]) -> None:
        """`before_waiting` sends the earlier messages, which need not wait with this one."""
        self._pipeline = pipeline
        self._before_waiting = before_waiting

    def has_work(self, message: Message) -> bool:
        """Whether `handle` would do anything. Most messages are spared its cost."""
        table = self._pipeline.handler_tables[message.sender]
        if table.otherwise or message.name in table.by_name or message.parts:
            return True
        is_large = len(message.original) > LARGE_MESSAGE
        return is_large or message.type.is_carrier or message.connection.codec.mends

    async def handle(self, message: Message) -> None:
        """The handlers have `message`, then what it carries. Last, the codec repairs its ids."""
        self.last_active = time()
        if message.parts:
            await self._handle_batch(message)
            return
        await self._call_handlers(message)
        if message.type.is_carrier:
            await self._handle_carried(message)
        self._mend(message)

    def stop(self) -> None:
        """The connection is over. A replay's player, which outlives it, must not wait on."""
        self.is_stopped = True
        if self._waiting:
            self._waiting.cancel()

    def mend_injected(self, message: Message) -> None:
        for part in message.parts or (message,):
            self._mend(part)
        if message.parts:
            message.reassemble()

    async def _call_handlers(self, message: Message) -> None:
        table = self._pipeline.handler_tables[message.sender]
        handlers = table.by_name.get(message.name, table.otherwise)
        is_large = len(message.original) > LARGE_MESSAGE
        dispatcher, is_logged = self._pipeline.dispatcher, self._pipeline.observers.reads_fields
        if handlers is not None:
            decodes_ahead = is_large and (is_logged or handlers.reads_fields)
            if decodes_ahead:
                await self._wait_for(dispatcher.threads.decode(message))
            for handler in handlers.that_may_match(message):
                if decodes_ahead and message.decodes is None:  # after an edit
                    await self._wait_for(dispatcher.threads.decode(message))
                if self.is_stopped:
                    break
                unfinished = dispatcher.call(handler, message, may_wait=True)
                if unfinished:
                    await self._wait_for(unfinished)
                if message.dropped:
                    break
        if is_large and is_logged and not self.is_stopped:
            await self._wait_for(dispatcher.threads.prepare_for_log(message))

    async def _wait_for(self, work: Awaitable[None]) -> None:
        self._before_waiting()
        with trio.CancelScope() as self._waiting:
            await work
        self.last_active = time()

    async def _handle_carried(self, carrier: Message) -> None:
        if self.is_stopped or carrier.dropped or not carrier.type.is_carrier:
            return
        for message in carrier.connection.codec.carried(carrier):
            await self._call_handlers(message)
            await self._handle_carried(message)
            carrier.take_send_hooks([message])
            carrier.remarks += tuple(new for new in message.remarks if new not in carrier.remarks)
            await self._share_time()

    async def _handle_batch(self, batch: Message) -> None:
        """What handlers inject leaves before the batch, so no part is mended until all are done."""
        for part in batch.parts:
            self.part_in_hand = part
            await self._call_handlers(part)
            await self._share_time()
        self.part_in_hand = None
        self.is_mending_batch = True
        try:
            for part in batch.parts:
                await self._handle_carried(part)
                self._mend(part)
                await self._share_time()
            if len(batch.data) > _LARGE_BATCH and self._pipeline.observers.is_observed:
                await self._redact_ahead(batch)
        finally:
            self.is_mending_batch = False
        batch.reassemble()

    async def _redact_ahead(self, batch: Message) -> None:
        """A recording takes a batch whole, and all other traffic would wait meanwhile."""
        self._before_waiting()
        self._pipeline.flush()  # earlier messages may bring secrets that these repeat
        for part in batch.parts:
            with suppress(Exception):  # the observers meet it again, and report it
                part.redacted()
            await self._share_time()

    def _mend(self, message: Message) -> None:
        if message.connection.codec.mends and not self.is_stopped:
            self._pipeline.dispatcher.call(self._pipeline.mender, message)

    async def _share_time(self) -> None:
        """One packet may hold thousands of messages; other connections must not wait for all."""
        if time() > self.last_active + _TURN_SECONDS:
            self._before_waiting()
            await trio.sleep(0.001)  # long enough for them to be read and answered
            self.last_active = time()
