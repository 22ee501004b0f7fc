"""UDP: an association for each client address, and a datagram a message."""

import contextlib
import errno
import socket
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

import trio
from loguru import logger

from ..address import Address
from ..errors import explain
from .layers import Packet, PacketLayer
from .stream import DatagramLost, SocketFactory, Stream
from .tcp import SocketStream

_LARGEST = 65535
_QUEUED_BYTES = 1 << 20
_READS_AT_ONCE = 64


class DatagramLayer(PacketLayer):
    def __init__(self) -> None:
        super().__init__()
        self._datagrams: list[bytes] = []

    @property
    def buffered(self) -> int:
        """Counts datagrams, since one may be empty."""
        return len(self._datagrams)

    def receive(self, data: bytes) -> None:
        self._datagrams.append(data)

    def next_packet(self) -> Packet | None:
        return ("binary", self._datagrams.pop(0)) if self._datagrams else None


def _lost(data: bytes, error: OSError) -> DatagramLost:
    if error.errno == errno.EMSGSIZE:
        logger.warning("a datagram of {:,} bytes was not sent: {}", len(data), explain(error))
    return DatagramLost(f"the datagram could not be sent: {explain(error)}")


class UdpStream(SocketStream):
    """A connected socket, for the upstream."""

    datagrams = True

    async def wait_readable(self) -> None:
        if not self.failure:
            with contextlib.suppress(trio.ClosedResourceError):  # from `write`
                await super().wait_readable()

    def receive_nowait(self) -> bytes | None:
        if self.failure:
            raise self.failure
        try:
            return self._socket.recv(_LARGEST)
        except BlockingIOError:
            return None
        except OSError as error:
            self.failure = error
            raise

    def write(self, data: bytes) -> None:
        try:
            self._socket.send(data)
        except OSError as error:
            if isinstance(error, ConnectionRefusedError):
                # The system tells of a closed port once, and the reader has to hear of it.
                self.failure = error
                trio.lowlevel.notify_closing(self._descriptor)
            raise _lost(data, error) from None


class _Association(Stream):
    """One client's share of the listening socket."""

    datagrams = True

    def __init__(self, sock: socket.socket, peer: Any, forget: Callable[[], object]) -> None:
        self.address = Address(peer[0], peer[1])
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
            logger.warning("{} sends faster than it is served; datagrams are lost", self.address)

    def wait_readable(self) -> Awaitable[None]:
        return trio.lowlevel.checkpoint() if self._queue else self._readers.park()

    def receive_nowait(self) -> bytes | None:
        if not self._queue:
            return None
        self._queued -= len(self._queue[0]) + 64
        return self._queue.popleft()

    def write(self, data: bytes) -> None:
        try:
            self._socket.sendto(data, self._sockaddr)
        except OSError as error:
            raise _lost(data, error) from None

    def close(self, *, reset: bool = False) -> None:
        forget, self._forget = self._forget, lambda: None
        forget()


async def connect(family: int, sockaddr: Any, open_socket: SocketFactory) -> Stream:
    stream = UdpStream(sock := open_socket(family, socket.SOCK_DGRAM), sockaddr)
    try:
        sock.connect(sockaddr)
    except OSError:
        stream.close()
        raise
    return stream


async def accept(sock: socket.socket, on_client: Callable[[Stream], None], most: int) -> None:
    """Sort the datagrams of a bound socket by sender, and hand each new one to `on_client`."""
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
            on_client(associations[peer])
        associations[peer].deliver(data)

    while True:
        await trio.lowlevel.wait_readable(sock)
        with contextlib.suppress(BlockingIOError, ConnectionError):
            for _ in range(_READS_AT_ONCE):
                receive()
