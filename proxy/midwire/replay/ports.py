"""Free ports, and whether a target listens on one yet."""

import contextlib
import ipaddress
import socket
import sys
from collections.abc import Collection
from pathlib import Path

from ..address import Address

_TABLES = Path("/proc/net")
_LISTENING = b"0A"


def free_port(*, datagrams: bool) -> int:
    with socket.socket(type=socket.SOCK_DGRAM if datagrams else socket.SOCK_STREAM) as sock:
        sock.bind(("127.0.0.1", 0))
        port: int = sock.getsockname()[1]
        return port


def can_see_listeners() -> bool:
    return (_TABLES / "tcp").exists()


def has_listener(ips: Collection[str], port: int, *, datagrams: bool) -> bool:
    """Ask Linux, and not the target: a probe would use up one that serves a single client."""
    suffix = b":%04X" % port
    for table in ("udp", "udp6") if datagrams else ("tcp", "tcp6"):
        with contextlib.suppress(FileNotFoundError), (_TABLES / table).open("rb") as lines:
            next(lines)
            for line in lines:
                _, local, _, state, _ = line.split(maxsplit=4)
                if not datagrams and state != _LISTENING:
                    break  # listeners come first, and a campaign leaves thousands of the others
                if local.endswith(suffix) and _serves(local.removesuffix(suffix), ips):
                    return True
    return False


def _serves(local: bytes, ips: Collection[str]) -> bool:
    """Linux prints an address as 32-bit words in the machine's byte order."""
    words = (int(local[start : start + 8], 16) for start in range(0, len(local), 8))
    bound = ipaddress.ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))
    bound = getattr(bound, "ipv4_mapped", None) or bound
    if bound.is_unspecified:  # IPv6's wildcard takes IPv4 too, as a rule
        return bound.version == 6 or any(":" not in ip for ip in ips)
    return str(bound) in ips


def accepts(address: Address) -> bool:
    try:
        socket.create_connection((address.host, address.port), timeout=1).close()
    except OSError:
        return False
    return True
