"""One socket: naming its packets, and keeping the conversation valid whatever the plugins do."""

import dataclasses
import re
from functools import cached_property
from typing import Any

from loguru import logger

from midwire import Address, Connection, Fields, Message, UsageError, replaced, value_at
from midwire.grammar import OTHER_SIDE, Codec, MessageType, Side, msgpack

from .batches import BATCHED, BUFFER
from .commands import MSGPACKR, UNKNOWN, UNNUMBERED
from .ledger import Ledger
from .naming import KNOWN, command_named
from .packets import BATCH, BODY_STARTS, Head, head_of, head_of_text, is_u32
from .resending import Resending, is_mendable, numbered
from .sessions import Session, Sessions

NAME = "ribbon"

_ENDPOINT = ("data", "endpoint")
# A record's definition, in its short and long form, and the start of bundled strings.
_MSGPACKR_STARTS = (b"\xd4\x72", b"\xd5\x72", b"\xd6\x62")
_RECORD_IDS = range(0x40, 0x80)


class RibbonCodec(Codec):
    mends = True

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._has_met_msgpackr = self._speaks_json = False
        self._is_routed = False
        self._latest = b"", Head()

    @cached_property
    def _session(self) -> Session:
        return Session(self.connection.id)

    @cached_property
    def _sessions(self) -> Sessions:
        return Sessions.of(self.connection.pipeline)

    def identify(self, data: bytes, sender: Side, kind: str) -> MessageType:
        if kind == "text":
            self._latest, self._speaks_json = (data, head := head_of_text(data)), True
            return command_named(head.command, sender).as_text
        self._latest = data, (head := head_of(data))
        if known := KNOWN[sender].get(head.command):
            return known
        if data and data[0] == BATCH:
            return BATCHED
        if self._is_msgpackr(data):
            return MSGPACKR
        if head.command is None and head.type == "Buffer":
            return BUFFER
        return command_named(head.command, sender)

    def type_named(self, name: str, sender: Side) -> MessageType:
        command = command_named(name, sender)
        return command.as_text if self._speaks_json else command

    def mend(self, message: Message) -> None:
        data, head = self._latest
        if data is not message.original:
            head = _head(message, message.original)
        if message.name in _SPECIAL and not message.dropped and not message.error:
            _SPECIAL[message.name](self, message)
            message.settle(NAME)
        ledger, number = self._session.ledgers[message.sender], head.id
        if message.injected:
            self._number_injected(message, ledger)
        elif type(number) is int:
            ledger.count(number, message.dropped)
            if message.changes or ledger.is_shifted:
                self._renumber(message, ledger, number)

    def route(self, target: str) -> Address | None:
        path = target.partition("?")[0]
        if not path.startswith("/midwire/"):
            return None
        if not (session := self._sessions.by_path.get(path)):
            raise LookupError("the client asked for an endpoint that no server has named")
        self._session, self._is_routed = session, True
        return session.endpoints[path]

    def _is_msgpackr(self, data: bytes) -> bool:
        start = BODY_STARTS.get(data[0], 0) if data else 0
        if not start or len(data) <= start:
            return False
        if not data.startswith(_MSGPACKR_STARTS, start):
            return self._has_met_msgpackr and data[start] in _RECORD_IDS
        self._has_met_msgpackr = True
        self._say_once(
            "msgpackr bodies, as TETR.IO sends them after 6.2.0, are forwarded untouched: "
            "rules cannot reach their fields, and a migrate among them leads past the proxy"
        )
        return True

    def _say_once(self, text: str) -> None:
        if text not in (shared := self.connection.pipeline.shared):
            shared[text] = True
            logger.warning("{}", text)

    def _renumber(self, message: Message, ledger: Ledger, number: int) -> None:
        if message.dropped:
            return
        if ledger.was_dropped(number):
            message.drop()  # a repeat of one that the peer never got, and so has no id for
            return
        outgoing, is_edited = ledger.outgoing(number), bool(message.changes)
        if outgoing != number and not (is_edited and _head(message, message.data).id != number):
            _set_id(message, outgoing)  # but an id that a plugin chose stands, however wrong
        if is_edited:
            self._sessions.remember(ledger, outgoing, message.data)

    def _number_injected(self, message: Message, ledger: Ledger) -> None:
        is_blind = self._session.has_lost_count and not ledger.highest
        if message.name in (*UNNUMBERED, UNKNOWN.name) or message.error or is_blind:
            return
        _set_id(message, number := ledger.insert())
        self._sessions.remember(ledger, number, message.data)

    def _new(self, message: Message) -> None:
        if self._is_routed:  # the client starts afresh at the last place that it knew
            self._session, self._is_routed = Session(self.connection.id), False

    def _resume(self, message: Message) -> None:
        socket_id = message.view.get("socketid")
        if not self._is_routed and type(socket_id) is str:
            known = self._sessions.by_socket_id.get(socket_id)
            self._session = known or self._session
            self._session.has_lost_count = not known
        self._session.connection = self.connection.id

    def _hello(self, message: Message) -> None:
        sender, packets = message.sender, message.view.get("packets")
        if sender == "server" and type(socket_id := message.view.get("id")) is str:
            self._sessions.name(self._session, socket_id)
        if message.injected or type(packets) is not list:
            return
        if not is_mendable(packets):
            message.remarks += ("its packets are not renumbered: too many, or damaged",)
            return
        redirect = self._redirected if sender == "server" else dict
        resending = Resending(self._sessions, self._session.ledgers[sender], redirect)
        self._meet_newcomers(message, packets)
        message.set(("packets",), resending.mended(packets))

    def _meet_newcomers(self, hello: Message, packets: list[Any]) -> None:
        """What was sent while the socket was down comes only in a `hello`, and meets the rules."""
        ledger, leaving = self._session.ledgers[hello.sender], numbered(packets)
        arrived = numbered(hello.as_arrived().view.get("packets")) if hello.changes else leaving
        for number in (number for number in arrived if number > ledger.highest):
            fields = leaving.get(number)
            if fields is None or self._session.has_lost_count:
                ledger.count(number, fields is None and len(leaving) < len(arrived))
                continue
            packet = b"\x45" + msgpack.encode(fields)
            message = self.connection.read(hello.sender, "binary", packet, hello.time)
            if isinstance(message, Message) and message.name not in UNNUMBERED:
                self.connection.review(message)
                self.mend(message)

    def _heartbeat(self, message: Message) -> None:
        ledger = self._session.ledgers[OTHER_SIDE[message.sender]]
        received = message.view.get("last_id")
        if ledger.is_shifted and type(received) is int and not message.changes:
            message.set(("last_id",), ledger.incoming(received))

    def _migrate(self, message: Message) -> None:
        if message.sender == "server":
            message.fields = self._redirected(message.view)

    def _redirected(self, fields: Fields) -> Fields:
        """A `migrate` that leads back to the proxy, which remembers where it really led."""
        listen, server = self.connection.listen, self.connection.server
        endpoint = value_at(fields, _ENDPOINT)
        if fields.get("command") != "migrate" or type(endpoint) is not str:
            return fields
        upstream = _websocket_address(endpoint)
        if (is_path := endpoint.startswith("/")) and server:
            upstream = dataclasses.replace(server, target=endpoint)
        if not upstream or not re.fullmatch("[!-~]*", upstream.target):
            self._say_once("a migrate names no ws:// or wss:// address, and is forwarded as it is")
            return fields
        self.moved_to = upstream
        if not listen:
            return fields
        origin = "" if is_path else f"{listen.scheme or 'ws'}://{listen.authority}"
        path = self._sessions.path_for(self._session, upstream)
        redirected: Fields = replaced(fields, _ENDPOINT, origin + path)
        return redirected


_SPECIAL = {
    "new": RibbonCodec._new,
    "resume": RibbonCodec._resume,
    "hello": RibbonCodec._hello,
    "ping": RibbonCodec._heartbeat,
    "pong": RibbonCodec._heartbeat,
    "migrate": RibbonCodec._migrate,
}


def _head(message: Message, data: bytes) -> Head:
    return head_of_text(data) if message.kind == "text" else head_of(data)


def _set_id(message: Message, number: int) -> None:
    if "id" in message.view:
        message.set(("id",), number)
    elif not message.error:
        message.fields = {"id": number} | message.view
    elif message.data.startswith(b"\xae") and is_u32(number):
        message.data = b"\xae" + number.to_bytes(4) + message.data[5:]
    message.settle(NAME)


def _websocket_address(url: str) -> Address | None:
    try:
        address = Address.parse(url)
    except UsageError:
        return None
    return address if address.scheme in ("ws", "wss") else None
