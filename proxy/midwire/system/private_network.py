"""A network with only a loopback, for a target that must reach nothing or that fixes its port.

midwire itself stays outside: without root a process cannot come back, and this one may be the
user's own. A socket belongs for good to the network that it was made in, so a helper process holds
the network, makes sockets there and hands them over.
"""

import os
import socket
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Self

from . import private_network_helper as helper

_HELPER = [sys.executable, "-I", "-S", helper.__file__]


class PrivateNetwork:
    """Raises OSError if the system does not allow one."""

    def __init__(self) -> None:
        if sys.platform != "linux":
            raise OSError("it needs Linux")
        self._spare: dict[tuple[int, int], list[int]] = defaultdict(list)
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._holder = subprocess.Popen(
                [*_HELPER, "hold"], stdin=theirs.fileno(), process_group=0
            )
        if (answer := self._channel.recv(1024)) != helper.DONE:
            self.__exit__()
            raise OSError(answer.decode() or "its helper did not start")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Kills whatever still runs in there."""
        for descriptors in self._spare.values():
            while descriptors:
                os.close(descriptors.pop())
        self._channel.close()
        self._holder.wait()

    @property
    def tables(self) -> Path:
        """Its /proc/net."""
        return Path(f"/proc/{self._holder.pid}/net")

    @property
    def launcher(self) -> list[str]:
        """Words that run a command in there, and stand in for it if it becomes a daemon."""
        return [*_HELPER, "run", str(self._holder.pid)]

    def kill_all(self) -> None:
        """A daemon has left the process group of its command, but cannot leave the network."""
        self._channel.send(helper.KILL)
        self._channel.recv(1024)

    def open_socket(self, family: int, kind: int) -> socket.socket:
        spare = self._spare[family, kind]
        if not spare:
            self._channel.send(bytes([family, kind]))
            answer, descriptors, _, _ = socket.recv_fds(self._channel, 1024, helper.BATCH)
            if not descriptors:
                raise OSError(f"no socket in the private network: {answer.decode()}")
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            spare += descriptors
        return socket.socket(family, kind, 0, spare.pop())
