"""Short recordings for the targets in this folder, and the commands that start them."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import msgpack

from midwire import Pipeline, load_protocol
from midwire.capture import write_capture

FOLDER = Path(__file__).parent
RULES = b"0 1 2 1 1 1 18 " + b"1234567" * 14 + b"12 " + b"123456789" * 11 + b"1 1 1"
GAME = FOLDER / "game.jsonl"
"""Eleven messages: one player logs in, starts a game, plays and loses."""
TOKEN = "planted-token-0123456789"
FRAMES = [
    {"frame": 1, "type": "keydown", "data": {"key": "hold", "subframe": 0.5}},
    {"frame": 2, "type": "ige", "data": {"type": "attack", "lines": 2, "column": 3}},
]
RIBBON = [
    ("client", {"command": "new"}),
    ("server", {"command": "hello", "packets": []}),
    ("client", {"id": 1, "command": "authorize", "data": {"token": TOKEN}}),
    ("server", {"command": "authorize", "packets": []}),
    ("client", {"id": 2, "command": "replay", "data": {"listenID": "7", "frames": FRAMES}}),
]


def record(path, protocol, messages):
    connection = Pipeline(load_protocol(protocol)).new_connection()
    write_capture(path, [connection.read(side, "binary", data, 0) for side, data in messages])
    return path


def tetrinet_game(folder):
    return shutil.copy(GAME, folder)


def ribbon_game(folder):
    packets = [(side, b"\x45" + msgpack.packb(message)) for side, message in RIBBON]
    return record(folder / "ribbon.jsonl", "ribbon", packets)


def python_target(name, *switches):
    lean = [] if name.startswith("ribbon") else ["-S"]  # it starts in half the time
    return shlex.join(
        [sys.executable, *lean, str(FOLDER / f"{name}.py"), "PORT", *switches]
    ).replace("PORT", "{port}")


def c_target(folder, *flags):
    program = folder / "server"
    subprocess.run(
        ["cc", "-pthread", *flags, "-o", program, FOLDER / "tetrinet_server.c"], check=True
    )
    return f"{shlex.quote(str(program))} {{port}}"
