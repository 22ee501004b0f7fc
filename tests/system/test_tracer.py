import os
import shlex
import signal
import sys

import pytest
import trio

from midwire.system.program import Program

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this ptrace")

# Once traced, it forks from a new thread. The child must still get its signals, and may stop.
SCRIPT = """
import os, resource, signal, threading
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print("ready")
signal.sigwait([signal.SIGUSR1])

def fork(number):
    if not (child := os.fork()):
        os.kill(os.getpid(), signal.SIGSTOP)
        os.kill(os.getpid(), number)
    os.waitpid(child, os.WUNTRACED)
    os.kill(child, signal.SIGCONT)
    assert os.waitpid(child, 0)[1] % 128 == number

for number in signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV:
    (thread := threading.Thread(target=fork, args=[number])).start()
    thread.join()
os.abort()
"""


class Listener:
    def __init__(self):
        self.output, self.lost = b"", []
        self.has_written, self.has_exited = trio.Event(), trio.Event()

    def wrote(self, data):
        self.output += data
        self.has_written.set()

    def lost_worker(self, number):
        self.lost.append(number)

    def exited(self):
        self.has_exited.set()


@pytest.mark.parametrize(("setting", "lost"), [("1", [signal.SIGSEGV]), ("0", [])])
def test_only_a_childs_crash_is_told_and_nothing_else_changes(tmp_path, monkeypatch, setting, lost):
    monkeypatch.setenv("MIDWIRE_TRACE", setting)
    (script := tmp_path / "script.py").write_text(SCRIPT)
    program = Program(shlex.join([sys.executable, "-S", str(script)]), listener := Listener())

    async def main():
        async with trio.open_nursery() as nursery:
            await nursery.start(program.run)
            await listener.has_written.wait()
            program.watch_workers()
            os.kill(program.pid, signal.SIGUSR1)
            await listener.has_exited.wait()
            assert program.poll() == -signal.SIGABRT
            await program.stop()

    trio.run(main)
    assert listener.lost == lost and b"AssertionError" not in listener.output
