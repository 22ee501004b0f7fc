"""A running proxy, driven from Trio."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import trio

from midwire import (
    Address,
    Connection,
    Message,
    Options,
    Pipeline,
    Proxy,
    Selector,
    Side,
    UsageError,
    assemble,
    sole_exception,
)
from midwire.address_forms import Addresses, as_addresses

from ..pipeline.plugin import HandlerFunction
from .arguments import ProtocolLike, as_protocol
from .extensions import Extensions, PluginLike, Removable
from .history import History

if TYPE_CHECKING:
    from midwire_plugins.override import Rule

F = TypeVar("F", bound=HandlerFunction)
Condition = Callable[[Message], object]

HISTORY = 10_000
TIMEOUT = 5.0
_POLL_SECONDS = 0.002


@asynccontextmanager
async def open_proxy(
    protocol: ProtocolLike,
    to: Addresses = (),
    *,
    listen: Addresses | None = None,
    options: Options | None = None,
    history: int = HISTORY,
    strict: bool = True,
) -> AsyncIterator["AsyncProxy"]:
    """Relay clients to `to` for the length of the block, by default from a free loopback port.

    Lists for `to` and `listen` make several routes, paired in order.
    The latest `history` messages are kept. If `strict`, what a handler raises is raised again by
    the next wait, or at the end of the block. Raises UsageError.
    """
    there = as_addresses(to)
    here = as_addresses([0] * max(1, len(there)) if listen is None else listen, listening=True)
    options = options or Options()
    pipeline = assemble(as_protocol(protocol, options), options)
    proxy = AsyncProxy(pipeline, history, strict)
    try:
        async with pipeline.running(), trio.open_nursery() as nursery:
            listener = Proxy(pipeline, here, there)
            await nursery.start(listener.serve)
            proxy.addresses = listener.addresses
            proxy.ports = [route.addresses[0].port for route in listener.routes]
            yield proxy
            nursery.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        raise sole_exception(group) from None
    finally:
        proxy.check()


class AsyncProxy:
    """What `open_proxy` yields."""

    def __init__(self, pipeline: Pipeline, history: int, strict: bool) -> None:
        self.pipeline = pipeline
        self.addresses: list[Address] = []
        """Every address that it listens on, route by route."""
        self.ports: list[int] = []
        """The port of each route."""
        self._extensions = Extensions(pipeline)
        self._history = History(history)
        self._failure: BaseException | None = None
        if history:
            pipeline.add(self._history)
        if strict:
            pipeline.dispatcher.on_failure = self._fail

    @property
    def host(self) -> str:
        return self.addresses[0].host

    @property
    def port(self) -> int:
        return self.addresses[0].port

    def add_rule(self, match: str, *, sender: Side | None = None, **settings: Any) -> "Rule":
        """Add a rule, with the keys of a rules file. Open connections obey it at once."""
        return self._extensions.add_rule(match, sender, settings)

    def on(self, selector: str = "*", *, sender: Side | None = None) -> Callable[[F], F]:
        """A decorator that adds a handler, `def` or `async def`."""
        if not isinstance(selector, str):
            raise UsageError('on needs a selector: write @proxy.on("NAME"), or "*" for all')

        def add(function: F) -> F:
            self._extensions.add_handler(selector, sender, function)
            return function

        return add

    def add_plugin(self, plugin: PluginLike) -> None:
        """Add a `Plugin`, a function that is marked with `@on`, or a module of them."""
        self._extensions.add_plugin(plugin)

    def remove(self, added: Removable) -> None:
        """Take out a rule, a handler or a plugin. A rule lets go of the messages that it holds."""
        self._extensions.remove(added)

    def messages(self, selector: str = "*") -> list[Message]:
        """The messages in the history that match, oldest first, dropped or undelivered too."""
        self.pipeline.flush()
        return self._history.matching(Selector(selector, self.pipeline.protocol))

    async def wait_for(
        self, selector: str = "*", *, where: Condition | None = None, timeout: float = TIMEOUT
    ) -> Message:
        """The earliest matching message, past or to come, that no earlier wait has returned.

        Raises TimeoutError, which tells what was seen instead.
        """
        matches = Selector(selector, self.pipeline.protocol).matches
        await trio.lowlevel.checkpoint()
        self.check()
        if self._history not in self.pipeline.plugins:
            raise UsageError("cannot wait: the proxy has stopped, or was given history=0")
        if found := await self._history.claim(
            lambda message: matches(message) and (where is None or where(message)), timeout
        ):
            return found
        self.check()
        raise TimeoutError(f"no {selector!r} within {timeout:g} s. {self._history.describe()}")

    async def send_to_client(self, message: str | bytes, /, **fields: Any) -> None:
        """Inject a message into the newest connection, by name and fields or as bytes."""
        await self.inject("client", message, fields)

    async def send_to_server(self, message: str | bytes, /, **fields: Any) -> None:
        """Inject a message into the newest connection, by name and fields or as bytes."""
        await self.inject("server", message, fields)

    async def inject(
        self,
        to: Side,
        message: str | bytes,
        fields: Mapping[str, Any] | None = None,
        *,
        conn: int | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        """Send `to` a message on connection `conn`, or the newest, as soon as that is open.

        Raises UsageError if the message cannot leave.
        """
        connection = await self._connection(conn, timeout)
        reason = await connection.inject(to, message, dict(fields or {}), by="python")
        if reason:
            raise UsageError(f"the message was not delivered: {reason}")

    async def disconnect(
        self, conn: int | None = None, *, reset: bool = False, timeout: float = TIMEOUT
    ) -> None:
        """End connection `conn`, or the newest: in order, or with a TCP reset."""
        connection = await self._connection(conn, timeout)
        if reset:
            connection.reset("reset from Python")
        else:
            connection.close("closed from Python")
        while connection.pipes:
            await trio.sleep(_POLL_SECONDS)

    def check(self) -> None:
        """Raise what a handler has raised, if one has since the last check."""
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self._history.interrupt()

    async def _connection(self, id: int | None, timeout: float) -> Connection:
        """A client's `connect` returns a moment before the proxy has reached the server."""
        connections = self.pipeline.connections
        with trio.move_on_after(timeout):
            while not (found := connections.get(max(connections, default=0) if id is None else id)):
                await trio.sleep(_POLL_SECONDS)
            return found
        self.pipeline.flush()
        which = "no connection is" if id is None else f"connection {id} is not"
        raise TimeoutError(f"{which} open after {timeout:g} s. {self._history.describe()}")
