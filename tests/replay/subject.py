"""A target that obeys the lines it is sent: `subject.py server|single|client|udp PORT`."""

import os
import socket
import subprocess
import sys
import threading
import time

role, address = sys.argv[1], ("127.0.0.1", int(sys.argv[2]))


def obey(stream):
    for line in stream:
        word = line.split()[0]
        if word == b"abort":
            os.abort()
        elif word == b"late":
            threading.Timer(0.3, os.abort).start()
        elif word == b"exit":
            os._exit(int(line.split()[1]))
        elif word == b"raise":
            raise ValueError("planted")
        elif word == b"shout":
            print("x" * 100_000, "\x1b]0;title\x07 the end", sep="\n")
        elif word == b"family":
            child = subprocess.Popen(["sleep", "300"])
            stream.write(b"%d %d\n" % (os.getpid(), child.pid))
        elif word == b"hang":
            time.sleep(300)
        else:
            print("got", line)
            stream.write(line)
        stream.flush()


if role == "client":
    obey(socket.create_connection(address).makefile("rwb"))
elif role == "udp":
    sock = socket.socket(type=socket.SOCK_DGRAM)
    sock.bind(address)
    while (got := sock.recvfrom(99))[0] != b"abort\n":
        sock.sendto(*got)
    os.abort()
else:
    listener = socket.create_server(address)
    while True:
        with listener.accept()[0] as client, client.makefile("rwb") as stream:
            obey(stream)
        if role == "single":
            break
