"""One client's conversation with the server."""

import time
from collections.abc import Awaitable, Generator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, cast

import trio
from loguru import logger

from ..address import Address
from ..errors import DecodeError, UsageError, describe_failure, suggest
from ..grammar import OTHER_SIDE, MessageType, Partial, Protocol, Side, Undecodable
from .message import Event, Item, Message

if TYPE_CHECKING:
    from ..relay.pipe import Pipe
    from .pipeline import Pipeline

MESSAGE_KINDS = frozenset({"binary", "text", "partial"})

Transport = Literal["tcp", "udp", "websocket"]
"""What carries the messages. TLS may lie under `tcp` and `websocket`."""


def transport_for(protocol: Protocol, *addresses: Address | None) -> Transport:
    """What the addresses' schemes call for, or else the protocol's own default."""
    schemes = {address.scheme for address in addresses if address}
    if "udp" in schemes:
        return "udp"
    if "ws" in schemes or "wss" in schemes or protocol.transport == "websocket":
        return "websocket"
    return "udp" if protocol.transport == "datagram" else "tcp"


class Connection:
    listen: Address | None = None
    """Where the client reached the proxy, by the name that it used."""

    def __init__(
        self,
        pipeline: "Pipeline",
        id: int,
        client: Address | None,
        server: Address | None,
        transport: Transport,
    ) -> None:
        self.pipeline = pipeline
        self.id = id
        self.client = client
        self.server = server
        self.transport = transport
        self.keeps_boundaries = transport != "tcp"
        """Whether the transport says where a message ends, so that it needs no framing."""
        self.state: dict[Any, Any] = {}
        """For plugins to keep what they like."""
        self.secrets = pipeline.secrets.for_connection()
        self.codec = pipeline.protocol.codec(self)
        self.pipes: dict[Side, Pipe] = {}
        """By sender, while the connection is open."""
        self.ending = ""
        """Why it ends: the first reason given."""
        self.was_reset = False

    @cached_property
    def scope(self) -> "trio.CancelScope":
        return trio.CancelScope()

    def read(
        self, sender: Side, kind: str, data: bytes, when: float, batch: Message | None = None
    ) -> Item:
        """Name the packet that came next from `sender`, and take a batch apart."""
        if kind not in MESSAGE_KINDS:
            return Event(kind, self, when, sender, data=data)
        codec = self.codec
        try:
            type = (codec.identify_part if batch else codec.identify)(data, sender, kind)
        except Exception as error:
            type = _unnamed(f"the grammar raised {error.__class__.__name__}")
        if kind == "partial":
            type = Partial(len(data), type)
        message = Message(self, sender, type, kind, data, when)
        if (fields := codec.decoded) is not None:
            codec.decoded = None
            if kind != "partial":
                message.know_fields(fields)
        if batch:
            message.batch = batch
        elif type.is_batch:
            self._unbatch(message)
        return message

    def review(self, message: Message) -> None:
        """Pass a message that travels inside another through the handlers that do not wait."""
        routes = self.pipeline.routes[message.sender]
        route = routes.by_name.get(message.name, routes.otherwise)
        for handler in route.handlers(message) if route else ():
            if not message.dropped:
                self.pipeline.dispatcher.call(handler, message, may_wait=False)

    def send_to_client(self, message: str | bytes, /, **fields: Any) -> Awaitable[None]:
        """Inject a message by name and fields, or as bytes. Await it to wait until it is out."""
        return self.inject("client", message, fields)

    def send_to_server(self, message: str | bytes, /, **fields: Any) -> Awaitable[None]:
        """Inject a message by name and fields, or as bytes. Await it to wait until it is out."""
        return self.inject("server", message, fields)

    def inject(
        self,
        to: Side,
        message: str | bytes,
        fields: dict[str, Any] | None = None,
        *,
        kind: str | None = None,
        by: str = "plugin",
    ) -> Awaitable[None]:
        """Send `to` a message, after all that is already on its way. It meets no handler."""
        _insist_on_trio()
        if to not in OTHER_SIDE:
            raise UsageError(f"{to!r} is not a side; {suggest(str(to), OTHER_SIDE)}")
        sender = OTHER_SIDE[to]
        if sender not in self.pipes:
            raise UsageError(f"connection {self.id} is closed")
        if self.pipes[sender].source.framer.awaits_handshake:
            raise UsageError(f"connection {self.id} has not finished its WebSocket handshake")
        if isinstance(message, str):
            type = self.codec.type_named(message, sender)
            data = type.grammar.encode(fields or {})
            new: Item = Message(self, sender, type, kind or type.kind, data, time.time())
        else:
            new = self.read(sender, kind or "binary", message, time.time())
        for part in (new, *new.parts) if isinstance(new, Message) else ():
            part.injected, part.by = True, by
        self.pipes[sender].inject(new)
        return _Sent(self.pipes[sender])

    def close(self, reason: str = "closed by a plugin") -> None:
        """End both sides in order, once what is already sent is out."""
        _insist_on_trio()
        self.ending = self.ending or reason
        self.scope.cancel()

    def reset(self, reason: str = "reset by a plugin") -> None:
        """End both sides with a TCP reset."""
        self.was_reset = True
        self.close(reason)

    def report(self, kind: str, text: str = "", sender: Side | None = None) -> None:
        """Tell the observers of an event, and the user too if it is trouble."""
        event = Event(kind, self, time.time(), sender, text)
        self.pipeline.publish((event,))
        if sender and sender in self.pipes and (tap := self.pipes[sender].tap):
            tap((event,))
        if event.is_trouble:
            logger.warning("connection {}: {}", self.id, text)

    def _unbatch(self, batch: Message) -> None:
        try:
            parts = batch.type.split(batch.data)
        except Exception as error:
            known = (
                error if isinstance(error, DecodeError) else DecodeError(describe_failure(error))
            )
            batch.flag(known)
            return
        read = [self.read(batch.sender, batch.kind, data, batch.time, batch) for data in parts]
        batch.parts = cast(list[Message], read)

    def __repr__(self) -> str:
        return f"<Connection {self.id} from {self.client} to {self.server}>"


def _insist_on_trio() -> None:
    if not trio.lowlevel.in_trio_run():
        raise UsageError(
            "only a handler can use a connection; from another thread, use the proxy's inject or "
            "disconnect"
        )


class _Sent:
    """Need not be awaited, so that sync handlers can inject too."""

    def __init__(self, pipe: "Pipe") -> None:
        self._pipe = pipe

    def __await__(self) -> Generator[Any, None, None]:
        return self._pipe.send_queue.wait_for_room().__await__()


def _unnamed(reason: str) -> MessageType:
    return MessageType("unknown", Undecodable(reason))
