"""One direction of a connection. `Pipe.run` is the loop: receive, cut, handle, send.

A message's way, from socket to socket:

1. `Peer.receive_nowait` gives the socket's bytes to the source's layers (transports/layers.py).
2. `LayerStack.next_packet` cuts one packet, and `read_packet` has the codec name it.
3. `HandlerChain.handle` passes it through the plugins' handlers. The first look at its fields
   decodes it (`Message.view`), and `Message.commit_edits` encodes what each handler changed.
4. The sink's top layer packs it, and `SendQueue` writes it, after any fault that holds it.
5. When its fate is known, the queue publishes it to the observers: the log, the recorder, ...
"""

from collections.abc import Awaitable, Callable, Generator, Iterable
from time import time
from typing import Any

import trio

from ..errors import FramingError, TooLarge, UsageError, explain
from ..grammar import OTHER_SIDE, Side
from ..pipeline.connection import Connection
from ..pipeline.message import Event, Item, Message
from ..pipeline.observers import SHARED_TURN
from ..pipeline.packets import read_packet
from ..transports import Packet, Peer
from .budget import FREE_BYTES
from .group import CROWD, PipeGroup
from .handler_chain import HandlerChain
from .send_queue import HELD_BYTES, SendQueue
from .switches import Switches
from .unfinished import StallWatch, take_undelivered

_INJECTED_BYTES = 8 * HELD_BYTES
_SECONDS_AFTER_REFUSAL = 1
_LAST_PACKETS = {
    "close-frame": "the WebSocket is closing",
    "opaque": "this direction is passed on unread",
}


