"""What every transport offers: bytes in and out, with writes that never block."""

from collections.abc import Awaitable, Callable

import trio

from ..address import Address

LINGER_SECONDS = 2

Step = Callable[[], bool]
"""Does what a ready socket calls for, without blocking. True wakes its task."""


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

    def block(self, seconds: float, *, until_end: bool = False) -> bool:
        """`wait`, but with every task held up meanwhile. False if the time ran out.

        With `until_end`, a system that can sleeps on until the peer has ended its stream.
        """
        return False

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

    def cork(self) -> None:
        """Let what is written next leave together with the end of the stream, if that can be."""

    def send_eof(self) -> None:
        pass

    async def linger(self) -> None:
        """Let the peer read all that was written, before `close`."""

    def close(self, *, reset: bool = False) -> None:
        pass
