"""The layers between a socket's bytes and the packets that the relay carries. None does any I/O.

    socket <-> byte layers (TLS, ...) <-> one packet layer (a framing, HTTP, WebSocket, datagrams)

Packets are pulled one at a time, as with h11's `next_event`. Cutting a whole read at once would be
simpler, but a message may change how the bytes behind it are to be read: after a 101 they are
WebSocket frames. So those bytes stay uncut until they are asked for, and when the stack changes
they go to the new layer.
"""

from collections.abc import Iterator

from ..errors import FramingError
from .hello import TlsWatch

Packet = tuple[str, bytes]
"""A kind and its bytes.

`binary`, `text`, `partial` and `content` (an HTTP body) are messages. `error` holds a complaint for
the user, and `reply` the layer's own answer to the peer; neither was on the wire. The other kinds
are those of `Event`, but for the `SIGNALS`.
"""

SIGNALS = frozenset({"tls", "pause"})
"""Packets with no bytes. A TLS handshake is next; or much was given, and should leave first."""


class ByteLayer:
    """Turns one byte stream into another, in both directions."""

    has_ended = False
    """Whether the peer has ended its stream inside this layer."""

    def decode(self, data: bytes) -> bytes:
        """What `data` from the peer yields so far. Raises OSError."""
        raise NotImplementedError

    def encode(self, data: bytes) -> bytes:
        """`data` as the peer is sent it, after anything that the layer itself has to say."""
        raise NotImplementedError

    def end(self) -> None:
        """Have the next `encode` end our stream."""

    def take_unread(self) -> bytes:
        """What was received after the layer's own end."""
        return b""


class PacketLayer:
    """Cuts what one peer sends into packets, and packs the packets that it is sent."""

    successor: "PacketLayer | None" = None
    """Set by a layer whose work is done: this one reads on from there."""
    is_done = False
    """Whether the connection has no more use, though the peer may keep it open."""
    awaits_handshake = False
    """Whether it is too early for messages."""
    wraps = False
    """Whether `pack` does anything."""
    patience = 1.5
    """Seconds that buffered bytes may wait before `release` is called."""
    failure: FramingError | None = None
    """What stopped `feed`."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self.tls_watch = TlsWatch()

    @property
    def buffered(self) -> int:
        """How many received bytes are in no packet yet."""
        return len(self._buffer)

    def receive(self, data: bytes) -> None:
        self._buffer += data

    def peek(self) -> bytes:
        """The start of the next message, if a framing waits for the rest."""
        return b""

    def next_packet(self) -> Packet | None:
        """None if more bytes are needed. Raises FramingError if the stream cannot go on."""
        raise NotImplementedError

    def awaited(self) -> str:
        """What the buffered bytes wait for, in words."""
        return "more"

    def release(self) -> bool:
        """Let `next_packet` have the buffered bytes after all. False if they cannot be one."""
        return False

    def take_unread(self) -> bytes:
        data = bytes(self._buffer)
        self._buffer.clear()
        return data

    def finish(self) -> list[Packet]:
        """What is left when the stream ends."""
        rest = self.take_unread()
        return [("partial", rest)] if rest else []

    def pack(self, kind: str, data: bytes) -> bytes:
        return data

    def pack_dropped(self, kind: str) -> bytes | None:
        """What must be sent in place of a message that was dropped, if anything."""
        return None

    def as_it_came(self, data: bytes) -> bytes | None:
        """The packing that `data` arrived in, if it is the latest packet's and had any."""
        return None

    def too_large_notice(self) -> bytes:
        """What tells the peer that a message was too large, if anything can."""
        return b""

    def refusal(self, status: int, reason: str) -> bytes:
        """What turns a new client away with an HTTP status and a reason, if anything can."""
        return b""

    def feed(self, data: bytes) -> list[Packet]:
        """Every packet that `data` completes, for a caller that never changes layers."""
        return list(self.cut(data))

    def cut(self, data: bytes) -> Iterator[Packet]:
        """As `feed`, but each is cut when it is asked for: the one before may change the phase."""
        self.receive(data)
        try:
            while packet := self.next_packet():
                yield packet
        except FramingError as error:
            self.failure = error


class LayerStack:
    """One peer's layers. They may change between any two packets."""

    def __init__(self, top: PacketLayer) -> None:
        self.top = top
        self.below: list[ByteLayer] = []
        """From the socket upwards."""

    def receive(self, data: bytes) -> None:
        for layer in self.below:
            data = layer.decode(data)
        self.top.receive(data)

    def next_packet(self) -> Packet | None:
        """None if more bytes are needed. Raises FramingError."""
        packet = self.top.next_packet()
        if packet is None and self.top.successor:
            self.replace_top(self.top.successor)
            return self.next_packet()
        return packet

    def encode(self, data: bytes) -> bytes:
        """Take what the top layer packed down through the others."""
        for layer in reversed(self.below):
            data = layer.encode(data)
        return data

    def add(self, layer: ByteLayer, taken: bytes = b"") -> None:
        """Put `layer` just under the top. `taken`, and all that is not yet cut, goes through it."""
        self.below.append(layer)
        self.top.receive(layer.decode(taken + self.top.take_unread()))

    def remove(self) -> None:
        """Take out the layer just under the top. What it has not read goes on without it."""
        self.top.receive(self.below.pop().take_unread())

    def replace_top(self, layer: PacketLayer) -> None:
        layer.receive(self.top.take_unread())
        self.top = layer
