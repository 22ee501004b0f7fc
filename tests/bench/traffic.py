"""A scripted client and server. Each checks every message that it gets from the proxy."""

import multiprocessing
import select
import socket
import ssl
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import trustme

from tests.bench.harness import PATIENCE, BenchError
from tests.bench.wires import Delimited, WebSocket

LAST_WORD = "thelastword"
READ_SIZE = 1 << 16


class Exchange(NamedTuple):
    request: bytes
    reply: bytes
    edited: bytes | None = None  # the reply after the job's override, if that changes it


class Step(NamedTuple):
    """An exchange as a client plays it."""

    frame: bytes
    expected: bytes


class Certificates:
    """A private CA and a certificate for loopback, for both legs."""

    def __init__(self, folder: Path):
        authority = trustme.CA()
        self.ca, self.leaf = folder / "ca.pem", folder / "leaf.pem"
        authority.cert_pem.write_to_path(self.ca)
        leaf = authority.issue_cert("127.0.0.1", "localhost")
        leaf.private_key_and_cert_chain_pem.write_to_path(self.leaf)
        self.client = ssl.create_default_context(cafile=self.ca)
        self.server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        leaf.configure_cert(self.server)


@dataclass(frozen=True)
class Script:
    """What the peers say. A client opens with `greeting`, then cycles through `exchanges`.

    Only the reply of `farewell` holds LAST_WORD, which shows that a log has caught up.
    `logged` is a pattern that is found in the log line of a message, and in no other line.
    """

    wire: Delimited | WebSocket
    greeting: Exchange
    exchanges: Sequence[Exchange]
    farewell: Exchange
    logged: str
    tls: Certificates | None = None
    starttls: Exchange | None = None  # said in plain text before TLS starts

    @property
    def scheme(self) -> str:
        return self.wire.schemes[bool(self.tls and not self.starttls)]

    @cached_property
    def replies(self) -> dict[bytes, bytes]:
        everything = [self.greeting, *self.exchanges, self.farewell]
        return {e.request: self.wire.frame(e.reply, from_client=False) for e in everything}

    def step(self, exchange: Exchange, edits: bool) -> Step:
        expected = exchange.edited if edits and exchange.edited else exchange.reply
        return Step(self.wire.frame(exchange.request, from_client=True), expected)


class Peer:
    """One end of a connection."""

    def __init__(self, sock: socket.socket, wire):
        self.sock, self.wire, self.rest = sock, wire, b""

    def receive(self) -> list[bytes]:
        """Read once, and return the messages that this completes."""
        data = self.sock.recv(READ_SIZE)
        if not data:
            raise ConnectionError("the proxy closed the connection")
        payloads, self.rest = self.wire.cut(self.rest + data)
        return payloads

    def expect(self, expected: list[bytes], got: list[bytes]) -> None:
        if got != expected:
            pairs = zip([*expected, None], got, strict=False)
            wanted, wrong = next(pair for pair in pairs if pair[0] != pair[1])
            raise BenchError(f"expected {wanted!r:.400}, but the proxy sent {wrong!r:.400}")

    def ask(self, step: Step) -> None:
        self.sock.sendall(step.frame)
        while not (payloads := self.receive()):
            pass
        self.expect([step.expected], payloads)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.wire.close(self.sock)


def _tune(sock: socket.socket) -> socket.socket:
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Unlike settimeout(), this costs no poll() before each call.
    for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
        sock.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", PATIENCE, 0))
    return sock


def connect(port: int, script: Script) -> Peer | None:
    """Open a connection, or return None if nothing listens yet."""
    sock = _tune(socket.socket())
    if sock.connect_ex(("127.0.0.1", port)):
        sock.close()
        return None
    if script.starttls:
        Peer(sock, script.wire).ask(script.step(script.starttls, edits=False))
    if script.tls:
        sock = script.tls.client.wrap_socket(sock, server_hostname="127.0.0.1")
    script.wire.open(sock)
    return Peer(sock, script.wire)


@contextmanager
def serving(script: Script) -> Iterator[int]:
    """Run the script's server in a process of its own, and give its port."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        server = multiprocessing.get_context("fork").Process(target=_serve, args=(listener, script))
        server.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.kill()
            server.join()


def _serve(listener: socket.socket, script: Script) -> None:
    reply_to = script.replies.__getitem__
    poller = select.epoll()
    poller.register(listener, select.EPOLLIN)
    peers = {}
    while True:
        for descriptor, _ in poller.poll():
            peer = peers.get(descriptor)
            if peer is None:
                if peer := _accept(listener, script):
                    peers[peer.sock.fileno()] = peer
                    poller.register(peer.sock, select.EPOLLIN)
                continue
            try:
                if requests := peer.receive():
                    peer.sock.sendall(b"".join(map(reply_to, requests)))
            except OSError:
                peers.pop(descriptor).sock.close()


def _accept(listener: socket.socket, script: Script) -> Peer | None:
    sock = _tune(listener.accept()[0])
    if script.starttls:
        Peer(sock, script.wire).receive()
        sock.sendall(script.wire.frame(script.starttls.reply, from_client=False))
    if script.tls:
        sock = script.tls.server.wrap_socket(sock, server_side=True)
    return Peer(sock, script.wire) if script.wire.accept(sock) else sock.close()
