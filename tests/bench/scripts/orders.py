"""JSON messages of a made-up shop, for the protocols that have no grammar."""

import json
import random

from tests.bench.traffic import LAST_WORD, Exchange, Script

OVERRIDE = ("--set", "server:*.price=10")


def encode(kind, sequence, **fields):
    return json.dumps({"type": kind, "seq": sequence, **fields}, separators=(",", ":")).encode()


def script(wire, length=1000):
    rng = random.Random(1)
    exchanges = []
    for n in range(length):
        item = {"item": f"sku-{rng.randrange(10_000)}", "count": rng.randint(1, 9)}
        request = encode("ask", n, **item, options={"colour": "red", "gift": False})
        if n % 20:
            exchanges.append(Exchange(request, encode("stock", n, **item, depots=[3, 17, 42])))
        else:
            reply, edited = (encode("quote", n, **item, price=price) for price in (995, 10))
            exchanges.append(Exchange(request, reply, edited))
    return Script(
        wire,
        greeting=Exchange(encode("hello", 0), encode("welcome", 0)),
        exchanges=exchanges,
        farewell=Exchange(encode("bye", 0), encode("bye", 0, note=LAST_WORD)),
        logged=r"\bseq\b",
    )
