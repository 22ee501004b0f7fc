"""A Ribbon server that trusts `replay`, with four bugs: ribbon_server.py PORT [--correct]"""

import contextlib
import os
import sys
import traceback

import msgpack
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

CORRECT = "--correct" in sys.argv
KEYS = "moveLeft moveRight softDrop hardDrop rotateCW rotateCCW rotate180 hold"


def replay(data):
    for frame in data["frames"]:
        kind, body = frame["type"], frame["data"]
        if kind == "keydown":
            yield str(body["key"]), float(body["subframe"]), None
        elif kind == "ige":
            yield "hold", 0, (int(body["lines"]), int(body["column"]))


def apply(key, subframe, garbage):
    KEYS.split().index(key)
    round(subframe)
    if garbage:
        lines, column = garbage
        ([0] * 10)[column]
        40 // lines


def converse(client):
    for packet in client:
        try:
            message = msgpack.unpackb(packet[5 if packet[0] == 0xAE else 1 :])
            command = str(message["command"])
            inputs = list(replay(message["data"])) if command == "replay" else []
        except Exception:
            continue
        for each in inputs:
            with contextlib.suppress(*[Exception] * CORRECT):
                apply(*each)
        if command in ("new", "authorize"):
            answer = {"command": "hello" if command == "new" else command, "packets": []}
            client.send(b"\x45" + msgpack.packb(answer))


def guarded(client):
    try:
        converse(client)
    except ConnectionClosed:
        pass
    except Exception:
        traceback.print_exc()
        os._exit(1)


with serve(guarded, "127.0.0.1", int(sys.argv[1]), close_timeout=0.1) as server:
    server.serve_forever()
