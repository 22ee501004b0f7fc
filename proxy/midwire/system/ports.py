"""Free ports, and whether a target listens on one yet."""

import contextlib
import ipaddress
import os
import socket
import sys
from collections.abc import Collection
from pathlib import Path

from ..address import Address

_TABLES = Path("/proc/net")
_LISTENING = b"0A"
_ACCEPTING = b"00010000"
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


def is_free(port: int, *, datagrams: bool) -> bool:
    with socket.socket(type=socket.SOCK_DGRAM if datagrams else socket.SOCK_STREAM) as sock:
        try:
            sock.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def can_see_listeners() -> bool:
    return (_TABLES / "tcp").exists()


class ListenerTable:
    """Asks Linux who listens. Connecting would use up a server that serves a single client."""

    def __init__(
        self, ips: Collection[str], *, datagrams: bool, folder: Path | None = None
    ) -> None:
        """`folder` is the /proc/net of another network than this process's."""
        self._ips, self._folder = ips, folder or _TABLES
        self._tables = ["udp", "udp6"] if datagrams else ["tcp", "tcp6"]

    def socket_at(self, port: int) -> int | None:
        """The inode of the socket that listens there."""
        for table in self._tables:
            if (inode := self._search(table, port)) is not None:
                return inode
        return None

    def narrow_to(self, port: int) -> None:
        """Read only the table that lists `port` from now on: an empty one takes milliseconds."""
        if len(self._tables) > 1:
            listing = [table for table in self._tables if self._search(table, port) is not None]
            self._tables = listing[:1] or self._tables

    def _search(self, table: str, port: int) -> int | None:
        suffix = b":%04X" % port
        with contextlib.suppress(FileNotFoundError), (self._folder / table).open("rb") as lines:
            next(lines)
            for line in lines:
                _, local, _, state, *others = line.split()
                if table.startswith("tcp") and state != _LISTENING:
                    break  # listeners come first, and a campaign leaves thousands of the others
                if local.endswith(suffix) and _serves(local.removesuffix(suffix), self._ips):
                    return int(others[5])
        return None


class UnixListenerTable(ListenerTable):
    """For the one socket at `path`, whatever port is asked for."""

    def __init__(self, path: str, folder: Path | None = None) -> None:
        self._tables, self._folder = ["unix"], folder or _TABLES
        self._path = os.fsencode(path)

    def _search(self, table: str, port: int) -> int | None:
        for line in (self._folder / table).read_bytes().splitlines()[1:]:
            _, _, _, flags, _, _, inode, *path = line.split(maxsplit=7)
            if path and flags == _ACCEPTING and _is_same_path(path[0], self._path):
                return int(inode)
        return None


def _is_same_path(listed: bytes, path: bytes) -> bool:
    """Linux lists a path as its program spelled it, which may be relative to any folder."""
    if listed.startswith(b"@") or path.startswith(b"@"):
        return listed == path
    if os.path.isabs(listed):
        return os.path.realpath(listed) == os.path.realpath(path)
    return os.path.basename(listed) == os.path.basename(path) and os.path.exists(path)


def _serves(local: bytes, ips: Collection[str]) -> bool:
    """Linux prints an address as 32-bit words in the machine's byte order."""
    words = (int(local[start : start + 8], 16) for start in range(0, len(local), 8))
    bound = ipaddress.ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))
    bound = getattr(bound, "ipv4_mapped", None) or bound
    if bound.is_unspecified:  # IPv6's wildcard takes IPv4 too, as a rule
        return bound.version == 6 or any(":" not in ip for ip in ips)
    return str(bound) in ips


def accepts(address: Address) -> bool:
    if address.scheme == "unix":
        return os.path.exists(address.host)
    try:
        socket.create_connection((address.host, address.port), timeout=1).close()
    except OSError:
        return False
    return True
