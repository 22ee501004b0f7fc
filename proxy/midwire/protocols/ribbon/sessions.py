"""What outlives a socket: the numbering of a session, and the servers that it was sent to."""

import os
from collections import OrderedDict

from midwire import Address, Pipeline
from midwire.grammar import SIDES

from .altered import AlteredPackets
from .renumbering import IdMap

CLOSED_SESSIONS = 1024
ENDPOINTS_A_SESSION = 8


class Session:
    __slots__ = ("connection", "endpoints", "has_lost_count", "id_maps", "last_heard", "socket_id")

    def __init__(self, connection: int) -> None:
        self.connection = connection
        self.id_maps = {side: IdMap() for side in SIDES}
        self.socket_id = ""
        self.last_heard = 0.0
        self.endpoints: dict[str, Address] = {}
        """By the path that stands for each on the proxy."""
        self.has_lost_count = False
        """Whether it began before the proxy knew of it."""


class Sessions:
    """All of one run. The oldest are forgotten first, but never one whose socket is open."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._open = pipeline.connections
        self._recent: OrderedDict[Session, None] = OrderedDict()
        self.by_socket_id: dict[str, Session] = {}
        self.by_path: dict[str, Session] = {}
        self.altered = AlteredPackets()

    @classmethod
    def of(cls, pipeline: Pipeline) -> "Sessions":
        sessions: Sessions = pipeline.shared.get(cls) or pipeline.shared.setdefault(
            cls, cls(pipeline)
        )
        return sessions

    def name(self, session: Session, socket_id: str) -> None:
        self._unname(session)
        session.socket_id = socket_id
        self.by_socket_id[socket_id] = session
        self._keep(session)

    def path_for(self, session: Session, endpoint: Address) -> str:
        """A path on the proxy that leads to `endpoint`, and that no other client can guess."""
        known = (path for path, each in session.endpoints.items() if each == endpoint)
        path = next(known, None) or f"/midwire/{os.urandom(8).hex()}"
        session.endpoints.pop(path, None)
        session.endpoints[path], self.by_path[path] = endpoint, session
        if len(session.endpoints) > ENDPOINTS_A_SESSION:
            oldest = next(iter(session.endpoints))
            del session.endpoints[oldest], self.by_path[oldest]
        self._keep(session)
        return path

    def _keep(self, session: Session) -> None:
        self._recent[session] = None
        self._recent.move_to_end(session)
        for _ in range(2 * (len(self._recent) - len(self._open) - CLOSED_SESSIONS)):
            oldest = next(iter(self._recent))
            if oldest.connection in self._open:
                self._recent.move_to_end(oldest)
                continue
            del self._recent[oldest]
            self._unname(oldest)
            while oldest.endpoints:
                del self.by_path[oldest.endpoints.popitem()[0]]

    def _unname(self, session: Session) -> None:
        if self.by_socket_id.get(session.socket_id) is session:
            del self.by_socket_id[session.socket_id]
