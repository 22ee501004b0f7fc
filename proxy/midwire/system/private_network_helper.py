"""The two programs behind `PrivateNetwork`. They run on a bare Python, so as to start quickly.

`hold` makes the network, and serves sockets over its standard input. However midwire ends, that
input closes, and it kills all that is left in the network.

`run HOLDER WORD...` runs a command there and ends as that ends. If the command exits with 0 and
leaves a daemon, as Debian's tetrinetx does, the daemon's end counts instead.
"""

import contextlib
import ctypes
import os
import resource
import signal
import sys

DONE, KILL = b"done", b"kill"
BATCH = 32
"""Sockets in one answer, so that few connections wait for one."""

# From <linux/sched.h>, <linux/prctl.h>, <linux/sockios.h> and <linux/if.h>.
_NAMESPACES = {"user": 0x10000000, "net": 0x40000000}
_SET_CHILD_SUBREAPER = 36
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_SETTINGS = {
    "ip_unprivileged_port_start": "0",  # a fixed port may be a low one
    "tcp_max_tw_buckets": "0",  # no TIME_WAIT, which would keep a restarted server from its port
}
_CANNOT_RUN = 127


def _hold() -> None:
    import socket  # `run` starts sooner without it

    channel = socket.socket(fileno=0)
    try:
        _make_network()
    except OSError as error:
        channel.send(str(error.strerror).lower().encode())
        return
    with contextlib.suppress(ConnectionError):
        channel.send(DONE)
        while request := channel.recv(16):
            if request == KILL:
                _kill_the_others()
                channel.send(DONE)
                continue
            try:
                made = [socket.socket(*request) for _ in range(BATCH)]
            except OSError as error:
                channel.send(str(error.strerror).lower().encode())
                continue
            socket.send_fds(channel, [DONE], [each.fileno() for each in made])
            for each in made:
                each.close()
    _kill_the_others()


def _make_network() -> None:
    import fcntl
    import socket
    import struct

    user, group = os.geteuid(), os.getegid()
    try:
        _call("unshare", _NAMESPACES["net"])
    except PermissionError:
        # The user stays who they are: a server that took itself for root would change to another.
        _call("unshare", _NAMESPACES["user"] | _NAMESPACES["net"])
        _write("/proc/self/setgroups", "deny")
        _write("/proc/self/uid_map", f"{user} {user} 1")
        _write("/proc/self/gid_map", f"{group} {group} 1")
    with socket.socket() as sock:
        fcntl.ioctl(sock, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    for name, value in _SETTINGS.items():
        with contextlib.suppress(OSError):  # a container may have them read-only
            _write(f"/proc/sys/net/ipv4/{name}", value)


def _kill_the_others() -> None:
    ours = os.readlink("/proc/self/ns/net")
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if int(name) != os.getpid() and os.readlink(f"/proc/{name}/ns/net") == ours:
                os.kill(int(name), signal.SIGKILL)


def _run(holder: str, words: list[str]) -> int:
    for kind, flag in _NAMESPACES.items():
        if os.readlink(f"/proc/{holder}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}"):
            with open(f"/proc/{holder}/ns/{kind}") as namespace:
                _call("setns", namespace.fileno(), flag)
    _call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        ignored_by_python = signal.SIGPIPE, signal.SIGXFSZ
        first = os.posix_spawnp(words[0], words, os.environ, setsigdef=ignored_by_python)
    except OSError as error:
        print(f"cannot run {words[0]!r}: {str(error.strerror).lower()}")
        return _CANNOT_RUN
    while (ended := os.wait())[0] != first:
        pass
    status = ended[1]
    with contextlib.suppress(ChildProcessError):
        while status == 0:
            status = os.wait()[1]
    if os.WIFSIGNALED(status):
        _die_of(os.WTERMSIG(status))
    return os.WEXITSTATUS(status)


def _die_of(number: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)


def _call(name: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)


if __name__ == "__main__":
    if sys.argv[1] == "hold":
        _hold()
    else:
        sys.exit(_run(sys.argv[2], sys.argv[3:]))
