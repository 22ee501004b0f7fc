"""The ids that a live server gives out, in place of the recorded ones.

A socket's id is often a player's too, and so turns up in the events of every session. The client
sends the live id, and an answer is compared as if it held the recorded one.
"""

from collections import deque

from ...grammar.engineio import ids_in
from ...pipeline.message import Item, Message
from ..comparator import Answer, Comparator
from ..renewals import Renewals

_MOST_IDS = 1024


class IdPairing:
    """Pairs the nth recorded id of each sort in a session with the nth live one."""

    def __init__(self, ids: Renewals) -> None:
        self._ids = ids
        self._recorded: deque[tuple[bytes, bytes]] = deque(maxlen=_MOST_IDS)
        self._live: deque[tuple[bytes, bytes]] = deque(maxlen=_MOST_IDS)

    def note_recorded(self, packet: bytes) -> None:
        for sort, recorded in ids_in(packet).items():
            if live := _take(self._live, sort):
                self._ids.add_credential(recorded, live)
            else:
                self._recorded.append((sort, recorded))

    def note_live(self, packet: bytes) -> None:
        for sort, live in ids_in(packet).items():
            if recorded := _take(self._recorded, sort):
                self._ids.add_credential(recorded, live)
            else:
                self._live.append((sort, live))


def _take(waiting: deque[tuple[bytes, bytes]], sort: bytes) -> bytes | None:
    for entry in waiting:
        if entry[0] == sort:
            waiting.remove(entry)
            return entry[1]
    return None


class SessionComparator(Comparator):
    """Looks past whether a packet came by polling or in a frame."""

    def answer(self, item: Item, serial: int = 0) -> Answer:
        answer = super().answer(item, serial)
        if isinstance(item, Message) and answer.name == "attachment" and answer.key is item.data:
            return answer._replace(key=item.view.get("data", item.data))
        return answer

    def _compare_spelling(self, old: Message, new: Message) -> None:
        pass
