"""The shape of `replay`: the documented form, and what real clients send.

Fields drift between releases, so every record is open.
"""

from typing import Any

from midwire.fields.shapes import (
    Boolean,
    Choice,
    Either,
    Integer,
    ListOf,
    Number,
    Record,
    Shape,
    Text,
)

KEYS = ["moveLeft", "moveRight", "softDrop", "hardDrop", "rotateCW", "rotateCCW", "rotate180"]
KEYS += ["hold", "chat"]
CELLS = [None, *"ijlostz", "gb"]


def record(doc: str = "", /, *, optional: bool = False, **fields: Shape) -> Record:
    return Record(fields, open=True, doc=doc, optional=optional)


def count(doc: str = "", **traits: Any) -> Integer:
    return Integer(0, doc=doc, **traits)


HANDLING = record(
    "how keys repeat",
    optional=True,
    arr=Number(0, doc="frames between repeats"),
    das=Number(0, doc="frames before the first repeat"),
    dcd=Number(0, doc="frames without repeats after a new piece", optional=True),
    sdf=Number(0, doc="soft drop factor"),
    safelock=Boolean(),
    cancel=Boolean(optional=True),
)

_ATTACK = record(
    "garbage, as documented",
    type=Choice(["attack"]),
    lines=count("lines of garbage"),
    column=count("where the hole is"),
    sender=Text(doc="the attacker's name"),
    sent_frame=count("the attacker's frame"),
)
_INTERACTION = record(
    "garbage, as real games send it: each attack once of each type",
    type=Choice(["interaction", "interaction_confirm"]),
    data=record(
        type=Choice(["garbage"]),
        amt=count("lines of garbage"),
        x=Integer(optional=True),
        y=Integer(optional=True),
        column=count("where the hole is"),
        iid=count(optional=True),
        ackiid=count(optional=True),
    ),
    sender=Text(doc="the attacker's name"),
    sender_id=Text(optional=True),
    sent_frame=count("the attacker's frame"),
    cid=count("the same in an attack and its confirmation", optional=True),
)
IGE = record(
    "an in-game event that the player receives",
    id=count("counts the events"),
    frame=count("may be lower than the outer frame"),
    type=Choice(["ige"]),
    data=Either([_ATTACK, _INTERACTION]),
)

_KEY = record(
    key=Choice(KEYS),
    subframe=Number(0, 1, doc="how far into the frame"),
    provisioned=count("the current frame, where the documents put it", optional=True),
    hoisted=Boolean(optional=True),
)
_TARGETS = record(
    id=Text(),
    frame=count(),
    type=Choice(["targets"]),
    data=ListOf(Text(), doc="who receives this player's garbage: user id, then game id"),
)
_SNAPSHOT = record(
    "the whole state of a game",
    successful=Boolean(optional=True),
    gameoverreason=Either([Text(), Choice([None])], optional=True),
    replay=record(optional=True),
    source=record(optional=True),
    options=record(
        optional=True,
        username=Text(optional=True),
        seed=Number(optional=True),
        g=Number(0, doc="gravity, in rows a frame", optional=True),
        boardwidth=count(optional=True),
        boardheight=count(optional=True),
    ),
    stats=record(
        optional=True,
        lines=count(optional=True),
        score=Number(optional=True),
        piecesplaced=count(optional=True),
    ),
    targets=ListOf(Text(), optional=True),
    fire=Number(optional=True),
    game=record(
        optional=True,
        board=ListOf(ListOf(Choice(CELLS)), doc="rows, top first"),
        bag=ListOf(Choice(CELLS[1:-1]), doc="the pieces to come", optional=True),
        hold=record(optional=True, piece=Choice(CELLS[:-1]), locked=Boolean()),
        g=Number(0, optional=True),
        controlling=record(optional=True),
        handling=HANDLING,
        playing=Boolean(optional=True),
    ),
    killer=record(optional=True),
    assumptions=record(optional=True),
    aggregatestats=record(optional=True),
)
_FRAME_DATA: dict[str, Shape] = {
    "keydown": _KEY,
    "keyup": _KEY,
    "ige": IGE,
    "start": Either([record(), ListOf()], doc="empty"),
    "targets": _TARGETS,
    "full": _SNAPSHOT,
    "end": record(
        reason=Choice(["clear", "topout", "topout_clear", "garbagesmash", "winner"]),
        export=_SNAPSHOT,
    ),
}
_FRAMES = {
    name: record(frame=count("at 60 a second"), type=Choice([name]), data=data)
    for name, data in _FRAME_DATA.items()
}


class _Frame(Either):
    def resolve(self, value: Any) -> Shape:
        """By one look-up, as each logged edit and each mutation asks."""
        name = value.get("type") if type(value) is dict else None
        return (_FRAMES.get(name) if type(name) is str else None) or super().resolve(value)


REPLAY = record(
    listenID=Text(doc="the game id; from the server, the player's user id comes first"),
    frames=ListOf(_Frame(list(_FRAMES.values())), doc="may be empty"),
    provisioned=count("the frame that the sender has reached", optional=True),
)
