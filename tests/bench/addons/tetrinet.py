"""mitmproxy's side of the TetriNET job: frame, decode, log, and set the starting level."""

from framing import whole_messages
from message_log import log

END = b"\xff"
CELLS = "012345acnrsbgqo"


def flag(word):
    return word == "1"


def cells(text):
    """A whole field as it is, or a differential one as (cell, column, row)."""
    if not text or text[0] >= "0":
        return text
    changed, codes = [], iter(text.encode("latin-1"))
    for code in codes:
        if code < 0x30:
            cell = CELLS[code - 0x21]
        else:
            changed.append((cell, code - 0x33, next(codes) - 0x33))
    return changed


GRAMMAR = {
    "playernum": {"player": int},
    "team": {"player": int, "name": str},
    "pline": {"player": int, "text": str},
    "gmsg": {"text": str},
    "startgame": {"start": flag, "player": int},
    "f": {"player": int, "cells": cells},
    "sb": {"target": int, "special": str, "sender": int},
    "lvl": {"player": int, "level": int},
    "newgame": {
        "starting_height": int,
        "starting_level": int,
        "lines_per_level": int,
        "level_increment": int,
        "lines_per_special": int,
        "specials_added": int,
        "special_capacity": int,
        "block_frequencies": str,
        "special_frequencies": str,
        "average_levels": flag,
        "classic_mode": flag,
    },
}


def decode_login(text):
    cipher = bytes.fromhex(text)
    key = [((cipher[i] + letter) % 255) ^ cipher[i + 1] for i, letter in enumerate(b"tetrisstart")]
    period = next(n for n in range(1, 6) if key[n:] == key[:-n])
    plain = [((cipher[i + 1] ^ key[i % period]) - cipher[i]) % 255 for i in range(len(cipher) - 1)]
    _, nickname, version = bytes(plain).decode("latin-1").split(" ")
    return {"nickname": nickname, "version": version}


def decode(text):
    name, _, rest = text.partition(" ")
    grammar = GRAMMAR.get(name)
    if grammar is None:
        return "login", decode_login(text)
    words = rest.split(" ", len(grammar) - 1)
    pairs = zip(grammar.items(), words, strict=True)
    return name, {field: read(word) for (field, read), word in pairs}


def tcp_message(flow):
    chunk, messages = whole_messages(flow, END)
    prefix = log.prefix(flow, chunk.from_client)
    for index, message in enumerate(messages):
        name, fields = decode(message.decode("latin-1"))
        if name == "newgame":
            fields["starting_level"] = 10
            words = (str(int(v)) if isinstance(v, int) else v for v in fields.values())
            messages[index] = " ".join([name, *words]).encode("latin-1")
        log.write(prefix, name, fields)
    chunk.content = END.join([*messages, b""])


def done():
    log.flush()
