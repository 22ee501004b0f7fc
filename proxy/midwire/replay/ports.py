"""Free ports, and whether a target listens on one yet."""

import contextlib
import socket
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


def has_listener(port: int, *, datagrams: bool) -> bool:
    """Ask Linux, and not the target: a probe would use up one that serves a single client."""
    suffix = b":%04X" % port
    for table in ("udp", "udp6") if datagrams else ("tcp", "tcp6"):
        with contextlib.suppress(FileNotFoundError), (_TABLES / table).open("rb") as lines:
            next(lines)
            for line in lines:
                _, local, _, state, _ = line.split(maxsplit=4)
                if not datagrams and state != _LISTENING:
                    break  # listeners come first, and a campaign leaves thousands of the others
                if local.endswith(suffix):
                    return True
    return False


def accepts(address: Address) -> bool:
    try:
        socket.create_connection((address.host, address.port), timeout=1).close()
    except OSError:
        return False
    return True
