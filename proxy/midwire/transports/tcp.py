"""TCP on plain non-blocking sockets.

Trio's own streams pass through the scheduler for each write, and do not say how much of a
cancelled one has left.
"""

import contextlib
import copy
import errno
import os
import socket
import struct
from collections.abc import Awaitable, Callable
from typing import Any

import trio
from loguru import logger
from trio.lowlevel import wait_readable, wait_writable

from ..address import Address
from ..errors import explain
from ..system.hang_up import has_hung_up
from .stream import LINGER_SECONDS, SocketFactory, Stream

_USUAL_READ = 1 << 12
_LARGEST_READ = 1 << 18  # costly to allocate, so only while reads come back large
_ACCEPTS_AT_ONCE = 64
_RETRY_SECONDS = 0.1
_AS_IT_MAY_BE_GONE = contextlib.suppress(OSError)


class SocketStream(Stream):
    def __init__(self, sock: socket.socket, sockaddr: Any) -> None:
        sock.setblocking(False)
        self.address = Address.of_socket(sockaddr)
        self._socket = sock
        self._descriptor = sock.fileno()

    def wait_readable(self) -> Awaitable[None]:
        return wait_readable(self._descriptor)

    def close(self, *, reset: bool = False) -> None:
        if self._socket.fileno() >= 0:
            trio.lowlevel.notify_closing(self._descriptor)
            self._socket.close()


class TcpStream(SocketStream):
    def __init__(self, sock: socket.socket, sockaddr: Any) -> None:
        super().__init__(sock, sockaddr)
        with _AS_IT_MAY_BE_GONE:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._unsent = bytearray()
        self._read_size = _USUAL_READ
        self._owes_eof = False

    def receive_nowait(self) -> bytes | None:
        try:
            data = self._socket.recv(self._read_size)
        except BlockingIOError:
            return None
        except OSError as error:
            self.note_failure(error)
            raise
        if data:
            self._read_size = _USUAL_READ if len(data) < _USUAL_READ else _LARGEST_READ
            return data
        self.has_ended = True
        # A write that met the reset has used it up, and the read sees a mere end.
        raise (
            copy.copy(self.failure) if isinstance(self.failure, ConnectionResetError) else EOFError
        )

    def has_hung_up(self) -> bool:
        return has_hung_up(self._descriptor)

    def write(self, data: bytes) -> None:
        sent = 0 if self.backlog or self.failure else self._send(data)
        if sent < len(data):
            self.backlog += len(data) - sent
            if not self.failure:
                self._unsent += memoryview(data)[sent:]

    async def send_backlog(self) -> None:
        await wait_writable(self._descriptor)
        sent = self._send(self._unsent)
        del self._unsent[:sent]
        self.backlog -= sent
        if self._owes_eof:
            self.send_eof()

    def send_eof(self) -> None:
        self._owes_eof = self.backlog > 0
        if not self._owes_eof:
            with _AS_IT_MAY_BE_GONE:
                self._socket.shutdown(socket.SHUT_WR)

    async def linger(self) -> None:
        # Closing with unread input sends a reset, which destroys what the peer has yet to read.
        with trio.move_on_after(LINGER_SECONDS), contextlib.suppress(OSError, EOFError):
            while self.backlog and not self.failure:
                await self.send_backlog()
            self.send_eof()
            while True:
                await self.wait_readable()
                self.receive_nowait()

    def close(self, *, reset: bool = False) -> None:
        if reset:
            with _AS_IT_MAY_BE_GONE:
                linger = struct.pack("ii", 1, 0)
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        super().close()

    def _send(self, data: bytes | bytearray) -> int:
        try:
            sent = self._socket.send(data)
            # The system takes one write for a peer that has closed, and not just half-closed.
            # If that peer is near, its reset is back already.
            if self.has_ended:
                _raise_pending_error(self._socket)
        except BlockingIOError:
            return 0
        except OSError as error:
            self.note_failure(error)
            return 0
        return sent


def _raise_pending_error(sock: socket.socket) -> None:
    if status := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
        raise OSError(status, os.strerror(status))


async def connect(
    family: int, sockaddr: Any, deadline: float, open_socket: SocketFactory
) -> Stream:
    """Raises OSError, or `trio.TooSlowError`."""
    sock = open_socket(family, socket.SOCK_STREAM)
    stream = TcpStream(sock, sockaddr)
    try:
        status = sock.connect_ex(sockaddr)
        if status == errno.EINPROGRESS:
            status = sock.connect_ex(sockaddr)  # on loopback it is done by now
        if status in (errno.EINPROGRESS, errno.EALREADY):
            with trio.fail_at(deadline):
                await wait_writable(sock)
            _raise_pending_error(sock)
        elif status not in (0, errno.EISCONN):
            raise OSError(status, os.strerror(status))
    except BaseException:
        stream.close()
        raise
    return stream


async def accept(sock: socket.socket, on_client: Callable[[Stream], None]) -> None:
    """Hand each client of a listening socket to `on_client`, for ever."""
    complained = -1.0
    while True:
        await wait_readable(sock)
        try:
            for _ in range(_ACCEPTS_AT_ONCE):
                client, sockaddr = sock.accept()
                on_client(TcpStream(client, sockaddr or sock.getsockname()))  # Unix has no names
        except (BlockingIOError, ConnectionError):
            pass
        except OSError as error:
            if complained < 0 or trio.current_time() > complained + 5:
                complained = trio.current_time()
                logger.warning("cannot accept a client for now: {}", explain(error))
            await trio.sleep(_RETRY_SECONDS)
