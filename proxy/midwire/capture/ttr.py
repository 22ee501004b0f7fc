"""TETR.IO's `.ttr` and `.ttrm` replays, as the `replay` messages that would have carried them.

The layout drifts between releases, so a stream is whatever has a list of `events`, at any depth.
In `version: 1`, a game's `options` and `results` stand beside its events and not among them. They
go into its first and its last message.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgpack

from . import json_document
from .json_document import inside
from .line import Line
from .source import Source

_STANDARD_TAG = b"\x45"
_FRAMES_A_SECOND = 60
_FRAMES_A_MESSAGE = 30
_LAST_FRAME = 1 << 31


def read(source: Source) -> Iterator[Line]:
    """A connection for each player's each round, one after the other."""
    document = json_document.load(source, "a TETR.IO replay")
    streams = list(_streams(document, _sole_user(document)))
    if not streams:
        raise source.error("not a TETR.IO replay: nothing in it has a list of `events`")
    start = json_document.time_of(inside(document, "ts"))
    for number, (owner, stream) in enumerate(streams, 1):
        owner = _named_in_options(stream) or owner or f"player{number}"
        time = start
        yield Line(time, number, event="open", text=f"a game of {owner}", transport="websocket")
        messages = list(_in_messages(stream["events"]))
        for id, (provisioned, frames) in enumerate(messages, 1):
            data = {"listenID": owner, "frames": frames, "provisioned": provisioned}
            for key, its_id in ("options", 1), ("results", len(messages)):
                if id == its_id and isinstance(stream.get(key), dict):
                    data[key] = stream[key]
            try:
                body = msgpack.packb({"id": id, "command": "replay", "data": data})
            except (OverflowError, ValueError) as error:
                place = f"stream {number}, before frame {provisioned:,}"
                raise source.error(f"an event does not fit msgpack: {error}", place) from None
            time = start + provisioned / _FRAMES_A_SECOND
            yield Line(time, number, "client", hex=(_STANDARD_TAG + body).hex())
        yield Line(start := time, number, event="close", text="the game ended")


def _streams(root: Any, owner: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each stream in the order of the file, with the nearest user name above it."""
    unvisited = [(root, owner)]
    while unvisited:
        value, owner = unvisited.pop()
        if isinstance(value, dict):
            name = value.get("username") or inside(value, "user", "username")
            owner = name if isinstance(name, str) else owner
            events = value.get("events")
            if isinstance(events, list) and any(inside(event, "type") for event in events):
                yield owner, value
                continue
            value = list(value.values())
        if isinstance(value, list):
            unvisited += [(child, owner) for child in reversed(value)]


def _sole_user(document: Any) -> str:
    users = inside(document, "users")
    name = inside(users[0], "username") if isinstance(users, list) and len(users) == 1 else None
    return name if isinstance(name, str) else ""


def _named_in_options(stream: dict[str, Any]) -> str:
    holders = [stream, *(inside(event, "data") for event in stream["events"])]
    names = (inside(holder, "options", "username") for holder in holders)
    return next((name for name in names if name and isinstance(name, str)), "")


def _in_messages(events: list[Any]) -> Iterator[tuple[int, list[Any]]]:
    latest = 0

    def provisioned(event: Any) -> int:
        nonlocal latest
        frame = inside(event, "frame")
        if isinstance(frame, int | float) and latest < frame < _LAST_FRAME:
            latest = int(frame)
        return (latest // _FRAMES_A_MESSAGE + 1) * _FRAMES_A_MESSAGE

    return ((frame, list(group)) for frame, group in groupby(events, provisioned))
