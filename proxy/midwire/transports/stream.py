"""What every transport offers: bytes in and out, with writes that never block."""

import os
from collections.abc import Awaitable

import trio

from ..address import Address
from .reactor import Step

LINGER_SECONDS = 2


class Stream:
    """This base class is a peer that is not there: it sends nothing and swallows all."""

    datagrams = False
    """Whether each read and write is one whole message."""
    backlog = 0
    """Bytes that were written and that the system has not yet taken."""
    failure: OSError | None = None
    """Why writing failed. Later writes are discarded."""
    peer: Address | None = None

    def wait(self) -> Awaitable[None]:
        """Wait until `read` may have something."""
        return trio.sleep_forever()

    async def serve(self, step: Step) -> None:
        """Call `step` when `read` may have something, and again as long as it returns False.

        A transport may return earlier.
        """
        await self.wait()
        step()

    def read(self, size: int) -> bytes | None:
        """About `size` bytes at most, or None for now. Raises EOFError or OSError."""
        return None

    def write(self, data: bytes) -> None:
        pass

    async def drain(self) -> None:
        """Wait until there is no backlog."""
        await trio.lowlevel.checkpoint()

    def send_eof(self) -> None:
        pass

    async def linger(self) -> None:
        """Let the peer read all that was written, before `close`."""

    def close(self, *, reset: bool = False) -> None:
        pass


def explain(error: Exception) -> str:
    """A network error in a few plain words."""
    if hasattr(error, "library"):  # an SSLError; importing `ssl` to ask would load OpenSSL
        return _explain_tls(error)
    if isinstance(error, OSError) and error.errno:
        return (os.strerror(error.errno) if error.errno > 0 else str(error.strerror)).lower()
    return str(error)


def _explain_tls(error: Exception) -> str:
    if cause := getattr(error, "verify_message", None):
        return f"its certificate is not trusted: {cause} (see --upstream-ca)"
    reason = getattr(error, "reason", None) or str(error)
    if reason in ("WRONG_VERSION_NUMBER", "HTTP_REQUEST"):
        return "TLS failed: the other side does not speak it"
    return f"TLS failed: {reason.lower().replace('_', ' ')}"
