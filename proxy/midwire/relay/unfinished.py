"""Bytes that are not yet a message: saying that they wait, and what became of them in the end."""

import contextlib
import math
import time

import trio

from ..errors import FramingError
from ..grammar import Side
from ..pipeline.connection import Connection
from ..pipeline.message import Item
from ..pipeline.packets import read_packet
from ..pipeline.tally import Tally
from ..transports import Peer
from ..transports.layers import SIGNALS

_STILL_ARRIVING_BYTES = 1024
"""A message that grows by this much within its layer's patience is large, not stuck."""
_MOST_WARNINGS = 10
_LAST_READS_BYTES = 1 << 20
_MOST_CUT = 5000  # at the end; what is left of a flood stays in one piece, and holds nobody up


class StallWatch:
    """Receives from a peer whose layers hold the start of a message.

    Silence alone would not do as the sign of a stall: behind a length that was misread, later
    messages keep trickling in, and complete nothing.
    """

    def __init__(self, connection: Connection, sender: Side, peer: Peer, tally: Tally) -> None:
        self._connection, self._sender, self._peer, self._tally = connection, sender, peer, tally
        self._has_warned = False
        self.restart()

    def restart(self) -> None:
        """What is buffered from now on belongs to another message."""
        self._deadline: float | None = None
        self._size = 0

    async def receive(self) -> bool:
        """As `Peer.receive`, but it returns True, once, if the message has stalled."""
        peer, top = self._peer, self._peer.layers.top
        has_grown = top.buffered >= self._size + _STILL_ARRIVING_BYTES
        if self._deadline is None or (has_grown and self._deadline < math.inf):
            self._deadline, self._size = trio.current_time() + top.patience, top.buffered
        with trio.move_on_at(self._deadline):
            await peer.receive()
            return False
        # The time may have passed while this process was stopped or busy.
        if peer.receive_nowait():
            return False
        if top.release():
            self.restart()
            return False
        self._deadline = math.inf
        return True

    def tell(self) -> None:
        """Every stall is an event. The first in each direction is a warning too, up to a point."""
        top = self._peer.layers.top
        size = "1 byte waits" if top.buffered == 1 else f"{top.buffered:,} bytes wait"
        text = f"{size} for {top.awaited()}"
        self._connection.report("waiting", text, self._sender)
        if not self._has_warned:
            self._has_warned = True
            self._tally.stalls += 1
            if self._tally.stalls == _MOST_WARNINGS:
                text += "; from now on, only the log tells of such waits"
            if self._tally.stalls <= _MOST_WARNINGS:
                self._connection.warn(f"from the {self._sender}, {text}")


def take_undelivered(connection: Connection, sender: Side, peer: Peer, reason: str) -> list[Item]:
    """All that `peer` has sent and nobody will handle: in its layers, and still in its socket."""
    items: list[Item] = []

    def add(kind: str, data: bytes) -> None:
        if kind not in ("error", "reply"):
            items.append(read_packet(connection, sender, kind, data, time.time()))
            items[-1].mark_undelivered(reason)

    room = _LAST_READS_BYTES
    with contextlib.suppress(FramingError, OSError, EOFError):
        while len(items) < _MOST_CUT:
            if packet := peer.layers.next_packet():
                if packet[0] in SIGNALS:
                    break
                add(*packet)
                continue
            size = peer.receive_nowait() if room > 0 else None
            if size is None:
                break
            room -= size
    for packet in peer.layers.top.finish():
        add(*packet)
    return items
