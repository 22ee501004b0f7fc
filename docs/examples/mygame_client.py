"""A client that plays one short game: `python3 mygame_client.py PORT`."""

import socket
import struct
import sys

MESSAGES = [
    b"\x01\x05alice\x05guest",
    struct.pack(">Bhh?", 3, 10, 20, False),
    struct.pack(">Bhh?", 3, 11, 20, True),
    b"\x04\x09good game",
]

with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
    answers = server.makefile("rb")
    for message in MESSAGES:
        server.sendall(struct.pack(">H", len(message)) + message)
        print(answers.read(int.from_bytes(answers.read(2), "big")).hex(" "))
