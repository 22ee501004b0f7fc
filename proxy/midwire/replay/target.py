"""A program under test, from its start to the end of all its processes."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Callable

import trio

from ..errors import UsageError
from ..render import printable, shortened
from .verdict import Verdict, holds_report

OUTPUT_BYTES = 16 << 10
_NEEDS_SHELL = re.compile(r"[|&;<>()$`*?~\n]|^\s*(?:\w+=|exec\s)")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_SHELL_SIGNALLED = 128
# It leads the target's process group and waits on a pipe from midwire. However midwire ends, even
# by SIGKILL, the pipe closes, and the whole group goes. So does the group on the last line that it
# has read: programs such as `timeout` make one of their own.
_WARDEN = """
trap '' HUP INT QUIT TERM
while read line; do group=$line; done
[ "$group" ] && kill -s KILL -- "-$group"
kill -s KILL 0
"""


class Target:
    """One run of `command`. `scrub` takes secrets out of its output."""

    def __init__(self, command: str, scrub: Callable[[str], str] = str) -> None:
        self.command = command
        self.ended_at: float | None = None
        """When it was first seen to have exited, on Trio's clock."""
        self._scrub = scrub
        self._tail = bytearray()
        self._was_cut = self._has_reported = False
        self._stopping = trio.CancelScope()
        self._exited, self._stopped = trio.Event(), trio.Event()

    async def run(self, on_exit: Callable[[], None], task_status: trio.TaskStatus[None]) -> None:
        """Start the program, and watch it until `stop` or a cancellation. Raises UsageError."""
        self._pipe, theirs = os.pipe()
        os.set_blocking(self._pipe, False)
        warden = subprocess.Popen(
            ["/bin/sh", "-c", _WARDEN],
            bufsize=0,
            env={},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        process = None
        try:
            with open(theirs, "wb") as output:
                process = self._process = await self._spawn(output.fileno(), warden.pid)
            _entrust(warden, str(process.pid))
            task_status.started()
            with self._stopping:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._follow_output)
                    await process.wait()
                    self.ended_at = self.ended_at or trio.current_time()
                    _kill_group(process.pid)  # now, before its number can be another's
                    _entrust(warden, "")
                    self._exited.set()
                    on_exit()
                    await trio.sleep_forever()
        finally:
            with warden:
                _kill_group(warden.pid)
            if process:
                if not self._exited.is_set():
                    _kill_group(process.pid)
                    process.kill()
                with trio.CancelScope(shield=True):
                    await process.wait()
                    await process.stdin.aclose()  # type: ignore[union-attr]
            self._read()
            os.close(self._pipe)
            self._pipe = -1
            self._stopped.set()

    async def stop(self) -> None:
        self._stopping.cancel()
        await self._stopped.wait()

    async def wait(self, seconds: float) -> None:
        """Wait until it exits, but no longer than this."""
        if seconds > 0:
            with trio.move_on_after(seconds):
                await self._exited.wait()

    @property
    def exit(self) -> Verdict | None:
        """How it ended, if it has."""
        if (status := self._process.poll()) is None:
            return None
        self.ended_at = self.ended_at or trio.current_time()
        if _NEEDS_SHELL.search(self.command) and 0 < status - _SHELL_SIGNALLED < signal.NSIG:
            status = _SHELL_SIGNALLED - status
        return Verdict.of_exit(status, self.output)

    @property
    def output(self) -> str:
        """The end of its standard output and error, safe to print."""
        self._read()
        lines = _COLOURS.sub("", self._scrub(self._tail.decode(errors="replace"))).split("\n")
        whole = lines[self._was_cut :] or lines  # half a line may hold half a secret
        return "\n".join(printable(line.rstrip().expandtabs()) for line in whole).rstrip()

    def with_last_words(self, problem: str) -> str:
        """`problem` on one line with the last that the program wrote."""
        last = shortened(self.output.rpartition("\n")[2].strip(), 300)
        return f"{problem} (its last output: {last})" if last else problem

    @property
    def has_reported(self) -> bool:
        """Whether it has written a traceback or a sanitizer's report."""
        self._read()
        return self._has_reported or holds_report(self._tail.decode("latin-1"))

    async def _spawn(self, output: int, group: int) -> trio.Process:
        command = self.command
        try:
            words = (
                ["/bin/sh", "-c", command] if _NEEDS_SHELL.search(command) else shlex.split(command)
            )
            if not words:
                raise ValueError("the command is empty")
            return await trio.lowlevel.open_process(
                words,
                stdin=subprocess.PIPE,  # left open: many a client quits at the end of its input
                stdout=output,
                stderr=output,
                env={"PYTHONUNBUFFERED": "1", "PYTHONFAULTHANDLER": "1", **os.environ},
                process_group=group,
            )
        except ValueError as error:
            raise UsageError(f"--target: {str(error).lower()}") from None
        except OSError as error:
            hint = f"; write ./{words[0]}" * (os.sep not in words[0] and os.path.isfile(words[0]))
            reason = str(error.strerror).lower()
            raise UsageError(f"--target: cannot run {words[0]!r}: {reason}{hint}") from None

    async def _follow_output(self) -> None:
        while self._read():
            await trio.lowlevel.wait_readable(self._pipe)

    def _read(self) -> bool:
        """Take what has been written. False once there can be no more."""
        try:
            data = os.read(self._pipe, 1 << 20) if self._pipe >= 0 else b""
        except BlockingIOError:
            return True
        self._tail += data
        if len(self._tail) > 2 * OUTPUT_BYTES:
            self._has_reported = self._has_reported or holds_report(self._tail.decode("latin-1"))
            del self._tail[:-OUTPUT_BYTES]
            self._was_cut = True
        return bool(data)


def _entrust(warden: subprocess.Popen[bytes], group: str) -> None:
    assert warden.stdin
    with contextlib.suppress(BrokenPipeError):  # the target has killed its own group
        warden.stdin.write(f"{group}\n".encode())


def _kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
