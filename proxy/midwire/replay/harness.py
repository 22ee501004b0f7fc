"""A player and its peer: starting the target, playing against it, and judging it."""

import math
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager

import trio

from ..address import Address
from ..errors import UsageError, explain
from ..pipeline.message import Event, Item, Message
from ..pipeline.pipeline import Pipeline, sole_exception
from ..selectors.matching import Selector
from ..transports import hosts
from . import ports
from .connector import Connector
from .outcome import Difference, Outcome, Watcher
from .pace import Pace
from .player import Player
from .target import Target
from .verdict import Baseline, Verdict

PORT = "{port}"
START_SECONDS = 30.0
_MOST_SECRET_MESSAGES = 32
_RETRY_SECONDS = 0.02


@asynccontextmanager
async def open_harness(
    pipeline: Pipeline,
    *,
    to: str | None = None,
    listen: str | None = None,
    command: str | None = None,
    datagrams: bool = False,
    start_timeout: float = START_SECONDS,
) -> AsyncIterator["Harness"]:
    """Be the client of a server at `to`, or the server at `listen`. Raises UsageError.

    `command` starts that peer. `{port}` in it and in the address stands for a free port.
    `datagrams` makes an address without a scheme one for UDP.
    """
    if datagrams:
        to, listen = (
            f"udp://{each}" if each and "://" not in each else each for each in (to, listen)
        )
    try:
        async with trio.open_nursery() as nursery:
            harness = Harness(pipeline, nursery, to, listen, command, start_timeout)
            await harness.open()
            yield harness
            nursery.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        raise sole_exception(group) from None


