"""A hotel's booking desk that speaks in lines: hotel_server.py PORT [--correct]

It has twelve planted bugs that no single odd value reaches. Each raises with its number, and ends
the server. Every client has a thread and a hotel of its own.
"""

import contextlib
import os
import socket
import sys
import threading
import traceback

FLOORS, ROOMS, MOST_GUESTS = 20, 40, 8


class Refusal(Exception):
    pass


def planted(number):
    if "--correct" not in sys.argv:
        raise RuntimeError(f"planted bug {number}")


def number(word, lowest, highest, base=10):
    try:
        value = int(word, base)
    except ValueError:
        raise Refusal("501 not a number") from None
    if not lowest <= value <= highest:
        raise Refusal("502 out of range")
    return value


class Desk:
    def __init__(self):
        self.clerk = self.room = None
        self.guests = []
        self.audit = "closed"

    def obey(self, line):
        verb, *words = line.split() or [""]
        if verb not in COMMANDS:
            raise Refusal("500 unknown command")
        if not self.clerk and verb != "login":
            raise Refusal("530 who are you?")
        command = COMMANDS[verb]
        wanted = command.__code__.co_argcount - 1
        if len(words) < wanted:
            raise Refusal("501 too few arguments")
        return command(self, *words[:wanted]) or "200 ok"

    def login(self, name):
        self.clerk = name
        return "230 good day"

    def book(self, floor, room):
        place = number(floor, 0, FLOORS), number(room, 1, ROOMS)
        if place[0] == 13 and place[1] == 27:
            planted(1)
        self.room = place
        return "201 booked"

    def stay(self, month, day):
        month, day = number(month, 1, 12), number(day, 1, 31)
        if month == 2 and day == 29:
            planted(2)

    def guest(self, name):
        if not self.room:
            raise Refusal("503 book a room first")
        if len(self.guests) == MOST_GUESTS:
            planted(3)
            raise Refusal("552 the room is full")
        self.guests.append(name)

    def note(self, text):
        text = text.ljust(4)
        if text[0] == "{" and text[1] == "%" and text[2] == "i" and text[3] == "f":
            planted(4)

    def coupon(self, code):
        code = code.ljust(5)
        if code[0] == "V" and code[1] == "I" and code[2] == "P" and code[3] == "-":
            planted(5)
        return "210 ten percent off" if code == "SPRING" else "550 no such coupon"

    def pay(self, cents):
        if number(cents, 0, 10**9) == 73519046:
            planted(6)
        return "202 paid"

    def key(self, card):
        if number(card, 0, 2**32, base=16) == 0x5AFEC0DE:
            planted(7)

    def report(self, topic):
        if topic == "guests":
            return f"211 {len(self.guests)} staying"
        if topic == "arrears":
            planted(8)
        raise Refusal("504 no such report")

    def order(self, dish):
        if dish == "breakfast":
            return "203 on its way"
        if dish == "oysters":
            planted(9)
        raise Refusal("504 not on the menu")

    def upgrade(self):
        if self.room:
            planted(10)

    def evict(self, name):
        if name not in self.guests:
            raise Refusal("550 no such guest")
        self.guests.remove(name)
        if not self.guests:
            planted(11)

    def lock(self):
        self.audit = "locked"

    def tally(self):
        if self.audit == "locked":
            self.audit = "tallied"

    def reopen(self):
        if self.audit == "tallied":
            planted(12)
        self.audit = "closed"


COMMANDS = {
    "login": Desk.login,
    "book": Desk.book,
    "stay": Desk.stay,
    "guest": Desk.guest,
    "note": Desk.note,
    "coupon": Desk.coupon,
    "pay": Desk.pay,
    "key": Desk.key,
    "report": Desk.report,
    "order": Desk.order,
    "upgrade": Desk.upgrade,
    "evict": Desk.evict,
    "lock": Desk.lock,
    "tally": Desk.tally,
    "reopen": Desk.reopen,
}


def attend(client):
    desk = Desk()
    with client, client.makefile("rb") as lines, contextlib.suppress(OSError):
        while line := lines.readline(512):
            try:
                answer = desk.obey(line.decode("latin-1"))
            except Refusal as refusal:
                answer = str(refusal)
            except RuntimeError:
                traceback.print_exc()
                os._exit(1)
            client.sendall(f"{answer}\n".encode())


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        threading.Thread(target=attend, args=[listener.accept()[0]], daemon=True).start()
