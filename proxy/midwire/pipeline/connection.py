"""One client's conversation with the server."""

import typing
from collections.abc import Awaitable, Mapping, Sequence
from functools import cached_property
from typing import Any

import trio
from loguru import logger

from ..address import Address
from ..errors import UsageError, suggest
from ..grammar import OTHER_SIDE, Protocol, Side, Transform
from ..options import Options
from ..redaction import RunSecrets
from .exchanges import Exchanges
from .leads import ONLY_ROUTE, Lead, LeadBook
from .leads import Transport as Transport

MESSAGE_KINDS = frozenset({"binary", "text", "partial", "content"})


def transport_for(protocol: Protocol, *addresses: Address | None) -> Transport:
    """What the addresses' schemes call for, or else the protocol's own default."""
    schemes = {address.scheme for address in addresses if address}
    if "udp" in schemes:
        return "udp"
    if "ws" in schemes or "wss" in schemes or protocol.transport == "websocket":
        return "websocket"
    return "udp" if protocol.transport == "datagram" else "tcp"


class ConnectionOwner(typing.Protocol):
    """What a connection needs of its `Pipeline`."""

    protocol: Protocol
    options: Options
    secrets: RunSecrets
    shared: dict[Any, Any]
    leads: LeadBook
    unbroken: dict[Side, Sequence[bytes]]

    def has_handlers(self, sender: Side) -> bool: ...

    def new_connection(self, *, id: int | None = None) -> "Connection": ...

    def read(
        self, connection: "Connection", sender: Side, kind: str, data: bytes, when: float
    ) -> Any: ...

    def compose(
        self,
        connection: "Connection",
        sender: Side,
        message: str | bytes,
        fields: dict[str, Any],
        kind: str | None,
        by: str,
    ) -> Any: ...

    def report(
        self, connection: "Connection", kind: str, text: str, sender: Side | None
    ) -> None: ...


class Switchable(typing.Protocol):
    """What changes how one direction is read and written."""

    def add_transform(self, transform: Transform, *, outermost: bool) -> None: ...

    def stop_decoding(self) -> None: ...

    def expect_tls(self) -> None: ...


class Injectable(typing.Protocol):
    def inject(self, item: Any) -> Awaitable[str]: ...


class Direction(Injectable, typing.Protocol):
    """What a connection needs of the `Pipe` that carries one of its directions."""

    @property
    def switches(self) -> Switchable: ...

    def unread(self) -> bytes: ...

    def source_has_left(self) -> bool: ...


