"""Cutting the two byte streams of a TCP connection into packets, as the proxy would have."""

import re

from ..connection import Connection
from ..grammar import Framer, Packet, Side

_HTTP_START = re.compile(rb"[A-Z]{3,10} \S|HTTP/")
_TLS_RECORD = re.compile(rb"[\x14-\x17]\x03[\x00-\x04][\x00-\x48]")
_DEFLATE = re.compile(rb"^sec-websocket-extensions:.*permessage-deflate", re.I | re.M)


class Cutter:
    """Beside packets it gives `("error", text)`. What it cannot cut comes as `opaque` packets."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._limit = connection.pipeline.options.max_message_size
        self._websocket = connection.pipeline.protocol.transport == "websocket"
        self._framers: dict[Side, Framer] = {}
        self._lost: set[Side] = set()
        self._deflate = self._began = False
        self._may_deflate = True

    def feed(self, sender: Side, data: bytes) -> list[Packet]:
        if sender in self._lost:
            return [("opaque", data)]
        framer = self._framers.get(sender)
        if framer is None:
            if not self._began and self._is_tls(data):
                self._lost = {"client", "server"}
                complaint = b"it is TLS, which cannot be read from a file; record it with `run`"
                return [("error", complaint), ("opaque", data)]
            self._began = True
            framer = self._framers[sender] = self._new_framer(sender, data)
        packets = framer.feed(data)
        if framer.complaint:
            packets.insert(len(packets) - 1, ("error", framer.complaint.encode()))
            framer.complaint = ""
        if framer.failure:
            self._lost.add(sender)
            packets.append(("error", f"from the {sender}, {framer.failure}".encode()))
            packets += [("opaque", rest) for _, rest in self._framers.pop(sender).finish()]
        return packets

    def finish(self, sender: Side) -> list[Packet]:
        """The stream ends or has a gap. Anything more is cut afresh."""
        self._lost.discard(sender) if self._began else None
        framer = self._framers.pop(sender, None)
        return framer.finish() if framer else []

    def _is_tls(self, data: bytes) -> bool:
        """A protocol with no framing of its own is meant to show any bytes."""
        return bool(_TLS_RECORD.match(data))

    def _new_framer(self, sender: Side, data: bytes) -> Framer:
        if not self._websocket:
            return Framer(self._connection.codec.framing(sender), self._limit)
        from ..transports.websocket import WebSocketFramer

        # No frame starts with a letter unless it is the compressed first of several.
        framer = WebSocketFramer(sender, self._limit, handshake=data[:1].isupper())
        framer.inflate()  # it acts only on frames that are marked as compressed
        return framer
