"""Running the real command, and waiting for what it says."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

MIDWIRE = str(Path(sys.executable).with_name("midwire"))
PATIENCE = 30


class Output:
    """All that a process has written to one pipe so far."""

    def __init__(self, pipe):
        self.text = ""
        self._ended = pipe is None
        self._changed = threading.Condition()
        if pipe:
            threading.Thread(target=self._collect, args=(pipe,), daemon=True).start()

    def wait_for(self, pattern, count=1):
        """The `count`th match of a regular expression, once it is there."""

        def matches():
            return list(re.finditer(pattern, self.text))

        with self._changed:
            self._changed.wait_for(lambda: len(matches()) >= count or self._ended, PATIENCE)
            assert len(matches()) >= count, f"no {pattern!r} in:\n{self.text[-3000:]}"
            return matches()[count - 1]

    def whole(self):
        with self._changed:
            assert self._changed.wait_for(lambda: self._ended, PATIENCE)
        return self.text

    def _collect(self, pipe):
        with pipe:
            for line in pipe:
                with self._changed:
                    self.text += line.decode()
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()


class Running(contextlib.AbstractContextManager):
    """A command that is still going, until its block ends. `port` is set by `Commands.proxy`."""

    def __init__(self, arguments, **popen):
        popen = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | popen
        self.process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, **popen)
        self.stdout, self.stderr = Output(self.process.stdout), Output(self.process.stderr)

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def wait(self):
        """The exit status, once all output is in."""
        status = self.process.wait(PATIENCE)
        self.stdout.whole()
        assert "Traceback" not in self.stderr.whole(), self.stderr.text
        return status

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        assert self.wait() == 0, self.stderr.text
        return self

    def entries(self):
        return [json.loads(line) for line in self.stdout.text.splitlines()]

    def messages(self):
        return [entry for entry in self.entries() if "name" in entry]

    def peak_memory(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


class Commands(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.env = os.environ | {"XDG_CONFIG_HOME": str(folder / "config")}

    def __call__(self, *arguments, input=b"", status=0):
        """Run to the end and check the exit status. The result's output is text."""
        result = subprocess.run(
            [MIDWIRE, *map(str, arguments)],
            input=input.encode() if isinstance(input, str) else input,
            capture_output=True,
            cwd=self.folder,
            env=self.env,
            timeout=3 * PATIENCE,
        )
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        assert result.returncode == status, result.stderr
        return result

    def refuses(self, *arguments, **more):
        """The complaint about a mistaken call, which is short and has no traceback."""
        complaint = self(*arguments, status=2, **more).stderr
        assert len(complaint.splitlines()) <= 3, complaint
        return complaint

    def start(self, *arguments, **popen):
        running = Running([MIDWIRE, *map(str, arguments)], cwd=self.folder, env=self.env, **popen)
        return self.enter_context(running)

    def proxy(self, protocol, to, *arguments, listen="0", **popen):
        """`midwire run`, once it listens. `to` is a port on loopback or an address."""
        to = f"127.0.0.1:{to}" if isinstance(to, int) else to
        running = self.start("run", protocol, "--listen", listen, "--to", to, *arguments, **popen)
        running.port = int(running.stderr.wait_for(r"listening on \S+:(\d+)")[1])
        return running

    def write(self, name, content):
        """Save a file in the command's folder."""
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path