class Pipe:
    brake: Callable[[], Awaitable[None]] | None = None
    """While set, it is awaited before each read, to slow the source."""
    _switches: Switches | None = None

    def __init__(
        self,
        group: PipeGroup,
        connection: Connection,
        sender: Side,
        source: Peer,
        sink: Peer,
        nursery: trio.Nursery,
    ) -> None:
        self._group, self._pipeline = group, group.pipeline
        self._connection, self._sender = connection, sender
        self._source, self._sink = source, sink
        self.nursery = nursery
        self.send_queue = SendQueue(sink, OTHER_SIDE[sender], self._pipeline.observers, nursery)
        self._handlers = HandlerChain(self._pipeline, self.send_queue.flush)
        self._stall_watch = StallWatch(connection, sender, source, self._pipeline.tally)
        self._arrived = time()
        """When the latest bytes did."""
        self._is_mid_message = False
        """Whether the latest read was for the rest of a message."""
        self._being_handled: Message | None = None
        """The message that is with the handlers."""
        self._deferred: list[Item] = []
        self._no_injections_because = ""

    async def run(self) -> None:
        """Carry all that the source sends, and then the way that it ended."""
        source, layers, send_queue = self._source, self._source.layers, self.send_queue
        pipeline = self._pipeline
        try:
            while True:
                count = 0
                while layers.top.buffered and (packet := layers.next_packet()):
                    await self._carry(packet)
                    count += 1
                    if count % SHARED_TURN == 0 or self._connection.close_reason:
                        await self._end_turn(count)
                packet = None  # or an idle connection would keep its last one, however large

                if len(pipeline.connections) < CROWD:
                    send_queue.flush()
                else:
                    await self._group.flush_with_others(send_queue)
                if layers.top.is_done:  # unless the client has another request
                    with trio.move_on_after(_SECONDS_AFTER_REFUSAL):
                        await source.wait_readable()
                if layers.top.is_done or self._sink.stream.failure:
                    break

                if send_queue.busy or pipeline.observers.needs_attention or self.brake:
                    await self._wait_for_room()
                if layers.top.buffered or send_queue.busy:
                    await self._receive_while_holding(has_cut=count > 0)
                else:
                    self._is_mid_message = False
                    await source.wait_readable()
                    source.receive_nowait()
                self._arrived = time()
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
                await send_queue.wait_until_empty()
                self._connection.close("the server refused the upgrade")
        finally:
            send_queue.flush()

    async def carry(self, packets: Iterable[Packet]) -> None:
        """Take `packets` as if the source had just sent them, until the connection is closed."""
        self._arrived = time()
        for packet in packets:
            await self._carry(packet)
            if self._connection.close_reason or self._handlers.is_stopped:
                break
        self.send_queue.flush()

    async def _carry(self, packet: Packet) -> None:
        """Name one packet, pass it through its handlers, and add it to what is to be sent."""
        kind, data = packet
        item = read_packet(self._connection, self._sender, kind, data, self._arrived)
        if not isinstance(item, Message):
            await self._carry_event(item)
            return
        if self._handlers.has_work(item):
            self._being_handled = item
            await self._handlers.handle(item)
            if self._handlers.is_stopped:  # meanwhile, and `stop` has seen to this message
                return
            self._being_handled = None
        self._send_message(item)
        while self._deferred:
            self.send_unhandled(self._deferred.pop(0))

    def _send_message(self, message: Message) -> None:
        top = self._sink.layers.top
        if message.dropped:
            self.send_queue.add(message, top.pack_dropped(message.kind))
        else:
            data = message.data
            self.send_queue.add(message, self._pack(message.kind, data) if top.wraps else data)

    def _pack(self, kind: str, data: bytes) -> bytes:
        """What nobody has touched leaves in the very frames that it came in."""
        packed = self._source.layers.top.as_it_came(data)
        return self._sink.layers.top.pack(kind, data) if packed is None else packed

    async def _carry_event(self, event: Event) -> None:
        if event.kind == "tls":
            await self.switches.meet_tls()
        elif event.kind == "pause":
            await self._flush_and_yield()
        else:
            self._send_event(event)

    def _send_event(self, event: Event) -> None:
        if event.kind == "error":
            self._tell_of_trouble("error", f"from the {self._sender}, {event.data.decode()}")
            return
        if event.kind == "reply":
            self._source.write(event.data)
            return
        if event.kind in _LAST_PACKETS:
            self._no_injections_because = _LAST_PACKETS[event.kind]
        self.send_queue.add(event, self._pack(event.kind, event.data))

    # Waiting

    async def _end_turn(self, count: int) -> None:
        """One read may bring thousands of messages; other connections must not wait for all."""
        if count % self._pipeline.turn_size() == 0 or self._connection.close_reason:
            await self._flush_and_yield()

    async def _flush_and_yield(self) -> None:
        self.send_queue.flush()
        await trio.lowlevel.checkpoint()
        await self._wait_for_room()

    async def _wait_for_room(self) -> None:
        await self.send_queue.wait_for_room()
        if self.brake:
            await self.brake()
        if self._pipeline.observers.needs_attention:
            await self._pipeline.observers.catch_up()

    async def _receive_while_holding(self, *, has_cut: bool) -> None:
        """Bytes of earlier reads are still here: they count against the budget, and may stall."""
        if has_cut or not self._is_mid_message:
            self._stall_watch.restart()
            self._group.budget.release(self._bytes_held)
        self._is_mid_message = self._source.layers.top.buffered > 0
        if self._bytes_held() > FREE_BYTES:
            await self._group.budget.wait_for_room(self._connection, self._bytes_held)
        if not self._is_mid_message:
            await self._source.receive()
        elif await self._stall_watch.receive():
            self._stall_watch.tell()

    def _bytes_held(self) -> int:
        being_handled = len(self._being_handled.original) if self._being_handled else 0
        return self._source.layers.top.buffered + being_handled + self.send_queue.size

    def idle_seconds(self) -> float:
        """How long nothing has moved. While midwire itself holds a message, that does not count."""
        if self._being_handled or self.send_queue.is_held:
            return 0.0
        moves = self._arrived, self._handlers.last_active, self.send_queue.last_progress
        return time() - max(moves)

    # Injecting

    def inject(self, item: Item) -> Awaitable[str]:
        """See `Connection.inject`."""
        if self._source.layers.top.awaits_handshake:
            number = self._connection.id
            raise UsageError(f"connection {number} has not finished its WebSocket handshake")
        self.insist_on_room()
        self.send_unhandled(item)
        return Injection(item, self.send_queue)

    def insist_on_room(self) -> None:
        if self.send_queue.size > _INJECTED_BYTES:
            raise UsageError(
                f"cannot inject: the {OTHER_SIDE[self._sender]} has {_INJECTED_BYTES >> 20} MiB "
                "still to read"
            )

    def send_unhandled(self, item: Item) -> None:
        """Send what the source never said. It meets no handler."""
        if item.kind == "switch":
            self._send_switch(item)
        elif self._no_injections_because:
            item.mark_undelivered(self._no_injections_because)
            self.send_queue.add(item, None)
        elif self._handlers.is_mending_batch:
            self._deferred.append(item)
        else:
            if isinstance(item, Message):
                self._handlers.mend_injected(item)
            self.send_queue.add(item, self._sink.layers.top.pack(item.kind, item.data))
        self.send_queue.flush()

    def unread(self) -> bytes:
        """See `Connection.unread`."""
        return self._source.layers.top.peek()

    # Switching

    @property
    def switches(self) -> Switches:
        """Made when first needed, as few connections ever switch."""
        self._switches = self._switches or Switches(
            self._connection,
            self._sender,
            self._source,
            self.send_queue,
            self._send_switch,
            self._opposite_switches,
        )
        return self._switches

    def _opposite_switches(self) -> Switches:
        opposite = self._connection.pipes[OTHER_SIDE[self._sender]]
        assert isinstance(opposite, Pipe)
        return opposite.switches

    def _send_switch(self, event: Item) -> None:
        if self._being_handled:
            self._deferred.append(event)
        else:
            self.send_queue.add(event, b"")
            self.send_queue.flush()

    # Ending

    def source_has_left(self) -> bool:
        return self._source.stream.has_hung_up()

    def half_close(self) -> None:
        """Pass on the end of the source's stream, after all that is waiting."""
        if self._switches and self._switches.tls_opening:
            self._switches.tls_opening.fail("it closed during the TLS handshake")
        self._connection.ending = self._connection.ending or f"the {self._sender} closed it"
        self._no_injections_because = f"the {self._sender} had closed its side"
        self.send_queue.add(Event("eof", self._connection, time(), self._sender), None)
        self.send_queue.finish()

    async def _pass_on_reset(self, error: OSError) -> None:
        reason = self._no_injections_because = f"lost the {self._sender}"
        self._tell_of_trouble("reset", f"{reason}: {explain(error)}", self._sender)
        await self.send_queue.wait_until_empty()
        self._connection.reset(reason)

    async def _close_for(self, error: FramingError) -> None:
        cause = f"from the {self._sender}, {error}"
        self._tell_of_trouble("error", f"closed: {cause}")
        await self.send_queue.wait_until_empty()
        if isinstance(error, TooLarge):
            for peer in self._source, self._sink:
                peer.write(peer.layers.top.too_large_notice())
        elif refusal := self._source.layers.top.refusal(400, str(error)):
            self._source.write(refusal)
        self._connection.close_reason = cause
        self._connection.close("closed by midwire")

    def _tell_of_trouble(self, kind: str, text: str, sender: Side | None = None) -> None:
        """The user is told at once, though the event may have to wait its turn."""
        self._connection.warn(text)
        self.send_queue.add(Event(kind, self._connection, time(), sender, text), None)

    def stop(self, reason: str) -> None:
        """Nothing more will be handled, so all that has come and is not sent yet is undelivered."""
        self._no_injections_because = reason
        self._handlers.stop()
        self.send_queue.stop()
        items: list[Item] = []
        if self._being_handled:
            for message in self._being_handled, *self._being_handled.parts:
                message.discard_draft()
            items.append(self._being_handled)
        items += self._deferred
        items += take_undelivered(self._connection, self._sender, self._source, reason)
        self._being_handled, self._deferred = None, []
        self._switches = None  # they hold this pipe, and a cycle would outlive the connection
        for item in items:
            item.mark_undelivered(reason)
            self.send_queue.add(item, None)
        self._group.budget.release(self._bytes_held)


class Injection:
    """Need not be awaited, so that sync handlers can inject too."""

    def __init__(self, item: Item, send_queue: SendQueue | None) -> None:
        self._item, self._send_queue = item, send_queue

    def __await__(self) -> Generator[Any, None, str]:
        queue = self._send_queue
        yield from (queue.wait_for_room() if queue else trio.lowlevel.checkpoint()).__await__()
        return self._item.undelivered
