"""The listening proxy: a relay for each client that connects."""

import dataclasses
from typing import TYPE_CHECKING

import trio
from loguru import logger

from ..address import Address
from ..errors import explain
from ..pipeline.connection import Connection
from ..pipeline.pipeline import Pipeline
from ..transports import Network, Peer, Stream
from .group import PipeGroup
from .lifetime import RUN_ENDED, relay
from .opening import open_client, refuse, turn_away

if TYPE_CHECKING:
    from ..grammar import HttpHead

_UDP_IDLE_SECONDS = 120


class Proxy:
    """Relays clients from `listen` to `to`, through `pipeline`."""

    def __init__(self, pipeline: Pipeline, listen: Address, to: Address) -> None:
        self.pipeline = pipeline
        self.network = Network(pipeline.protocol, pipeline.options, listen=listen, to=to)
        self.to = to
        self.addresses: list[Address] = []
        """What was really bound, once `serve` has started."""
        self._group = PipeGroup(pipeline)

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
        """One client's whole life: its handshakes, the choice of its server, and the relay."""
        pipeline, network = self.pipeline, self.network
        connection = pipeline.new_connection(stream.address, self.to, transport=network.transport)
        client = network.client_peer(stream, connection)
        try:
            server = await self._find_server(connection, client)
        except (OSError, LookupError) as error:
            connection.report("error", explain(error))
            turn_away(pipeline, connection, client, explain(error))
        except BaseException:
            turn_away(pipeline, connection, client, RUN_ENDED)
            raise
        else:
            idle_limit = pipeline.options.idle_timeout
            if stream.datagrams:
                idle_limit = idle_limit or _UDP_IDLE_SECONDS
            await relay(self._group, connection, client, server, idle_limit)
        finally:
            connection.report("close", connection.ending or "closed by midwire")

    async def _find_server(self, connection: Connection, client: Peer) -> Peer:
        is_announced = False

        def announce() -> None:
            """The `open` event names the server, so it waits for the choice while it can."""
            nonlocal is_announced
            if not is_announced:
                is_announced = True
                connection.report("open", f"{connection.client} -> {connection.server}")

        try:
            request = await open_client(self.pipeline, self.network, connection, client, announce)
            connection.server = self._choose_upstream(connection, request)
        except LookupError:
            refuse(client, 404, "midwire knows no upstream for this path")
            raise
        finally:
            announce()
        try:
            return await self.network.dial(connection.server, connection)
        except OSError as error:
            reason = f"cannot connect to {connection.server}: {explain(error)}"
            refuse(client, 502, f"midwire {reason}")
            raise OSError(reason) from None

    def _choose_upstream(self, connection: Connection, request: "HttpHead | None") -> Address:
        """Raises LookupError if there is none for this client."""
        routed = connection.codec.route(request.target) if request else None
        return dataclasses.replace(routed, target=routed.target or "/") if routed else self.to
