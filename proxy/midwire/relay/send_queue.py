"""The one writer to a peer, which knows the fate of each message and tells the observers of it.

Items are added one by one and leave at `flush`, in a single write. Usually the system takes it all,
and they are published at once. An item that a send hook (a fault, such as a delay) or a full socket
holds up goes into the queue, as does all that comes behind it, and a task works through that.

An item is published exactly once, in the order of sending, and only when its fate is known: the
system has taken its last byte, or it is `undelivered`. Publishing on arrival would be simpler, but
would record as sent what the end of the connection then overtakes. No other task runs between
the last byte and the publishing, or the peer's answer could be recorded ahead of its question.
"""

import itertools
import time
from collections.abc import Callable, Sequence

import trio

from ..errors import explain
from ..grammar import Side
from ..pipeline.message import Item, Message
from ..pipeline.observers import ObserverQueue
from ..transports import Peer
from ..transports.stream import DatagramLost

HELD_BYTES = 4 << 20
"""How much may wait behind a delay or a stall before its sender is no longer read."""
_BOOKKEEPING = 1024  # about what a held message costs beyond its bytes
_TELL_AFTER_SECONDS = 1.5


class QueuedItem:
    """An item in the queue. Its send hooks know this as a `Delivery`."""

    has_moved = False
    is_published = False

    def __init__(self, item: Item, packed: bytes | None, queue: "SendQueue") -> None:
        self.item = item
        self.data = packed or b""
        self.arrived = trio.current_time() - max(0.0, time.time() - item.time)
        self.cost = len(self.data) + _BOOKKEEPING
        self.is_for_the_wire = packed is not None
        self._queue, self._stream = queue, queue.peer.stream
        self._size = len(self.data)
        self._written = 0
        self._behind: int | None = None
        """If it left in one write with others, how many bytes of that write follow it."""

    @property
    def divisible(self) -> bool:
        return not self._stream.datagrams

    async def write(self, data: bytes) -> None:
        self._written += len(data)
        self._queue.write(self.item, data)
        await self._wait_until_taken()
        if self._written >= self._size and not self._stream.failure:
            self._queue.publish_queued(self)  # though a hook may go on to write copies
        await trio.lowlevel.checkpoint()

    async def let_next_pass(self, patience: float) -> bool:
        if self.has_moved:
            return False
        self.has_moved = True
        return await self._queue.send_next(patience)

    async def end(self, reason: str, *, reset: bool = False) -> None:
        if reset:
            self.item.connection.reset(reason)
        else:
            self.item.connection.close(reason)
        await trio.sleep_forever()

    def was_written(self, behind: int) -> None:
        self._written, self._behind = self._size, behind

    async def complete(self) -> None:
        """Run the send hooks, write what they leave, and wait until the system has it."""
        if self._behind is not None:
            await self._wait_until_taken()
        elif self.is_for_the_wire and not self._stream.failure:
            for send_hook in self.item.send_hooks:
                await send_hook(self)
            if self.data or not self._size:
                await self.write(self.data)
            if not self._stream.failure:
                self.is_for_the_wire = False  # whatever the hooks made of it has left

    def cut_short(self, reason: str) -> None:
        """Nothing more will leave. Mark the item, unless all of it has."""
        sent = self._written - self._untaken()
        if self.is_for_the_wire and sent < max(1, self._size):
            share = f", after {sent:,} of its {self._size:,} bytes" if sent > 0 else ""
            self.item.mark_undelivered(reason + share)

    def _untaken(self) -> int:
        return max(0, self._stream.backlog - (self._behind or 0))

    async def _wait_until_taken(self) -> None:
        while self._untaken() and not self._stream.failure:
            await self._stream.send_backlog()
            self._queue.last_progress = time.time()


