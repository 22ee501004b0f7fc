"""What every socket offers: bytes in and out, with writes that never block."""

import copy
import socket
from collections.abc import Awaitable, Callable

import trio

from ..address import Address

LINGER_SECONDS = 2

SocketFactory = Callable[[int, int], socket.socket]
"""Takes a family and a type. It may make its sockets in another network than this process's."""


class DatagramLost(OSError):
    """One datagram did not leave. The next may."""


class Stream:
    """This base class is a peer that is not there: it sends nothing and swallows all."""

    datagrams = False
    """Whether each read and write is one whole message."""
    backlog = 0
    """Bytes that were written and that the system has not taken."""
    failure: OSError | None = None
    """Why the peer is lost. Later writes only add to `backlog`."""
    has_ended = False
    """Whether all that the peer will send has been read."""
    address: Address | None = None
    """The peer's."""

    def note_failure(self, error: OSError) -> None:
        # A copy has no traceback, whose frames would keep the connection's buffers after its end.
        self.failure = self.failure or copy.copy(error)

    def wait_readable(self) -> Awaitable[None]:
        """Wait until `receive_nowait` may have something."""
        return trio.sleep_forever()

    def receive_nowait(self) -> bytes | None:
        """The bytes that are there already, if any. Raises EOFError or OSError."""
        return None

    def has_hung_up(self) -> bool:
        """Whether the peer has ended its stream, though there may be more of it to read."""
        return False

    def write(self, data: bytes) -> None:
        """Raises DatagramLost."""

    async def send_backlog(self) -> None:
        """Wait until the system takes some of the backlog, or the peer is lost."""
        await trio.lowlevel.checkpoint()

    def send_eof(self) -> None:
        pass

    async def linger(self) -> None:
        """Let the peer read all that was written, before `close`."""

    def close(self, *, reset: bool = False) -> None:
        pass
