"""TCP on plain non-blocking sockets: Trio's streams cost a third more for each round trip."""

import contextlib
import errno
import os
import select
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
_ENDED = getattr(select, "POLLRDHUP", select.POLLIN)
_AS_IT_MAY_BE_GONE = contextlib.suppress(OSError)


class SocketStream(Stream):
    def __init__(self, sock: socket.socket, peer: Any) -> None:
        sock.setblocking(False)
        self.peer = Address(peer[0], peer[1])
        self._socket = sock
        self._descriptor = sock.fileno()
        self._is_known_to_trio = False

    def wait(self) -> Awaitable[None]:
        self._is_known_to_trio = True
        return wait_readable(self._descriptor)

    def wait_writable(self) -> Awaitable[None]:
        self._is_known_to_trio = True
        return wait_writable(self._descriptor)

    def block(self, seconds: float, *, until_end: bool = False) -> bool:
        poller = select.poll()
        poller.register(self._descriptor, _ENDED if until_end else select.POLLIN)
        return bool(poller.poll(seconds * 1000))

    async def serve(self, step: Step) -> None:
        await Reactor.current().serve(self._descriptor, step)

    def close(self, *, reset: bool = False) -> None:
        if self._socket.fileno() >= 0:
            Reactor.current().forget(self._descriptor)
            if self._is_known_to_trio:
                trio.lowlevel.notify_closing(self._descriptor)
            self._socket.close()


class TcpStream(SocketStream):
    def __init__(self, sock: socket.socket, peer: Any) -> None:
        super().__init__(sock, peer)
        with _AS_IT_MAY_BE_GONE:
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
            await self.wait_writable()
            del self._unsent[: self._send(self._unsent)]
            self.backlog = len(self._unsent)

    def cork(self) -> None:
        if hasattr(socket, "TCP_CORK"):
            with _AS_IT_MAY_BE_GONE:
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)

    def send_eof(self) -> None:
        with _AS_IT_MAY_BE_GONE:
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


async def connect(family: int, sockaddr: Any, deadline: float) -> Stream:
    """Raises OSError, or `trio.TooSlowError`."""
    stream = TcpStream(sock := socket.socket(family, socket.SOCK_STREAM), sockaddr)
    try:
        status = sock.connect_ex(sockaddr)
        if status == errno.EINPROGRESS:
            status = sock.connect_ex(sockaddr)  # on loopback it is done by now
        if status in (errno.EINPROGRESS, errno.EALREADY):
            with trio.fail_at(deadline):
                await stream.wait_writable()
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