class Connection:
    listen: Address | None = None
    """Where the client reached the proxy, by the name that it used."""
    route = ONLY_ROUTE
    """Which route of the run it came by."""
    lead_count = 0
    """How many addresses its server has told the client to dial."""
    ending = ""
    """Why it ends: the first reason given, which may be one side's half-close."""
    close_reason = ""
    """Set once it is being closed, in both directions."""
    was_reset = False
    alpn: tuple[str, ...] = ()
    """The ALPN protocols in question; after a TLS handshake, the one that was agreed, if any."""
    offline_switches: Mapping[Side, Switchable] = {}
    """By sender, while a capture's streams are cut as they were on the wire."""
    server_name = ""
    """The name that the server goes by, if that is not its address: see `--upstream-name`."""
    session: Injectable | None = None
    """Takes the injections, if the conversation outlives this connection as Socket.IO's does."""

    def __init__(
        self,
        pipeline: ConnectionOwner,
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
        self.state: dict[Any, Any] = {}
        """For plugins to keep what they like."""
        self.secrets = pipeline.secrets.for_connection()
        self.reads_tls = pipeline.options.starttls
        """Whether TLS that begins mid-connection is read."""
        self.pipes: Mapping[Side, Direction] = {}
        """By sender, while the connection is open."""
        self.codec = pipeline.protocol.codec(self)

    @property
    def keeps_boundaries(self) -> bool:
        """Whether the transport says where a message ends, so that it needs no framing."""
        return self.transport != "tcp"

    @cached_property
    def http(self) -> Exchanges:
        """`http.latest(sender)` gives the request, and the head, of a body that is a message."""
        return Exchanges()

    @cached_property
    def scope(self) -> trio.CancelScope:
        """Around all that serves this connection."""
        return trio.CancelScope()

    def read(self, sender: Side, kind: str, data: bytes, when: float) -> Any:
        """The `Message` or `Event` for the packet that came next from `sender`."""
        return self.pipeline.read(self, sender, kind, data, when)

    def unread(self, sender: Side) -> bytes:
        """The bytes from `sender` that have come and are not yet a message."""
        return self.pipes[sender].unread() if self.pipes else b""

    def has_left(self, side: Side) -> bool:
        """Whether `side` has closed or is lost, though bytes that it sent may still wait."""
        return not self.pipes or self.pipes[side].source_has_left()

    def send_to_client(self, message: str | bytes, /, **fields: Any) -> Awaitable[str]:
        """Inject a message by name and fields, or as bytes. Await it to wait until it is out."""
        return self.inject("client", message, fields)

    def send_to_server(self, message: str | bytes, /, **fields: Any) -> Awaitable[str]:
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
    ) -> Awaitable[str]:
        """Send `to` a message, after all that is already on its way. It meets no handler.

        Awaiting the result gives the reason if the message could not leave, and else "".
        """
        _insist_on_trio()
        if to not in OTHER_SIDE:
            raise UsageError(f"{to!r} is not a side; {suggest(str(to), OTHER_SIDE)}")
        sender = OTHER_SIDE[to]
        way = self.session or self.pipes.get(sender)
        if not way:
            raise UsageError(f"connection {self.id} is closed")
        return way.inject(self.pipeline.compose(self, sender, message, fields or {}, kind, by))

    def add_transform(self, sender: Side, transform: Transform, *, outermost: bool = False) -> None:
        """From its next message on, what `sender` sends is compressed or enciphered.

        The transform goes inside any earlier ones, or with `outermost`, around them.
        """
        if not isinstance(transform, Transform):
            raise UsageError("add_transform takes an object of a Transform class, such as Zlib()")
        if switches := self._switches(sender):
            switches.add_transform(transform, outermost=outermost)

    def stop_decoding(self, sender: Side) -> None:
        """From its next message on, what `sender` sends passes unread."""
        if switches := self._switches(sender):
            switches.stop_decoding()

    def start_tls(self) -> None:
        """Read the TLS that the client begins next, as `--starttls` would."""
        if switches := self._switches("client"):
            switches.expect_tls()
            self.reads_tls = True

    def _switches(self, sender: Side) -> Switchable | None:
        """None for a recording, whose messages are plain already."""
        if sender not in OTHER_SIDE:
            raise UsageError(f"{sender!r} is not a side; {suggest(str(sender), OTHER_SIDE)}")
        if self.keeps_boundaries:
            raise UsageError(
                f"only a TCP stream can be switched; over {self.transport}, describe each message "
                "with a field such as Compressed"
            )
        return self.pipes[sender].switches if self.pipes else self.offline_switches.get(sender)

    def close(self, reason: str = "closed by a plugin") -> None:
        """End both sides in order, once what is already sent is out."""
        _insist_on_trio()
        self.ending = self.ending or reason
        self.close_reason = self.close_reason or reason
        self.scope.cancel()

    def reset(self, reason: str = "reset by a plugin") -> None:
        """End both sides with a TCP reset."""
        self.was_reset = True
        self.close(reason)

    def note_lead(self, address: Address) -> None:
        """The server has told the client to dial `address`.

        A capture then marks the connection that goes there, and a replay obeys the live server.
        """
        self.pipeline.leads.add(Lead(self.id, self.lead_count), address)
        self.lead_count += 1

    def report(self, kind: str, text: str = "", sender: Side | None = None) -> None:
        """Tell the observers of an event, and the user too if it is trouble."""
        self.pipeline.report(self, kind, text, sender)

    def warn(self, text: str) -> None:
        logger.warning("connection {}: {}", self.id, text)

    def __repr__(self) -> str:
        return f"<Connection {self.id} from {self.client} to {self.server}>"


def _insist_on_trio() -> None:
    if not trio.lowlevel.in_trio_run():
        raise UsageError(
            "only a handler can use a connection; from another thread, use the proxy's inject or "
            "disconnect"
        )
