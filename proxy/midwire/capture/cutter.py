"""Cutting the two byte streams of a TCP connection into packets, with the proxy's own layers."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

from ..errors import FramingError
from ..grammar import SIDES, Framing, Side, Transform
from ..pipeline.connection import Connection
from ..transports import Framer, LayerStack, Packet, PacketLayer
from ..transports.hello import Watching
from ..transports.switched import start_decoding, stop_cutting

# A hello, or application data in a connection that began before the capture did.
_TLS_START = re.compile(rb"\x16\x03[\x00-\x04]..[\x01\x02]\x00|\x17\x03\x03[\x00-\x40].{17}", re.S)
_IS_TLS = b"it is TLS, so a capture of it cannot be decoded; `midwire run --record` can see inside"
_HTTP_START = re.compile(rb"[A-Z]{3}|[GH]T?E?\Z")
_UPGRADE = re.compile(rb"GET \S+ HTTP/1\.1\r?\n(?:[^\r\n]+\r?\n)*?(?i:upgrade:[ \t]*websocket)")


class _CapturedDirection:
    """The switches of a stream that is only read. `notes` has the text of an event for each."""

    def __init__(
        self, stack: Callable[[], LayerStack], notes: list[tuple[Side, str]], sender: Side
    ) -> None:
        self._stack, self._notes, self._sender = stack, notes, sender

    def add_transform(self, transform: Transform, *, outermost: bool) -> None:
        start_decoding(self._stack(), transform, outermost=outermost)
        self._notes.append((self._sender, transform.name))

    def stop_decoding(self) -> None:
        stop_cutting(self._stack())
        self._notes.append((self._sender, "unread"))

    def expect_tls(self) -> None:
        """Without its keys, a capture of TLS stays unread."""


class Cutter:
    """Beside packets it gives `("error", text)`. What it cannot cut comes as `opaque` packets."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._stacks: dict[Side, LayerStack] = {}
        self._lost: set[Side] = set()
        self._joined_late: set[Side] = set()
        """Those that were joined in mid-stream, perhaps inside a message."""
        self._requests: deque[bytes] = deque(maxlen=64)
        """Read before the server has said anything."""
        self._has_begun = False
        self.switched: list[tuple[Side, str]] = []
        """The switches that were made, by sender, until the caller has told of them."""

    def follow_switches(self) -> None:
        """Let the connection's switches change how its streams are read."""
        self._connection.offline_switches = {
            side: _CapturedDirection(partial(self._stack, side, b""), self.switched, side)
            for side in SIDES
        }

    def feed(self, sender: Side, data: bytes) -> Iterator[Packet]:
        """Each packet is cut when it is asked for, as the one before may change the framing."""
        if not self._has_begun:
            yield from self._begin(sender, data)
        if sender in self._lost:
            yield "opaque", data
            return
        stack = self._stack(sender, data)
        stack.receive(data)
        try:
            while packet := stack.next_packet():
                if packet[0] == "error":
                    raise FramingError(packet[1].decode())
                if packet[0] == "request":
                    self._show_server(packet[1])
                elif packet[0] == "response" and "client" in self._stacks:
                    self._stacks["client"].top.pack(*packet)
                if packet[0] == "tls":
                    self._lost.update(SIDES)
                    raise FramingError(_IS_TLS.decode())
                if packet[0] != "pause":
                    yield packet
        except FramingError as error:
            del self._stacks[sender]
            if sender not in self._joined_late:
                self._lost.add(sender)
            yield "error", f"from the {sender}, {error}".encode()
            if rest := stack.top.take_unread():
                yield "opaque", rest

    def finish(self, sender: Side) -> list[Packet]:
        """The stream ends or has a gap. Anything more is cut afresh."""
        self._joined_late.add(sender)
        stack = self._stacks.pop(sender, None)
        return stack.top.finish() if stack else []

    def _stack(self, sender: Side, data: bytes) -> LayerStack:
        if sender not in self._stacks:
            self._stacks[sender] = LayerStack(self._first_layer(sender, data))
        return self._stacks[sender]

    def _begin(self, sender: Side, data: bytes) -> list[Packet]:
        """See from the first bytes what the connection carries."""
        self._has_begun = True
        connection = self._connection
        protocol = connection.pipeline.protocol
        takes_any_bytes = (
            connection.transport == "tcp"
            and not protocol.unframed
            and type(connection.codec.framing(sender)) is Framing
        )
        if _TLS_START.match(data):
            if not takes_any_bytes:
                self._lost.update(SIDES)
            return [("error", _IS_TLS)]
        if not takes_any_bytes and _UPGRADE.match(data):
            connection.transport = "websocket"
        if protocol.unframed and connection.transport != "websocket":
            self._lost.update(SIDES)
            return [("error", protocol.unframed.encode())]
        return []

    def _first_layer(self, sender: Side, data: bytes) -> PacketLayer:
        connection = self._connection
        limit = connection.pipeline.options.max_message_size
        if connection.transport != "websocket":
            framing = connection.codec.framing(sender)
            framer = Framer(framing, limit)
            if type(framing) is not Framing:
                framer.tls_watch.watching = Watching.HELLO
            return framer
        from ..transports.http import HttpLayer, HttpSettings
        from ..transports.websocket import WebSocketLayer

        # It inflates only the frames that are marked as compressed.
        frames = WebSocketLayer(sender, limit, inflate=True)
        if not _HTTP_START.match(data):
            self._joined_late.add(sender)
            return frames
        http = HttpLayer(sender, frames, HttpSettings(connection))
        if sender == "server":
            for request in self._requests:
                http.pack("request", request)
            self._requests.clear()
        return http

    def _show_server(self, request: bytes) -> None:
        """Where a response ends depends on its request."""
        if "server" in self._stacks:
            self._stacks["server"].top.pack("request", request)
        else:
            self._requests.append(request)
