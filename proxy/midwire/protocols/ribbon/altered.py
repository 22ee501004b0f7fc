"""The edited and injected messages of a run, which their senders could not send again."""

import weakref
from collections import deque

from .renumbering import IdMap

STORE_BYTES = 128 << 20
"""When one store is full, the one before it is deleted."""
_BOOKKEEPING = 256


class _Store:
    """A private database, which SQLite moves to a nameless file as it outgrows its cache."""

    def __init__(self) -> None:
        import sqlite3  # a run with no edits never needs it

        self.database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self.database.close)
        self.database.execute("PRAGMA cache_size = -512")  # KiB
        self.database.execute("CREATE TABLE packets (key PRIMARY KEY, packet)")
        self.size = 0
        self.highest: dict[IdMap, int] = {}
        """How far each sender had counted at its last packet here."""


class AlteredPackets:
    def __init__(self) -> None:
        self._stores: deque[_Store] = deque()

    def remember(self, ids: IdMap, number: int, packet: bytes) -> None:
        """`number` is the peer's id. The first packet under it stands, as it does for the peer."""
        if not self._stores or self._stores[-1].size >= STORE_BYTES:
            self._begin_store()
        store, row = self._stores[-1], (f"{id(ids)} {number}", packet)
        store.database.execute("INSERT OR IGNORE INTO packets VALUES (?, ?)", row)
        store.size += len(packet) + _BOOKKEEPING
        store.highest[ids] = ids.highest

    def recall(self, ids: IdMap, number: int) -> bytes | None:
        query, key = "SELECT packet FROM packets WHERE key = ?", f"{id(ids)} {number}"
        for store in self._stores:
            if ids in store.highest and (row := store.database.execute(query, (key,)).fetchone()):
                return bytes(row[0])
        return None

    def _begin_store(self) -> None:
        if len(self._stores) == 2:
            for ids, highest in self._stores.popleft().highest.items():
                ids.forget_up_to(highest)
        self._stores.append(_Store())
