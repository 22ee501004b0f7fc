"""Clients and servers that a test drives by hand, one step at a time."""

import contextlib
import socket
import struct
import threading

from .command import PATIENCE


class Peer:
    def __init__(self, sock):
        sock.settimeout(PATIENCE)
        if sock.family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = sock
        self.send = sock.sendall
        self.close = sock.close

    def send_meanwhile(self, data):
        """Send more than the buffers hold, for as long as the other end takes it."""

        def send():
            with contextlib.suppress(OSError):
                self.send(data)

        threading.Thread(target=send, daemon=True).start()

    def read(self, size):
        """Exactly `size` bytes, or fewer if the stream ends."""
        data = bytearray()
        while len(data) < size and (piece := self.socket.recv(min(size - len(data), 1 << 20))):
            data += piece
        return bytes(data)

    def read_until(self, end=b"\xff"):
        data = b""
        while not data.endswith(end):
            byte = self.read(1)
            assert byte, f"the stream ended after {data!r}"
            data += byte
        return data

    def read_all(self):
        return self.read(1 << 40)

    def expect(self, data):
        assert self.read(len(data)) == data

    def half_close(self):
        self.socket.shutdown(socket.SHUT_WR)

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()


class Server:
    def __init__(self, peers, host, port):
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.socket = peers.enter_context(socket.create_server((host, port), family=family))
        self.socket.settimeout(PATIENCE)
        self.port = self.socket.getsockname()[1]
        self._peers = peers

    def accept(self):
        return Peer(self._peers.enter_context(self.socket.accept()[0]))

    def meet(self, proxy):
        """A new client of `proxy`, and this server's end of its connection."""
        return self._peers.connect(proxy.port), self.accept()


class Peers(contextlib.ExitStack):
    def server(self, host="127.0.0.1", port=0):
        return Server(self, host, port)

    def connect(self, port, host="127.0.0.1"):
        return Peer(self.enter_context(socket.create_connection((host, port), PATIENCE)))

    def dead_port(self):
        """A port that refuses connections, and that no other test can take meanwhile."""
        sock = self.enter_context(socket.socket())
        sock.bind(("127.0.0.1", 0))
        return sock.getsockname()[1]
