"""The listening proxy: all the routes of one run."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import trio
from loguru import logger

from ..address import Address
from ..errors import UsageError, explain
from ..pipeline.connection import Connection
from ..pipeline.leads import Lead, RouteMark
from ..pipeline.pipeline import Pipeline
from ..transports import Network
from ..transports.route_options import options_for_each
from .followed_ports import FollowedPorts, ServeClient
from .following import Following, followed_fields
from .group import PipeGroup
from .server import Route


class Proxy:
    """Relays clients from each `listen` to its `to`, through `pipeline`. Raises UsageError."""

    def __init__(
        self,
        pipeline: Pipeline,
        listen: Address | Sequence[Address],
        to: Address | Sequence[Address] = (),
    ) -> None:
        self.pipeline = pipeline
        pairs = _paired(_several(listen), _several(to))
        if pipeline.options.port and all(there for _, there in pairs):
            raise UsageError("--port picks among the servers of --listen socks5://PORT")
        followed_fields(pipeline)  # a mistake is told before anything listens
        self._group = group = PipeGroup(pipeline)
        networks: list[Network] = []
        each_options = options_for_each(pipeline.options, pairs)
        for (here, there), options in zip(pairs, each_options, strict=True):
            networks.append(Network(pipeline.protocol, options, listen=here, to=there))
            networks[-1].siblings = networks
        marks = RouteMark.for_each([network.transport for network in networks])
        self.routes = [
            Route(group, network, there, replace(mark, socks=there is None))
            for network, (_, there), mark in zip(networks, pairs, marks, strict=True)
        ]

    @property
    def addresses(self) -> list[Address]:
        """What was really bound, route by route, once `serve` has started."""
        return [address for route in self.routes for address in route.addresses]

    async def serve(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Listen until cancelled. Raises UsageError if it cannot begin."""
        with ExitStack() as stack:
            listeners = [stack.enter_context(await route.listen()) for route in self.routes]
            # Only once all are bound can it be seen that one leads to another.
            for route in self.routes:
                try:
                    if route.to:
                        await route.network.check(route.to)
                except OSError as error:
                    logger.warning("{} cannot be found yet: {}", route.to, explain(error))
            async with trio.open_nursery() as nursery:
                for route, listener in zip(self.routes, listeners, strict=True):
                    nursery.start_soon(route.serve, listener, nursery)
                if self.pipeline.options.follow:
                    self._follow(nursery)
                task_status.started()

    def _follow(self, nursery: trio.Nursery) -> None:
        networks = [route.network for route in self.routes]
        lifetime = self.pipeline.options.follow_timeout
        ports = FollowedPorts(self.pipeline, networks, nursery, self._route_to, lifetime)
        self.pipeline.add(Following(ports, relays=True))

    def _route_to(self, network: Network, to: Address, parent: Connection) -> ServeClient:
        mark = replace(parent.route, lead=Lead(parent.id, parent.lead_count - 1))
        return Route(self._group, network, to, mark).serve_one


def _several(addresses: Address | Sequence[Address]) -> Sequence[Address]:
    return [addresses] if isinstance(addresses, Address) else addresses


def _paired(
    listens: Sequence[Address], tos: Sequence[Address]
) -> list[tuple[Address, Address | None]]:
    """In order. A SOCKS listener takes no `--to`, as its clients name the server."""
    if not listens:
        raise UsageError("--listen is missing; say where clients connect")
    fixed = [listen for listen in listens if listen.scheme != "socks5"]
    if len(tos) < len(fixed):
        raise UsageError(
            f"--listen {fixed[len(tos)]} has no --to; give one for each --listen, in the same order"
        )
    if len(tos) > len(fixed):
        advice = "give one for each --to, in the same order"
        if len(fixed) < len(listens):
            advice = "socks5:// takes no --to, as its clients name the server"
        raise UsageError(f"--to {tos[len(fixed)]} has no --listen; {advice}")
    upstreams = iter(tos)
    return [(each, None if each.scheme == "socks5" else next(upstreams)) for each in listens]
