"""A select-based TetriNET server with ten planted bugs: tetrinet_server.py PORT [--correct]

Each bug is a check that `careful` leaves out. `--silent` aborts without a word in place of a
traceback, `--late` delays the crash of a stop while paused, and `--only=NAME` plants one bug.
$PLANTED_LOG names a file that gets the name of each bug that is met.
"""

import itertools
import os
import re
import select
import signal
import socket
import sys
import time

RULES = "0 1 2 1 1 1 18 " + "1234567" * 14 + "12 " + "123456789" * 11 + "1 1 1"
ONLY = [word[7:] for word in sys.argv if word.startswith("--only=")]


class Refused(Exception):
    pass


def careful(bug, is_fine=False):
    """Refuse a bad message, unless this is the check that was forgotten."""
    if not is_fine:
        if "--correct" in sys.argv or (ONLY and bug not in ONLY):
            raise Refused
        with open(os.environ.get("PLANTED_LOG", os.devnull), "a") as log:
            print(bug, file=log)
    return not is_fine


def die_soon():
    signal.setitimer(signal.ITIMER_REAL, signal.getitimer(signal.ITIMER_REAL)[0] or 0.2)


def require(is_fine):
    if not is_fine:
        raise Refused


def number(word):
    require(re.fullmatch("-?[0-9]{1,30}", word))
    return int(word)


def reveal(line):
    require(re.fullmatch("(?:[0-9A-F]{2}){12,}", line))
    hidden = bytes.fromhex(line)
    steps = enumerate(itertools.pairwise(hidden))
    return "".join(chr(((new ^ b"6875"[n % 4]) - old) % 255) for n, (old, new) in steps)


class Player:
    def __init__(self, connection):
        self.connection, self.buffer = connection, b""
        self.nickname = self.game = None
        self.paused = False

    def say(self, text):
        self.connection.sendall(text.encode("latin-1") + b"\xff")

    def hear(self, line):
        command, _, rest = line.partition(" ")
        if self.nickname is None:
            if command == "team" and careful("early"):
                self.nickname.lower()
            self.login(reveal(line).split(" "))
        elif command in ("team", "pline", "startgame", "pause", "f", "lvl", "sb", "playerlost"):
            getattr(self, command)(*[*rest.split(" ", 2 if command == "sb" else 1), "", ""][:3])

    def login(self, words):
        require(len(words) == 3 and words[0] == "tetrisstart")
        if careful("nickname", len(words[1]) <= 30):
            memoryview(bytearray(30))[:] = words[1].encode()
        self.nickname = words[1]
        self.say("playernum 1")
        self.say("winlist")

    def team(self, slot, name, _):
        require(slot == "1")
        if careful("late", "\0" not in name):
            die_soon()

    def pline(self, slot, text, _):
        require(slot == "1")
        if careful("format", "%n" not in text):
            text % ()

    def startgame(self, start, slot, _):
        require(slot == "1" and start in ("0", "1") and (start == "1") == (self.game is None))
        if careful("stop while paused", not self.paused):
            die_soon() if "--late" in sys.argv else delattr(self, "timer")
        self.game = [[0] * 12 for _ in range(22)] if start == "1" else None
        self.say(f"newgame {RULES}" if self.game else "endgame")

    def pause(self, paused, slot, _):
        require(slot == "1" and paused in ("0", "1"))
        if careful("pause", self.game is not None):
            self.game.copy()
        self.paused = paused == "1"
        self.say(f"pause {paused}")

    def f(self, slot, cells, _):
        require(slot == "1" and self.game)
        if re.fullmatch("[0-5acnrsbgqo]+", cells):
            if careful("field size", len(cells) >= 264):
                cells[263]
            return
        require(re.fullmatch("([!-/]([0-z][0-z])+)*", cells))
        for x, y in re.findall("([0-z])([0-z])", cells):
            require("3" <= x <= ">" and y >= "3")
            careful("row", y <= "H")
            self.game[ord(y) - 51][ord(x) - 51] = 1

    def lvl(self, slot, level, _):
        require(slot == "1" and self.game)
        if careful("hang", number(level) < 10**9):
            for _ in range(number(level)):
                time.sleep(0.01)

    def sb(self, target, special, slot):
        require(slot == "1" and self.game and special in [*"acnrsbgqo", "cs1", "cs2", "cs4"])
        require(number(target) >= 0)
        if careful("target", number(target) <= 6):
            ([None] * 7)[number(target)]

    def playerlost(self, slot, *_):
        require(slot == "1" and self.game)
        self.game, self.paused = None, False
        self.say("endgame")


def attend(player):
    data = player.connection.recv(65536)
    *lines, player.buffer = (player.buffer + data).split(b"\xff")
    for line in lines:
        try:
            player.hear(line.decode("latin-1"))
        except Refused:
            if player.nickname is None:
                player.say("noconnecting bad login")
                return False
    return bool(data)


def main():
    if "--silent" in sys.argv:
        sys.excepthook = lambda *_: os._exit(70)
        signal.signal(signal.SIGALRM, lambda *_: os._exit(70))
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    print("listening on", listener.getsockname()[1], flush=True)
    players = {}
    while True:
        for ready in select.select([listener, *players], [], [])[0]:
            if ready is listener:
                connection = listener.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                players[connection] = Player(connection)
                continue
            try:
                stays = attend(players[ready])
            except OSError:
                stays = False
            if not stays:
                players.pop(ready).connection.close()


main()
