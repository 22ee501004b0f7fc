"""A relay on loopback that drops or hangs its connections when told, as a tunnel may."""

import contextlib
import socket
import threading


class FlakyRelay(contextlib.AbstractContextManager):
    """`make_socket` gives the sockets that dial `port`, which may be of another network."""

    def __init__(self, port, make_socket=socket.socket):
        self._upstream, self._make_socket = ("127.0.0.1", port), make_socket
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets, self._hung = [], set()
        threading.Thread(target=self._accept, daemon=True).start()

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self.drop()

    def link_for(self, link):
        """The inspector's `link`, by way of this relay."""
        return link.replace(f":{self._upstream[1]}/", f":{self.port}/")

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
                far = self._make_socket()
                far.connect(self._upstream)
                self._sockets += near, far
                for ends in (near, far), (far, near):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and source not in self._hung:
                sink.sendall(data)
            if source not in self._hung:
                sink.shutdown(socket.SHUT_WR)
