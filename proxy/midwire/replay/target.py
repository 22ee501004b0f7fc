"""The program under test: starting it, on a free port if need be, and stopping it."""

import re
import signal
from collections.abc import Mapping, Sequence
from typing import Protocol

import trio
from loguru import logger

from ..address import Address
from ..errors import UsageError, explain
from ..render import shortened
from ..system import ports, process_tree
from ..system.private_network import PrivateNetwork
from ..system.program import Program, ProgramListener
from ..system.usage import MemoryGauge
from ..transports import Network, hosts
from .addresses import PORT, address_with, fill, placeholder_in, ports_by_placeholder
from .connector import Connector
from .reset import run_reset
from .settings import TargetSettings
from .verdict import describe_exit

_WEIGHING_SECONDS = 0.02
_MOST_DRAWS = 5
_OTHER_PORTS_SECONDS = 5.0
_BIND_SECONDS = 2.0
"""How long a target gets to fail, the first time that its port turns out to be another's."""
_IN_USE = re.compile(r"address (?:already )?in use|EADDRINUSE|AddrInUse", re.IGNORECASE)


class _PortTaken(UsageError):
    """Something else took a `{port}` between its draw and the target's bind."""


class TargetListener(ProgramListener, Protocol):
    def output(self) -> str:
        """The last that the target wrote, safe to print."""


class Instrumentation(Protocol):
    """What a campaign adds to the target, so as to read its coverage."""

    def environment(self) -> dict[str, str]: ...

    def command(self, command: str) -> str: ...

    def give_way(self, output: str) -> bool:
        """The target exited as it started. True if it is worth another try."""


