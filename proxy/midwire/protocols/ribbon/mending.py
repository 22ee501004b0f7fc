"""One socket: keeping the conversation valid, and on the proxy, whatever the plugins do."""

import dataclasses
import re
import time
import weakref
from collections.abc import Iterator
from functools import cached_property

from loguru import logger

from midwire import Address, Connection, Message, UsageError
from midwire.grammar import OTHER_SIDE, Mender, MsgPack

from .edits import EDITOR, replace_endpoint, set_id
from .naming import UNNUMBERED, number_of
from .renumbering import IdMap
from .resending import MAX_RESENT, Resending, TooManyEntries
from .sessions import Session, Sessions

_MAY_HIDE_A_MIGRATE = frozenset({"migrate", "hello", "batch", "Buffer", "unknown"})
_NOT_ORDINARY = UNNUMBERED | _MAY_HIDE_A_MIGRATE


class RibbonMender(Mender):
    carriers = ("hello",)

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._session = Session(connection.id)
        self._is_routed = False
        self._mended_hellos: weakref.WeakSet[Message] = weakref.WeakSet()

    @cached_property
    def _sessions(self) -> Sessions:
        return Sessions.of(self.connection.pipeline)

    def route(self, target: str) -> Address | None:
        path = target.partition("?")[0]
        if not path.startswith("/midwire/"):
            return None
        session = self._sessions.by_path.get(path)
        if not session:
            raise LookupError("the client asked for an endpoint that no server has named")
        pipeline = self.connection.pipeline
        is_gone = session.connection not in pipeline.connections
        if is_gone and time.time() > session.last_heard + pipeline.options.follow_timeout:
            raise LookupError("the client asked for an endpoint that has expired")
        self._session, self._is_routed = session, True
        return session.endpoints[path]

    def carried(self, message: Message) -> Iterator[Message]:
        """The new messages in a `hello`, which is mended once they have all met the handlers."""
        if type(message.view.get("packets")) is not list:
            return
        self._mended_hellos.add(message)
        resending = Resending(message, self._sessions, self._session, self.mend, self._redirect)
        try:
            packets = yield from resending.run()
        except TooManyEntries:
            message.remarks += ("its packets are not renumbered: too many",)
            self._warn(
                f"a hello holds more than {MAX_RESENT:,} packets, and is forwarded as it is: "
                "rules do not reach them, and a migrate among them leads past the proxy"
            )
            return
        message.set(("packets",), packets)
        message.force = True  # a fuzzer's value may be among them
        message.commit_edits(EDITOR)
        for outcome, count in resending.outcomes.items():
            message.remarks += (f"in its packets, {count:,} {outcome}",)

    def mend(self, message: Message) -> None:
        self._session.last_heard = message.time
        if message.name in _NOT_ORDINARY and not message.dropped:
            self._follow(message)
        ids = self._session.id_maps[message.sender]
        if message.injected:
            self._number_injected(message, ids)
        elif (number := number_of(message, message.original)) is not None:
            ids.count(number, message.dropped)
            if (message.changes or ids.is_shifted) and not message.dropped:
                self._renumber(message, ids, number)

    def _renumber(self, message: Message, ids: IdMap, number: int) -> None:
        if ids.was_dropped(number):
            message.drop()  # a repeat of one that the peer never got, and so has no id for
            return
        outgoing, is_edited = ids.outgoing(number), bool(message.changes)
        if outgoing != number and not _is_id_chosen(message, number):
            set_id(message, outgoing)
        if is_edited:
            self._sessions.altered.remember(ids, outgoing, _for_any_socket(message))

    def _number_injected(self, message: Message, ids: IdMap) -> None:
        is_blind = self._session.has_lost_count and not ids.highest
        if message.name in UNNUMBERED or message.name == "unknown" or message.error or is_blind:
            return
        number = ids.insert()
        set_id(message, number)
        self._sessions.altered.remember(ids, number, _for_any_socket(message))

    def _follow(self, message: Message) -> None:
        """Act on a message about the session itself."""
        self._redirect(message)
        match message.name:
            case _ if message.error:
                pass
            case "new" if self._is_routed:  # the client starts afresh at the last place it knew
                self._session, self._is_routed = Session(self.connection.id), False
            case "resume":
                self._resume(message)
            case "hello":
                self._hello(message)
            case "ping" | "pong":
                self._heartbeat(message)

    def _resume(self, message: Message) -> None:
        socket_id = message.view.get("socketid")
        if not self._is_routed and type(socket_id) is str:
            known = self._sessions.by_socket_id.get(socket_id)
            self._session = known or self._session
            self._session.has_lost_count = not known
        self._session.connection = self.connection.id

    def _hello(self, message: Message) -> None:
        socket_id = message.view.get("id")
        if message.sender == "server" and type(socket_id) is str:
            self._sessions.name(self._session, socket_id)
        if not message.injected and message not in self._mended_hellos:
            for _ in self.carried(message):  # no handlers were run, but the ids still count
                pass

    def _heartbeat(self, message: Message) -> None:
        ids = self._session.id_maps[OTHER_SIDE[message.sender]]
        received = message.view.get("last_id")
        if ids.is_shifted and type(received) is int and not (message.changes or message.assigned):
            message.set(("last_id",), ids.incoming(received))
            message.commit_edits(EDITOR)

    def _redirect(self, message: Message) -> None:
        """Make a `migrate` lead back to the proxy, or say that it does not."""
        if message.sender != "server" or message.name not in _MAY_HIDE_A_MIGRATE:
            return
        if any(change.by == "follow" for change in message.changes):
            return  # `--follow` has led it back already
        if message.name == "migrate" and replace_endpoint(message, self._endpoint_for):
            return
        if message.error and (b"migrate" in message.data or b"endpoint" in message.data):
            self._warn(
                "a migrate in a packet that does not decode is forwarded as it is; "
                "a client that follows it leaves the proxy"
            )

    def _endpoint_for(self, endpoint: str) -> str:
        """An endpoint on the proxy, which remembers where `endpoint` really led."""
        listen, server = self.connection.listen, self.connection.server
        is_path = endpoint.startswith("/")
        if is_path and server:
            upstream: Address | None = dataclasses.replace(server, target=endpoint)
        else:
            upstream = _websocket_address(endpoint)
        if not upstream or not re.fullmatch("[!-~]*", upstream.target):
            self._warn("a migrate names no ws:// or wss:// address, and is forwarded as it is")
            return endpoint
        self.connection.note_lead(upstream)
        if not listen:
            return endpoint
        origin = "" if is_path else f"{listen.scheme or 'ws'}://{listen.authority}"
        return origin + self._sessions.path_for(self._session, upstream)

    def _warn(self, text: str) -> None:
        """Once in a run."""
        shared = self.connection.pipeline.shared
        if text not in shared:
            shared[text] = True
            logger.warning("{}", text)


def _is_id_chosen(message: Message, arrived_as: int) -> bool:
    """An id that a rule or a plugin has set stands, however wrong."""
    if ("id",) in message.assigned:
        return True
    return bool(message.changes) and number_of(message, message.data) != arrived_as


def _for_any_socket(message: Message) -> bytes:
    """Its bytes, without msgpackr's records, whose definitions end with this socket."""
    if message.type.grammar.has_verbatim_text or message.error:
        return message.data
    return b"\x45" + MsgPack().encode(message.view, force=True)


def _websocket_address(url: str) -> Address | None:
    try:
        address = Address.parse(url)
    except UsageError:
        return None
    return address if address.scheme in ("ws", "wss") else None