class Harness:
    """Made by `open_harness`."""

    def __init__(
        self,
        pipeline: Pipeline,
        nursery: trio.Nursery,
        to: str | None,
        listen: str | None,
        command: str | None,
        start_timeout: float,
    ) -> None:
        if (to is None) == (listen is None):
            raise UsageError(
                "give either --to, to play the client, or --listen, to play the server"
            )
        if to and PORT in to and command is None:
            raise UsageError(f"--to has {PORT}, which needs a --target to listen there")
        self.target: Target | None = None
        self._pipeline, self._nursery = pipeline, nursery
        self._to, self._command, self._start_timeout = to, command, start_timeout
        self._with_secrets: deque[Message] = deque(maxlen=_MOST_SECRET_MESSAGES)
        self._table: str | None = None
        """Where the target's port was listed. Linux takes milliseconds over an empty table."""
        if listen is None:
            self._connector = Connector(pipeline, to=self._server_at(1))
        else:
            self._connector = Connector(pipeline, listen=_parse("--listen", listen, 0))
        self.side = self._connector.side
        """The side that midwire plays."""

    @property
    def addresses(self) -> list[Address]:
        """Where it listens, if it does."""
        return self._connector.addresses

    async def open(self) -> None:
        connector = self._connector
        if connector.to is None:
            return await self._nursery.start(connector.serve)  # type: ignore[no-any-return]
        try:
            self._places = await connector.network.check(connector.to)
        except OSError as error:
            raise UsageError(f"cannot find {connector.to.host}: {explain(error)}") from None
        return None

    async def play(
        self,
        items: Iterable[Item],
        pace: Pace | None = None,
        *,
        check: bool = False,
        ignore: Sequence[Selector] = (),
        watch: Watcher | None = None,
        tell: Callable[[Difference], None] | None = None,
    ) -> Outcome:
        """Play our side of `items`. A server is started if none has been; a client, every time.

        `watch` is shown the live conversation as it happens, and `tell` each difference.
        """
        if self.side == "server":
            await self.restart()
        await self.start()

        def overhear(live: Sequence[Item]) -> None:
            self._remember_secrets(live)
            if watch:
                watch(live)

        player = Player(
            self._pipeline,
            self._connector,
            pace or Pace(),
            Outcome(tell=tell),
            patience=self._start_timeout if self._command else math.inf,
            ignore=ignore if check else None,
            watch=overhear,
        )
        return await player.play(items)

    async def start(self) -> None:
        """Start the target unless that is done, and wait until a server listens."""
        connector = self._connector
        if self.target or self._command is None:
            return
        if connector.to:
            connector.aim(self._server_at(ports.free_port(datagrams=connector.network.datagrams)))
            if (
                self._is_visible
                and self._listens(connector.to)
                and await self._is_taken(connector.to)
            ):
                raise UsageError(
                    f"something already listens on {connector.to}; stop it, or write {PORT} for "
                    "the port in --to and --target"
                )
        port = (connector.to or connector.addresses[0]).port
        target = Target(self._command.replace(PORT, str(port)), self._scrub)
        connector.peer_is_gone = False
        await self._nursery.start(target.run, connector.note_peer_is_gone)
        self.target = target
        if connector.to:
            await self._wait_until_ready(target, connector.to)

    async def restart(self) -> None:
        """Stop the target, so that the next `play` has a fresh one."""
        if target := self.target:
            self.target = None
            await target.stop()
            self._connector.turn_away()

    async def judge(
        self,
        opening: Sequence[Item] = (),
        baseline: Baseline | None = None,
        *,
        timeout: float = Pace.timeout,
        grace: float = 0.0,
    ) -> Verdict | None:
        """What has become of the peer since `play`; None if it is well.

        A server has `timeout` seconds to answer `opening`, and must then live for `grace` more. A
        client has `timeout` seconds to leave as `baseline` says; without one, it is run once more
        against a plain disconnect if that can tell.
        """
        if self.side == "server":
            return await self._judge_client(baseline, timeout)
        target = self.target
        if target and (verdict := target.exit):
            return verdict
        failure = await self._probe(opening, timeout)
        if target:
            await target.wait(0 if failure else grace)
            if verdict := target.exit:
                return verdict
        # Only a campaign has seen the opening answered twice; a login may be good just once.
        if failure is None or not (baseline or failure.timeouts or failure.refusal):
            return None
        if failure.refusal and not target:
            return Verdict("crash", "takes no more connections")
        cause = f"did not answer the opening exchange within {timeout:g} s"
        cause = "takes no more connections" if failure.refusal else cause
        return Verdict("hang", cause, output=target.output if target else "")

    async def calibrate(
        self,
        items: Iterable[Item] | None,
        pace: Pace | None = None,
        *,
        timeout: float = Pace.timeout,
    ) -> Baseline:
        """How a client ends after a plain disconnect, and after the unchanged `items` if given."""
        if self.side == "client" or self._command is None:
            return Baseline()
        connection = self._pipeline.new_connection(id=1)
        kinds = ["response", "eof"] if self._connector.network.transport == "websocket" else ["eof"]
        disconnect = [Event(kind, connection, 0, "server") for kind in kinds]
        endings = []
        for script in filter(None, [disconnect, items]):
            await self.play(script, pace)
            assert self.target
            await self.target.wait(timeout)
            endings.append(self.target.exit)
        statuses = (ending.status for ending in endings if ending and ending.status is not None)
        return Baseline(frozenset(statuses), leaves=endings[-1] is not None)

    async def _judge_client(self, baseline: Baseline | None, timeout: float) -> Verdict | None:
        if not (target := self.target):
            return None
        await target.wait(timeout)
        ending, output = target.exit, target.output
        if ending and ending.signal:
            return ending
        if target.has_reported:
            cause = f"{ending.cause} after" if ending else "wrote"
            status = ending.status if ending else None
            return Verdict("crash", f"{cause} an error report", status, output)
        if baseline is None:
            if ending and ending.status == 0:
                return None
            baseline = await self.calibrate(None, timeout=timeout)
        if ending:
            return None if ending.status in baseline.statuses else ending
        cause = f"was still running {timeout:g} s after its connection closed"
        return Verdict("hang", cause, output=output) if baseline.leaves else None

    async def _probe(self, opening: Sequence[Item], timeout: float) -> Outcome | None:
        """The last try at `opening`, if none is answered. A busy server may turn some away."""
        deadline = trio.current_time() + timeout
        linger = 0 if self._connector.network.datagrams else min(timeout, Pace.linger)
        pace = Pace(speed=None, timeout=timeout, spacing=0, linger=linger)
        while opening:
            live: list[Item] = []
            outcome = await self.play(opening, pace, watch=live.extend)
            senders = [item.sender for item in live if isinstance(item, Message)]
            if senders[-1:] == ["server"]:  # any answer will do, even a refusal
                break
            if self._connector.peer_is_gone or trio.current_time() >= deadline:
                return outcome
            await (self.target.wait if self.target else trio.sleep)(_RETRY_SECONDS)
        return None

    async def _wait_until_ready(self, target: Target, address: Address) -> None:
        started = trio.current_time()
        while not self._listens(address):
            waited = trio.current_time() - started
            if ending := target.exit:
                problem = f"{ending.cause} before it listened on {address}"
                problem += "; keep it in the foreground" * (ending.status == 0)
            elif waited > self._start_timeout:
                problem = f"did not listen on {address} within {self._start_timeout:g} s"
                problem += f"; pass it {PORT}" * (
                    PORT in str(self._to) and target.command == self._command
                )
            else:
                await target.wait(min(0.002 + waited / 10, 0.05))
                continue
            raise UsageError(target.with_last_words(f"the target {problem}"))

    @property
    def _is_visible(self) -> bool:
        return all(map(hosts.is_loopback, self._places)) and ports.can_see_listeners()

    def _listens(self, address: Address) -> bool:
        datagrams = self._connector.network.datagrams
        if self._is_visible:
            ips = [sockaddr[0] for _, sockaddr in self._places]
            tables = [self._table] if self._table else ports.tables_for(datagrams=datagrams)
            table = ports.table_with_listener(ips, address.port, tables)
            self._table = table or self._table
            return table is not None
        return datagrams or ports.accepts(address)

    async def _is_taken(self, address: Address) -> bool:
        """The children of the target before may need a moment to die."""
        with trio.move_on_after(1):
            while self._listens(address):
                await trio.sleep(_RETRY_SECONDS)
            return False
        return True

    def _server_at(self, port: int) -> Address:
        return _parse("--to", self._to or "", port)

    def _remember_secrets(self, live: Sequence[Item]) -> None:
        extra = bool(self._pipeline.secret_selectors)
        for item in live:
            if isinstance(item, Event):
                item.redacted()
            elif (extra or item.type.may_hold_secret(item.data)) and item.redacted().hidden:
                self._with_secrets.append(item)

    def _scrub(self, text: str) -> str:
        for message in dict.fromkeys(self._with_secrets):
            text = message.connection.secrets.scrub(text, message)
        return text


def _parse(option: str, text: str, port: int) -> Address:
    try:
        return Address.parse(text.replace(PORT, str(port)), listening=option == "--listen")
    except UsageError as error:
        raise UsageError(f"{option}: {error}") from None
