"""Records captures/ribbon.jsonl: python -m tests.protocols.ribbon.record_sample

The game is made up. So are its tokens, which stay in the file so that it replays as it is.
"""

import random
import time
from pathlib import Path

from tests.support import ribbon as r
from tests.support.command import Commands

GAME, ALICE, BOB = "4001", "a" * 24, "b" * 24
HANDLING = {"arr": 0, "das": 7, "dcd": 0, "sdf": 41, "safelock": True, "cancel": False}
MOVES = ["moveLeft", "moveRight", "rotateCW", "rotateCCW", "rotate180", "softDrop", "hold"]
STACK = ["t.........", "tt..oo...l", "tzz.oossll", "jjzz.ssiii", "jiiii.oojj"]
GARBAGE = ["###.######"] * 3
BURSTS = 8


def snapshot(frame, name, rows):
    cells = {".": None, "#": "gb"}
    board = [
        [cells.get(cell, cell) for cell in row] for row in ["." * 10] * (40 - len(rows)) + rows
    ]
    game = {"board": board, "bag": list("lostijz"), "hold": {"piece": None, "locked": False}}
    return {
        "successful": False,
        "gameoverreason": None,
        "options": {"username": name, "seed": 12345, "g": 0.02},
        "stats": {"lines": frame // 60, "piecesplaced": frame // 20},
        "targets": [],
        "game": game | {"g": 0.02, "handling": HANDLING, "playing": True},
    }


def piece(dice, start):
    """The keys that place one piece, within 30 frames."""
    frames = []
    for count, name in enumerate([*dice.sample(MOVES, 2), "hardDrop"]):
        down = start + 9 * count + dice.randint(1, 3)
        frames.append(r.key(down, name, "keydown", dice.randrange(10) / 10 or 0))
        frames.append(r.key(down + dice.randint(2, 5), name, "keyup", dice.randrange(10) / 10 or 0))
    return frames


def play(link):
    dice, counts = random.Random(1), {"client": 0, "server": 0}

    def numbered(sender, command, data):
        counts[sender] += 1
        return r.extracted({"id": counts[sender], "command": command, "data": data})

    def say(sender, command, data):
        link.carry(sender, numbered(sender, command, data))

    def frames_of(listen_id, frames, reached):
        return {"listenID": listen_id, "frames": frames, "provisioned": reached}

    link.carry("client", r.standard({"command": "new"}))
    link.carry("server", r.standard(r.hello()))
    login = {"token": r.AUTH_TOKEN, "handling": HANDLING, "signature": {"commit": {"id": "0"}}}
    say("client", "authorize", login)
    welcome = {"success": True, "maintenance": False, "worker": {"name": "sample", "flag": "XX"}}
    say("server", "authorize", welcome | {"social": {}})
    say("client", "joinroom", "DEMO")
    say("server", "joinroom", {"id": "DEMO", "silent": False})
    say("client", "chat", "glhf")
    ready = numbered("server", "readymulti", {"gameID": GAME, "options": {}, "contexts": []})
    link.carry("server", r.batch(ready, numbered("server", "startmulti", None)))
    opening = [{"frame": 0, "type": "start", "data": {}}, r.framed(r.targets(0, BOB + GAME))]
    say("client", "replay", frames_of(GAME, opening, 0))
    for start in range(0, 30 * BURSTS, 30):
        time.sleep(0.5)
        frames, end = piece(dice, start), start + 30
        if start in (60, 150):
            event = r.attack(end - 1, 4) if start == 60 else r.interaction(end - 1, 3)
            say("server", "iges", [event])
            frames.append(r.framed(event))
        if start == 180:
            board = snapshot(end, "alice", STACK + GARBAGE)
            frames.append({"frame": end, "type": "full", "data": board})
        say("client", "replay", frames_of(GAME, frames, end))
        frames = piece(dice, start)
        if start == 120:
            event = r.attack(end - 1, 2)
            event["data"]["sender"] = "alice"
            frames.append(r.framed(event))
        say("server", "replay", frames_of(BOB + GAME, frames, end))
        if start % 120 == 0:
            link.carry("client", r.PING)
            link.carry("server", r.PONG)
    result = {"reason": "winner", "export": snapshot(end, "alice", STACK[1:] + GARBAGE)}
    say("client", "replay", frames_of(GAME, [{"frame": end, "type": "end", "data": result}], end))
    winner = {"_id": ALICE, "wins": 1, "inputs": 3 * BURSTS, "piecesplaced": BURSTS}
    say("server", "endmulti", {"leaderboard": [winner]})
    link.carry("client", r.standard({"command": "die"}))
    link.close()


if __name__ == "__main__":
    with Commands(Path("captures")) as cli, r.Upstream() as upstream:
        options = ["--record", "ribbon.jsonl", "--overwrite", "--reveal-secrets"]
        proxy = cli.proxy("ribbon", upstream.port, *options)
        play(upstream.meet(proxy))
        proxy.stdout.wait_for(r"\(close\)")
        print(proxy.stop().stdout.text)
