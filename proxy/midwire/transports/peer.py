"""One side of a connection: a stream and the framer that cuts it."""

from collections.abc import Sequence

from .framer import Framer, Packet, Sendable
from .stream import Stream

_SMALLEST_READ = 1 << 10
_LARGEST_READ = 1 << 18


class Peer:
    def __init__(self, stream: Stream, framer: Framer) -> None:
        self.stream = stream
        self.framer = framer
        self.wait = stream.wait
        self._read_size = 4 * _SMALLEST_READ

    def take(self, aim: int = 128) -> list[Packet]:
        """The packets that have arrived since `wait`, if any. Raises EOFError or OSError.

        Reads are sized to bring about `aim` packets, so that a flood cannot hold others up.
        """
        size = self._read_size
        data = self.stream.read(size)
        if data is None:
            return []
        packets = self.framer.feed(data)
        if len(packets) > 2 * aim:
            self._read_size = max(_SMALLEST_READ, len(data) * aim // len(packets))
        elif len(data) >= size and len(packets) < aim:
            self._read_size = min(_LARGEST_READ, 2 * size)
        return packets

    def send(self, packets: Sequence[Sendable]) -> None:
        if self.stream.datagrams:
            for packet in packets:
                self.stream.write(packet.data)
        else:
            self.stream.write(self.framer.pack(packets))

    def close(self, *, reset: bool = False) -> None:
        self.stream.close(reset=reset)

    def send_farewell(self) -> None:
        """Say that a message was too large, if the transport has a way to."""

    def refuse(self, status: int, reason: str) -> None:
        """Turn a client away with a reason, if the transport has a way to."""