class Target:
    """Runs `command`, as the server at `addresses`, or as a client of midwire there."""

    def __init__(
        self,
        command: str,
        addresses: Sequence[str],
        connector: Connector,
        nursery: trio.Nursery,
        listener: TargetListener,
        settings: TargetSettings,
        private_network: PrivateNetwork | None,
        instrumentation: Instrumentation | None,
    ) -> None:
        self.program: Program | None = None
        self.settings = settings
        self.is_overgrown = False
        """Whether it has been killed for passing `--max-memory`."""
        self._private_network, self._instrumentation = private_network, instrumentation
        self._memory: MemoryGauge | None = None
        self._command, self._addresses, self._connector = command, addresses, connector
        self._nursery, self._listener = nursery, listener
        self._table: ports.ListenerTable | None = None
        """None where the system does not say who listens."""
        self._other_tables: dict[int, ports.ListenerTable | None] = {}
        """For the addresses after the first, by place, if it listens there as it starts."""
        self._owns_its_port: bool | None = None
        """Known once it has started. Under Docker, say, another process listens for it."""
        self._may_trace = True

    async def locate(self) -> None:
        """Find out how to see whether a server listens."""
        servers = zip(self._connector.networks, self._connector.servers, strict=True)
        self._table, *others = [await self._table_for(*server) for server in servers]
        self._other_tables = dict(enumerate(others, 1))

    async def _table_for(self, network: Network, to: Address) -> ports.ListenerTable | None:
        places = await network.check(to)
        is_local, private = all(map(hosts.is_loopback, places)), self._private_network
        if private and not is_local:
            raise UsageError(f"--isolate: a private network has only loopback, not {to.host}")
        if not (is_local and ports.can_see_listeners()):
            return None
        folder = private.tables if private else None
        if to.scheme == "unix":
            return ports.UnixListenerTable(to.host, folder)
        ips = [sockaddr[0] for _, sockaddr in places]
        return ports.ListenerTable(ips, datagrams=network.datagrams, folder=folder)

    def poll(self) -> int | None:
        """The exit status, if it has exited."""
        status = self.program.poll() if self.program else None
        return -signal.SIGKILL if self.is_overgrown else status

    def memory_in_use(self) -> int:
        return self._memory.total() if self._memory else 0

    def check_memory(self) -> None:
        """Kill it if it has passed `--max-memory`, before it takes all that the machine has."""
        limit = self.settings.max_memory
        if self.program and self._memory and limit and self._memory.peak() > limit:
            self.is_overgrown, self._memory = True, None
            self.program.kill()
            if self._private_network:
                self._private_network.kill_all()

    async def start(self) -> None:
        """A server listens when this returns. Raises UsageError."""
        if self._connector.side == "server":
            bound = ports_by_placeholder(self._addresses, self._connector.ports)
            await self._reset(bound)
            await self._run(bound)
            return
        for draws_left in reversed(range(_MOST_DRAWS)):
            try:
                await self._start_server()
                return
            except UsageError as error:
                if not (draws_left and self._is_worth_another_try(error)):
                    raise
                await self.stop()

    async def stop(self) -> None:
        if program := self.program:
            self.program, self._memory, self.is_overgrown = None, None, False
            await program.stop()
            if self._private_network:
                self._private_network.kill_all()
            self._connector.turn_away()

    def with_last_output(self, problem: str) -> str:
        """`problem` on one line with the last that the program wrote."""
        last = shortened(self._listener.output().rpartition("\n")[2].strip(), 300)
        return f"{problem} (its last output: {last})" if last else problem

    @property
    def _datagrams(self) -> bool:
        return self._connector.network.datagrams

    def _is_worth_another_try(self, error: UsageError) -> bool:
        if self._instrumentation and self._instrumentation.give_way(self._listener.output()):
            return True
        return isinstance(error, _PortTaken) and any(map(placeholder_in, self._addresses))

    async def _reset(self, drawn: Mapping[str, int]) -> None:
        if command := self.settings.reset:
            command = fill(command, drawn)
            await run_reset(command, self.settings.start_timeout, self._nursery)

    async def _run(self, drawn: Mapping[str, int]) -> Program:
        command, environment = fill(self._command, drawn), None
        if added := self._instrumentation:
            command, environment = added.command(command), added.environment()
        launcher = self._private_network.launcher if self._private_network else []
        program = Program(command, self._listener, environment=environment, launcher=launcher)
        self._connector.peer_is_gone = False
        try:
            await self._nursery.start(program.run)
        except UsageError as error:
            raise UsageError(f"--target: {error}") from None
        self.program = program
        if self.settings.max_memory:
            self._memory = MemoryGauge(program.pid)
            self._nursery.start_soon(self._keep_weighing, program)
        return program

    async def _keep_weighing(self, program: Program) -> None:
        while self.program is program and program.ended_at is None:
            self.check_memory()
            await trio.sleep(_WEIGHING_SECONDS)

    def _draw_addresses(self) -> list[Address]:
        drawn: dict[str, int] = {}
        for text, network in zip(self._addresses, self._connector.networks, strict=True):
            while placeholder_in(text) not in drawn:
                port = ports.free_port(datagrams=network.datagrams)
                if port not in drawn.values():
                    drawn[placeholder_in(text)] = port
        return [address_with("--to", text, drawn[placeholder_in(text)]) for text in self._addresses]

    async def _start_server(self) -> None:
        self._connector.aim(servers := self._draw_addresses())
        address = servers[0]
        drawn = ports_by_placeholder(self._addresses, [each.port for each in servers])
        await self._reset(drawn)  # it may be what frees the port, as `docker rm` does
        await self._wait_until_vacant(address)
        program = await self._run(drawn)
        await self._wait_until_listening(program, address)
        await self._wait_for_other_ports(program, servers)
        if self._table:
            if placeholder_in(self._addresses[0]) and not self._private_network:
                await self._check_owner(program, self._table, address)
            self._table.narrow_to(address.port)
        if self._may_trace:
            try:
                program.watch_workers()
            except OSError as error:
                self._may_trace = False
                logger.warning(
                    "cannot trace the target ({}), so a worker that dies in silence goes unseen",
                    explain(error),
                )

    async def _wait_until_vacant(self, address: Address) -> None:
        """The children of the target before may need a moment to die."""
        with trio.move_on_after(1):
            while self._table and self._listens(address):
                await trio.sleep(0.02)
            return
        raise _PortTaken(
            f"something already listens on {address}; stop it, or write {PORT} for the port in "
            "--to and --target, or add --isolate"
        )

    async def _wait_until_listening(self, program: Program, address: Address) -> None:
        started = trio.current_time()
        while not self._listens(address):
            if (status := program.poll()) is not None:
                raise self._early_exit(status, address)
            waited = trio.current_time() - started
            if waited > (timeout := self.settings.start_timeout):
                problem = f"the target did not listen on {address} within {timeout:g} s"
                if (placeholder := placeholder_in(self._addresses[0])) not in self._command:
                    problem += f"; pass it {placeholder}"
                raise UsageError(self.with_last_output(problem))
            await trio.sleep(min(0.002 + waited / 10, 0.05))

    async def _wait_for_other_ports(self, program: Program, servers: Sequence[Address]) -> None:
        """One that does not come may be opened by the conversation, and is not awaited again."""
        deadline = trio.current_time() + min(_OTHER_PORTS_SECONDS, self.settings.start_timeout)
        for place, table in list(self._other_tables.items()):
            address, datagrams = servers[place], self._connector.networks[place].datagrams
            while not _listens(table, address, datagrams):
                if (status := program.poll()) is not None:
                    raise self._early_exit(status, address)
                if trio.current_time() > deadline:
                    del self._other_tables[place]
                    break
                await trio.sleep(0.002)

    def _early_exit(self, status: int, address: Address) -> UsageError:
        if self.is_overgrown:
            return UsageError("the target grew past --max-memory as it started")
        problem = f"the target {describe_exit(status)} before it listened on {address}"
        if status == 0 and not self._private_network:
            problem += "; keep it in the foreground, or add --isolate, which follows a daemon"
        # An outgoing connection may have held the port for a moment, and the target not say so.
        may_be_taken = (
            self._owns_its_port is not None
            or _IN_USE.search(self._listener.output())
            or not ports.is_free(address.port, datagrams=self._datagrams)
        )
        return (_PortTaken if may_be_taken else UsageError)(self.with_last_output(problem))

    async def _check_owner(
        self, program: Program, table: ports.ListenerTable, address: Address
    ) -> None:
        """Cases must not go to a stranger that listens where the target is about to."""
        if self._owns_its_port is False:
            return
        deadline = trio.current_time() + _BIND_SECONDS
        while not process_tree.owns_socket(program.pid, table.socket_at(address.port) or 0):
            if self._owns_its_port or program.poll() is not None:
                raise _PortTaken(self.with_last_output(f"the target could not keep {address}"))
            if trio.current_time() > deadline:
                self._owns_its_port = False
                return
            await trio.sleep(0.02)
        self._owns_its_port = True

    def _listens(self, address: Address) -> bool:
        return _listens(self._table, address, self._datagrams)


def _listens(table: ports.ListenerTable | None, address: Address, datagrams: bool) -> bool:
    if table:
        return table.socket_at(address.port) is not None
    return datagrams or ports.accepts(address)
