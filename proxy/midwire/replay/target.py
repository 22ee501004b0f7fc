"""The program under test: starting it, on a free port if need be, and stopping it."""

import re
from collections.abc import Callable

import trio
from loguru import logger

from ..address import Address
from ..errors import UsageError, explain
from ..render import shortened
from ..system import ports, process_tree
from ..system.program import Program, ProgramListener
from ..transports import hosts
from .connector import Connector
from .verdict import describe_exit

PORT = "{port}"
START_SECONDS = 30.0
_MOST_DRAWS = 5
_BIND_SECONDS = 2.0
"""How long a target gets to fail, the first time that its port turns out to be another's."""
_IN_USE = re.compile(r"address (?:already )?in use|EADDRINUSE|AddrInUse", re.IGNORECASE)


class _PortTaken(UsageError):
    """Something else took a `{port}` between its draw and the target's bind."""


def address_with(option: str, text: str, port: int) -> Address:
    try:
        return Address.parse(text.replace(PORT, str(port)), listening=option == "--listen")
    except UsageError as error:
        raise UsageError(f"{option}: {error}") from None


class Target:
    """Runs `command`, as a server at `to` or else as a client. `output` is what it last wrote."""

    def __init__(
        self,
        command: str,
        to: str | None,
        connector: Connector,
        nursery: trio.Nursery,
        listener: ProgramListener,
        output: Callable[[], str],
        start_timeout: float,
    ) -> None:
        self.program: Program | None = None
        self.start_timeout = start_timeout
        self._command, self._to, self._connector = command, to or "", connector
        self._nursery, self._listener, self._output = nursery, listener, output
        self._table: ports.ListenerTable | None = None
        """None where the system does not say who listens."""
        self._owns_its_port: bool | None = None
        """Known once it has started. Under Docker, say, another process listens for it."""
        self._may_trace = True

    async def locate(self) -> None:
        """Raises OSError if a server's host is unknown."""
        if to := self._connector.to:
            places = await self._connector.network.check(to)
            if all(map(hosts.is_loopback, places)) and ports.can_see_listeners():
                ips = [sockaddr[0] for _, sockaddr in places]
                self._table = ports.ListenerTable(ips, datagrams=self._datagrams)

    def poll(self) -> int | None:
        """The exit status, if it has exited."""
        return self.program.poll() if self.program else None

    async def start(self) -> None:
        """A server listens when this returns. Raises UsageError."""
        if not self._to:
            await self._run(self._connector.addresses[0].port)
            return
        for draws_left in reversed(range(_MOST_DRAWS)):
            try:
                await self._start_server()
                return
            except _PortTaken:
                if not draws_left or PORT not in self._to:
                    raise
                await self.stop()

    async def stop(self) -> None:
        if program := self.program:
            self.program = None
            await program.stop()
            self._connector.turn_away()

    def with_last_output(self, problem: str) -> str:
        """`problem` on one line with the last that the program wrote."""
        last = shortened(self._output().rpartition("\n")[2].strip(), 300)
        return f"{problem} (its last output: {last})" if last else problem

    @property
    def _datagrams(self) -> bool:
        return self._connector.network.datagrams

    async def _run(self, port: int) -> Program:
        program = Program(self._command.replace(PORT, str(port)), self._listener)
        self._connector.peer_is_gone = False
        try:
            await self._nursery.start(program.run)
        except UsageError as error:
            raise UsageError(f"--target: {error}") from None
        self.program = program
        return program

    async def _start_server(self) -> None:
        address = address_with("--to", self._to, ports.free_port(datagrams=self._datagrams))
        self._connector.aim(address)
        await self._wait_until_vacant(address)
        program = await self._run(address.port)
        await self._wait_until_listening(program, address)
        if self._table:
            if PORT in self._to:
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
            "--to and --target"
        )

    async def _wait_until_listening(self, program: Program, address: Address) -> None:
        started = trio.current_time()
        while not self._listens(address):
            if (status := program.poll()) is not None:
                raise self._early_exit(status, address)
            waited = trio.current_time() - started
            if waited > self.start_timeout:
                problem = f"the target did not listen on {address} within {self.start_timeout:g} s"
                if PORT in self._to and PORT not in self._command:
                    problem += f"; pass it {PORT}"
                raise UsageError(self.with_last_output(problem))
            await trio.sleep(min(0.002 + waited / 10, 0.05))

    def _early_exit(self, status: int, address: Address) -> UsageError:
        problem = f"the target {describe_exit(status)} before it listened on {address}"
        if status == 0:
            problem += "; keep it in the foreground"
        # An outgoing connection may have held the port for a moment, and the target not say so.
        may_be_taken = (
            self._owns_its_port is not None
            or _IN_USE.search(self._output())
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
        if self._table:
            return self._table.socket_at(address.port) is not None
        return self._datagrams or ports.accepts(address)
