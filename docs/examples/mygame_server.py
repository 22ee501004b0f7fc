"""The server of mygame.py: `python3 mygame_server.py PORT`. It has a bug to be found."""

import socket
import struct
import sys

BOARD = [[0] * 64 for _ in range(64)]


def play(stream):
    def send(body):
        stream.write(struct.pack(">H", len(body)) + body)
        stream.flush()

    while len(prefix := stream.read(2)) == 2:
        message = stream.read(int.from_bytes(prefix, "big"))
        if message[:1] == b"\x01":
            send(bytes([2, 1, 3]))
        elif message[:1] == b"\x03" and len(message) == 6:
            x, y, running = struct.unpack(">hh?", message[1:])
            if x < 64 and y < 64:
                BOARD[y][x] += 1
                send(struct.pack(">BBBI", 5, 1, 1, 20 if running else 10))
        elif message[:1] == b"\x04":
            send(message)


with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
    while True:
        client, _ = listener.accept()
        try:
            with client, client.makefile("rwb") as stream:
                play(stream)
        except OSError:
            continue
