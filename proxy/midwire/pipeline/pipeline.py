"""The plugins of one run."""

import itertools
import random
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import cached_property, partial
from typing import Any, TypeVar

import trio
from loguru import logger

from ..address import Address
from ..errors import UsageError
from ..grammar import SIDES, Protocol, Side
from ..grammar.http_bodies import JsonBody
from ..options import Options
from ..redaction import RunSecrets
from ..selectors.matching import Selector
from .connection import Connection, Transport, transport_for
from .dispatch import Dispatcher
from .handler_table import HandlerTable
from .leads import LeadBook
from .message import Event, Item, Message
from .observers import SHARED_TURN, ObserverQueue
from .packets import read_packet
from .plugin import Handler, HandlerFunction, Plugin
from .secret_audit import SecretAudit
from .tally import Tally

P = TypeVar("P", bound=Plugin)


class Pipeline:
    """What live traffic, `show`, `replay` and `fuzz` all pass through.

    It starts with only the plugins given. `assemble` adds those that the options call for.
    """

    def __init__(
        self, protocol: Protocol, options: Options | None = None, plugins: Iterable[Plugin] = ()
    ) -> None:
        self.protocol = protocol
        self.options = options or Options()
        self.plugins: list[Plugin] = []
        self.connections: dict[int, Connection] = {}
        """Those that are open."""
        self.dispatcher = Dispatcher()
        self.tally = Tally()
        self.observers = ObserverQueue(self.dispatcher, self.tally, self.turn_size)
        self.shared: dict[Any, Any] = {}
        """State that outlives a connection, for codecs and plugins."""
        self.own_addresses: list[Address] = []
        """Where plugins listen. No client may name these as its server."""
        self.leads = LeadBook()
        self.loopback_only = False
        """Set by a plugin whose traffic must not leave this machine."""
        self.live = True
        """False while a recording is read."""
        self.secret_selectors = self.selectors("--secret", self.options.secret)
        self.secrets = RunSecrets(self)
        self.mender = Handler(Selector("*", protocol), _mend, protocol.name)
        """The codec's last word on each message, credited to the protocol."""
        self.switches = _switches_of(protocol)
        """The grammar's own handlers, which come last."""
        self._ids = itertools.count(1)
        self._nursery: trio.Nursery | None = None
        self._scopes: dict[Plugin, trio.CancelScope] = {}
        self.refresh()
        for plugin in plugins:
            self.add(plugin)
        if self.secret_selectors:
            self.add(SecretAudit(self.secrets))

    @cached_property
    def seed(self) -> int:
        """What every random choice derives from. It is printed when it is first needed."""
        seed = (
            random.SystemRandom().randrange(10**6)
            if self.options.seed is None
            else self.options.seed
        )
        logger.info("seed {0} (--seed {0} makes the same choices again)", seed)
        return seed

    def selectors(self, option: str, texts: Iterable[str]) -> list[Selector]:
        """Parse the values of a command-line option, and name it in any complaint."""
        try:
            return [Selector(text, self.protocol) for text in texts]
        except UsageError as error:
            raise UsageError(f"{option}: {error}") from None

    def add(self, plugin: Plugin) -> None:
        plugin.start(self)
        self.plugins.append(plugin)
        self.plugins.sort(key=lambda each: each.order)
        self.refresh()
        self._launch(plugin)

    def remove(self, plugin: Plugin) -> None:
        self.flush()
        self.plugins.remove(plugin)
        self.refresh()
        self._scopes.pop(plugin, trio.CancelScope()).cancel()
        try:
            plugin.close()
        except UsageError:
            raise
        except Exception as error:
            self.dispatcher.report(plugin.name, "failed to close", error)

    def find(self, kind: type[P]) -> P | None:
        return next((plugin for plugin in self.plugins if isinstance(plugin, kind)), None)

    def find_or_add(self, kind: type[P]) -> P:
        plugin = self.find(kind)
        if plugin is None:
            plugin = kind()
            self.add(plugin)
        return plugin

    def refresh(self) -> None:
        """Ask every plugin for its handlers again. Open connections use them at once."""
        handlers = [handler for plugin in self.plugins for handler in plugin.handlers()]
        handlers += self.switches
        self.handler_tables = {side: HandlerTable(handlers, side) for side in SIDES}
        self.unbroken: dict[Side, Sequence[bytes]] = {
            side: [pattern for plugin in self.plugins for pattern in plugin.unbroken(side)]
            for side in SIDES
        }
        self.observers.set_observers(self.plugins)

    def has_handlers(self, sender: Side) -> bool:
        table = self.handler_tables[sender]
        return bool(table.otherwise or table.by_name)

    def use(self, protocol: Protocol) -> None:
        """Change to a new version of the protocol. Open connections keep their framing."""
        self.protocol, self.switches = protocol, _switches_of(protocol)
        for connection in self.connections.values():
            connection.codec = protocol.codec(connection)

    def new_connection(
        self,
        client: Address | None = None,
        server: Address | None = None,
        id: int | None = None,
        transport: Transport | None = None,
    ) -> Connection:
        id = next(self._ids) if id is None else id
        transport = transport or transport_for(self.protocol, server)
        return Connection(self, id, client, server, transport)

    def read(
        self, connection: Connection, sender: Side, kind: str, data: bytes, when: float
    ) -> Item:
        return read_packet(connection, sender, kind, data, when)

    def compose(
        self,
        connection: Connection,
        sender: Side,
        message: str | bytes,
        fields: dict[str, Any],
        kind: str | None,
        by: str,
    ) -> Item:
        """What `Connection.inject` is to send."""
        now = time.time()
        if isinstance(message, str):
            type = connection.codec.type_named(message, sender)
            data = type.grammar.encode(fields)
            item: Item = Message(connection, sender, type, kind or type.kind, data, now)
        else:
            kind = "text" if kind == "content" and connection.session else kind
            item = read_packet(connection, sender, kind or "binary", message, now)
        if isinstance(item, Message):
            for part in item, *item.parts:
                part.injected, part.by = True, by
        return item

    def report(self, connection: Connection, kind: str, text: str, sender: Side | None) -> None:
        event = Event(kind, connection, time.time(), sender, text)
        self.publish((event,))
        if event.is_trouble:
            connection.warn(text)

    def publish(self, items: Sequence[Item], size: int = 0) -> None:
        """Queue `items`, which hold `size` bytes, for the observers."""
        self.observers.publish(items, size)

    def flush(self) -> None:
        """Show the observers all that is queued, at once."""
        self.observers.flush()

    def turn_size(self) -> int:
        """How many messages to handle before other connections get a turn, if there are any."""
        return SHARED_TURN if len(self.connections) > 1 else 12 * SHARED_TURN

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Run the plugins' background work; at the end, flush and close them."""
        try:
            async with trio.open_nursery() as self._nursery:
                self._nursery.start_soon(self.observers.flush_in_time)
                for plugin in self.plugins:
                    self._launch(plugin)
                yield
                self._nursery.cancel_scope.cancel()
        except BaseExceptionGroup as group:
            raise sole_exception(group) from None
        finally:
            self._nursery = None
            self.close()

    def close(self) -> None:
        """Close every plugin. Raises UsageError if one could not finish its work."""
        self.flush()
        try:
            while self.plugins:
                self.remove(self.plugins[-1])
        finally:
            if self.plugins:
                self.close()

    def _launch(self, plugin: Plugin) -> None:
        if self._nursery:
            self._scopes[plugin] = scope = trio.CancelScope()
            self._nursery.start_soon(self._run, plugin, scope)

    async def _run(self, plugin: Plugin, scope: "trio.CancelScope") -> None:
        with scope:
            try:
                await plugin.run()
            except UsageError:
                raise
            except Exception as error:
                self.dispatcher.report(plugin.name, "stopped", error)


def _switches_of(protocol: Protocol) -> list[Handler]:
    """Raises UsageError."""
    return [
        Handler(Selector(selector, protocol), partial(_switch, function), protocol.name)
        for selector, function in protocol.switches
    ]


def _switch(function: HandlerFunction, message: Message) -> Any:
    return None if message.error else function(message)


def _mend(message: Message) -> None:
    if not isinstance(message.type, JsonBody):
        message.connection.codec.mend(message)


def sole_exception(error: BaseException) -> BaseException:
    """The one exception inside nested groups, so that callers can catch it as itself."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error
