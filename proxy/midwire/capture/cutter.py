"""Cutting the two byte streams of a TCP connection into packets, as the proxy would have."""

import re

from ..grammar import SIDES, Framing, Side
from ..pipeline.connection import Connection
from ..transports import Framer, Packet

# A hello, or application data in a connection that began before the capture did.
_TLS_START = re.compile(rb"\x16\x03[\x00-\x04]..[\x01\x02]\x00|\x17\x03\x03[\x00-\x40].{17}", re.S)
_IS_TLS = b"it is TLS, so a capture of it cannot be decoded; `midwire run --record` can see inside"
_HTTP_START = re.compile(rb"[A-Z]{3}|[GH]T?E?\Z")


class Cutter:
    """Beside packets it gives `("error", text)`. What it cannot cut comes as `opaque` packets."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._websocket = connection.transport == "websocket"
        self._framers: dict[Side, Framer] = {}
        self._lost: set[Side] = set()
        self._groping: set[Side] = set()
        """Those that were joined in mid-stream, perhaps inside a message."""
        self._is_tls: bool | None = None

    def feed(self, sender: Side, data: bytes) -> list[Packet]:
        if self._is_tls is None:
            self._is_tls = bool(_TLS_START.match(data))
            if self._is_tls:
                return [("error", _IS_TLS), *self.feed(sender, data)]
            if complaint := self._connection.pipeline.protocol.unframed:
                self._lost.update(SIDES)
                return [("error", complaint.encode()), ("opaque", data)]
        framer = self._framers.get(sender) or self._new_framer(sender, data)
        if framer is None:
            return [("opaque", data)]
        packets = framer.feed(data)
        if trouble := framer.complaint or framer.failure:
            del self._framers[sender]
            if sender not in self._groping:
                self._lost.add(sender)
            packets.append(("error", f"from the {sender}, {trouble}".encode()))
            packets += [("opaque", rest) for _, rest in framer.finish()]
        return packets

    def finish(self, sender: Side) -> list[Packet]:
        """The stream ends or has a gap. Anything more is cut afresh."""
        self._groping.add(sender)
        framer = self._framers.pop(sender, None)
        return framer.finish() if framer else []

    def _new_framer(self, sender: Side, data: bytes) -> Framer | None:
        limit = self._connection.pipeline.options.max_message_size
        framing = None if self._websocket else self._connection.codec.framing(sender)
        if sender in self._lost or (self._is_tls and type(framing) is not Framing):
            return None
        if framing:
            self._framers[sender] = Framer(framing, limit)
        else:
            from ..transports.websocket import WebSocketFramer

            if not (has_handshake := bool(_HTTP_START.match(data))):
                self._groping.add(sender)
            self._framers[sender] = framer = WebSocketFramer(sender, limit, handshake=has_handshake)
            framer.inflate()  # it acts only on frames that are marked as compressed
        return self._framers[sender]
