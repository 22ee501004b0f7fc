"""The listening proxy: a relay for each client that connects."""

import dataclasses

import trio
from loguru import logger

from ..address import Address
from ..errors import explain
from ..pipeline.connection import Connection
from ..pipeline.pipeline import Pipeline
from ..transports import Network, Packet, Peer, Stream
from .lifetime import relay

_UDP_IDLE_SECONDS = 120


class Proxy:
    """Relays clients from `listen` to `to`, through `pipeline`."""

    def __init__(self, pipeline: Pipeline, listen: Address, to: Address) -> None:
        self.pipeline = pipeline
        self.network = Network(pipeline.protocol, pipeline.options, listen=listen, to=to)
        self.to = to
        self.addresses: list[Address] = []
        """What was really bound, once `serve` has started."""

    async def serve(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Listen until cancelled. Raises UsageError if it cannot begin."""
        self.network.loopback_only = self.pipeline.loopback_only
        with await self.network.listen() as listener:
            self.addresses = listener.addresses
            try:
                await self.network.check(self.to)
            except OSError as error:
                logger.warning("{} cannot be found yet: {}", self.to, explain(error))
            async with trio.open_nursery() as nursery:
                task_status.started()
                await listener.serve(lambda stream: nursery.start_soon(self._serve_one, stream))

    async def _serve_one(self, stream: Stream) -> None:
        connection = self.pipeline.new_connection(
            stream.peer, self.to, transport=self.network.transport
        )
        try:
            try:
                client, early = await self.network.greet(stream, connection.codec)
                self._route(connection, client, early)
            finally:
                connection.report("open", f"{connection.client} -> {connection.server}")
            server = await self._dial(connection, client)
        except (OSError, LookupError) as error:
            connection.report("error", explain(error))
        else:
            idle = self.pipeline.options.idle_timeout
            idle = idle or (_UDP_IDLE_SECONDS if stream.datagrams else None)
            await relay(connection, client, server, early, idle)
        finally:
            stream.close()
            connection.report("close", connection.ending or "closed by midwire")

    def _route(self, connection: Connection, client: Peer, early: list[Packet]) -> None:
        connection.listen = self.network.reached_at(client)
        if early:
            try:
                routed = connection.codec.route(client.framer.target)
            except LookupError:
                client.refuse(404, "midwire knows no upstream for this path")
                raise
            if routed:
                connection.server = dataclasses.replace(routed, target=routed.target or "/")

    async def _dial(self, connection: Connection, client: Peer) -> Peer:
        address = connection.server or self.to
        try:
            return await self.network.dial(address, connection.codec)
        except OSError as error:
            reason = f"cannot connect to {address}: {explain(error)}"
            client.refuse(502, f"midwire {reason}")
            raise OSError(reason) from None
