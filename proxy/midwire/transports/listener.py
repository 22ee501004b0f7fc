"""Bound sockets, and the clients that come to them."""

import errno
import socket
from collections.abc import Callable, Sequence
from typing import Any, Self

import trio

from ..address import Address
from ..system.datagrams import report_destinations
from . import tcp, udp, unix
from .stream import SocketFactory, Stream

_BACKLOG = 4096


class Listener:
    """A socket on each of `places`, all with one port. Raises OSError."""

    def __init__(
        self,
        places: Sequence[tuple[int, Any]],
        datagrams: bool,
        most: int,
        open_socket: SocketFactory,
    ) -> None:
        self._datagrams, self._most, self._open_socket = datagrams, most, open_socket
        self._sockets: list[socket.socket] = []
        self.addresses: list[Address] = []
        for count, (family, sockaddr) in enumerate(places, 1):
            if self.addresses:
                sockaddr = (sockaddr[0], self.addresses[0].port, *sockaddr[2:])
            try:
                self._bind(family, sockaddr)
            except OSError as error:
                # `localhost` names ::1 even where IPv6 is switched off.
                absent = error.errno in (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL)
                if not absent or (count == len(places) and not self.addresses):
                    self.close()
                    raise

    async def serve(self, on_client: Callable[[Stream], None]) -> None:
        """Hand each new client to `on_client`, until cancelled."""
        async with trio.open_nursery() as nursery:
            for sock in self._sockets:
                if self._datagrams:
                    nursery.start_soon(udp.accept, sock, on_client, self._most)
                else:
                    nursery.start_soon(tcp.accept, sock, on_client)

    def close(self) -> None:
        for sock in self._sockets:
            if sock.family == socket.AF_UNIX and sock.fileno() >= 0:
                unix.unlink(sock.getsockname())
            sock.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def _bind(self, family: int, sockaddr: Any) -> None:
        kind = socket.SOCK_DGRAM if self._datagrams else socket.SOCK_STREAM
        sock = self._open_socket(family, kind)
        try:
            if family == socket.AF_INET6:
                sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
            if not self._datagrams:
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            if family == socket.AF_UNIX:
                unix.bind(sock, sockaddr)
            else:
                sock.bind(sockaddr)
            if not self._datagrams:
                sock.listen(_BACKLOG)
            elif sockaddr[0] in ("0.0.0.0", "::"):
                report_destinations(sock)
        except OSError:
            sock.close()
            raise
        sock.setblocking(False)
        self._sockets.append(sock)
        self.addresses.append(Address.of_socket(sock.getsockname()))
