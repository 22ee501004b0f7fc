"""UDP: an association for each client address, and a datagram a message."""

import contextlib
import copy
import errno
import socket
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

import trio
from loguru import logger

from ..address import Address
from ..errors import explain
from ..system.datagrams import ReplySource, forget_errors, receive_datagram, report_closed_ports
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
    """The socket for the upstream. It is not connected, as a server may answer from another port.

    Datagrams go to the port that the server last answered from, as TFTP needs. If that one turns
    out to be closed, the last datagram goes to the first port after all: it was a new request.
    """

    datagrams = True

    def __init__(self, sock: socket.socket, sockaddr: Any) -> None:
        super().__init__(sock, sockaddr)
        self._first = self._current = sockaddr
        self._last_sent: bytes | None = None
        self._has_met_a_stranger = False

    async def wait_readable(self) -> None:
        if not self.failure:
            with contextlib.suppress(trio.ClosedResourceError):  # from `write`
                await super().wait_readable()

    def receive_nowait(self) -> bytes | None:
        if self.failure:
            raise copy.copy(self.failure)
        try:
            data, sender = self._socket.recvfrom(_LARGEST)
        except BlockingIOError:
            return None
        except OSError as error:
            self._note_error(error)
            return self.receive_nowait() if self.failure else None
        if sender[0] != self._first[0]:
            self._drop_from(sender)
            return None
        self._current = sender
        return data

    def write(self, data: bytes) -> None:
        try:
            self._socket.sendto(data, self._current)
        except ConnectionRefusedError as error:  # it is about an earlier datagram
            self._note_error(error)
            if self.failure:
                trio.lowlevel.notify_closing(self._descriptor)  # the reader has to hear of it
                raise _lost(data, error) from None
            self.write(data)
        except OSError as error:
            forget_errors(self._socket)
            raise _lost(data, error) from None
        self._last_sent = None if self._current == self._first else data

    def _note_error(self, error: OSError) -> None:
        forget_errors(self._socket)
        if not isinstance(error, ConnectionRefusedError):
            return  # such as an unreachable host, which may be back for the next datagram
        if self._current == self._first:
            self.note_failure(error)
            return
        self._current = self._first
        if self._last_sent is not None:
            with contextlib.suppress(DatagramLost):
                self.write(self._last_sent)

    def _drop_from(self, sender: Any) -> None:
        if not self._has_met_a_stranger:
            self._has_met_a_stranger = True
            stranger = Address(*sender[:2])
            logger.warning("datagrams from {} are dropped, as it is not the server", stranger)


class _Association(Stream):
    """One client's share of the listening socket."""

    datagrams = True

    def __init__(
        self, sock: socket.socket, peer: Any, source: ReplySource, forget: Callable[[], object]
    ) -> None:
        self._source = source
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
            self._socket.sendmsg([data], self._source, 0, self._sockaddr)
        except OSError as error:
            raise _lost(data, error) from None

    def close(self, *, reset: bool = False) -> None:
        forget, self._forget = self._forget, lambda: None
        forget()


async def connect(family: int, sockaddr: Any, open_socket: SocketFactory) -> Stream:
    # Connecting shows which of our addresses faces the server, and how the system spells its own.
    with open_socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect(sockaddr)
        own, server = probe.getsockname(), probe.getpeername()
    sock = open_socket(family, socket.SOCK_DGRAM)
    stream = UdpStream(sock, server)
    try:
        report_closed_ports(sock)
        sock.bind((own[0], 0, *own[2:]))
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
        data, peer, source = receive_datagram(sock, _LARGEST)
        key = peer, source  # a client that dials two of our addresses has two conversations
        if key not in associations:
            if len(associations) >= most:
                if not was_full:
                    logger.warning("ignoring new clients: {} is all of --max-associations", most)
                was_full = True
                return
            was_full = False
            associations[key] = _Association(sock, peer, source, lambda: associations.pop(key))
            on_client(associations[key])
        associations[key].deliver(data)

    while True:
        await trio.lowlevel.wait_readable(sock)
        with contextlib.suppress(BlockingIOError, ConnectionError):
            for _ in range(_READS_AT_ONCE):
                receive()
