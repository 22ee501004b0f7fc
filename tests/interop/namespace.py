"""A private network with only a loopback, for real programs that fix their port or their host.

    with Namespace() as network:
        server = network.start("my-server")
        network.wait_for_port(31457)
        network.run("my-client", "127.0.0.1")

It has mounts of its own too, and needs no root where user namespaces are allowed.
"""

import os
import shutil
import socket
import subprocess
import sys
import time

import pytest

PATIENCE = 30  # seconds
SEARCH_PATH = os.pathsep.join([os.environ["PATH"], "/usr/games", "/usr/sbin", "/sbin"])

HOLD_OPEN = "ip link set lo up && echo up && exec cat"
SEND_SOCKET = """
import socket, sys
channel, family, kind = map(int, sys.argv[1:])
made = socket.socket(family, kind)
socket.send_fds(socket.socket(fileno=channel), [b"."], [made.fileno()])
"""


def require(*programs):
    """Skip the test unless these programs are installed."""
    missing = [name for name in programs if not shutil.which(name, path=SEARCH_PATH)]
    if missing:
        pytest.skip(f"not installed: {', '.join(missing)}")


def eventually(probe, describe):
    """Poll what gives no event, such as a screen, and return the probe's first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := probe()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.1)
    return result


class Namespace:
    def __enter__(self):
        require("unshare", "nsenter", "ip")
        self._as_user = os.geteuid() != 0
        self._started = []
        kinds = ["--net", "--mount", "--pid", *(["--map-root-user"] if self._as_user else [])]
        self._holder = subprocess.Popen(
            ["unshare", *kinds, "--fork", "sh", "-c", HOLD_OPEN],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=_environment(),
            text=True,
        )
        if not self._holder.stdout.readline():
            pytest.skip(f"cannot make a network namespace: {self._holder.communicate()[1].strip()}")
        return self

    def __exit__(self, *_):
        for process in self._started:
            with process:
                process.kill()
        # The holder is process 1 in there, so its end is the end of every daemon.
        self._holder.communicate()

    @property
    def prefix(self):
        """Words to put before a command. It stays the caller's child, and gets its signals."""
        user = ["--user", "--preserve-credentials"] if self._as_user else []
        return ["nsenter", f"--target={self._holder.pid}", *user, "--net", "--mount", "--wd=."]

    def start(self, *command, env=None, **options):
        """Start a program, as `Popen` does. `env` adds to the environment."""
        words = [*self.prefix, *map(str, command)]
        self._started.append(subprocess.Popen(words, env=_environment(env), **options))
        return self._started[-1]

    def run(self, *command, env=None, **options):
        """Run a program that must succeed, and return its output.

        A daemon that it leaves behind ends with the namespace.
        """
        contained = f"--pid=/proc/{self._holder.pid}/ns/pid_for_children"
        done = subprocess.run(
            [*self.prefix, contained, *map(str, command)],
            env=_environment(env),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=PATIENCE,
            **options,
        )
        assert done.returncode == 0, f"{command} exited {done.returncode}: {done.stderr}"
        return done.stdout

    def mount(self, source, target):
        """Show `source` in the place of `target`, to the programs in here."""
        self.run("mount", "--bind", source, target)

    def socket(self, family=socket.AF_INET, kind=socket.SOCK_STREAM):
        """A socket of this network, for the test's own use: connect it, or listen on it."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            numbers = [theirs.fileno(), int(family), int(kind)]
            self.run(sys.executable, "-S", "-c", SEND_SOCKET, *numbers, pass_fds=numbers[:1])
            made = socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])
        made.settimeout(PATIENCE)
        return made

    def wait_for_port(self, port):
        """Wait until something listens on a TCP port, without connecting to it."""
        eventually(
            lambda: self.run("ss", "-Hltn", f"sport = :{port}"),
            lambda: f"nothing listens on port {port}",
        )


def _environment(more=None):
    return {**os.environ, "PATH": SEARCH_PATH, **{k: str(v) for k, v in (more or {}).items()}}
