"""Serving ready sockets with plain calls.

Waking a Trio task for a socket costs a system call to re-arm it and a turn of the scheduler, which
together are more than reading, naming and forwarding a small message. So a task that only relays
parks here, and one system task calls its `step` each time that its socket is ready. The task
itself wakes when there is something to await.
"""

import selectors
import time

import outcome
import trio
from trio.lowlevel import Abort, RunVar, Task

from .stream import Step

_TURN_SECONDS = 0.005
_DWELL_SECONDS = 0.001
_CALM_TURNS = 6  # by then, tasks that were setting a connection up have had their turns

_current = RunVar["Reactor"]("reactor")


class Reactor:
    dwells = False
    """Whether to wait a moment for the next message before going back to Trio.

    That saves the scheduler's turn on a busy connection, and may make other tasks a millisecond
    late. It suits a process that only relays; not one whose own tasks are the peers.
    """

    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._served: dict[int, tuple[Step, Task]] = {}
        self._registered: set[int] = set()
        self._calm_turns = 0
        """How many in a row found work, and did it all without waking a task."""
        self._cancelled_itself = False

    @classmethod
    def current(cls) -> "Reactor":
        try:
            return _current.get()
        except LookupError:
            _current.set(reactor := cls())
            trio.lowlevel.spawn_system_task(reactor._run)
            return reactor

    async def serve(self, descriptor: int, step: Step) -> None:
        """Call `step` whenever `descriptor` is readable, until it returns True or raises."""
        if descriptor not in self._registered:
            self._selector.register(descriptor, selectors.EVENT_READ)
            self._registered.add(descriptor)
        self._served[descriptor] = step, trio.lowlevel.current_task()

        def abort(_: object) -> Abort:
            if descriptor not in self._served:
                self._cancelled_itself = True
                return Abort.FAILED
            del self._served[descriptor]
            return Abort.SUCCEEDED

        await trio.lowlevel.wait_task_rescheduled(abort)

    def forget(self, descriptor: int) -> None:
        """Call this before closing a descriptor that has been served."""
        if descriptor in self._registered:
            self._registered.remove(descriptor)
            self._selector.unregister(descriptor)

    async def _run(self) -> None:
        try:
            while True:
                await trio.lowlevel.wait_readable(self._selector.fileno())
                self._serve_ready(0)
                if self.dwells and self._calm_turns >= _CALM_TURNS:
                    self._dwell()
        finally:
            self._registered.clear()
            self._selector.close()

    def _dwell(self) -> None:
        if not trio.lowlevel.current_statistics().tasks_runnable:
            end = time.monotonic() + _TURN_SECONDS
            while self._calm_turns and time.monotonic() < end:
                self._serve_ready(_DWELL_SECONDS)

    def _serve_ready(self, timeout: float) -> None:
        served, ready = self._served, self._selector.select(timeout)
        self._calm_turns = self._calm_turns + 1 if ready else 0
        for key, _ in ready:
            # Taken out meanwhile, so that a cancellation cannot wake the task during its step.
            if entry := served.pop(key.fd, None):
                step, task = entry
                try:
                    if step() or self._cancelled_itself:
                        self._wake(task, outcome.Value(None))
                    else:
                        served[key.fd] = entry
                except BaseException as error:
                    self._wake(task, outcome.Error(error))
            else:  # its task has been away for a whole turn
                self.forget(key.fd)

    def _wake(self, task: Task, result: outcome.Outcome[None]) -> None:
        trio.lowlevel.reschedule(task, result)
        self._calm_turns, self._cancelled_itself = 0, False
