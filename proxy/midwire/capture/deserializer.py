"""Turning lines into the engine's messages and events."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator

from msgspec import structs

from ..address import Address
from ..errors import UsageError
from ..fields.paths import format_path
from ..grammar import SIDES, HttpHead, MessageType, Side, Undecodable
from ..pipeline.connection import Connection
from ..pipeline.leads import RouteMark
from ..pipeline.message import Event, Item, Message
from ..pipeline.pipeline import Pipeline
from ..render import printable
from ..transports import Packet
from .cutter import Cutter
from .disposition import apply_disposition
from .line import Disposition, Line
from .secrets_file import RestoredLine

_ENDS = frozenset({"eof", "reset", "gap"})
_HEADS = ("request", "response")
_OVERWRITTEN = Undecodable("its bytes are hidden, as they may hold a secret")


class MaskedEvent(Event):
    """An event, such as a handshake with a cookie, that has `*` in place of its secrets."""


class ContextEvent(Event):
    """A message that a capture leaves out, but on which later ones or their pictures depend."""

    def __init__(self, message: Message) -> None:
        super().__init__("context", message.connection, message.time, message.sender)
        self.message = message

    def redacted(self) -> Event:
        shown = self.message.redacted()
        return self if shown is self.message else ContextEvent(shown)


def missing_secrets(item: Item) -> list[str]:
    """What `item` lacks for want of FILE.secrets. Fields are spelled as `--set` takes them."""
    if isinstance(item, Event):
        return _blanks_of(item) if isinstance(item, MaskedEvent) else []
    return [
        f"{part.name}.{format_path(path)}" if path else f"the bytes of {part.name}"
        for part in item.parts or (item,)
        for path in part.hidden
    ]


def _blanks_of(event: Event) -> list[str]:
    from .handshake import take_apart

    first, headers = take_apart(event.data if event.kind in _HEADS else b"")
    places = ["URL"] if "*" in first[1] else []
    places += [f"{printable(name)} header" for name, value in headers if "***" in value]
    return [f"the {event.kind}'s {place}" for place in places] or [f"parts of the {event.kind}"]


def _mark_blanked(item: Item) -> Item:
    """Mark the secrets that are mere `*`, in a format that has no way to say so."""
    if b"***" not in item.data:
        return item
    if isinstance(item, Event):
        return MaskedEvent(**vars(item)) if item.kind in _HEADS else item
    for message in item.parts or (item,):
        message.hidden = message.connection.pipeline.secrets.blanks_in(message)
    return item


def _overtaken_by(line: Line) -> int:
    return line.disposition.overtook if line.disposition else 0


def route(connection: Connection) -> str:
    """What an `open` event says, as a rule."""
    return f"{connection.client} -> {connection.server}" if connection.client else ""


@dataclasses.dataclass
class Deserializer:
    """Gives each line's connection a codec, and each message its type and disposition.

    With `recut`, the lines of a TCP connection are taken as pieces of two streams. With
    `same_protocol` too, a message with a disposition stays whole, as an edit may have broken it.
    """

    pipeline: Pipeline
    warn: Callable[[str], None]
    recut: bool
    same_protocol: bool
    port: int | None = None
    is_foreign: bool = False
    is_as_on_the_wire: bool = False
    """Whether the streams are still compressed or enciphered behind a grammar's switches."""
    yields_context: bool = False
    _connections: dict[int, Connection | None] = dataclasses.field(default_factory=dict)
    _cutters: dict[int, Cutter] = dataclasses.field(default_factory=dict)
    _overtaking: dict[int, list[Line]] = dataclasses.field(default_factory=dict)
    """By connection: a message that overtook others, and those of them that have followed it."""

    def items(self, lines: Iterable[Line]) -> Iterator[Item]:
        """Raises ValueError for a line that makes no sense."""
        connections, cutters, time = self._connections, self._cutters, 0.0
        for line in lines:
            time, number, event = line.time, line.conn, line.event
            if (run := self._overtaking.get(number)) and (event or line.sender != run[0].sender):
                yield from self._read_overtaking(number)
            if event == "open" or number not in connections:
                yield from self._open(line)
            connection = connections[number]
            if type(line) is RestoredLine and connection and not self.same_protocol:
                connection.secrets.remember(line.blanked())  # this protocol may not know them
            if connection is None:
                if event == "close":
                    del connections[number]
            elif event:
                yield from self._event(connection, line)
            elif number in self._overtaking or (_overtaken_by(line) and self.same_protocol):
                run = self._overtaking.setdefault(number, [])
                run.append(line)
                if len(run) > _overtaken_by(run[0]):
                    yield from self._read_overtaking(number)
            elif number not in cutters:
                yield self._message(connection, line)
            elif line.disposition:
                yield from self._cut_edited(connection, line, line.disposition)
            elif (data := line.arrived) and (sender := line.sender):
                yield from self._read(connection, sender, cutters[number].feed(sender, data), time)
        for number in list(self._overtaking):
            yield from self._read_overtaking(number)
        for connection in filter(None, connections.values()):
            yield from self._finish(connection, SIDES, time)

    def _open(self, line: Line) -> Iterator[Item]:
        client, server, listen = map(_address, (line.client, line.server, line.listen))
        if self.port and self.port not in (end.port for end in (client, server, listen) if end):
            self._connections[line.conn] = None
            return
        if server and line.transport == "udp":
            server = dataclasses.replace(server, scheme="udp")
        # What the file knows only as TCP may carry the protocol's own WebSocket.
        transport = None if line.transport == "tcp" else line.transport
        connection = self.pipeline.new_connection(client, server, line.conn, transport)
        connection.listen, connection.alpn = listen, line.alpn
        if line.route:
            connection.route = _checked(line.route)
        self._connections[line.conn] = connection
        self._cutters.pop(line.conn, None)
        if self.recut and line.transport == "tcp":
            self._cutters[line.conn] = Cutter(connection)
            if self.is_as_on_the_wire and self.pipeline.switches:
                self._cutters[line.conn].follow_switches()
        text = line.text if line.event == "open" else ""
        yield Event("open", connection, line.time, text=text or route(connection))

    def _event(self, connection: Connection, line: Line) -> Iterator[Item]:
        if line.event == "open":
            return
        if line.event == "context" and line.sender:
            message = self._message(connection, structs.replace(line, kind=line.text))
            if self.yields_context:
                yield ContextEvent(message)
            return
        if line.event == "close":
            yield from self._finish(connection, SIDES, line.time)
            del self._connections[line.conn]
            self._cutters.pop(line.conn, None)
        elif line.event in _ENDS and line.sender:
            if line.event == "gap":
                self.warn(f"connection {line.conn}: a gap, from the {line.sender}: {line.text}")
            yield from self._finish(connection, (line.sender,), line.time)
        disposition = line.disposition or Disposition()
        event = MaskedEvent if disposition.hidden else Event
        item = event(line.event, connection, line.time, line.sender, line.text, line.sent)
        item.undelivered = disposition.undelivered
        if line.event in _HEADS and line.sender:
            connection.http.note(line.sender, HttpHead(item.data))
        yield _mark_blanked(item) if self.is_foreign else item

    def _message(self, connection: Connection, line: Line) -> Message:
        assert line.sender
        message = connection.read(line.sender, line.kind, line.arrived, line.time)
        assert isinstance(message, Message)
        if line.disposition:
            if _is_overwritten(line.disposition) and line.name and message.name != line.name:
                message.type, message.name = MessageType(line.name, _OVERWRITTEN), line.name
                message.parts = ()
            apply_disposition(message, line.disposition)
            if message.injected:
                connection.codec.disown(message)
        elif self.is_foreign:
            _mark_blanked(message)
        return message

    def _read_overtaking(self, number: int) -> list[Message]:
        """They are read in the order that they came, as each may rely on those before it."""
        connection, (first, *overtaken) = self._connections[number], self._overtaking.pop(number)
        assert connection
        others = [self._message(connection, line) for line in overtaken]
        return [self._message(connection, first), *others]

    def _cut_edited(
        self, connection: Connection, line: Line, disposition: Disposition
    ) -> list[Item]:
        assert line.sender
        if self.same_protocol or disposition.dropped or _is_overwritten(disposition):
            return [self._message(connection, line)]
        data = line.sent
        packets = list(self._cutters[line.conn].feed(line.sender, data)) if data else []
        if packets == [("binary", data)]:
            return [self._message(connection, line)]
        return self._read(connection, line.sender, packets, line.time)

    def _finish(self, connection: Connection, sides: Iterable[Side], time: float) -> Iterator[Item]:
        if cutter := self._cutters.get(connection.id):
            for sender in sides:
                yield from self._read(connection, sender, cutter.finish(sender), time)

    def _read(
        self, connection: Connection, sender: Side, packets: Iterable[Packet], time: float
    ) -> list[Item]:
        items: list[Item] = []
        for kind, data in packets:
            if kind == "error":
                self.warn(f"connection {connection.id}: {data.decode()}")
                items.append(Event(kind, connection, time, text=data.decode()))
            else:
                item = connection.read(sender, kind, data, time)
                items.append(_mark_blanked(item) if self.is_foreign else item)
                if connection.offline_switches and isinstance(item, Message):
                    items += self._switch_after(item)
        return items

    def _switch_after(self, message: Message) -> list[Event]:
        for part in message.parts or (message,):
            for handler in self.pipeline.switches:
                if handler.selector.matches(part):
                    self.pipeline.dispatcher.call(handler, part)
        connection = message.connection
        switched = self._cutters[connection.id].switched
        events = [Event("switch", connection, message.time, *each) for each in switched]
        switched.clear()
        return events


def _checked(route: RouteMark) -> RouteMark:
    if not 1 <= route.number <= (count := len(route.of) or 1):
        raise ValueError(f"there is no route {route.number} of {count}")
    return route


def _is_overwritten(disposition: Disposition) -> bool:
    return () in disposition.hidden


@functools.lru_cache(64)
def _address(text: str) -> Address | None:
    try:
        return Address.parse(text, listening=True) if text else None
    except UsageError:
        raise ValueError(f"{text!r} is not an address") from None
