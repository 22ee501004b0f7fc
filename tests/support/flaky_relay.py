"""A relay on loopback that drops or hangs its connections when told, as a tunnel may."""

import contextlib
import socket
import threading


class FlakyRelay(contextlib.AbstractContextManager):
    def __init__(self, port):
        self._upstream = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets, self._hung = [], set()
        threading.Thread(target=self._accept, daemon=True).start()

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self.drop()

    def drop(self):
        """End the connections that there are. New ones work."""
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            with each, contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def hang(self):
        """Keep the connections that there are open, and pass nothing more on. New ones work."""
        self._hung.update(self._sockets)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self._upstream))
                self._sockets += near, far
                for ends in (near, far), (far, near):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and source not in self._hung:
                sink.sendall(data)
            if source not in self._hung:
                sink.shutdown(socket.SHUT_WR)
