"""A link with no plugins, no tasks and no comparing, for the thousands of cases in a campaign.

It writes bytes as they are given, and knows answers by name alone. It serves plain TCP to a server
that closes a connection once it has read all of it.
"""

from collections.abc import Sequence
from time import monotonic

import trio

from ..grammar import Packet
from ..pipeline.connection import Connection
from ..pipeline.message import Item, Message
from ..transports import Peer
from .outcome import Outcome, Watcher
from .pace import Pace

# A server on this machine usually answers sooner than Trio could switch tasks and back. A time-out
# that is shorter than this makes the kernel set a timer, which costs as much again.
_MOMENT = 0.01
_READ_BYTES = 1 << 16

LAST_WORDS = "last words"
"""The kind of a packet that nothing follows but the end of the stream."""


class BareLink:
    _owes_end = _peer_has_left = _has_more = False
    _ended: float | None = None
    """When the client's stream did."""

    def __init__(
        self, connection: Connection, leg: Peer, pace: Pace, outcome: Outcome, watch: Watcher
    ) -> None:
        """`watch` is shown all the answers at the end."""
        self.connection = connection
        self._stream, self._framer = leg.stream, leg.framer
        self._pace, self._outcome, self._watch = pace, outcome, watch
        self._heard: list[Item] = []
        self._owed: list[str] = []
        self._unclaimed: list[str] = []

    def expect(self, item: Item, wait: float, in_order: bool) -> None:
        if isinstance(item, Message):
            self._owed.append(item.name)
        else:
            self._owes_end = True

    async def wait_for_answers(self, since: float) -> None:
        deadline, unclaimed = monotonic() + self._pace.timeout, self._unclaimed
        for name in self._owed:
            while name not in unclaimed and await self._read(deadline):
                pass
            if name in unclaimed:
                unclaimed.remove(name)
            else:
                self._outcome.missing += 1
        self._owed.clear()
        if self._owes_end:
            await self.wait_for_end()

    async def wait_for_end(self) -> None:
        while self._ended and await self._read(self._ended + self._pace.linger):
            pass

    def next_round(self) -> None:
        pass

    async def send(self, packets: Sequence[Packet]) -> None:
        if self._ended:
            return
        stream = self._stream
        for kind, data in packets:
            if kind == LAST_WORDS:
                stream.cork()
            stream.write(data)
        if stream.backlog:
            with trio.move_on_after(self._pace.timeout):
                await stream.drain()
            if stream.backlog:
                await self.reset()

    async def drain(self) -> None:
        pass

    async def pause(self, seconds: float) -> None:
        await trio.sleep(seconds)

    def half_close(self) -> None:
        if not self._ended:
            self._ended = monotonic()
            self._stream.send_eof()

    part = half_close

    async def reset(self) -> None:
        self._ended, self._peer_has_left = monotonic(), True
        self._stream.close(reset=True)

    def close(self) -> None:
        self._stream.close()
        self._watch(self._heard)

    async def _read(self, deadline: float) -> bool:
        """Take what the server sends next. False once it has left, or the time is up."""
        if self._peer_has_left or (left := deadline - monotonic()) < 0:
            return False
        stream = self._stream
        if not stream.block(_MOMENT, until_end=bool(self._ended) and not self._has_more):
            with trio.move_on_after(left):
                await stream.wait()
        try:
            data = stream.read(_READ_BYTES) or b""
        except (EOFError, OSError):
            self._peer_has_left = True
            return False
        self._has_more = len(data) == _READ_BYTES
        for kind, packet in self._framer.feed(data):
            self._heard.append(answer := self.connection.read("server", kind, packet, 0))
            assert isinstance(answer, Message)
            for part in answer.parts or (answer,):
                self._unclaimed.append(part.name)
        if self._framer.failure:
            await self.reset()
        return True
