"""The ids that a live server gives out, in place of the recorded ones.

A socket's id is often a player's too, and so turns up in the events of every session. The client
sends the live id, and an answer is compared as if it held the recorded one.
"""

from collections import deque
from collections.abc import Sequence

from ...pipeline.connection import Connection
from ...pipeline.message import Item, Message
from ...selectors.matching import Selector
from ..comparator import Answer, Comparator
from ..outcome import Outcome
from .packets import ids_in

_MOST_IDS = 1024
_SHORTEST_ID = 8
"""A shorter one would be found in other text by chance."""


class RenewedIds:
    """Those of one play."""

    def __init__(self) -> None:
        self._pairs: deque[tuple[bytes, bytes]] = deque(maxlen=_MOST_IDS)

    def add(self, recorded: bytes, live: bytes) -> None:
        is_blank = not recorded.strip(b"*")  # as in a capture that lacks its secrets
        if min(len(recorded), len(live)) >= _SHORTEST_ID and not is_blank:
            self._pairs.append((recorded, live))

    def as_live(self, data: bytes) -> bytes:
        for recorded, live in self._pairs:
            if recorded in data:
                data = data.replace(recorded, live)
        return data

    def as_recorded(self, data: bytes) -> bytes:
        for recorded, live in self._pairs:
            if live in data:
                data = data.replace(live, recorded)
        return data


class IdPairing:
    """Pairs the nth recorded id of each sort in a session with the nth live one."""

    def __init__(self, ids: RenewedIds) -> None:
        self._ids = ids
        self._recorded: deque[tuple[bytes, bytes]] = deque(maxlen=_MOST_IDS)
        self._live: deque[tuple[bytes, bytes]] = deque(maxlen=_MOST_IDS)

    def note_recorded(self, packet: bytes) -> None:
        for sort, recorded in ids_in(packet).items():
            if live := _take(self._live, sort):
                self._ids.add(recorded, live)
            else:
                self._recorded.append((sort, recorded))

    def note_live(self, packet: bytes) -> None:
        for sort, live in ids_in(packet).items():
            if recorded := _take(self._recorded, sort):
                self._ids.add(recorded, live)
            else:
                self._live.append((sort, live))


def _take(waiting: deque[tuple[bytes, bytes]], sort: bytes) -> bytes | None:
    for entry in waiting:
        if entry[0] == sort:
            waiting.remove(entry)
            return entry[1]
    return None


class SessionComparator(Comparator):
    """Looks past the ids, and past whether a packet came by polling or in a frame."""

    def __init__(
        self,
        connection: Connection,
        number: int,
        outcome: Outcome,
        ignore: Sequence[Selector] | None,
        ids: RenewedIds,
    ) -> None:
        super().__init__(connection, number, outcome, ignore)
        self._ids = ids

    def answer(self, item: Item, serial: int = 0) -> Answer:
        if isinstance(item, Message):
            data = self._ids.as_recorded(item.original)
            if data is not item.original:
                item = Message(item.connection, item.sender, item.type, item.kind, data, item.time)
        answer = super().answer(item, serial)
        if isinstance(item, Message) and answer.name == "attachment" and answer.key is item.data:
            return answer._replace(key=item.view.get("data", item.data))
        return answer

    def compare(self, recorded: Answer, live: Answer, place: str = "") -> None:
        # An answer may have come before the recording had told what its ids stand for.
        super().compare(recorded, self.answer(live.item), place)

    def _compare_spelling(self, old: Message, new: Message) -> None:
        pass
