"""`--reset`: a command that puts the target's files or database back before it starts."""

import trio

from ..errors import UsageError
from ..render import printable, shortened
from ..system.program import Program
from .verdict import describe_exit

_OUTPUT_BYTES = 4096


class _ResetListener:
    def __init__(self) -> None:
        self.output = b""
        self.ended = trio.Event()

    def wrote(self, data: bytes) -> None:
        self.output = (self.output + data)[-_OUTPUT_BYTES:]

    def lost_worker(self, signal_number: int) -> None:
        pass

    def exited(self) -> None:
        self.ended.set()


async def run_reset(command: str, seconds: float, nursery: trio.Nursery) -> None:
    """Raises UsageError unless it succeeds: cases would meet what others had left behind."""
    listener = _ResetListener()
    program = Program(command, listener)
    try:
        await nursery.start(program.run)
    except UsageError as error:
        raise UsageError(f"--reset: {error}") from None
    with trio.move_on_after(seconds):
        await listener.ended.wait()
    status = program.poll()
    await program.stop()
    if status == 0:
        return
    if status is None:
        problem = f"did not end within {seconds:g} s (--start-timeout)"
    else:
        problem = describe_exit(status)
    if lines := listener.output.decode(errors="replace").strip().splitlines():
        problem += f" (its last output: {shortened(printable(lines[-1]), 300)})"
    raise UsageError(f"--reset: the command {problem}")
