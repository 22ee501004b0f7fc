"""TCP on plain non-blocking sockets: Trio's streams cost a third more for each round trip."""

import contextlib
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
from .reactor import Reactor
from .stream import LINGER_SECONDS, Step, Stream

_ACCEPTS_AT_ONCE = 64
_RETRY_SECONDS = 0.1


class SocketStream(Stream):
    def __init__(self, sock: socket.socket, peer: Any) -> None:
        sock.setblocking(False)
        self.peer = Address(peer[0], peer[1])
        self._socket = sock
        self._descriptor = sock.fileno()

    def wait(self) -> Awaitable[None]:
        return wait_readable(self._descriptor)

    async def serve(self, step: Step) -> None:
        await Reactor.current().serve(self._descriptor, step)

    def close(self, *, reset: bool = False) -> None:
        if self._socket.fileno() >= 0:
            Reactor.current().forget(self._descriptor)
            trio.lowlevel.notify_closing(self._descriptor)
            self._socket.close()


class TcpStream(SocketStream):
    def __init__(self, sock: socket.socket, peer: Any) -> None:
        super().__init__(sock, peer)
        with contextlib.suppress(OSError):  # the peer may be gone already
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._unsent = bytearray()

    def read(self, size: int) -> bytes | None:
        try:
            data = self._socket.recv(size)
        except BlockingIOError:
            return None
        if data:
            return data
        # A write that met the reset has used it up, and the read sees a mere end.
        raise self.failure if isinstance(self.failure, ConnectionResetError) else EOFError

    def write(self, data: bytes) -> None:
        sent = 0 if self.backlog else self._send(data)
        if sent < len(data):
            self._unsent += memoryview(data)[sent:]
            self.backlog = len(self._unsent)

    async def drain(self) -> None:
        await trio.lowlevel.checkpoint()
        while self._unsent:
            await wait_writable(self._descriptor)
            del self._unsent[: self._send(self._unsent)]
            self.backlog = len(self._unsent)

    def send_eof(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    async def linger(self) -> None:
        # Closing with unread input sends a reset, which destroys what the peer has yet to read.
        with trio.move_on_after(LINGER_SECONDS), contextlib.suppress(OSError, EOFError):
            await self.drain()
            self.send_eof()
            while True:
                await self.wait()
                self.read(1 << 18)

    def close(self, *, reset: bool = False) -> None:
        if reset:
            with contextlib.suppress(OSError):
                self._socket.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )
        super().close()

    def _send(self, data: bytes | bytearray) -> int:
        try:
            return self._socket.send(data)
        except BlockingIOError:
            return 0
        except OSError as error:
            self.failure = self.failure or error
            return len(data)


async def connect(family: int, sockaddr: Any) -> Stream:
    stream = TcpStream(sock := socket.socket(family, socket.SOCK_STREAM), sockaddr)
    try:
        status = sock.connect_ex(sockaddr)
        if status == errno.EINPROGRESS:
            status = sock.connect_ex(sockaddr)  # on loopback it is done by now
        if status in (errno.EINPROGRESS, errno.EALREADY):
            await wait_writable(sock)
            status = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if status not in (0, errno.EISCONN):
            raise OSError(status, os.strerror(status))
    except BaseException:
        stream.close()
        raise
    return stream


async def accept(sock: socket.socket, welcome: Callable[[Stream], None]) -> None:
    """Hand each client of a listening socket to `welcome`, for ever."""
    reactor, complained = Reactor.current(), -1.0
    while True:
        await reactor.serve(sock.fileno(), lambda: True)
        try:
            for _ in range(_ACCEPTS_AT_ONCE):
                welcome(TcpStream(*sock.accept()))
        except (BlockingIOError, ConnectionError):
            pass
        except OSError as error:
            if complained < 0 or trio.current_time() > complained + 5:
                complained = trio.current_time()
                logger.warning("cannot accept a client for now: {}", explain(error))
            await trio.sleep(_RETRY_SECONDS)
