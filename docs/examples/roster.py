"""A TetriNET server that lists its players, and a client that asks: roster.py PORT"""

import socket
import socketserver
import sys
import threading


class Lobby(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        while self.request.recv(1024):
            self.request.sendall(b"playerjoin 1 ann\xffplayerjoin 2 bob\xffendgame\xff")


def serve() -> tuple[str, int]:
    """Start a server that lists two players whenever it is asked anything."""
    server = socketserver.TCPServer(("127.0.0.1", 0), Lobby)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return "127.0.0.1", server.server_address[1]


def find_players(host: str, port: int) -> set[str]:
    """Ask until two players are known."""
    players: set[str] = set()
    with (
        socket.create_connection((host, port)) as server,
        server.makefile(encoding="latin-1") as text,
    ):
        while len(players) < 2:
            server.sendall(b"pline 3 who\xff")
            for line in iter(lambda: "".join(iter(lambda: text.read(1), "\xff")), "endgame"):
                players.add(line.split()[2])
    return players


if __name__ == "__main__" and sys.argv[1:]:
    socketserver.TCPServer(("127.0.0.1", int(sys.argv[1])), Lobby).serve_forever()