class SendQueue:
    tap: Callable[[Sequence[Item]], None] | None = None
    """Is shown at once what the observers will see later."""
    busy = False
    """Whether anything that was flushed is still to be written."""
    size = 0
    """Of all that waits, with its bookkeeping."""
    last_progress = 0.0
    """When something that had to wait last moved."""

    def __init__(
        self, peer: Peer, side: Side, observers: ObserverQueue, nursery: trio.Nursery
    ) -> None:
        self.peer = peer
        self._stream, self._side = peer.stream, side
        self._observers = observers
        self._nursery = nursery
        self._added: list[Item] = []
        self._packed: list[bytes | None] = []
        self._needs_queue = False
        self._queue: list[QueuedItem] = []  # short, and an empty deque is 760 bytes
        self._is_finished = False
        self._abandoned_because = ""
        self._changed = trio.lowlevel.ParkingLot()

    @property
    def is_held(self) -> bool:
        """Whether a send hook, and not the peer, is what the queue waits for."""
        return self.busy and not self._stream.backlog

    def add(self, item: Item, packed: bytes | None) -> None:
        """With None, the item is not for the wire, and only keeps its place for the observers."""
        self._added.append(item)
        self._packed.append(packed)
        if item.send_hooks and packed is not None:
            self._needs_queue = True

    def flush(self) -> None:
        """Send all that was added, after all that is waiting."""
        items, packed, stream = self._added, self._packed, self._stream
        if not items:
            return
        self._added, self._packed = [], []
        if self.busy or self._needs_queue or self._abandoned_because:
            self._needs_queue = False
            self._enqueue([QueuedItem(*each, self) for each in zip(items, packed, strict=True)])
            return
        data = b"".join(filter(None, packed))
        if stream.datagrams:
            for item, datagram in zip(items, packed, strict=True):
                if datagram is not None:
                    self.write(item, datagram)
        elif data:
            self.peer.write(data)
        if stream.backlog:
            self._enqueue_written(items, packed, len(data))
        else:
            self._publish(items, len(data))

    def write(self, item: Item, data: bytes) -> None:
        try:
            self.peer.write(data)
        except DatagramLost as error:
            item.mark_undelivered(str(error))

    def publish_queued(self, queued: QueuedItem) -> None:
        if not queued.is_published:
            queued.is_published = True
            self._publish((queued.item,), len(queued.item.data))

    def finish(self) -> None:
        """Pass on the end of the stream, after all that is waiting."""
        self.flush()
        self._is_finished = True
        if self.busy:
            self._changed.unpark_all()
        else:
            self.peer.send_eof()

    async def hold(self) -> None:
        """Let all that is waiting leave, and then nothing more until `resume`."""
        await self.wait_until_empty()
        self.busy = True

    def resume(self, first: Item | None = None) -> None:
        """The observers are told of `first` before anything that was held."""
        if first:
            self._publish((first,), 0)
        if self._queue or self._is_finished:
            self._nursery.start_soon(self._work)
        else:  # at once, so that the messages of the next read leave in one write
            self.busy = False
            self._changed.unpark_all()

    def stop(self) -> None:
        """The connection's tasks have ended. From now on, items only wait for `abandon`."""
        self.busy = True

    def abandon(self, reason: str) -> None:
        """The peer has had its last chance to read. Whatever has not left is undelivered."""
        self._abandoned_because = reason
        self.flush()
        self._give_up(reason)
        self.tap = None  # whoever taps holds this too, and a cycle would outlive the connection

    def is_full(self) -> bool:
        return self.busy and (self._stream.backlog > 0 or self.size > HELD_BYTES)

    async def wait_for_room(self) -> None:
        while self.is_full():
            await self._changed.park()

    async def wait_until_empty(self) -> None:
        self.flush()
        while self.busy:
            await self._changed.park()

    async def send_next(self, patience: float) -> bool:
        """Send the message that is second in the queue before the first."""
        with trio.move_on_after(patience):
            while self._second() is None and not self._is_finished:
                await self._changed.park()
        second = self._second()
        if second is None or not isinstance(second.item, Message):
            return False
        second.has_moved = True
        passed = self._queue[: self._queue.index(second)]
        second.item.overtook = sum(
            isinstance(each.item, Message) and not each.is_published for each in passed
        )
        await self._deliver(second)
        return True

    def _second(self) -> QueuedItem | None:
        behind_first = itertools.islice(self._queue, 1, None)
        return next((each for each in behind_first if each.is_for_the_wire), None)

    def _enqueue_written(self, items: list[Item], packed: list[bytes | None], behind: int) -> None:
        """The system has taken only a part of one write, of `behind` bytes."""
        queued = []
        for item, data in zip(items, packed, strict=True):
            behind -= len(data or b"")
            queued.append(QueuedItem(item, data, self))
            queued[-1].was_written(behind)
        self._enqueue(queued)

    def _enqueue(self, queued: list[QueuedItem]) -> None:
        self._queue += queued
        self.size += sum(each.cost for each in queued)
        if self._abandoned_because:
            self._give_up(self._abandoned_because)
        elif self.busy:
            self._changed.unpark_all()
        elif self._stream.failure:
            self._give_up(self._loss())
        else:
            self.busy = True
            self._nursery.start_soon(self._work)

    async def _work(self) -> None:
        watching = trio.CancelScope()
        self._nursery.start_soon(self._tell_if_held_long, watching)
        while self._queue and not self._stream.failure:
            await self._deliver(self._queue[0])
        watching.cancel()
        self._give_up(self._loss())
        if self._is_finished:
            self.peer.send_eof()

    async def _deliver(self, queued: QueuedItem) -> None:
        await queued.complete()
        if self._stream.failure:
            return  # `_work` gives up the whole queue
        self.publish_queued(queued)
        self._queue.remove(queued)
        self.size -= queued.cost
        self.last_progress = time.time()
        self._changed.unpark_all()

    async def _tell_if_held_long(self, scope: trio.CancelScope) -> None:
        """The observers see nothing of a held message, so this breaks the silence, once."""
        with scope:
            while self._queue:
                first = self._queue[0]
                await trio.sleep(_TELL_AFTER_SECONDS)
                item = first.item
                is_waiting = first in self._queue and not first.is_published
                if is_waiting and self.is_held and isinstance(item, Message):
                    remarks = [each for part in item.parts or (item,) for each in part.remarks]
                    text = f"{item.name} is held: {', '.join(dict.fromkeys(remarks))}"
                    item.connection.report("waiting", text, item.sender)
                    return

    def _publish(self, items: Sequence[Item], size: int) -> None:
        self._observers.publish(items, size)
        if self.tap:
            self.tap([part for item in items for part in item.parts or (item,)])

    def _loss(self) -> str:
        failure = self._stream.failure
        return f"lost the {self._side}: {explain(failure)}" if failure else ""

    def _give_up(self, reason: str) -> None:
        queue, size = [each for each in self._queue if not each.is_published], self.size
        self._queue, self.size, self.busy = [], 0, False
        for queued in queue:
            queued.cut_short(reason)
        if queue:
            self._publish([queued.item for queued in queue], size)
        self._changed.unpark_all()
