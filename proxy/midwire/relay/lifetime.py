"""The life of one connection between two peers, from when both are there to its `close`."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import trio

from ..errors import describe_failure
from ..grammar import Side
from ..pipeline.connection import Connection
from ..pipeline.pipeline import sole_exception
from ..transports import Peer
from .group import PipeGroup
from .pipe import Pipe

RUN_ENDED = "midwire stopped"
_LAST_CHANCE_SECONDS = 0.05


async def relay(
    group: PipeGroup, connection: Connection, client: Peer, server: Peer, idle_limit: float | None
) -> None:
    """Carry both directions until they end."""
    try:
        async with joined(group, connection, client, server) as (pipes, nursery):
            if idle_limit:
                nursery.start_soon(_close_when_idle, connection, pipes.values(), idle_limit)
            async with trio.open_nursery() as directions:
                directions.start_soon(pipes["server"].run)
                await pipes["client"].run()
            for pipe in pipes.values():
                await pipe.send_queue.wait_until_empty()
            nursery.cancel_scope.cancel()
    except Exception as error:  # one connection's failure touches no other
        connection.report("error", f"closed: {describe_failure(error)}")


@asynccontextmanager
async def joined(
    group: PipeGroup, connection: Connection, client: Peer, server: Peer
) -> AsyncIterator[tuple[dict[Side, Pipe], trio.Nursery]]:
    """Give `connection` its pipes, by sender, for the length of the block; then close both peers.

    Nothing is read until a pipe is `run`. Closing the connection cancels the block. However it
    ends, each byte that has come is then published, as sent or as undelivered.
    """
    pipes: dict[Side, Pipe] = {}
    pipe_class = _engine_io_pipe() if group.pipeline.protocol.is_engine_io else Pipe
    try:
        try:
            with connection.scope:
                async with trio.open_nursery() as nursery:
                    pipes["client"] = pipe_class(
                        group, connection, "client", client, server, nursery
                    )
                    pipes["server"] = pipe_class(
                        group, connection, "server", server, client, nursery
                    )
                    connection.pipes = pipes
                    group.pipeline.connections[connection.id] = connection
                    yield pipes, nursery
        finally:
            reason = _why_it_ended(connection, client, server)
            for pipe in pipes.values():
                pipe.stop(reason)
        if connection.close_reason and not connection.was_reset:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(client.linger)
                nursery.start_soon(server.linger)
    except BaseExceptionGroup as errors:
        raise sole_exception(errors) from None
    finally:
        connection.pipes = {}
        group.pipeline.connections.pop(connection.id, None)
        for pipe in pipes.values():
            pipe.send_queue.abandon(reason)
        for peer in client, server:
            peer.stream.close(reset=connection.was_reset)


def _engine_io_pipe() -> type[Pipe]:
    from .engineio import EngineIoPipe  # other protocols start sooner without it

    return EngineIoPipe


def _why_it_ended(connection: Connection, client: Peer, server: Peer) -> str:
    if connection.close_reason:
        return connection.close_reason
    if client.stream.failure:
        return "lost the client"
    return "lost the server" if server.stream.failure else RUN_ENDED


async def _close_when_idle(connection: Connection, pipes: Iterable[Pipe], limit: float) -> None:
    def time_left() -> float:
        return limit - min(pipe.idle_seconds() for pipe in pipes)

    while True:
        await trio.sleep(max(0.0, time_left()))
        if time_left() <= 0:
            # If this process was stopped or busy, what came meanwhile is not read yet.
            await trio.sleep(_LAST_CHANCE_SECONDS)
            if time_left() <= 0:
                connection.close(f"idle for {limit:g} s (see --idle-timeout)")
                return
