"""The life of one connection between two legs, from `open` to `close`."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import trio

from ..errors import describe_failure
from ..pipeline.connection import Connection
from ..pipeline.pipeline import sole_exception
from ..transports import Packet, Peer
from .pipe import Pipe


@asynccontextmanager
async def joined(connection: Connection, client: Peer, server: Peer) -> AsyncIterator[trio.Nursery]:
    """Give `connection` its pipes for the length of the block, and then close both legs.

    Nothing is read until a pipe's `pump` runs. Closing the connection cancels the block.
    """
    open_connections = connection.pipeline.connections
    try:
        with connection.scope:
            async with trio.open_nursery() as nursery:
                connection.pipes = {
                    "client": Pipe(connection, "client", client, server, nursery),
                    "server": Pipe(connection, "server", server, client, nursery),
                }
                open_connections[connection.id] = connection
                yield nursery
        if connection.scope.cancelled_caught and not connection.was_reset:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(client.stream.linger)
                nursery.start_soon(server.stream.linger)
    except BaseExceptionGroup as group:
        raise sole_exception(group) from None
    finally:
        connection.pipes = {}
        open_connections.pop(connection.id, None)
        for leg in client, server:
            leg.close(reset=connection.was_reset)


async def relay(
    connection: Connection, client: Peer, server: Peer, early: Sequence[Packet], idle: float | None
) -> None:
    """Carry both directions until they end. `early` was read from the client beforehand."""
    try:
        async with joined(connection, client, server) as nursery:
            if idle:
                nursery.start_soon(_close_when_idle, connection, idle)
            nursery.start_soon(connection.pipes["server"].pump)
            if early:
                await connection.pipes["client"].carry(early)
            await connection.pipes["client"].pump()
    except Exception as error:  # one connection's failure touches no other
        connection.report("error", f"closed: {describe_failure(error)}")


async def _close_when_idle(connection: Connection, limit: float) -> None:
    pipes = connection.pipes.values()
    while (left := max(pipe.last_active for pipe in pipes) + limit - time.time()) > 0:
        with trio.move_on_after(left):
            for pipe in pipes:
                await pipe.ended.wait()
            return
    connection.close(f"idle for {limit:g} s (see --idle-timeout)")
