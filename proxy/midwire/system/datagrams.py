"""What Linux can tell of a datagram beyond its sender. Elsewhere these do the plain thing."""

import contextlib
import socket
import struct
import sys
from typing import Any

_IS_LINUX = sys.platform == "linux"
# From <linux/in.h> and <linux/in6.h>; Python 3.11 has no names for them.
_IP_PKTINFO, _IP_RECVERR, _IPV6_RECVERR = 8, 11, 25
_PKTINFO_V4 = struct.Struct("I4s4s")  # the interface, our own address, the header's destination
_PKTINFO_V6 = struct.Struct("16sI")  # the destination, the interface
_ANCILLARY_BYTES = 64

ReplySource = tuple[tuple[int, int, bytes], ...]
"""The ancillary data that makes an answer leave from the address that was dialled."""


def report_closed_ports(sock: socket.socket) -> None:
    """Have a socket that is not connected raise ConnectionRefusedError, as a connected one does."""
    if _IS_LINUX and sock.family == socket.AF_INET:
        sock.setsockopt(socket.IPPROTO_IP, _IP_RECVERR, 1)
    elif _IS_LINUX:
        sock.setsockopt(socket.IPPROTO_IPV6, _IPV6_RECVERR, 1)


def forget_errors(sock: socket.socket) -> None:
    """Each error also waits in a queue, which keeps the socket readable until it is emptied."""
    with contextlib.suppress(OSError):
        while _IS_LINUX:
            sock.recvmsg(0, 0, socket.MSG_ERRQUEUE)


def report_destinations(sock: socket.socket) -> None:
    """For `receive_datagram`, on a socket that is bound to every address."""
    if _IS_LINUX and sock.family == socket.AF_INET:
        sock.setsockopt(socket.IPPROTO_IP, _IP_PKTINFO, 1)
    elif _IS_LINUX:
        sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, 1)


def receive_datagram(sock: socket.socket, size: int) -> tuple[bytes, Any, ReplySource]:
    """A datagram, its sender, and what to give `sendmsg` with an answer."""
    data, ancillary, _, sender = sock.recvmsg(size, _ANCILLARY_BYTES)
    if not ancillary:
        return data, sender, ()
    level, kind, info = ancillary[0]
    if level == socket.IPPROTO_IP:
        own = _PKTINFO_V4.unpack(info)[1]
        return data, sender, ((level, kind, _PKTINFO_V4.pack(0, own, bytes(4))),)
    is_multicast = _PKTINFO_V6.unpack(info)[0][0] == 0xFF  # which nothing can be sent from
    return data, sender, () if is_multicast else ((level, kind, info),)
