"""UDP: an association for each client address, and a datagram a message."""

import contextlib
import errno
import socket
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import trio
from loguru import logger

from ..address import Address
from ..errors import explain
from ..grammar import Framing
from .framer import Framer, Packet
from .stream import Stream
from .tcp import SocketStream

_LARGEST = 65535
_QUEUED_BYTES = 1 << 20
_READS_AT_ONCE = 64


class DatagramFramer(Framer):
    def __init__(self) -> None:
        super().__init__(Framing(), _LARGEST)

    def feed(self, data: bytes) -> list[Packet]:
        return [("binary", data)]


def _send(sock: socket.socket, data: bytes, peer: Sequence[Any] = ()) -> None:
    """As on any UDP path, a datagram that finds no room is lost."""
    try:
        sock.sendto(data, tuple(peer)) if peer else sock.send(data)
    except OSError as error:
        if error.errno == errno.EMSGSIZE:
            logger.warning("a datagram of {:,} bytes was not sent: {}", len(data), explain(error))


class UdpStream(SocketStream):
    """A connected socket, for the upstream."""

    datagrams = True

    def read(self, size: int) -> bytes | None:
        try:
            return self._socket.recv(_LARGEST)
        except BlockingIOError:
            return None

    def write(self, data: bytes) -> None:
        _send(self._socket, data)


class _Association(Stream):
    """One client's share of the listening socket."""

    datagrams = True

    def __init__(self, sock: socket.socket, peer: Any, forget: Callable[[], object]) -> None:
        self.peer = Address(peer[0], peer[1])
        self._socket, self._sockaddr, self._forget = sock, peer, forget
        self._queue: deque[bytes] = deque()
        self._queued = 0
        self._overflowed = False
        self._readers = trio.lowlevel.ParkingLot()

    def deliver(self, data: bytes) -> None:
        if self._queued < _QUEUED_BYTES:
            self._queue.append(data)
            self._queued += len(data) + 64
            self._readers.unpark_all()
        elif not self._overflowed:
            self._overflowed = True
            logger.warning("{} sends faster than it is served; datagrams are lost", self.peer)

    async def wait(self) -> None:
        await (trio.lowlevel.checkpoint() if self._queue else self._readers.park())

    def read(self, size: int) -> bytes | None:
        if not self._queue:
            return None
        self._queued -= len(self._queue[0]) + 64
        return self._queue.popleft()

    def write(self, data: bytes) -> None:
        _send(self._socket, data, self._sockaddr)

    def close(self, *, reset: bool = False) -> None:
        forget, self._forget = self._forget, lambda: None
        forget()


async def connect(family: int, sockaddr: Any) -> Stream:
    stream = UdpStream(sock := socket.socket(family, socket.SOCK_DGRAM), sockaddr)
    try:
        sock.connect(sockaddr)
    except OSError:
        stream.close()
        raise
    return stream


async def accept(sock: socket.socket, welcome: Callable[[Stream], None], most: int) -> None:
    """Sort the datagrams of a bound socket by sender, and hand each new one to `welcome`."""
    associations: dict[Any, _Association] = {}
    was_full = False

    def receive() -> None:
        nonlocal was_full
        data, peer = sock.recvfrom(_LARGEST)
        if peer not in associations:
            if len(associations) >= most:
                if not was_full:
                    logger.warning("ignoring new clients: {} is all of --max-associations", most)
                was_full = True
                return
            was_full = False
            associations[peer] = _Association(sock, peer, lambda: associations.pop(peer))
            welcome(associations[peer])
        associations[peer].deliver(data)

    while True:
        await trio.lowlevel.wait_readable(sock)
        with contextlib.suppress(BlockingIOError, ConnectionError):
            for _ in range(_READS_AT_ONCE):
                receive()
