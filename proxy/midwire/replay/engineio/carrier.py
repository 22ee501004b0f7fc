"""Carrying one live session's packets, on a `Link` for each of its connections.

It begins as the recorded one did, and moves to a WebSocket where that did. Until then one POST
and one poll at most are under way: a server ends a session in which two overlap.
"""

import enum
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

import trio

from ...grammar import HttpHead, engineio
from ...grammar.http_bodies import JsonBody
from ...pipeline.connection import Connection
from ...pipeline.message import Item, Message
from ...transports import Packet
from ..cookies import with_cookies_from
from ..handshake import fresh_request
from ..link import Link
from ..outcome import Outcome, Watcher
from ..pace import Pace
from ..renewals import in_place_of, is_marked
from ..waiting import Changes

_OWN_PING = b"midwire"

Dialer = Callable[[Watcher], Awaitable[Link]]
"""Makes another connection to the session's server, shown to the watcher. Raises OSError."""


class _SessionStage(enum.Enum):
    POLLING = enum.auto()
    UPGRADING = enum.auto()
    ON_SOCKET = enum.auto()


@dataclass(eq=False)
class _Channel:
    """The connection for polls, for posts or for the socket."""

    link: Link | None = None
    is_busy: bool = False
    """Whether its request is unanswered."""
    is_spent: bool = False
    """Whether it takes no more requests."""


