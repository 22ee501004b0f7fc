"""One run of a command, from its start to the end of all its processes."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Protocol

import trio

from ..errors import UsageError
from . import tracer

_NEEDS_SHELL = re.compile(r"[|&;<>()$`*?~\n]|^\s*(?:\w+=|exec\s)")
_SHELL_SIGNALLED = 128
_READ_BYTES = 1 << 20
# It leads the program's process group and waits on a pipe from midwire. However midwire ends, even
# by SIGKILL, the pipe closes, and the whole group goes. So does the group on the last line that it
# has read: programs such as `timeout` make one of their own.
_WATCHDOG = """
trap '' HUP INT QUIT TERM
while read line; do group=$line; done
[ "$group" ] && kill -s KILL -- "-$group"
kill -s KILL 0
"""


class ProgramListener(Protocol):
    def wrote(self, data: bytes) -> None:
        """Standard output and error come as one stream."""

    def lost_worker(self, signal_number: int) -> None: ...

    def exited(self) -> None: ...


class Program:
    def __init__(
        self,
        command: str,
        listener: ProgramListener,
        *,
        environment: Mapping[str, str] | None = None,
        launcher: Sequence[str] = (),
    ) -> None:
        """`environment` adds to this process's. `launcher` is words that run the command."""
        self.command = command
        self._environment = _environment() | dict(environment or {})
        self._launcher = launcher
        self.ended_at: float | None = None
        """When it was first seen to have exited, on Trio's clock."""
        self._listener = listener
        self._is_reaped = False
        self._worker_signals: deque[int] = deque()
        self._stopping = trio.CancelScope()
        self._stopped = trio.Event()

    @property
    def pid(self) -> int:
        return self._process.pid

    async def run(self, task_status: trio.TaskStatus[None]) -> None:
        """Start the program, and watch it until `stop` or a cancellation. Raises UsageError."""
        self._pipe, theirs = os.pipe()
        os.set_blocking(self._pipe, False)
        watchdog = _start_watchdog()
        process = None
        try:
            with open(theirs, "wb") as output:
                process = self._process = await self._spawn(output.fileno(), watchdog.pid)
            _tell(watchdog, str(process.pid))
            with self._stopping:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._follow_output)
                    nursery.start_soon(self._follow_process, watchdog)
                    task_status.started()
                    await trio.sleep_forever()
        finally:
            with watchdog:
                _kill_group(watchdog.pid)
            if process:
                await self._kill()
            os.close(self._pipe)
            self._stopped.set()

    async def stop(self) -> None:
        self._stopping.cancel()
        await self._stopped.wait()

    def kill(self) -> None:
        """Unlike after `stop`, the listener hears of its end."""
        if self._status() is None:
            _kill_group(self.pid)
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(self.pid, signal.SIGKILL)

    def watch_workers(self) -> None:
        """Tell the listener of child processes that crash. Raises OSError if that is forbidden."""
        token = trio.lowlevel.current_trio_token()

        def note(number: int) -> None:
            self._worker_signals.append(number)
            with contextlib.suppress(trio.RunFinishedError):
                token.run_sync_soon(self.poll)

        tracer.trace(self.pid, note)

    def poll(self) -> int | None:
        """Bring the listener up to date. The exit status, if any; negative for a signal."""
        if self._stopped.is_set():
            return None
        status = self._status()
        self._read()
        while self._worker_signals:
            self._listener.lost_worker(self._worker_signals.popleft())
        if status is None:
            return None
        self.ended_at = self.ended_at or trio.current_time()
        if _NEEDS_SHELL.search(self.command) and 0 < status - _SHELL_SIGNALLED < signal.NSIG:
            return _SHELL_SIGNALLED - status
        return status

    def _status(self) -> int | None:
        if sys.platform == "linux" and not (self._is_reaped or tracer.has_exited(self.pid)):
            return None
        status = self._process.poll()
        self._is_reaped = status is not None
        return status

    async def _wait_for_exit(self) -> None:
        """Trio's own wait polls first, which a traced process does not allow."""
        if sys.platform == "linux" and self._status() is None:
            await trio.to_thread.run_sync(tracer.wait_for_exit, self.pid, abandon_on_cancel=True)
        await self._process.wait()
        self._is_reaped = True

    async def _follow_process(self, watchdog: subprocess.Popen[bytes]) -> None:
        await self._wait_for_exit()
        _kill_group(self.pid)  # now, before its number can be another's
        _tell(watchdog, "")
        self.poll()
        self._listener.exited()

    async def _kill(self) -> None:
        self.kill()
        with trio.CancelScope(shield=True):
            await self._wait_for_exit()
            assert self._process.stdin
            await self._process.stdin.aclose()

    async def _follow_output(self) -> None:
        while self._read():
            await trio.lowlevel.wait_readable(self._pipe)

    def _read(self) -> bool:
        """Pass on what has been written. False once there can be no more."""
        try:
            data = os.read(self._pipe, _READ_BYTES)
        except BlockingIOError:
            return True
        if data:
            self._listener.wrote(data)
        return bool(data)

    async def _spawn(self, output: int, group: int) -> trio.Process:
        try:
            words = _words_of(self.command)
            return await trio.lowlevel.open_process(
                [*self._launcher, *words],
                stdin=subprocess.PIPE,  # left open: many a client quits at the end of its input
                stdout=output,
                stderr=output,
                env=self._environment,
                process_group=group,
            )
        except ValueError as error:
            raise UsageError(str(error).lower()) from None
        except OSError as error:
            problem = f"cannot run {words[0]!r}: {str(error.strerror).lower()}"
            if os.sep not in words[0] and os.path.isfile(words[0]):
                problem += f"; write ./{words[0]}"
            raise UsageError(problem) from None


def _words_of(command: str) -> list[str]:
    words = ["/bin/sh", "-c", command] if _NEEDS_SHELL.search(command) else shlex.split(command)
    if not words:
        raise ValueError("the command is empty")
    return words


def _environment() -> dict[str, str]:
    """Ask runtimes to say at once where they crash."""
    environment = {"PYTHONUNBUFFERED": "1", "PYTHONFAULTHANDLER": "1", **os.environ}
    # A sanitized worker is not traced. AddressSanitizer reads this too, and commands seldom set it.
    if "handle_" not in environment.get("ASAN_OPTIONS", ""):
        theirs = environment.get("LSAN_OPTIONS", "")
        environment["LSAN_OPTIONS"] = f"handle_abort=1:handle_sigill=1:handle_sigtrap=1:{theirs}"
    return environment


def _start_watchdog() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG],
        bufsize=0,
        env={},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    )


def _tell(watchdog: subprocess.Popen[bytes], group: str) -> None:
    assert watchdog.stdin
    with contextlib.suppress(BrokenPipeError):  # the program has killed its own group
        watchdog.stdin.write(f"{group}\n".encode())


def _kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
