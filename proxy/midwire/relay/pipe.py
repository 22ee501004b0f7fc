"""One direction of a connection. `run` is the loop: receive, cut, handle, send."""

from collections.abc import Awaitable, Callable, Generator, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from time import time
from typing import Any

import trio

from ..errors import FramingError, UsageError, explain
from ..grammar import OTHER_SIDE, Side
from ..pipeline.connection import Connection
from ..pipeline.message import Event, Item, Message
from ..pipeline.packets import read_packet
from ..pipeline.pipeline import Pipeline
from ..transports import Packet, Peer
from .budget import FREE_BYTES, BufferBudget
from .send_queue import HELD_BYTES, SendQueue
from .unfinished import StallWatch, take_undelivered

_INJECTED_BYTES = 8 * HELD_BYTES
_LARGE_BATCH = 1 << 14
_TURN_SECONDS = 0.01
_LAST_PACKETS = {
    "close-frame": "the WebSocket is closing",
    "opaque": "this direction is passed on unread",
}


class Pipe:
    tap: Callable[[Sequence[Item]], None] | None = None
    """Is shown at once what the observers will see later."""
    brake: Callable[[], Awaitable[None]] | None = None
    """While set, it is awaited before each read, so that a `tap` can slow the source."""

    _in_hand: Message | None = None
    """The message that is with the handlers."""
    _injections: list[Item] | None = None
    """Set while a batch is being mended, which an injection must not overtake."""
    _no_injections_because = ""

    def __init__(
        self,
        pipeline: Pipeline,
        connection: Connection,
        sender: Side,
        source: Peer,
        sink: Peer,
        budget: BufferBudget,
        nursery: trio.Nursery,
    ) -> None:
        self._pipeline, self._connection, self._sender = pipeline, connection, sender
        self._source, self._sink, self._budget = source, sink, budget
        self.send_queue = SendQueue(sink, OTHER_SIDE[sender], self._publish, nursery)
        self._stall_watch = StallWatch(connection, sender, source, pipeline.tally)
        self._turn_began = time()
        self._packets = 0
        """How many were cut since bytes last waited for the rest of one."""

    async def run(self) -> None:
        """Carry all that the source sends, and then the way that it ended."""
        layers = self._source.layers
        try:
            while True:
                # One read may bring thousands of messages; other connections must not wait for all.
                turn = self._pipeline.turn_size()
                count = await self.carry(islice(iter(layers.next_packet, None), turn))
                if layers.top.is_done or self._sink.stream.failure:
                    break
                if self.send_queue.busy or self._pipeline.observers.needs_attention or self.brake:
                    await self._wait_for_room()
                if count == turn:
                    await trio.lowlevel.checkpoint()
                elif layers.top.buffered or self.send_queue.busy:
                    await self._receive_while_holding()
                else:
                    await self._source.receive()
        except EOFError:
            await self.carry(layers.top.finish())
            self.half_close()
        except OSError as error:
            await self.carry(layers.top.finish())
            await self._pass_on_reset(error)
        except FramingError as error:
            await self._close_for(error)
        else:
            if layers.top.is_done:
                await self.send_queue.wait_until_empty()
                self._connection.close("the server refused the upgrade")

    async def carry(self, packets: Iterable[Packet]) -> int:
        """Name, handle and send each packet before the next is taken. Returns their number."""
        connection, sender, count = self._connection, self._sender, 0
        self._turn_began = arrived = time()
        for kind, data in packets:
            count += 1
            item = read_packet(connection, sender, kind, data, arrived)
            if isinstance(item, Message):
                self._in_hand = item
                await (self._handle_batch(item) if item.parts else self._handle(item))
                self._in_hand = None
                if item.undelivered:  # the connection ended meanwhile
                    break
            self._send(item)
            if connection.close_reason:
                break
        self._packets += count
        self.send_queue.flush()
        return count

    async def _receive_while_holding(self) -> None:
        """Bytes of earlier reads are still here: they count against the budget, and may stall."""
        if self._packets:
            self._packets = 0
            self._stall_watch.restart()
            self._budget.release(self._bytes_held)
        if self._bytes_held() > FREE_BYTES:
            await self._budget.wait_for_room(self._connection, self._bytes_held)
        if not self._source.layers.top.buffered:
            await self._source.receive()
        elif await self._stall_watch.receive():
            self._stall_watch.tell()

    # Handling

    async def _handle(self, message: Message, *, is_part: bool = False) -> None:
        """Pass `message` through its handlers, and let the codec have the last word."""
        routes = self._pipeline.routes[self._sender]
        route = routes.by_name.get(message.name, routes.otherwise)
        if route:
            for handler in route.handlers(message):
                unfinished = self._pipeline.dispatcher.call(handler, message)
                if unfinished:
                    self.send_queue.flush()  # earlier messages do not wait with this one
                    await unfinished
                    self._turn_began = time()
                if message.dropped:
                    break
        if not is_part:
            if message.type.is_carrier:
                await self._handle_carried(message)
            if self._connection.codec.mends:
                self._mend(message)

    async def _handle_carried(self, carrier: Message) -> None:
        if carrier.dropped or not carrier.type.is_carrier:
            return
        for message in self._connection.codec.carried(carrier):
            await self._handle(message, is_part=True)
            await self._handle_carried(message)
            carrier.send_hooks += message.send_hooks
            carrier.remarks += tuple(set(message.remarks).difference(carrier.remarks))
            await self._share_time()

    async def _handle_batch(self, batch: Message) -> None:
        """What handlers inject leaves before the batch, so no part is mended until all are done."""
        for part in batch.parts:
            await self._handle(part, is_part=True)
            await self._share_time()
        self._injections = []
        for part in batch.parts:
            await self._handle_carried(part)
            self._mend(part)
            await self._share_time()
        if len(batch.data) > _LARGE_BATCH and self._pipeline.observers.is_observed:
            await self._redact_ahead(batch)
        batch.reassemble()

    async def _redact_ahead(self, batch: Message) -> None:
        """A recording takes a batch whole, and all other traffic would wait meanwhile."""
        self.send_queue.flush()
        self._pipeline.flush()  # earlier messages may bring secrets that these repeat
        for part in batch.parts:
            with suppress(Exception):  # the observers meet it again, and report it
                part.redacted()
            await self._share_time()

    def _mend(self, message: Message) -> None:
        if self._connection.codec.mends:
            self._pipeline.dispatcher.call(self._pipeline.mender, message)

    # Sending

    def _send(self, item: Item) -> None:
        """Pack `item` for the sink. It leaves at the next flush, with the rest of its read."""
        if isinstance(item, Message):
            is_for_the_wire = not (item.dropped or item.undelivered)
        elif item.kind == "error":
            text = f"from the {self._sender}, {item.data.decode()}"
            item, is_for_the_wire = self._trouble("error", text), False
        else:
            is_for_the_wire = True
            self._no_injections_because = _LAST_PACKETS.get(item.kind, self._no_injections_because)
        packed = None
        if is_for_the_wire:
            data = item.data
            packed = self._source.layers.top.as_it_came(data)
            if packed is None:
                packed = self._sink.layers.top.pack(item.kind, data)
        self.send_queue.add(item, packed)
        if self._injections is not None:
            injections, self._injections = self._injections, None
            for injection in injections:
                self.send_unhandled(injection)

    def _publish(self, items: Sequence[Item], size: int) -> None:
        self._pipeline.observers.publish(items, size)
        if self.tap:
            self.tap([part for item in items for part in item.parts or (item,)])

    def inject(
        self, message: str | bytes, fields: dict[str, Any], kind: str | None, by: str
    ) -> Awaitable[str]:
        """See `Connection.inject`."""
        connection, sender = self._connection, self._sender
        if self._source.layers.top.awaits_handshake:
            raise UsageError(f"connection {connection.id} has not finished its WebSocket handshake")
        if self.send_queue.size > _INJECTED_BYTES:
            raise UsageError(
                f"cannot inject: the {OTHER_SIDE[sender]} has {_INJECTED_BYTES >> 20} MiB "
                "still to read"
            )
        if isinstance(message, str):
            type = connection.codec.type_named(message, sender)
            data = type.grammar.encode(fields)
            item: Item = Message(connection, sender, type, kind or type.kind, data, time())
        else:
            item = read_packet(connection, sender, kind or "binary", message, time())
        if isinstance(item, Message):
            for part in item, *item.parts:
                part.injected, part.by = True, by
        self.send_unhandled(item)
        return _Injection(item, self.send_queue)

    def send_unhandled(self, item: Item) -> None:
        """Send what the source never said. It meets no handler."""
        if self._injections is not None:
            self._injections.append(item)
            return
        if self._no_injections_because:
            item.mark_undelivered(self._no_injections_because)
            self.send_queue.add(item, None)
        else:
            if isinstance(item, Message):
                for message in item.parts or (item,):
                    self._mend(message)
                if item.parts:
                    item.reassemble()
            self.send_queue.add(item, self._sink.layers.top.pack(item.kind, item.data))
        self.send_queue.flush()

    # Taking turns

    async def _wait_for_room(self) -> None:
        await self.send_queue.wait_for_room()
        if self.brake:
            await self.brake()
        if self._pipeline.observers.needs_attention:
            await self._pipeline.observers.catch_up()

    async def _share_time(self) -> None:
        """Let other connections have a turn within one packet that holds many messages."""
        if time() > self._turn_began + _TURN_SECONDS:
            self.send_queue.flush()
            await trio.sleep(0.001)  # long enough for other connections to be read and answered
            self._turn_began = time()

    def _bytes_held(self) -> int:
        in_hand = len(self._in_hand.original) if self._in_hand else 0
        return self._source.layers.top.buffered + in_hand + self.send_queue.size

    def idle_seconds(self) -> float:
        """How long nothing has moved. While midwire itself holds a message, that does not count."""
        if self._in_hand or self.send_queue.is_held:
            return 0.0
        return time() - max(self._turn_began, self.send_queue.last_progress)

    # Ending

    def half_close(self) -> None:
        """Pass on the end of the source's stream, after all that is waiting."""
        reason = f"the {self._sender} closed it"
        self._connection.ending = self._connection.ending or reason
        self._no_injections_because = f"the {self._sender} had closed its side"
        self.send_queue.add(Event("eof", self._connection, time(), self._sender), None)
        self.send_queue.finish()

    async def _pass_on_reset(self, error: OSError) -> None:
        reason = self._no_injections_because = f"lost the {self._sender}"
        event = self._trouble("reset", f"{reason}: {explain(error)}")
        event.sender = self._sender
        self.send_queue.add(event, None)
        self.send_queue.flush()
        await self.send_queue.wait_until_empty()
        self._connection.reset(reason)

    async def _close_for(self, error: FramingError) -> None:
        cause = f"from the {self._sender}, {error}"
        self.send_queue.add(self._trouble("error", f"closed: {cause}"), None)
        self.send_queue.flush()
        await self.send_queue.wait_until_empty()
        for peer in self._source, self._sink:
            if notice := peer.layers.top.too_large_notice():
                peer.write(notice)
        self._connection.close_reason = cause
        self._connection.close("closed by midwire")

    def _trouble(self, kind: str, text: str) -> Event:
        """The user is told at once, though the event may have to wait its turn."""
        self._connection.warn(text)
        return Event(kind, self._connection, time(), text=text)

    def stop(self, reason: str) -> None:
        """Nothing more will be handled, so all that has come and is not sent yet is undelivered."""
        self._no_injections_because = reason
        items: list[Item] = []
        if self._in_hand:
            for message in self._in_hand, *self._in_hand.parts:
                message.discard_draft()
            items.append(self._in_hand)
        items += self._injections or ()
        self._in_hand = self._injections = None
        items += take_undelivered(self._connection, self._sender, self._source, reason)
        for item in items:
            item.mark_undelivered(reason)
            self.send_queue.add(item, None)
        self._budget.release(self._bytes_held)

    def abandon(self, reason: str) -> None:
        """After `stop`, and after the sink has had its last chance to read."""
        self.send_queue.abandon(reason)
        self.send_queue.publish = self._pipeline.publish  # or the two would keep each other alive
        self.tap = self.brake = None


class _Injection:
    """Need not be awaited, so that sync handlers can inject too."""

    def __init__(self, item: Item, send_queue: SendQueue) -> None:
        self._item, self._send_queue = item, send_queue

    def __await__(self) -> Generator[Any, None, str]:
        yield from self._send_queue.wait_for_room().__await__()
        return self._item.undelivered
