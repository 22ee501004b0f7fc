"""The player on bare links: a client's part, past the plugins."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

from ..grammar import Packet
from ..pipeline.connection import MESSAGE_KINDS, Connection
from ..pipeline.message import Event, Item
from ..transports import Peer
from .bare_link import LAST_WORDS, BareLink
from .outcome import Outcome
from .player import AnyLink, Player

_SORT, _DATA = attrgetter("connection", "sender", "kind"), attrgetter("data")


def _in_bursts(items: Iterable[Item]) -> list[Item]:
    """Each run of the client's messages on one connection as a single item."""
    joined: list[Item] = []
    for (connection, sender, kind), run in groupby(items, _SORT):
        if sender == "client" and kind in MESSAGE_KINDS:
            joined.append(Event("opaque", connection, 0, sender, "", b"".join(map(_DATA, run))))
        else:
            joined += run
    if joined and joined[-1].kind == "opaque":
        joined[-1].kind = LAST_WORDS
    return joined


class BarePlayer(Player):
    async def play(self, items: Iterable[Item]) -> Outcome:
        self._bare_links: list[BareLink] = []
        try:
            await self._walk(_in_bursts(items))
            for link in self._bare_links:
                await link.wait_for_end()
        finally:
            for link in self._bare_links:
                link.close()
        return self.outcome

    async def _link(
        self, number: int, connection: Connection, leg: Peer, early: Sequence[Packet]
    ) -> AnyLink:
        link = BareLink(connection, leg, self._pace, self.outcome, self._watch)
        self._bare_links.append(link)
        return link
