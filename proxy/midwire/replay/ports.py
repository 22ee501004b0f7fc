"""Free ports, and whether a target listens on one yet."""

import contextlib
import ipaddress
import os
import socket
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from ..address import Address

_TABLES = Path("/proc/net")
_LISTENING = b"0A"
_SHARES = 64  # jobs are forked one after another, so their process ids differ by less


def free_port(*, datagrams: bool) -> int:
    """One from this process's own share of the ports.

    A port stays free until its target has started. If two jobs drew the same one meanwhile, each
    could play its cases to the other's target.
    """
    for _ in range(20 * _SHARES):
        with socket.socket(type=socket.SOCK_DGRAM if datagrams else socket.SOCK_STREAM) as sock:
            sock.bind(("127.0.0.1", 0))
            port: int = sock.getsockname()[1]
        if port // 2 % _SHARES == os.getpid() % _SHARES:  # Linux gives out only odd ones
            break
    return port


def can_see_listeners() -> bool:
    return (_TABLES / "tcp").exists()


def tables_for(*, datagrams: bool) -> Sequence[str]:
    return ("udp", "udp6") if datagrams else ("tcp", "tcp6")


def table_with_listener(ips: Collection[str], port: int, tables: Sequence[str]) -> str | None:
    """Ask Linux, and not the target: a probe would use up one that serves a single client."""
    suffix = b":%04X" % port
    for table in tables:
        with contextlib.suppress(FileNotFoundError), (_TABLES / table).open("rb") as lines:
            next(lines)
            for line in lines:
                _, local, _, state, _ = line.split(maxsplit=4)
                if table.startswith("tcp") and state != _LISTENING:
                    break  # listeners come first, and a campaign leaves thousands of the others
                if local.endswith(suffix) and _serves(local.removesuffix(suffix), ips):
                    return table
    return None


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
