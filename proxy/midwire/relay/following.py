"""`--follow`: keeping a client with midwire when its server tells it to dial another address."""

from collections import deque
from contextlib import suppress
from functools import partial

import trio
from loguru import logger

from ..address import Address
from ..errors import UsageError
from ..fields.paths import FieldPath, value_at
from ..pipeline.connection import Connection
from ..pipeline.message import Message
from ..pipeline.pipeline import Pipeline
from ..pipeline.plugin import Handler, Plugin
from ..selectors.matching import Selector
from ..transports import hosts
from .followed_ports import MOST_PORTS, FollowedPort, FollowedPorts
from .named_address import NamedAddress, is_wildcard

_RESOLVING_SECONDS = 2
_MOST_WARNINGS = 20


def followed_fields(pipeline: Pipeline) -> list[Selector]:
    """What `--follow` picks, in the server's messages. Raises UsageError."""
    selectors = pipeline.selectors("--follow", pipeline.options.follow)
    for selector in selectors:
        if selector.sender == "client":
            raise UsageError(f"--follow: {selector.text} is the client's; name a server's field")
        if not selector.steps:
            raise UsageError(
                f"--follow: {selector.text} is a whole message; name the field that holds the "
                f"port, host:port or URL, as in {selector.text}.port"
            )
        selector.sender = "server"
    return selectors


class Following(Plugin):
    """Notes each lead. Given `ports`, it also opens one, and writes that into the field."""

    name = "follow"
    order = 60
    """Rules and plugins see the server's own address, and a fuzzer has the last word."""

    def __init__(self, ports: FollowedPorts | None, *, relays: bool = False) -> None:
        """Unless it `relays`, midwire is the server, and nothing will dial what is named."""
        self._ports, self._relays = ports, relays
        self._warned: set[str] = set()
        self._spared: deque[object] = deque(maxlen=256)

    def start(self, pipeline: Pipeline) -> None:
        self._selectors = followed_fields(pipeline)

    def handlers(self) -> list[Handler]:
        return [Handler(each, partial(self._follow, each), self.name) for each in self._selectors]

    def spare_if_fuzzed(self, recorded: Message) -> None:
        """An address that a fuzzer made up is the point of its case, and is replayed as it is."""
        fuzzed = [change.path for change in recorded.changes if change.by == "fuzz"]
        for selector in self._selectors if fuzzed else ():
            paths = [path for path in selector.paths(recorded) if path in fuzzed]
            self._spared += [value_at(recorded.view, path) for path in paths]

    async def _follow(self, selector: Selector, message: Message) -> None:
        paths = selector.paths(message)
        if len(paths) > MOST_PORTS:  # the later ones would take the ports of the first
            self._warn(
                f"--follow {selector.text}: only a message's first {MOST_PORTS} are followed"
            )
        for path in paths[:MOST_PORTS]:
            try:
                await self._follow_field(message, path)
            except UsageError as error:
                self._warn(f"--follow {selector.text}: {error}, so it is forwarded as it is")

    async def _follow_field(self, message: Message, path: FieldPath) -> None:
        connection, value = message.connection, value_at(message.view, path)
        if not value or value in self._spared or not connection.server:
            return  # 0, null and an empty text say that there is nowhere to go
        if not (named := NamedAddress.read(value)):
            raise UsageError("a value is no port, host:port or URL")
        upstream = named.leads_to(connection.server)
        connection.note_lead(upstream)
        if self._ports is None or connection.route.socks:  # through SOCKS it comes back anyway
            return
        port = self._ports.renew(connection, upstream)
        if port := port or await self._open(self._ports, connection, upstream, named):
            spelled = named.spell(_own_host(connection), port.number, secure=port.is_secure)
            message.set(path, spelled)

    async def _open(
        self, ports: FollowedPorts, connection: Connection, upstream: Address, named: NamedAddress
    ) -> FollowedPort | None:
        main = ports.main_network(connection)
        if main.listens_at and main.listens_at.scheme == "unix":
            raise UsageError("a port would be open to more users than the Unix socket is")
        if self._relays and connection.server:
            places = await _resolve(upstream)
            if main.is_own(places):  # the server was told to advertise the proxy
                return None
            is_elsewhere = upstream.host != connection.server.host
            if (
                is_elsewhere
                and _is_local(places)
                and not _is_local(await _resolve(connection.server))
            ):
                # Relaying that would open this machine's own services to the proxy's clients.
                raise UsageError("a server on another machine names a loopback address")
        port = await ports.open(connection, upstream, named.scheme)
        if self._relays:
            logger.info("following to {}, on port {}", upstream.authority, port.number)
        return port

    def _warn(self, text: str) -> None:
        if text not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add(text)
            logger.warning("{}", text)


async def _resolve(address: Address) -> list[hosts.Place]:
    """Nothing, if it is not found soon. That is told when a client dials it."""
    with trio.move_on_after(_RESOLVING_SECONDS), suppress(OSError):
        return await hosts.resolve(address)
    return []


def _is_local(places: list[hosts.Place]) -> bool:
    return any(map(hosts.is_loopback, places))


def _own_host(connection: Connection) -> str:
    """This proxy, by a name that the client can dial."""
    assert connection.listen and connection.client
    host = connection.listen.host
    return hosts.facing(connection.client.host) if is_wildcard(host) else host
