"""Clients of a `socks5://` listener, each of which names its own server."""

import contextlib

import trio

from ..address import Address
from ..errors import FramingError
from ..transports import Stream
from ..transports.network import CONNECT_SECONDS
from ..transports.tunnel import TunnelOpening


async def read_destination(client: Stream, opening: TunnelOpening) -> Address | None:
    """None if the client left without a byte. Raises OSError or FramingError."""
    has_spoken = False
    with trio.move_on_after(CONNECT_SECONDS):
        while opening.destination is None:
            try:
                opening.receive(await _receive(client))
            except EOFError:
                if has_spoken:
                    raise FramingError("it left before it had named a server") from None
                return None
            finally:
                client.write(opening.take_reply())
            has_spoken = True
        return opening.destination
    raise FramingError(f"it named no server within {CONNECT_SECONDS} s")


async def relay_unread(client: Stream, server: Stream) -> None:
    """Copy bytes both ways, for a connection that is not the protocol's and meets no plugin."""
    async with trio.open_nursery() as nursery:
        nursery.start_soon(_copy, client, server, nursery.cancel_scope)
        nursery.start_soon(_copy, server, client, nursery.cancel_scope)


async def _copy(source: Stream, sink: Stream, both_ways: trio.CancelScope) -> None:
    with contextlib.suppress(OSError):
        try:
            while not sink.failure:
                while sink.backlog and not sink.failure:
                    await sink.send_backlog()
                sink.write(await _receive(source))
        except EOFError:
            sink.send_eof()
            return
    both_ways.cancel()


async def _receive(stream: Stream) -> bytes:
    while True:
        await stream.wait_readable()
        if data := stream.receive_nowait():
            return data
