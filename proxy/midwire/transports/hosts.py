"""What a host name stands for, and whether that is this machine."""

import ipaddress
import os
import socket
from typing import Any

import trio

from ..address import Address
from . import unix

Place = tuple[int, Any]
"""An address family and a socket address."""


async def resolve(address: Address) -> list[Place]:
    if address.scheme == "unix":
        return [(socket.AF_UNIX, unix.socket_address(address.host))]
    try:
        found = await trio.socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    except UnicodeError:
        raise OSError("that is not a host name") from None
    return list(dict.fromkeys((family, sockaddr) for family, _, _, _, sockaddr in found))


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    ip = ipaddress.ip_address(host)
    return getattr(ip, "ipv4_mapped", None) or ip


def is_loopback(place: Place) -> bool:
    return place[0] == socket.AF_UNIX or _ip(place[1][0]).is_loopback


def reaches(place: Place, bound: Address) -> bool:
    """Whether connecting to `place` would arrive at a socket that is bound to `bound`."""
    if place[0] == socket.AF_UNIX or bound.scheme == "unix":
        own_path = unix.socket_address(bound.host) if bound.scheme == "unix" else ""
        return place[0] == socket.AF_UNIX and _is_same_socket(place[1], own_path)
    target, own = _ip(place[1][0]), _ip(bound.host)
    if place[1][1] != bound.port or target.version != own.version:
        return False
    if target.is_unspecified:  # the system takes it for loopback
        target = _ip("127.0.0.1" if target.version == 4 else "::1")
    if not own.is_unspecified:
        return target == own
    family = socket.AF_INET if target.version == 4 else socket.AF_INET6
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        try:
            probe.bind((str(target), 0))
        except OSError:
            return False
    return True


def _is_same_socket(first: str, second: str) -> bool:
    try:
        return os.path.samefile(first, second)
    except (OSError, ValueError):
        return first == second


def facing(peer: str) -> str:
    """The address of this machine that the IP address `peer` sees. Nothing is sent."""
    family = socket.AF_INET6 if ":" in peer else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((peer, 9))
        return str(probe.getsockname()[0])
