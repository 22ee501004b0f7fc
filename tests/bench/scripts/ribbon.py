"""Ribbon `replay` messages: the small ones of a match, or 3 KB `full` snapshots."""

import random

import msgpack

from tests.bench.traffic import LAST_WORD, Exchange, Script
from tests.bench.wires import WebSocket

# Each override is for the server's messages. The first changes one in twenty, the other all.
OVERRIDES = {
    "garbage": "server:replay.data.frames[type=ige].data.data.data.amt=0",
    "frame": "server:replay.data.frames[0].frame=0",
}
KEYS = ["moveLeft", "moveRight", "softDrop", "hardDrop", "rotateCW", "rotateCCW", "hold"]


def packet(message):
    if isinstance(message.get("id"), int) and message["id"] % 2:
        return b"\xae" + message["id"].to_bytes(4) + msgpack.packb(message)
    return b"\x45" + msgpack.packb(message)


def keys(rng, frame):
    frames = [
        {
            "frame": frame + n,
            "type": rng.choice(["keydown", "keyup"]),
            "data": {"key": rng.choice(KEYS), "subframe": rng.randrange(10) / 10 or 0},
        }
        for n in range(rng.randint(1, 6))
    ]
    if rng.random() < 0.05:
        garbage = {"type": "garbage", "amt": rng.randint(1, 4), "x": 7, "y": 38, "column": 7}
        event = {"type": "interaction", "data": garbage, "sender": "bob", "sent_frame": frame}
        wrapper = {"id": 0, "frame": frame, "type": "ige", "data": event}
        frames.append({"frame": frame + 9, "type": "ige", "data": wrapper})
    return frames


def snapshot(rng, frame):
    stack = [rng.choices([None, "gb", *"zlosijt"], k=10) for _ in range(8)]
    data = {
        "successful": False,
        "gameoverreason": None,
        "options": {f"option_{n}": rng.choice([True, 30, 0.02, "default"]) for n in range(110)},
        "stats": {f"count_{n}": rng.randrange(500) for n in range(60)},
        "targets": [],
        "fire": 0,
        "game": {"board": [[None] * 10] * 32 + stack, "bag": list("zlosijt"), "playing": True},
    }
    return [{"frame": frame, "type": "full", "data": data}]


def _edited(message, override):
    message = msgpack.unpackb(msgpack.packb(message))
    frames = message["data"]["frames"]
    if override == "frame":
        frames[0]["frame"] = 0
    elif frames[-1]["type"] == "ige":
        frames[-1]["data"]["data"]["data"]["amt"] = 0
    return message


def script(make_frames=keys, override="garbage", tls=None, length=500):
    rng = random.Random(1)

    def replay(number):
        frame = 30 * number
        data = {"listenID": "a" * 28, "frames": make_frames(rng, frame), "provisioned": frame + 30}
        return {"id": number, "command": "replay", "data": data}

    exchanges = []
    for number in range(1, length + 1):
        request, reply = replay(number), replay(number)
        exchanges.append(Exchange(packet(request), packet(reply), packet(_edited(reply, override))))
    hello = {"command": "hello", "id": "socket", "resume": "resume-token", "packets": []}
    return Script(
        WebSocket(),
        greeting=Exchange(packet({"command": "new"}), packet(hello)),
        exchanges=exchanges,
        farewell=Exchange(
            packet({"command": "chat", "data": "bye"}), packet({"command": "ok", "data": LAST_WORD})
        ),
        logged=r" (replay|new|hello|chat|ok)\s",
        tls=tls,
    )
