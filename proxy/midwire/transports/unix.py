"""Unix stream sockets. Once connected, they are served as TCP's are."""

import contextlib
import errno
import os
import socket
import stat

import trio

from .stream import Stream
from .tcp import TcpStream

_RETRY_SECONDS = 0.01


def socket_address(path: str) -> str:
    """`@name` is a socket in Linux's abstract namespace, which has no file."""
    return "\0" + path[1:] if path.startswith("@") else path


def bind(sock: socket.socket, sockaddr: str) -> None:
    """Only its owner may connect. A socket's file that a dead program left is replaced."""
    if _is_stale(sockaddr):
        os.unlink(sockaddr)
    sock.bind(sockaddr)
    if not sockaddr.startswith("\0"):
        os.chmod(sockaddr, 0o600)  # nobody can connect before `listen`


def unlink(sockaddr: str) -> None:
    with contextlib.suppress(OSError, ValueError):
        os.unlink(sockaddr)


async def connect(sockaddr: str, deadline: float) -> Stream:
    """Raises OSError, or `trio.TooSlowError`."""
    sock = socket.socket(socket.AF_UNIX)
    stream = TcpStream(sock, sockaddr)
    try:
        with trio.fail_at(deadline):
            # Nothing tells when a server whose backlog is full has room again.
            while (status := sock.connect_ex(sockaddr)) == errno.EAGAIN:
                await trio.sleep(_RETRY_SECONDS)
        if status:
            raise OSError(status, os.strerror(status))
    except BaseException:
        stream.close()
        raise
    return stream


def _is_stale(sockaddr: str) -> bool:
    try:
        if not stat.S_ISSOCK(os.lstat(sockaddr).st_mode):
            return False
    except (OSError, ValueError):
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(sockaddr) == errno.ECONNREFUSED
