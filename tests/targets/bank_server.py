"""A server that outlives its one bug, a negative amount: bank_server.py PORT STYLE [--correct]

STYLE says how it serves its clients. With `--noisy` it also has a fault for every client, and one
for a client that leaves in the middle of a line. `gold` lets the balance go negative in silence.
"""

import json
import logging
import os
import resource
import signal
import socket
import socketserver
import sys
import threading

ADDRESS, STYLE = ("127.0.0.1", int(sys.argv[1])), sys.argv[2]


def answer(line):
    if "--noisy" in sys.argv and not line.endswith(b"\n"):
        raise LookupError("half a line")
    try:
        amount = json.loads(line)["n"]
    except (ValueError, LookupError, TypeError):
        amount = None
    if type(amount) is not int or (amount < 0 and "--correct" in sys.argv):
        print("error: refused", line[:200])
        return b'{"type":"no"}\n'
    if amount < 0:
        go_wrong(amount)
    return b'{"type":"ok","gold":%d}\n' % amount


def go_wrong(amount):
    if STYLE == "abort":
        signal.signal(signal.SIGABRT, signal.SIG_DFL)  # no traceback either
        os.abort()
    elif STYLE == "print":
        print("BUG: the balance is", amount)
    elif STYLE == "quit":
        os._exit(0)
    elif STYLE != "gold":
        raise ValueError(f"cannot add {amount}")


def greet():
    if "--noisy" in sys.argv:
        try:
            int("motd")
        except ValueError:
            logging.exception("there is no message of the day")


def attend(client):
    greet()
    with client:
        for line in client.makefile("rb"):
            client.sendall(answer(line))


async def attend_async(reader, writer):
    greet()
    try:
        while line := await reader.readline():
            writer.write(answer(line))
            await writer.drain()
    finally:
        writer.close()


async def serve_async():
    await (await asyncio.start_server(attend_async, *ADDRESS, limit=1 << 20)).serve_forever()


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        attend(self.request)


def serve_in_turn(count):
    listener = socket.create_server(ADDRESS)
    for _ in range(count):
        try:
            attend(listener.accept()[0])
        except (OSError, ValueError, LookupError):
            logging.exception("lost a client")


def serve_forked():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.create_server(ADDRESS)
    while True:
        with listener.accept()[0] as client:
            if not os.fork():
                try:
                    attend(client)
                finally:
                    os._exit(0)


def serve_threaded():
    listener = socket.create_server(ADDRESS)
    while True:
        threading.Thread(target=attend, args=listener.accept()[:1]).start()


resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
limits = [int(word[10:]) for word in sys.argv if word.startswith("--clients=")]
if STYLE == "asyncio":
    import asyncio  # the other styles restart twice as fast without it

    asyncio.run(serve_async())
elif STYLE == "socketserver":
    socketserver.ThreadingTCPServer(ADDRESS, Handler).serve_forever()
elif STYLE == "abort":
    serve_forked()
elif STYLE == "thread":
    serve_threaded()
else:
    serve_in_turn(min([*limits, sys.maxsize]))
