"""A TetriNET client that trusts `newgame`, with three bugs: tetrinet_client.py PORT [--correct]"""

import socket
import sys

LOGIN = b"00429F23A03C973C85D07BD8CD19BD10469D85819AFD09\xff"
CORRECT = "--correct" in sys.argv
LATER = (
    b"pline 1 hello\xffstartgame 1 1\xff",
    b'f 1 "3H4H\xfflvl 1 2\xffsb 0 cs1 1\xffplayerlost 1\xff',
)


def start(words):
    if len(words) != 11 or not all(word.isdigit() for word in words):
        return
    lines_per_level, blocks = int(words[2]), words[7]
    if CORRECT and not (lines_per_level and len(blocks) == 100 and not blocks.strip(b"1234567")):
        return
    print("level", 4 // lines_per_level)
    print("last", blocks[99])
    print(
        "first",
        {ord(digit): name for digit, name in zip("1234567", "IOJLZST", strict=True)}[blocks[0]],
    )


def play(server):
    server.sendall(LOGIN)
    buffer = b""
    while data := server.recv(65536):
        *lines, buffer = (buffer + data).split(b"\xff")
        for command, *words in (line.split(b" ") for line in lines):
            if command == b"playernum":
                server.sendall(b"team 1 red\xff" + LATER[0])
            elif command == b"newgame":
                start(words)
                server.sendall(LATER[1])


try:
    play(socket.create_connection(("127.0.0.1", int(sys.argv[1]))))
except OSError:
    sys.exit("lost the server")
