"""The player: it walks a recording, sends one side's part, and waits for the other's."""

import math
from collections.abc import Iterable, Sequence

import trio

from ..grammar import HttpHead
from ..grammar.engineio import is_session_request
from ..pipeline.connection import Connection
from ..pipeline.leads import Lead
from ..pipeline.message import Event, Item, Message
from ..pipeline.pipeline import Pipeline, sole_exception
from ..selectors.matching import Selector
from ..transports import Packet, Peer
from .comparator import Comparator
from .connector import Connector
from .engineio.carrier import Carrier
from .engineio.client import EngineIoClient
from .expectations import SWITCH_KINDS
from .handshake import fresh_request, relocated
from .link import Link
from .migration import Migrations
from .outcome import Difference, Outcome, Watcher
from .pace import Clock, Pace

# How far the player reads ahead in the recording, in either side's messages.
_AHEAD = 128
_AHEAD_BYTES = 1 << 18
_NOT_PLAYED = frozenset({"error", "gap", "waiting"})
_SENT_APART = frozenset({"eof", "reset", "request", "response", *SWITCH_KINDS})

_Played = Link | EngineIoClient
"""What a recorded connection is played on."""


class Player:
    """Plays a recording once, through `pipeline`, on connections from `connector`.

    With `ignore`, even an empty one, answers are compared field by field. `watch` is shown the live
    conversation as it happens. `patience` is for the first client.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        connector: Connector,
        pace: Pace,
        outcome: Outcome,
        *,
        patience: float,
        ignore: Sequence[Selector] | None,
        watch: Watcher,
    ) -> None:
        self.outcome = outcome
        self._pipeline, self._connector = pipeline, connector
        self._pace, self._patience = pace, patience
        self._ignore, self._watch = ignore, watch
        self._side = connector.side
        is_stream = any(network.transport == "tcp" for network in connector.networks)
        self._clock = Clock(pace, parts_bursts=is_stream and connector.side == "client")
        self._links: dict[int, _Played | None] = {}
        """By recorded number. None if the connection could not be made."""
        self._unmet: dict[int, Item] = {}
        """Recorded connections that have said nothing yet, each with its first item."""
        self._owing: dict[_Played, None] = {}
        self._answered: dict[_Played, None] = {}
        self._askers: set[_Played] = set()
        """Those that have sent since the latest answers, or before them if none has yet."""
        self._outgoing: list[Packet] = []
        self._outgoing_link: _Played | None = None
        self._has_sent = False
        self._handshake = pace.handshake
        self._batch: Message | None = None
        self._ahead = self._ahead_bytes = 0
        self._migrations = Migrations()
        self._earlier_lead = pipeline.leads.latest
        """The last one from before this play."""
        self._lead_at_last_guess = self._earlier_lead

    async def play(self, items: Iterable[Item]) -> Outcome:
        try:
            async with trio.open_nursery() as self._nursery:
                await self._walk(items)
        except BaseExceptionGroup as group:
            raise sole_exception(group) from None
        return self.outcome

    async def _walk(self, items: Iterable[Item]) -> None:
        for item in items:
            await self._take(item)
            if self.outcome.refusal and not self.outcome.connected:
                break
        await self._settle()
        if self._pace.stay:
            await trio.sleep(self._pace.stay)
        for link in filter(None, self._links.values()):
            link.part(self._nursery)

    async def _take(self, item: Item) -> None:
        number, kind = item.connection.id, item.kind
        if kind == "close":
            return await self._close(number)
        if item.undelivered or kind in _NOT_PLAYED:
            return None
        if kind == "starttls" and item.connection.transport == "websocket":
            return None  # it came before the first request, so a wss:// address does the same
        if number not in self._links:
            await self._open(item)
            if kind == "request" and self._side == "client":  # it is sent as the connection opens
                return None
        if item.sender is None or kind == "pong":
            return None
        link = self._links[number]
        if link is None:
            self.outcome.unsent += item.sender == self._side and isinstance(item, Message)
        elif item.sender == self._side:
            await self._say(link, item)
        else:
            self._expect(link, item)
        self._ahead += 1
        self._ahead_bytes += len(item.data)
        if self._ahead >= _AHEAD or self._ahead_bytes >= _AHEAD_BYTES:
            await self._settle()
            self._clock.caught_up(item.time)
            await trio.lowlevel.checkpoint()
        return None

    def _expect(self, link: _Played, item: Item) -> None:
        wait = self._clock.wait_for(item.time)
        # What is sent on several connections at once reaches the peer in no certain order.
        keeps_order = not self._pace.any_order and link.connection.transport != "udp"
        in_order = keeps_order and len(self._askers) < 2
        for part in (item.parts or (item,)) if isinstance(item, Message) else (item,):
            if not (isinstance(part, Message) and part.injected):  # the peer never sent that
                link.expect(part, wait, in_order)
        self._owing[link] = self._answered[link] = None

    async def _say(self, link: _Played, item: Item) -> None:
        if isinstance(item, Message):
            if item.batch is not None:
                if item.batch is self._batch:
                    return
                item = self._batch = item.batch
            if item.dropped and item.kind != "content":  # a head needs some body
                return
            if item.changes and self._connector.following:
                self._connector.following.spare_if_fuzzed(item)
        await self._wait_for_turn(item.time, link)
        if link is not self._outgoing_link or item.kind in _SENT_APART:
            await self._flush()
        if item.kind in _SENT_APART:
            await link.send_tail()
        if item.kind == "eof":
            link.half_close()
        elif item.kind == "reset":
            await link.reset()
        elif item.kind in SWITCH_KINDS:
            await link.switch(item)
        elif item.kind == "request":
            await link.send([("request", fresh_request(item.data, link.connection.server))])
        else:
            self._outgoing_link = link
            self._outgoing.append((item.kind, _as_played(item, link.connection)))

    async def _wait_for_turn(self, time: float, link: _Played | None) -> None:
        follows_send, self._has_sent = self._has_sent and not self._answered, link is not None
        if self._answered:
            await self._settle()
            for each in self._answered:
                each.next_round()
            self._answered.clear()
            self._askers.clear()
        if link and len(self._askers) < 2:
            self._askers.add(link)
        pause = self._clock.pause_before(time, follows_send=follows_send)
        if pause and not self._connector.peer_is_gone:
            await self._flush()
            await (link.pause(pause) if link else trio.sleep(pause))

    async def _flush(self) -> None:
        if self._outgoing and self._outgoing_link:
            packets, self._outgoing = self._outgoing, []
            await self._outgoing_link.send(packets)
            if self._pipeline.observers.needs_attention:
                await self._pipeline.observers.catch_up()

    async def _settle(self) -> None:
        """Send all that is due, and wait for every answer that the recording has had so far."""
        await self._flush()
        self._ahead = self._ahead_bytes = 0
        if self._owing:
            if self._outgoing_link:
                await self._outgoing_link.drain()
            since = trio.current_time()
            for link in self._owing:
                await link.wait_for_answers(since)
            self._owing.clear()

    async def _close(self, number: int) -> None:
        self._unmet.pop(number, None)
        if link := self._links.pop(number, None):
            await self._settle()
            self._migrations.note(number, link.connection)
            self._answered.pop(link, None)
            link.part(self._nursery)

    async def _open(self, item: Item) -> None:
        """Make the live connection for the first item of a recorded one.

        A recorded connection that never speaks, such as a port probe, takes no client.
        """
        number = item.connection.id
        self._unmet.setdefault(number, item)
        if self._side == "client":
            if item.sender or self._connector.transport_for(item.connection) != "websocket":
                del self._unmet[number]
                await self._wait_for_turn(item.time, None)
                await self._flush()
                await self._dial(item)
        elif item.sender:
            await self._settle()
            # Clients come to one port in the recorded order.
            port = self._port_of(item.connection)
            for first in list(self._unmet.values()):
                if number in self._unmet and self._port_of(first.connection) == port:
                    del self._unmet[first.connection.id]
                    await self._accept(first.connection, self._clock.wait_for(first.time))

    def _port_of(self, recorded: Connection) -> object:
        pairing = self._connector.pairing
        return pairing.place_of(recorded), pairing.is_led(recorded) and recorded.server

    async def _live_lead(self, recorded: Connection) -> Lead | None:
        """What the live server said in place of what led to `recorded`. Raises LookupError."""
        lead = recorded.route.lead
        if lead is None or not self._connector.pairing.is_led(recorded):
            return None
        if parent := self._links.get(lead.conn):
            if self._side == "client":
                await parent.wait_for_lead(lead.nth)
            self._migrations.note(lead.conn, parent.connection)
        if live := self._migrations.live_lead(lead):
            return live
        latest = self._pipeline.leads.latest
        if lead.conn not in self._links and latest != self._earlier_lead:
            return latest  # a fuzzer may play the conversation that led here under another number
        raise LookupError(f"the server named no address for it on connection {lead.conn}")

    async def _dial(self, item: Item) -> None:
        number, request = item.connection.id, None
        try:
            lead = await self._live_lead(item.connection)
            if isinstance(item, Event) and item.kind == "request":
                lead = lead or self._guess_lead(item)
                request = self._migrations.fit(item, is_led=bool(lead))
                if self._pipeline.protocol.is_engine_io and _opens_session(HttpHead.of(request)):
                    return await self._open_session(item.connection, lead, HttpHead.of(request))
            with trio.fail_after(self._handshake if self.outcome.connected else math.inf):
                connection, server = await self._connector.dial(item.connection, lead)
        except trio.TooSlowError:
            self._handshake = 0  # nor will it take the next
            return self._do_without(number, LookupError("the server did not take it in time"))
        except (OSError, LookupError) as error:
            return self._do_without(number, error)
        connection.report("open", f"midwire -> {connection.server}")
        link = await self._connect(number, connection, server)
        if connection.transport == "websocket":
            await link.send([("request", fresh_request(request, connection.server))])
        return None

    async def _open_session(
        self, recorded: Connection, lead: Lead | None, request: HttpHead
    ) -> None:
        """Raises OSError."""
        number, outcome, pace = recorded.id, self.outcome, self._pace

        async def dial(watch: Watcher) -> Link:
            connection, server = await self._connector.dial(recorded, lead)
            connection.report("open", f"midwire -> {connection.server}")
            unchecked, group = Comparator(connection, number, outcome, None), self._connector.group
            link = Link(group, connection, "client", server, pace, unchecked, outcome, watch)
            await link.start(self._nursery)
            return link

        carrier = Carrier(request, dial, pace, outcome, self._watch, self._nursery)
        first = await carrier.connect()
        self._links[number] = EngineIoClient(carrier, first, number, pace, outcome, self._ignore)
        await carrier.open()
        self._count_connection()

    def _guess_lead(self, request: Event) -> Lead | None:
        if self._pipeline.leads.latest != self._lead_at_last_guess:
            self._lead_at_last_guess = self._pipeline.leads.latest
            for number, link in self._links.items():
                if link:
                    self._migrations.note(number, link.connection)
        return self._migrations.guess_lead(request)

    async def _accept(self, recorded: Connection, wait: float) -> None:
        number = recorded.id
        patience = wait + self._pace.timeout if self.outcome.connected else self._patience
        try:
            lead = await self._live_lead(recorded)
            connection, client = await self._connector.accept(recorded, lead, patience)
        except (OSError, LookupError) as error:
            return self._do_without(number, error)
        await self._connect(number, connection, client)
        return None

    async def _connect(self, number: int, connection: Connection, peer: Peer) -> Link:
        outcome = self.outcome
        self._count_connection()
        comparator = Comparator(connection, number, outcome, self._ignore, self._pace.ignored_paths)
        group, side, pace = self._connector.group, self._side, self._pace
        link = Link(group, connection, side, peer, pace, comparator, outcome, self._watch)
        self._links[number] = link
        await link.start(self._nursery)
        return link

    def _count_connection(self) -> None:
        if not self.outcome.connected:
            self._clock.restart()
        self.outcome.connected += 1

    def _do_without(self, number: int, error: OSError | LookupError) -> None:
        self._links[number] = None
        if isinstance(error, OSError):
            self.outcome.refusal = self.outcome.refusal or str(error)
        if self.outcome.connected:
            self.outcome.note(Difference("missing", number, "(open)", str(error)))


def _opens_session(request: HttpHead) -> bool:
    return is_session_request(request) and request.names_websocket and "sid" not in request.query


def _as_played(item: Item, live: Connection) -> bytes:
    if isinstance(item, Event):
        return relocated(item, live) if item.kind == "response" else item.data
    return b"" if item.dropped else item.data