class Carrier:
    on_packet: Callable[[Message], None]
    """Is given each of the server's packets, but for heartbeats and probes."""
    on_response: Callable[[HttpHead], None]
    wants_poll: Callable[[], bool]

    def __init__(
        self,
        request: HttpHead,
        dial: Dialer,
        pace: Pace,
        outcome: Outcome,
        watch: Watcher,
        nursery: trio.Nursery,
    ) -> None:
        self.ending = ""
        """Why nothing more can be sent, once that is so."""
        self.unsent = 0
        self.changes = Changes()
        self._request, self._dial, self._watch = request, dial, watch
        self._pace, self._outcome, self._nursery = pace, outcome, nursery
        self._polls, self._posts, self._socket = _Channel(), _Channel(), _Channel()
        is_direct = request.query["transport"] == "websocket"
        self._stage = _SessionStage.ON_SOCKET if is_direct else _SessionStage.POLLING
        self._first = self._socket if is_direct else self._polls
        self._session_id = ""
        self._is_probe_answered = self._has_parted = self._is_closing = False
        self._pongs_due = 0
        self._sending = trio.StrictFIFOLock()

    @property
    def socket(self) -> Link | None:
        """Once the session has moved to it."""
        return self._socket.link if self._stage is _SessionStage.ON_SOCKET else None

    async def connect(self) -> Connection:
        """Raises OSError."""
        return (await self._link_for(self._first)).connection

    async def open(self) -> None:
        await self._ask(self._first, [("request", self._head("GET", self._first))])
        if self._first is self._polls:
            self._nursery.start_soon(self._keep_polling)

    # Receiving

    def _hear(self, channel: _Channel, items: Sequence[Item]) -> None:
        for item in items:
            if item.undelivered or (
                channel.link and item.connection is not channel.link.connection
            ):
                continue
            if item.kind in ("eof", "reset", "close-frame") and item.sender != "client":
                self._note_departure(channel)
            elif item.sender != "server":
                continue
            elif item.kind == "pong" and item.data == _OWN_PING:
                self._pongs_due -= 1
            elif item.kind == "response":
                self._note_response(channel, HttpHead.of(item.data))
            elif isinstance(item, Message) and not isinstance(item.type, JsonBody):
                channel.is_busy = False
                self._note_packet(item)
        self.changes.announce()

    def _note_response(self, channel: _Channel, response: HttpHead) -> None:
        if response.is_interim:
            return
        self._request = with_cookies_from(response, self._request)
        self.on_response(response)
        is_last = response.version == "HTTP/1.0" or "close" in response.tokens("connection")
        channel.is_spent = is_last
        if response.status != (101 if channel is self._socket else 200):
            self.end(f"the server answered {response.status}")
        if channel is not self._polls or self.ending:  # a poll's answer is in its body
            channel.is_busy = False

    def _note_departure(self, channel: _Channel) -> None:
        if channel.is_busy or channel is self._socket:
            self.end("the server closed the connection")
        channel.is_busy, channel.is_spent = False, True

    def _note_packet(self, packet: Message) -> None:
        data = b"" if packet.kind == "binary" else packet.original
        if packet.injected or data == engineio.NOOP:
            return
        if data == engineio.PING:
            if not self._has_parted:
                self._nursery.start_soon(self._send_own, engineio.PONG)
        elif data == engineio.PROBE_ANSWER:
            self._is_probe_answered = True
        else:
            self._session_id = self._session_id or engineio.session_id_in(data)
            self.on_packet(packet)
            if data == engineio.CLOSE:
                self.end("the server ended the session")

    # Sending

    async def send(self, recorded: list[Packet]) -> None:
        """What was recorded at one moment shares a POST, as it did then."""
        async with self._sending:
            body: list[bytes] = []
            for kind, data in recorded:
                self._is_closing |= kind == "close-frame"
                if self.socket:
                    await self.socket.send([(kind, data)])
                    if kind == "text" and not (self._pace.spacing or self.ending):
                        await self._wait_until_read(self.socket)
                elif (kind, data) == ("text", engineio.UPGRADE):
                    await self._post_all(body)
                    body.clear()
                    await self._upgrade()
                elif kind == "binary":
                    body.append(in_place_of(data, engineio.as_text(data)))
                elif kind == "text":
                    body.append(data)
            await self._post_all(body)

    async def _wait_until_read(self, socket: Link) -> None:
        """npm's server drops the events of a read if a later packet in it ends the session."""
        self._pongs_due += 1
        await socket.send([("ping", _OWN_PING)])
        await socket.drain()
        deadline = trio.current_time() + self._pace.timeout
        await self.changes.wait_until(lambda: self.ending or self._pongs_due <= 0, deadline)

    async def _post_all(self, body: list[bytes]) -> None:
        # With no spacing, as in a campaign and its findings, nothing tells what belongs together.
        may_share = self._pace.spacing and not any(map(is_marked, body))
        size = engineio.MOST_PACKETS_IN_A_BODY if may_share else 1
        for start in range(0, len(body), size):
            await self._post(body[start : start + size])

    async def _send_own(self, packet: bytes) -> None:
        async with self._sending:
            if self.ending or self._has_parted or self._is_closing:
                return
            if self.socket:
                await self.socket.send([("text", packet)])
            else:
                await self._post([packet])

    async def _post(self, body: list[bytes]) -> None:
        if not await self._wait_until(lambda: self._session_id, "open a session"):
            self.unsent += len(body)
            self._outcome.unsent += len(body)
            return
        content = engineio.SEPARATOR.join(body) if len(body) > 1 else body[0]
        # The writer takes a length of 0 for no body at all, and puts in the true one.
        length = str(len(content) or 1)
        head = self._head("POST", self._posts).with_header("Content-Length", length)
        await self._ask(self._posts, [("request", head), ("content", content)])
        if self._posts.link:
            await self._posts.link.drain()
        await self._wait_until(lambda: not self._posts.is_busy, "answer a POST")
        if engineio.CLOSE in body:
            self.end("the client ended the session")

    async def _keep_polling(self) -> None:
        while self._stage is _SessionStage.POLLING and not self.ending:
            if self.wants_poll() and self._session_id and not self._polls.is_busy:
                await self._ask(self._polls, [("request", self._head("GET", self._polls))])
            else:
                await self.changes.wait()

    async def _upgrade(self) -> None:
        socket = self._socket
        if not await self._wait_until(lambda: self._session_id, "open a session"):
            return
        self._stage = _SessionStage.UPGRADING
        await self._ask(socket, [("request", self._head("GET", socket))])
        if socket.link and await self._wait_until(lambda: not socket.is_busy, "take the upgrade"):
            await socket.link.send([("text", engineio.PROBE)])
            await socket.link.drain()
            if await self._wait_until(self._may_leave_polling, "answer the probe"):
                self._stage = _SessionStage.ON_SOCKET
                await socket.link.send([("text", engineio.UPGRADE)])

    def _may_leave_polling(self) -> bool:
        return self._is_probe_answered and not self._polls.is_busy

    async def _ask(self, channel: _Channel, request: list[Packet]) -> None:
        channel.is_busy = True
        try:
            link = await self._link_for(channel)
        except OSError as error:
            self._outcome.refusal = self._outcome.refusal or str(error)
            self.end(str(error))
        else:
            await link.send(request)

    async def _link_for(self, channel: _Channel) -> Link:
        if channel.link and (channel.is_spent or channel.link.connection.ending):
            channel.link.part(self._nursery)
            channel.link = None
        if channel.link is None:

            def hear(items: Sequence[Item]) -> None:
                self._watch([item for item in items if not _is_housekeeping(item)])
                if channel.link:
                    self._hear(channel, items)

            channel.link, channel.is_spent = await self._dial(hear), False
            channel.link.housekeeping = (engineio.PONG,)
            if self._has_parted:
                channel.link.part(self._nursery)
        return channel.link

    def _head(self, method: str, channel: _Channel) -> HttpHead:
        """Every request is the first one again, so it has the client's own query and headers."""
        head, target = self._request, self._request.target
        if self._session_id:
            target += f"&sid={self._session_id}"
        if channel is not self._socket:
            head = head.without("upgrade")
        elif self._stage is _SessionStage.UPGRADING:
            target = target.replace("transport=polling", "transport=websocket")
            head = head.with_header("Connection", "Upgrade")
            head = head.with_header("Sec-WebSocket-Version", "13")
        if method == "POST":
            head = engineio.as_post(head)
            head = head.with_header("Content-Type", "text/plain;charset=UTF-8")
        return HttpHead.of(fresh_request(head.with_target(target), None))

    # Ending

    def half_close(self) -> None:
        if self.socket:
            self.socket.half_close()
        else:
            self._nursery.start_soon(self._send_own, engineio.CLOSE)

    async def reset(self) -> None:
        self.end("the client reset it")
        for link in self._links():
            await link.reset()

    async def leave(self) -> None:
        if self._stage is _SessionStage.POLLING and self._session_id:
            await self._send_own(engineio.CLOSE)  # or the server would keep it until it times out
        self._has_parted = True
        for link in self._links():
            link.part(self._nursery)
        await self.changes.wait_until(lambda: self.ending, trio.current_time() + self._pace.linger)

    def _links(self) -> list[Link]:
        return [each.link for each in (self._polls, self._posts, self._socket) if each.link]

    def end(self, reason: str) -> None:
        self.ending = self.ending or reason
        self.changes.announce()

    async def _wait_until(self, condition: Callable[[], object], duty: str) -> bool:
        """False if the session ends first, as it does if the server fails in its `duty`."""
        deadline = trio.current_time() + self._pace.timeout
        if not await self.changes.wait_until(lambda: self.ending or condition(), deadline):
            self._outcome.timeouts += 1
            self.end(f"the server did not {duty}")
        return not self.ending


def _is_housekeeping(item: Item) -> bool:
    """Such a packet is neither a question nor an answer, to those who judge the server."""
    if item.kind in ("ping", "pong"):
        return item.data == _OWN_PING
    if not isinstance(item, Message) or item.kind == "binary":
        return False
    if item.sender == "client":
        return item.data in (engineio.PONG, engineio.PROBE, engineio.CLOSE)
    return item.data in engineio.SERVER_HOUSEKEEPING
