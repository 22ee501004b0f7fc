"""TetriNET messages in the proportions of a real game, with a new game every 100 exchanges."""

import random

from tests.bench.traffic import LAST_WORD, Exchange, Script
from tests.bench.wires import Delimited

OVERRIDE = ("--set", "newgame.starting_level=10")
LOGIN = b"00429F23A03C973C85D07BD8CD19BD10469D85819AFD09"  # tetrisstart alice 1.13
WORDS = ["good", "game", "nice", "one", "again", "ready", "that", "was", "close", "café"]


def newgame(level):
    blocks = "".join(str(digit) * n for digit, n in enumerate([15, 15, 14, 14, 14, 14, 14], 1))
    specials = "".join(
        str(digit) * n for digit, n in enumerate([32, 18, 1, 11, 3, 14, 1, 6, 14], 1)
    )
    return f"newgame 0 {level} 2 1 1 1 18 {blocks} {specials} 1 1".encode()


def _cells(rng, count):
    return "".join(
        chr(0x33 + rng.randrange(12)) + chr(0x33 + rng.randrange(22)) for _ in range(count)
    )


def _chat(rng):
    return " ".join(rng.choices(WORDS, k=rng.randint(1, 6)))


# A kind's share of the messages, and how a player makes one.
MIX = [
    (50, lambda rng, me: f"f {me} {chr(0x22 + rng.randrange(5))}{_cells(rng, 4)}"),  # a piece
    (16, lambda rng, me: f"f {me} " + "".join(chr(0x21 + c) + _cells(rng, 5) for c in range(6))),
    (4, lambda rng, me: f"f {me} " + "".join(rng.choices("0000012345a", k=144)).zfill(264)),
    (9, lambda rng, me: f"sb {rng.randint(1, 6)} {rng.choice('acnrsbgqo')} {me}"),
    (9, lambda rng, me: f"lvl {me} {rng.randint(1, 99)}"),
    (10, lambda rng, me: f"pline {me} {_chat(rng)}"),
    (2, lambda rng, me: f"gmsg <player{me}> {_chat(rng)}"),
]


def script(length=2000):
    rng = random.Random(1)
    shares, makers = zip(*MIX, strict=True)
    replies, exchanges = {}, []
    for index, make in enumerate(rng.choices(makers, shares, k=length)):
        if index % 100 == 0:
            exchanges.append(Exchange(b"startgame 1 1", newgame(1), edited=newgame(10)))
        else:
            request, reply = (make(rng, player).encode("latin-1") for player in (1, 2))
            exchanges.append(Exchange(request, replies.setdefault(request, reply)))
    return Script(
        Delimited(b"\xff"),
        greeting=Exchange(LOGIN, b"playernum 1"),
        exchanges=exchanges,
        farewell=Exchange(b"pline 1 bye", f"pline 2 {LAST_WORD}".encode()),
        logged=r'[ "](f|sb|lvl|pline|gmsg|startgame|newgame|login|playernum)[ "]',
    )
