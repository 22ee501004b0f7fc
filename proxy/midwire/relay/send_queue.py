"""The one writer to a peer. It writes at once, unless a message or the socket must wait."""

import time
from collections.abc import Sequence

import trio

from ..pipeline.message import Item, Message
from ..transports import Peer

HELD_BYTES = 4 << 20
"""How much may wait behind a delay or a stall before its sender is no longer read."""
_BOOKKEEPING = 1024  # about what a held message costs beyond its bytes


class Delivery:
    """A message whose turn has come. Its send_hooks run in order; then `data` is written."""

    def __init__(self, item: Item, data: bytes, send_queue: "SendQueue") -> None:
        self.item = item
        self.data = data
        """The bytes still to be written, transport framing included."""
        self.arrived = trio.current_time() - max(0.0, time.time() - item.time)
        """On Trio's clock."""
        self.is_overtaking = False
        self.cost = len(data) + _BOOKKEEPING
        self._send_queue = send_queue

    @property
    def divisible(self) -> bool:
        """False for a datagram."""
        return not self._send_queue.leg.stream.datagrams

    async def write(self, data: bytes) -> None:
        self._send_queue.leg.stream.write(data)
        await self._send_queue.leg.stream.drain()

    async def let_next_pass(self, patience: float) -> bool:
        """Send the next message before this one, if there is one within `patience` seconds."""
        return await self._send_queue.send_next(patience)

    async def end(self, reason: str, *, reset: bool = False) -> None:
        """End the connection here. Nothing more of this message, or after it, is sent."""
        connection = self.item.connection
        connection.reset(reason) if reset else connection.close(reason)
        await trio.sleep_forever()

    async def complete(self) -> None:
        whole = len(self.data)
        for send_hook in self.item.send_hooks if isinstance(self.item, Message) else ():
            await send_hook(self)
        if self.data or not whole:
            await self.write(self.data)


class SendQueue:
    def __init__(self, leg: Peer, nursery: trio.Nursery) -> None:
        self.leg = leg
        self.busy = False
        """Whether anything is still to be written."""
        self._stream = leg.stream
        self._nursery = nursery
        self._queue: list[Delivery] = []  # short, and an empty deque is 760 bytes
        self._held = 0
        self._finished = False
        self._changed = trio.lowlevel.ParkingLot()

    @property
    def size(self) -> int:
        return self._held + self._stream.backlog

    def send(self, items: Sequence[Item], deferred: bool) -> None:
        """Write `items` after all earlier ones. `deferred` says that some have send_hooks."""
        if deferred or self._held:
            for item in items:
                self._queue.append(delivery := Delivery(item, self.leg.framer.pack((item,)), self))
                self._held += delivery.cost
            self._changed.unpark_all()
        else:
            self.leg.send(items)
            if not self._stream.backlog:
                return
        if not self.busy:
            self.busy = True
            self._nursery.start_soon(self._work)

    def finish(self) -> None:
        """Pass on the end of the stream, after all that is waiting."""
        self._finished = True
        if self.busy:
            self._changed.unpark_all()
        else:
            self._stream.send_eof()

    def is_full(self) -> bool:
        return self.busy and (self._stream.backlog > 0 or self._held > HELD_BYTES)

    async def wait_for_room(self) -> None:
        while self.is_full():
            await self._changed.park()

    async def wait_until_empty(self) -> None:
        while self.busy:
            await self._changed.park()

    async def send_next(self, patience: float) -> bool:
        with trio.move_on_after(patience):
            while not self._queue and not self._finished:
                await self._changed.park()
        if not self._queue or not isinstance(self._queue[0].item, Message):
            return False
        self._queue[0].is_overtaking = True
        await self._deliver_first()
        return True

    async def _deliver_first(self) -> None:
        delivery = self._queue.pop(0)
        await delivery.complete()
        self._held -= delivery.cost
        self._changed.unpark_all()

    async def _work(self) -> None:
        while self._queue or self._stream.backlog:
            await (self._deliver_first() if self._queue else self._stream.drain())
        self.busy = False
        self._changed.unpark_all()
        if self._finished:
            self._stream.send_eof()
