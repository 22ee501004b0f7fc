"""Joining the connections of each recorded session into one that looks like a WebSocket's.

It has the session's first request, then its packets as frames, and the `upgrade` packet where the
session left polling. Polls, probes, heartbeats and the responses that set no cookie are left out.
All other traffic stays as it is.
"""

import copy
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...grammar import HttpHead, engineio
from ...grammar.http_bodies import JsonBody
from ...pipeline.connection import Connection
from ...pipeline.message import Event, Item, Message

_FIRST_SPARE_NUMBER = 200_000
_MOST_SESSIONS = 1 << 16
_ENDINGS = ("close-frame", "eof", "reset", "close")


@dataclass(eq=False)
class _RecordedSession:
    connection: Connection
    socket: int | None = None
    """The number of the recorded WebSocket that it has moved to."""
    pings: int = 0
    """The heartbeats that its client has not answered yet."""


class SessionJoiner:
    def __init__(self) -> None:
        self._by_id: dict[str, _RecordedSession] = {}
        self._serving: dict[int, _RecordedSession] = {}
        """For each recorded connection, the session of its latest request."""
        self._plain: dict[int, Connection] = {}
        """For each recorded connection, the one that its other traffic is played on."""
        self._lent: set[int] = set()
        """The recorded connections whose number a session has taken."""
        self._spare_numbers = itertools.count(_FIRST_SPARE_NUMBER)

    def join(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            number = item.connection.id
            if item.kind == "request":
                yield from self._route(item)
            if session := self._serving.get(number):
                yield from self._of_session(session, item)
            elif item.sender and (item.kind not in _ENDINGS or number not in self._lent):
                yield _moved(item, self._plain_connection(item.connection))
            elif item.kind == "open":
                yield item
            if item.kind == "close":
                yield from self._close(item)

    def _route(self, item: Item) -> Iterator[Item]:
        request, number = HttpHead.of(item.data), item.connection.id
        self._serving.pop(number, None)
        if item.undelivered or not engineio.is_session_request(request):
            return
        if "sid" in request.query:
            if session := self._by_id.get(request.query["sid"]):
                self._serving[number] = session
        elif request.method == "GET":
            session = self._serving[number] = _RecordedSession(self._numbered(item.connection))
            if request.query["transport"] == "websocket":
                session.socket = number
            if session.connection.id == number:
                self._lent.add(number)
            if not request.names_websocket:
                request = request.with_header("Upgrade", "websocket")
            yield Event("request", session.connection, item.time, "client", data=request)

    def _of_session(self, session: _RecordedSession, item: Item) -> Iterator[Item]:
        if isinstance(item, Message) and not isinstance(item.type, JsonBody):
            for part in item.parts or (item,):
                if not self._is_housekeeping(session, part):
                    yield _as_frame(part, session.connection)
        elif _sets_cookie(item) or (item.kind in _ENDINGS and session.socket == item.connection.id):
            yield _moved(item, session.connection)

    def _is_housekeeping(self, session: _RecordedSession, packet: Message) -> bool:
        """Also takes note of what `packet` does to its session."""
        data = packet.original
        if packet.kind == "binary":
            return False
        if packet.sender == "server":
            if session_id := engineio.session_id_in(data):
                self._by_id[session_id] = session
                if len(self._by_id) > _MOST_SESSIONS:
                    del self._by_id[next(iter(self._by_id))]
            session.pings += data == engineio.PING
            return data in engineio.SERVER_HOUSEKEEPING
        if data == engineio.PONG and session.pings:
            session.pings -= 1
            return True
        if data == engineio.UPGRADE and packet.kind == "content":
            return True  # it stood in for packets that were dropped
        if data == engineio.UPGRADE and session.socket is None:
            session.socket = packet.connection.id
        return data == engineio.PROBE and packet.kind == "text" and session.socket is None

    def _plain_connection(self, recorded: Connection) -> Connection:
        if recorded.id not in self._plain:
            self._plain[recorded.id] = self._numbered(recorded)
        return self._plain[recorded.id]

    def _numbered(self, recorded: Connection) -> Connection:
        """One connection may have carried a page and several sessions. The first has its number."""
        if recorded.id not in self._plain and recorded.id not in self._lent:
            return recorded
        twin = copy.copy(recorded)
        twin.id = next(self._spare_numbers)
        return twin

    def _close(self, item: Item) -> Iterator[Item]:
        number = item.connection.id
        self._serving.pop(number, None)
        if number in self._plain or number not in self._lent:
            yield _moved(item, self._plain.pop(number, item.connection))
        self._lent.discard(number)


def _sets_cookie(item: Item) -> bool:
    return item.kind == "response" and bool(HttpHead.of(item.data).values("set-cookie"))


def _moved(item: Item, connection: Connection) -> Item:
    if item.connection is connection:
        return item
    twin = copy.copy(item)
    twin.connection = connection
    return twin


def _as_frame(packet: Message, connection: Connection) -> Message:
    frame = copy.copy(packet)
    frame.connection, frame.batch = connection, None
    if frame.kind == "content":
        frame.kind = "text"
    return frame
