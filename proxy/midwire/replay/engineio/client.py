"""One live session, which to the player is a `Link`. Its `Carrier` has the real ones."""

from collections.abc import Sequence

import trio

from ...grammar import HttpHead
from ...pipeline.connection import Connection
from ...pipeline.message import Item, Message
from ...selectors.matching import Selector
from ...transports import Packet
from ..answers import MessageAnswers
from ..cookies import Cookies
from ..outcome import Outcome
from ..pace import Pace
from ..renewals import Renewals
from ..waiting import wait_while_owed
from .carrier import Carrier
from .ids import IdPairing, SessionComparator


class EngineIoClient:
    def __init__(
        self,
        carrier: Carrier,
        connection: Connection,
        number: int,
        pace: Pace,
        outcome: Outcome,
        ignore: Sequence[Selector] | None,
    ) -> None:
        """`connection` is the carrier's first. The last four are the player's."""
        self.connection = connection
        self._carrier, self._pace, self._outcome = carrier, pace, outcome
        self._comparator = SessionComparator(connection, number, outcome, ignore)
        self._answers = MessageAnswers(self._comparator)
        self._ids = IdPairing(Renewals.of(connection))
        self._cookies = Cookies.of(connection)
        self._recorded_cookies = self._live_cookies = HttpHead(b"")
        """The latest responses that set any."""
        # A server takes up to 100 ms to end a poll for the upgrade, which would slow a campaign.
        self._polls_ahead = ignore is not None or pace.speed is not None
        self._is_waiting = False
        carrier.on_packet, carrier.on_response = self._hear, self._hear_response
        carrier.wants_poll = self._wants_poll

    def expect(self, item: Item, wait: float, in_order: bool) -> None:
        if isinstance(item, Message):
            self._ids.note_recorded(item.original)
            self._answers.expect(item, wait, in_order)
        elif item.kind == "response":
            self._recorded_cookies = HttpHead.of(item.data)
            self._cookies.learn(self._recorded_cookies, self._live_cookies)
        elif self._carrier.socket:
            self._carrier.socket.expect(item, wait, in_order)

    async def wait_for_answers(self, since: float) -> None:
        """Wait for all that was expected, counting from `since` or from the latest progress."""
        carrier, outcome = self._carrier, self._outcome
        self._is_waiting = True
        carrier.changes.announce()
        lateness = await wait_while_owed(
            self._answers,
            outcome,
            carrier.changes,
            since=since,
            timeout=self._pace.timeout,
            may_answer=lambda: not carrier.ending,
        )
        self._is_waiting, missing = False, outcome.missing
        self._answers.give_up(lateness or carrier.ending)
        if outcome.missing > missing and not carrier.ending:
            outcome.count_timeout()
        if carrier.socket:
            await carrier.socket.wait_for_answers(since)

    def next_round(self) -> None:
        self._answers.next_round()

    async def send(self, packets: list[Packet]) -> None:
        await self._carrier.send(packets)

    async def send_tail(self) -> None:
        """Only a TCP stream has one."""

    async def switch(self, event: Item) -> None:
        """Only a TCP stream switches."""

    async def wait_for_lead(self, nth: int) -> None:
        """The answers that hold one have been waited for."""

    async def drain(self) -> None:
        if self._carrier.socket:
            await self._carrier.socket.drain()

    async def pause(self, seconds: float) -> None:
        carrier = self._carrier
        if carrier.socket:
            await carrier.socket.pause(seconds)
        else:
            await carrier.changes.wait_until(lambda: carrier.ending, trio.current_time() + seconds)

    def half_close(self) -> None:
        self._carrier.half_close()

    async def reset(self) -> None:
        await self._carrier.reset()

    def part(self, nursery: trio.Nursery) -> None:
        nursery.start_soon(self._leave)

    async def _leave(self) -> None:
        carrier = self._carrier
        await carrier.leave()
        self._answers.finish()
        if carrier.unsent:
            text = f"{carrier.unsent:,} not sent: {carrier.ending}"
            self._comparator.note("unsent", "(eof)", text)
        carrier.end("the recording ended")

    def _wants_poll(self) -> bool:
        return self._polls_ahead or (self._is_waiting and self._answers.owed > 0)

    def _hear(self, packet: Message) -> None:
        self._ids.note_live(packet.original)
        self._answers.arrive(packet)

    def _hear_response(self, response: HttpHead) -> None:
        if response.values("set-cookie"):
            self._live_cookies = response
            self._cookies.learn(self._recorded_cookies, response)
