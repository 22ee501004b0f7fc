"""Seeing a server's child processes die, with Linux's ptrace.

Only its parent is told how a process ended, and a server that forks for each client seldom passes
that on. Polling /proc misses a child that lives for a millisecond. A tracer is told of every exit,
and before the child's sockets close, so a death is on record by the time that its case ends.

A process can have only one tracer, so these are left alone:

- a server that runs under a debugger or strace. Tracing starts once the server listens, by when
  they have attached;
- a program with LeakSanitizer, which traces itself on exit. Its sanitizer reports its crashes;
- everything, if $MIDWIRE_TRACE is 0, so that a debugger can attach later.

System calls are not traced. A process stops only to fork, to exit and to take a signal.
"""

import contextlib
import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Callable

from . import process_tree

_CRASH_SIGNALS = {
    signal.SIGSEGV,
    signal.SIGABRT,
    signal.SIGBUS,
    signal.SIGFPE,
    signal.SIGILL,
    signal.SIGSYS,
    signal.SIGTRAP,
}
_STOP_SIGNALS = {signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_RESUME_SECONDS = 0.001

# From <linux/ptrace.h> and <linux/wait.h>.
_CONT, _DETACH, _GETEVENTMSG, _SEIZE, _LISTEN = 7, 17, 0x4201, 0x4206, 0x4208
_FORK, _VFORK, _CLONE, _EXEC, _EXIT, _STOP = 1, 2, 3, 4, 6, 128
_OPTIONS = sum(1 << event for event in (_FORK, _VFORK, _CLONE, _EXEC, _EXIT))
_OWN_TRACEES = 0x40000000 | 0x20000000  # __WALL | __WNOTHREAD


def trace(root: int, on_crash: Callable[[int], None]) -> None:
    """Call `on_crash`, in another thread, with each signal that kills a descendant of `root`.

    `root` is a child of this process, and from now on only this module may wait for it. Raises
    OSError if the system forbids tracing.
    """
    if sys.platform != "linux" or os.environ.get("MIDWIRE_TRACE") == "0":
        return
    if any(map(process_tree.is_traced, process_tree.family(root))):
        return
    tracer = _Tracer(root, on_crash)
    threading.Thread(target=tracer.run, name="tracer", daemon=True).start()
    tracer.attached.wait()
    if tracer.refusal:
        raise tracer.refusal


def has_exited(child: int) -> bool:
    """Ask without reaping: an ordinary wait would take a stop that is meant for the tracer."""
    try:
        state = os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return True
    return state is not None and state.si_code != os.CLD_TRAPPED


def wait_for_exit(child: int) -> None:
    """Block until `has_exited`. Not every build of Python has `pidfd_open`."""
    with contextlib.suppress(ChildProcessError):
        while state := os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT):
            if state.si_code != os.CLD_TRAPPED:
                return
            time.sleep(_RESUME_SECONDS)  # the tracer has yet to take this stop


class _Tracer:
    """All of it runs in one thread, since Linux ties a tracee to the thread that attached."""

    def __init__(self, root: int, on_crash: Callable[[int], None]) -> None:
        self.attached = threading.Event()
        self.refusal: OSError | None = None
        self._root, self._on_crash = root, on_crash
        self._ptrace = ctypes.CDLL(None, use_errno=True).ptrace
        self._ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]

    def run(self) -> None:
        try:
            self._attach()
        finally:
            self.attached.set()
        with contextlib.suppress(ChildProcessError):  # no tracee is left
            while self._serve_next():
                pass

    def _attach(self) -> None:
        """Look again until nothing is new, as the server may be starting its workers just now."""
        seen: set[int] = set()
        while new := [each for each in self._threads() if each not in seen]:
            seen.update(new)
            for thread in new:
                failed = self._ptrace(_SEIZE, thread, None, _OPTIONS)
                if failed and thread == self._root and not has_exited(thread):
                    self.refusal = OSError(ctypes.get_errno(), "ptrace")

    def _threads(self) -> list[int]:
        family = process_tree.family(self._root)
        traceable = [pid for pid in family if not process_tree.has_leak_checker(pid)]
        return [thread for pid in traceable for thread in process_tree.threads(pid)]

    def _serve_next(self) -> bool:
        """False once the root has exited, which is left for its parent to reap."""
        state = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT | _OWN_TRACEES)
        assert state
        if state.si_pid == self._root and state.si_code != os.CLD_TRAPPED:
            return False
        # The root may be killed just now, so only a stop is asked of it.
        wanted = os.WSTOPPED if state.si_pid == self._root else os.WSTOPPED | os.WEXITED
        with contextlib.suppress(ChildProcessError):
            state = os.waitid(os.P_PID, state.si_pid, wanted | os.WNOHANG | _OWN_TRACEES)
            if state and state.si_code == os.CLD_TRAPPED:
                self._resume(state.si_pid, *divmod(state.si_status, 256))
        return True

    def _resume(self, thread: int, event: int, number: int) -> None:
        if event == _EXIT:
            self._note_exit(thread)
        if event == _EXEC and process_tree.has_leak_checker(thread):
            self._ptrace(_DETACH, thread, None, 0)
        elif event == _STOP and number in _STOP_SIGNALS:
            self._ptrace(_LISTEN, thread, None, 0)  # it stays stopped, as it would untraced
        else:
            self._ptrace(_CONT, thread, None, 0 if event else number)

    def _note_exit(self, thread: int) -> None:
        status = ctypes.c_ulong()
        self._ptrace(_GETEVENTMSG, thread, None, ctypes.byref(status))
        number = os.WTERMSIG(status.value)
        if number in _CRASH_SIGNALS and thread not in process_tree.threads(self._root):
            self._on_crash(number)
