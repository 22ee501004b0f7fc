"""boofuzz against a TetriNET server: boofuzz_tetrinet.py SECONDS PORT COMMAND...

It has every client message with typed fields, the hidden login, a state graph, no pauses, and a
monitor that restarts the server. It prints how many cases it played. With
$BOOFUZZ_UNLOGGED it keeps no database of its cases, and so no record of a late crash.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from itertools import cycle

import boofuzz as boo

SECONDS, PORT, COMMAND = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
UNLOGGED = {"db_filename": ":memory:", "fuzz_db_keep_only_n_pass_cases": 1}


def hide(text):
    hidden = [0]
    for byte, key in zip(text, cycle(b"6875")):
        hidden.append((hidden[-1] + byte) % 255 ^ key)
    return bytes(hidden).hex().upper().encode()


def words(command, *values):
    yield boo.Static(default_value=command)
    for value in values:
        yield boo.Static(default_value=" ")
        if isinstance(value, int):
            yield boo.DWord(default_value=value, output_format="ascii", signed=True)
        else:
            yield boo.String(default_value=value, max_len=10_000)


def request(command, *values):
    return boo.Request(
        command, children=(*words(command, *values), boo.Static(default_value=b"\xff"))
    )


class Server(boo.BaseMonitor):
    process = None

    def start_target(self):
        self.stop_target()
        self.process = subprocess.Popen(
            COMMAND, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while True:
            try:
                socket.create_connection(("127.0.0.1", PORT)).close()
                return True
            except OSError:
                time.sleep(0.005)

    def stop_target(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart_target(self, *_, **__):
        return self.start_target()

    def post_send(self, *_, **__):
        """Alive, and answering a login."""
        try:
            with socket.create_connection(("127.0.0.1", PORT), 0.3) as probe:
                probe.sendall(hide(b"tetrisstart alice 1.13") + b"\xff")
                return bool(probe.recv(100))
        except OSError:
            return False


def finish(*_):
    print(session.num_cases_actually_fuzzed, flush=True)
    server.stop_target()
    os._exit(0)


server = Server()
session = boo.Session(
    target=boo.Target(boo.TCPSocketConnection("127.0.0.1", PORT, 0.3, 0.3), monitors=[server]),
    web_port=None,
    fuzz_loggers=[],
    **(UNLOGGED if os.environ.get("BOOFUZZ_UNLOGGED") else {}),
    receive_data_after_each_request=False,
    restart_sleep_time=0,
    crash_threshold_element=1,
)
hidden = boo.Block("hidden", children=tuple(words("tetrisstart", "alice", "1.13")), encoder=hide)
login = boo.Request("login", children=(hidden, boo.Static(default_value=b"\xff")))
start = request("startgame", 1, 1)
session.connect(login)
for each in (request("team", 1, "red"), request("pline", 1, "hello"), start):
    session.connect(login, each)
in_game = [("f", 1, '"3H4H'), ("lvl", 1, 2), ("sb", 0, "cs1", 1), ("pause", 1, 1)]
for each in (*in_game, ("gmsg", "hello"), ("playerlost", 1)):
    session.connect(start, request(*each))
signal.signal(signal.SIGALRM, finish)
signal.alarm(SECONDS)
session.fuzz()
finish()
