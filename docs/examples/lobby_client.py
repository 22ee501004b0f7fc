"""python lobby_client.py PORT: joins the lobby, goes where it is sent, and takes a hit."""

import socket
import sys

with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as lobby:
    lobby.sendall(b"JOIN alice\n")
    port = int(lobby.makefile().readline().removeprefix("MATCH "))

with socket.create_connection(("127.0.0.1", port)) as match, match.makefile() as lines:
    print(lines.readline().strip())
    match.sendall(b"HIT 1\n")
    print(lines.readline().strip())
