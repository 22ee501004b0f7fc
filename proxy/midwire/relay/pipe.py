"""One direction of a connection: read, pass through the handlers, forward, then publish."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from time import time

import trio

from ..errors import UsageError, explain
from ..grammar import OTHER_SIDE, Side
from ..pipeline.connection import Connection
from ..pipeline.message import Item, Message
from ..transports import Packet, Peer
from .send_queue import HELD_BYTES, SendQueue

_INJECTED_BYTES = 8 * HELD_BYTES
_LARGE_BATCH = 1 << 14
_TURN_SECONDS = 0.01


class Pipe:
    tap: Callable[[Sequence[Item]], None] | None = None
    """Is shown at once what the observers will see later."""

    brake: Callable[[], Awaitable[None]] | None = None
    """While set, it is awaited after each read, so that a `tap` can slow the source."""

    def __init__(
        self, connection: Connection, sender: Side, source: Peer, sink: Peer, nursery: trio.Nursery
    ) -> None:
        self.connection = connection
        self.sender = sender
        self.source = source
        self.send_queue = SendQueue(sink, nursery)
        self.last_active = time()
        self.ended = trio.Event()
        self._pipeline = connection.pipeline
        self._sink = sink.stream
        sink.framer.relay_from(source.framer)
        self._leaving: list[Item] = []
        self._seen: list[Item] = []
        self._size = 0
        self._deferred = False
        self._departing: Iterator[None] | None = None
        self._unfinished: Iterator[Awaitable[None]] | None = None

    async def pump(self) -> None:
        """Carry all that the source sends, and then the way that it ended."""
        source, send_queue = self.source, self.send_queue
        pipeline, connection = self._pipeline, self.connection
        framer = source.framer
        try:
            while not self._is_over():
                await source.stream.serve(self._step)
                if self._unfinished:
                    waits, self._unfinished = self._unfinished, None
                    for wait in waits:
                        await wait
                if send_queue.is_full():
                    await send_queue.wait_for_room()
                if self.brake:
                    await self.brake()
                if pipeline.needs_attention:
                    await pipeline.catch_up()
        except EOFError:
            await self.carry(framer.finish())
            connection.ending = connection.ending or f"the {self.sender} closed it"
            connection.report("eof", sender=self.sender)
            send_queue.finish()
        except OSError as error:
            await self.carry(framer.finish())
            connection.report("reset", f"lost the {self.sender}: {explain(error)}", self.sender)
            await send_queue.wait_until_empty()
            connection.reset(f"lost the {self.sender}")
        else:
            await self._give_up()
        self.ended.set()

    async def _give_up(self) -> None:
        source, send_queue, connection = self.source, self.send_queue, self.connection
        framer = source.framer
        if framer.failure:
            connection.report("error", f"closed: from the {self.sender}, {framer.failure}")
            await send_queue.wait_until_empty()
            source.send_farewell()
            send_queue.leg.send_farewell()
            connection.close("closed by midwire")
        elif framer.is_done:
            await send_queue.wait_until_empty()
            connection.close("the server refused the upgrade")

    async def carry(self, packets: Sequence[Packet]) -> None:
        """Take `packets` as if the sender had just sent them."""
        for wait in self._pass(packets):
            await wait

    def _is_over(self) -> bool:
        framer = self.source.framer
        return True if framer.failure or self._sink.failure else framer.is_done

    def _step(self) -> bool:
        """Carry what has arrived. True if `pump` has something to await."""
        waits = self._pass(self.source.take(self._pipeline.turn_size()))
        for wait in waits:
            self._unfinished = chain((wait,), waits)
            return True
        if self._pipeline.needs_attention and self._pipeline.claim_attention():
            return True
        return self.send_queue.is_full() or self._is_over() or self.brake is not None

    def _pass(self, packets: Sequence[Packet]) -> Iterator[Awaitable[None]]:
        """Yields each async handler, to be awaited before going on."""
        pipeline, sender, connection = self._pipeline, self.sender, self.connection
        read, routes = connection.read, pipeline.routes[sender]
        self.last_active = now = time()
        for kind, data in packets:
            item = read(sender, kind, data, now)
            self._size += len(data)
            if type(item) is Message:
                if not (
                    routes.by_name.get(item.name, routes.otherwise)
                    or item.parts
                    or item.type.is_carrier
                    or connection.codec.mends
                ):
                    self._leaving.append(item)
                    self._seen.append(item)
                    continue
                for message in item.parts or (item,):
                    yield from self._handle(message)
                    routes = pipeline.routes[sender]
                    if item.parts and self._has_had_its_turn():
                        self._forward()
                        yield self._give_way()
                if item.parts and len(data) > _LARGE_BATCH:
                    for _ in (steps := self._depart_in_steps(item)):
                        if self._has_had_its_turn():
                            yield self._give_way(steps)
                    continue
            elif kind == "opaque" and self.source.framer.complaint:
                complaint, self.source.framer.complaint = self.source.framer.complaint, ""
                connection.report("error", f"from the {sender}, {complaint}")
            self._depart(item)
        self._forward()

    def _handle(self, message: Message) -> Iterator[Awaitable[None]]:
        routes = self._pipeline.routes[self.sender]
        route = routes.by_name.get(message.name, routes.otherwise)
        for handler in route.handlers(message) if route else ():
            if unfinished := self._pipeline.dispatcher.call(handler, message):
                self._forward()  # earlier messages do not wait with this one
                yield unfinished
            if message.dropped:
                return
        if message.type.is_carrier:
            for inner in self.connection.codec.carried(message):
                yield from self._handle(inner)
                message.send_hooks += inner.send_hooks
                message.remarks += inner.remarks

    def _has_had_its_turn(self) -> bool:
        return time() > self.last_active + _TURN_SECONDS

    async def _give_way(self, departing: Iterator[None] | None = None) -> None:
        self._departing = departing
        await trio.sleep(0.001)  # long enough for other connections to be read and answered
        self._departing, self.last_active = None, time()

    def inject(self, item: Item) -> None:
        departing, self._departing = self._departing, None
        for _ in departing or ():  # a batch that is partly numbered must not be overtaken
            pass
        if self.send_queue.size > _INJECTED_BYTES:
            raise UsageError(
                f"cannot inject: the {OTHER_SIDE[self.sender]} has {_INJECTED_BYTES >> 20} MiB "
                "still to read"
            )
        self._size += len(item.data)
        self._depart(item)
        self._forward()

    def _depart(self, item: Item) -> None:
        if self.connection.codec.mends and isinstance(item, Message):
            for message in item.parts or (item,):
                self._pipeline.dispatcher.call(self._pipeline.mender, message)
        self._line_up(item)

    def _depart_in_steps(self, batch: Message) -> Iterator[None]:
        """Also redacts ahead: a recording takes a batch whole, while all other traffic waits."""
        pipeline = self._pipeline
        for part in batch.parts if self.connection.codec.mends else ():
            pipeline.dispatcher.call(pipeline.mender, part)
            yield
        if pipeline.is_observed:
            self._forward()
            pipeline.flush()  # earlier messages may bring secrets that these repeat
            for part in batch.parts:
                with suppress(Exception):  # the observers meet it again, and report it
                    part.redacted()
                yield
        self._line_up(batch)

    def _line_up(self, item: Item) -> None:
        if isinstance(item, Message):
            if item.parts:
                item.reassemble()
                self._seen += item.parts
                self._pipeline.keep_until_seen(item)
            else:
                self._seen.append(item)
            if item.dropped:
                return
            if item.send_hooks:
                self._deferred = True
        else:
            self._seen.append(item)
        self._leaving.append(item)

    def _forward(self) -> None:
        if leaving := self._leaving:
            self._leaving = []
            self.send_queue.send(leaving, self._deferred)
            self._deferred = False
        if seen := self._seen:
            self._pipeline.publish(seen, self._size)
            self._seen, self._size = [], 0
            if self.tap:
                self.tap(seen)
