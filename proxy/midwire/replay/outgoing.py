"""Recorded packets, made fit for a live connection before the plugins see them. No I/O."""

import re
from collections.abc import Sequence

from ..grammar import HttpHead, Side
from ..pipeline.connection import Connection
from ..transports import Packet
from ..transports.unframed import Unframed
from .cookies import Cookies
from .renewals import Renewals, in_place_of, is_marked

_OF_ANY_LENGTH = ("text", "content")
"""Anything else may state its own length."""
_OWN_HEADERS = re.compile(r"(\n(?:cookie|host|content-length):.*)", re.IGNORECASE)


class Outgoing:
    """Puts in the live tokens and cookies, and keeps whole a pattern that a rule replaces."""

    def __init__(self, connection: Connection, side: Side, *, is_unframed: bool) -> None:
        self._pipeline, self._side, self._is_unframed = connection.pipeline, side, is_unframed
        self._renewals, self._cookies = Renewals.of(connection), Cookies.of(connection)
        self._stream = Unframed(self._patterns)

    @property
    def holds_tail(self) -> bool:
        return self._stream.buffered > 0

    def fit(self, packets: list[Packet]) -> list[Packet]:
        packets = [(kind, self._renewed(kind, data)) for kind, data in packets]
        if self._patterns() or self.holds_tail:
            packets = [piece for packet in packets for piece in self._recut(*packet)]
        return packets

    def take_tail(self) -> list[Packet]:
        return self._stream.finish()

    def _patterns(self) -> Sequence[bytes]:
        return self._pipeline.unbroken[self._side] if self._is_unframed else ()

    def _renewed(self, kind: str, data: bytes) -> bytes:
        if kind == "request":
            return self._renewed_request(data)
        if not self._renewals:
            return data
        live = self._renewals.as_live(data, keeps_length=kind not in _OF_ANY_LENGTH)
        return data if live == data else in_place_of(data, live)

    def _renewed_request(self, recorded: bytes) -> HttpHead:
        def renew(text: str) -> str:
            live = self._renewals.as_live(text.encode("latin-1"), keeps_length=False)
            return live.decode("latin-1")

        parts = _OWN_HEADERS.split(recorded.decode("latin-1"))
        parts[::2] = [part if part.isspace() else renew(part) for part in parts[::2]]
        return self._cookies.renewed(HttpHead("".join(parts).encode("latin-1")), renew)

    def _recut(self, kind: str, data: bytes) -> list[Packet]:
        if kind != "binary" or is_marked(data) or not data:
            return [*self.take_tail(), (kind, data)]
        self._stream.receive(data)
        packet = self._stream.next_packet()
        return [packet] if packet else []
