"""A running proxy, driven from ordinary code or from asyncio. Trio runs in a thread of its own."""

import contextlib
import sys
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

import trio

from midwire import Message, Options, Side, UsageError
from midwire.address_forms import Addresses

from .arguments import ProtocolLike
from .extensions import PluginLike, Removable
from .live import HISTORY, TIMEOUT, AsyncProxy, Condition, F, open_proxy

if TYPE_CHECKING:
    from midwire_plugins.override import Rule

T = TypeVar("T")

_STOPPED = "the proxy has stopped"


def start_proxy(
    protocol: ProtocolLike,
    to: Addresses = (),
    *,
    listen: Addresses | None = None,
    options: Options | None = None,
    history: int = HISTORY,
    strict: bool = True,
) -> "BlockingProxy":
    """Start a proxy as `open_proxy` does, and return once it listens. Use it in a `with` block."""
    return BlockingProxy(
        open_proxy(protocol, to, listen=listen, options=options, history=history, strict=strict)
    )


class BlockingProxy:
    """The methods of `AsyncProxy`, for any thread. Handlers run in the proxy's own."""

    def __init__(self, opening: AbstractAsyncContextManager[AsyncProxy]) -> None:
        started: Future[AsyncProxy] = Future()
        self._failure: BaseException | None = None
        self._stop = trio.Event()
        self._thread = threading.Thread(
            target=trio.run, args=(self._serve, opening, started), name="midwire", daemon=True
        )
        self._thread.start()
        self._proxy = proxy = started.result()
        self.addresses, self.host, self.port = proxy.addresses, proxy.host, proxy.port
        self.ports = proxy.ports

    def add_rule(self, match: str, *, sender: Side | None = None, **settings: Any) -> "Rule":
        """Add a rule, with the keys of a rules file. Open connections obey it at once."""
        return self._call(lambda: self._proxy.add_rule(match, sender=sender, **settings))

    def on(self, selector: str = "*", *, sender: Side | None = None) -> Callable[[F], F]:
        """A decorator that adds a handler, `def` or Trio's `async def`."""
        add: Callable[[F], F] = self._proxy.on(selector, sender=sender)
        return lambda function: self._call(lambda: add(function))

    def add_plugin(self, plugin: PluginLike) -> None:
        """Add a `Plugin`, a function that is marked with `@on`, or a module of them."""
        self._call(lambda: self._proxy.add_plugin(plugin))

    def remove(self, added: Removable) -> None:
        """Take out a rule, a handler or a plugin. A rule lets go of the messages that it holds."""
        self._call(lambda: self._proxy.remove(added))

    def messages(self, selector: str = "*") -> list[Message]:
        """The messages in the history that match. It can be read after `close` too."""
        read = partial(self._proxy.messages, selector)
        return self._call(read) if self._thread.is_alive() else read()

    def wait_for(
        self, selector: str = "*", *, where: Condition | None = None, timeout: float = TIMEOUT
    ) -> Message:
        """The earliest matching message, past or to come, that no earlier wait has returned.

        Raises TimeoutError, which tells what was seen instead.
        """
        __tracebackhide__ = True
        try:
            return self._run(partial(self._proxy.wait_for, selector, where=where, timeout=timeout))
        except TimeoutError as error:
            if _is_in_asyncio():
                error.add_note("This wait held up asyncio's loop; use `await async_wait_for(...)`.")
            raise error.with_traceback(None) from None

    async def async_wait_for(
        self, selector: str = "*", *, where: Condition | None = None, timeout: float = TIMEOUT
    ) -> Message:
        """`wait_for` for asyncio, whose other tasks go on meanwhile."""
        import asyncio

        wait = partial(self._proxy.wait_for, selector, where=where, timeout=timeout)
        return await asyncio.wrap_future(self._submit(wait))

    def send_to_client(self, message: str | bytes, /, **fields: Any) -> None:
        """Inject a message into the newest connection, by name and fields or as bytes."""
        self.inject("client", message, fields)

    def send_to_server(self, message: str | bytes, /, **fields: Any) -> None:
        """Inject a message into the newest connection, by name and fields or as bytes."""
        self.inject("server", message, fields)

    def inject(
        self,
        to: Side,
        message: str | bytes,
        fields: Mapping[str, Any] | None = None,
        *,
        conn: int | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        """Send `to` a message on connection `conn`, or the newest, as soon as that is open."""
        self._run(partial(self._proxy.inject, to, message, fields, conn=conn, timeout=timeout))

    def disconnect(
        self, conn: int | None = None, *, reset: bool = False, timeout: float = TIMEOUT
    ) -> None:
        """End connection `conn`, or the newest: in order, or with a TCP reset."""
        self._run(partial(self._proxy.disconnect, conn, reset=reset, timeout=timeout))

    def check(self) -> None:
        """Raise what a handler has raised, if one has since the last check."""
        if self._thread.is_alive():
            self._call(self._proxy.check)
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def close(self) -> None:
        """Close the port and every connection, finish the capture, and `check`."""
        self._refuse_in_handler()
        with contextlib.suppress(trio.RunFinishedError):
            self._token.run_sync_soon(self._stop.set)
        self._thread.join()
        self.check()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    async def _serve(
        self, opening: AbstractAsyncContextManager[AsyncProxy], started: Future[AsyncProxy]
    ) -> None:
        self._token = trio.lowlevel.current_trio_token()
        try:
            async with opening as proxy, trio.open_nursery() as self._calls:
                started.set_result(proxy)
                await self._stop.wait()
                self._calls.cancel_scope.cancel()
        except BaseException as error:  # it belongs to the caller's thread
            if started.done():
                self._failure = error
            else:
                started.set_exception(error)

    def _call(self, function: Callable[[], T]) -> T:
        async def call() -> T:
            return function()

        return function() if threading.current_thread() is self._thread else self._run(call)

    def _run(self, function: Callable[[], Awaitable[T]]) -> T:
        future = self._submit(function)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    def _submit(self, function: Callable[[], Awaitable[T]]) -> Future[T]:
        """Unlike a call through `trio.from_thread`, this can be cancelled, and awaited."""
        self._refuse_in_handler()
        future: Future[T] = Future()
        scope = trio.CancelScope()

        async def run() -> None:
            with scope, contextlib.suppress(InvalidStateError):
                try:
                    future.set_result(await function())
                except trio.Cancelled:
                    with contextlib.suppress(InvalidStateError):
                        future.set_exception(UsageError(_STOPPED))
                    raise
                except BaseException as error:
                    future.set_exception(error)

        def begin() -> None:
            try:
                self._calls.start_soon(run)
            except RuntimeError:  # the nursery has closed
                with contextlib.suppress(InvalidStateError):
                    future.set_exception(UsageError(_STOPPED))

        def abandon(done: Future[T]) -> None:
            if done.cancelled():
                with contextlib.suppress(trio.RunFinishedError):
                    self._token.run_sync_soon(scope.cancel)

        future.add_done_callback(abandon)
        try:
            self._token.run_sync_soon(begin)
        except trio.RunFinishedError:
            raise UsageError(_STOPPED) from None
        return future

    def _refuse_in_handler(self) -> None:
        if threading.current_thread() is self._thread:
            raise UsageError(
                "a handler cannot wait for its own proxy; to inject or disconnect there, "
                "use message.connection"
            )


def _is_in_asyncio() -> bool:
    with contextlib.suppress(KeyError, RuntimeError):
        return bool(sys.modules["asyncio"].get_running_loop())
    return False
