"""Pictures of a `replay`: the last few seconds of keys and garbage, and any board in it."""

import contextlib
from typing import Any

from midwire import Fields, Message, value_at
from midwire.grammar import Grid, Mark, Picture, Timeline

from .frames import KEYS
from .summaries import garbage_in, in_game_event

Scene = dict[tuple[str, str], tuple["_Stroke", ...]]
"""The recent play of each sender and `listenID`."""
_Stroke = tuple[str, float, float | None, str]
"""A mark whose end is None while its key is held."""

_WINDOW = 300
_MOST_MARKS = 120
_MOST_PLAYERS = 16
_LARGEST_BOARD = 100
_LAST_FRAME = 1 << 32
_MALFORMED = (LookupError, TypeError, AttributeError, OverflowError)
_COLOURS = {
    "i": "#3fc6d4",
    "j": "#4f62d8",
    "l": "#e08a36",
    "o": "#e3c63c",
    "s": "#6cc04a",
    "t": "#b253c9",
    "z": "#d8484f",
    "#": "#7d838c",
}
_LETTERS = {"gb": "#", "gbd": "#"} | {letter: letter for letter in _COLOURS}
_TRACKS = {track: rank for rank, track in enumerate([*KEYS, "garbage", "events"])}


def follow(scene: Scene | None, message: Message) -> Scene | None:
    if message.dropped or not (frames := _frames(message)):
        return scene
    scene, player = dict(scene or {}), _player(message)
    strokes = list(scene.pop(player, ()))
    for frame in frames[-_MOST_MARKS * 2 :]:
        with contextlib.suppress(*_MALFORMED):
            _add(strokes, frame)
    latest = strokes[-1][1] if strokes else 0
    recent = [each for each in strokes if each[2] is None or abs(latest - each[2]) <= _WINDOW]
    scene[player] = tuple(recent[-_MOST_MARKS:])
    return dict(list(scene.items())[-_MOST_PLAYERS:])


def draw(scene: Scene | None, message: Message) -> list[Picture]:
    pictures: list[Picture] = []
    if message.name == "replay" and (strokes := (scene or {}).get(_player(message))):
        now = max(end or start for _, start, end, _ in strokes)
        marks = [
            Mark(track, start, now if end is None else end, label)
            for track, start, end, label in strokes
        ]
        marks.sort(key=lambda mark: _TRACKS.get(mark.track, len(_TRACKS)))
        pictures.append(Timeline("keys and garbage", marks, "frame"))
    snapshots = [frame for frame in _frames(message) if frame.get("type") in ("full", "end")]
    for frame in snapshots[-2:]:
        with contextlib.suppress(*_MALFORMED):
            pictures.append(_board(frame["data"].get("export", frame["data"]), frame["frame"]))
    return pictures


def _frames(message: Message) -> list[Fields]:
    frames = value_at(message.view, ("data", "frames")) if message.name == "replay" else None
    return [frame for frame in frames if type(frame) is dict] if type(frames) is list else []


def _player(message: Message) -> tuple[str, str]:
    return message.sender, str(value_at(message.view, ("data", "listenID")))[:100]


def _add(strokes: list[_Stroke], frame: Fields) -> None:
    kind, data = frame["type"], frame["data"]
    if kind == "start":
        strokes.clear()
        return
    time = frame["frame"] + data.get("subframe", 0)
    if not 0 <= time < _LAST_FRAME:
        return
    if kind == "keydown":
        strokes.append((str(data["key"])[:20], time, None, ""))
    elif kind == "keyup":
        for index, (track, start, end, _) in enumerate(strokes):
            if end is None and track == data["key"]:
                strokes[index] = (track, start, max(start, time), "")
    elif kind == "ige":
        garbage = garbage_in(data)
        if garbage is None:
            strokes.append(("events", time, time, in_game_event(data)[:60]))
        elif not garbage.is_confirmation:
            strokes.append(("garbage", time, time, f"{garbage.lines} from {garbage.sender}"[:60]))


def _board(snapshot: Fields, frame: Any) -> Grid:
    rows = [
        "".join(" " if cell is None else _LETTERS.get(cell, "?") for cell in row[:_LARGEST_BOARD])
        for row in snapshot["game"]["board"][-_LARGEST_BOARD:]
    ]
    # The upper half is out of the player's sight, and is shown only as far as it is in use.
    while len(rows) > len(snapshot["game"]["board"]) / 2 and not rows[0].strip():
        del rows[0]
    owner = snapshot.get("options", {}).get("username", "board")
    return Grid(f"{owner} at frame {frame}"[:80], rows, _COLOURS)
