"""The frames of a `replay`: the documented forms, and those that real clients send."""

from construct import Flag, Optional, Select, Struct, Switch, this

from midwire.grammar.schema import Anything, Choice, Integer, ListOf, Null, Number, Text

KEYS = (
    "moveLeft",
    "moveRight",
    "softDrop",
    "hardDrop",
    "rotateCW",
    "rotateCCW",
    "rotate180",
    "hold",
    "chat",
    "undo",
    "redo",
    "retry",
)
PIECES = tuple("ijlostz")

Count = Integer(0)

Key = Struct(
    "key" / Choice(*KEYS),
    "subframe" / Number(0, 1) * "how far into the frame",
    "provisioned" / Optional(Count) * "the current frame, where the documents put it",
    "hoisted" / Optional(Flag),
)

Attack = Struct(
    "type" / Choice("attack"),
    "lines" / Count * "lines of garbage",
    "column" / Count * "where the hole is",
    "sender" / Text() * "the attacker's name",
    "sent_frame" / Count * "the attacker's frame",
)
GarbageLines = Struct(
    "type" / Choice("garbage"),
    "amt" / Count * "lines of garbage",
    "x" / Optional(Integer()),
    "y" / Optional(Integer()),
    "column" / Count * "where the hole is",
    "iid" / Optional(Count),
    "ackiid" / Optional(Count),
)
Interaction = Struct(
    "type" / Choice("interaction", "interaction_confirm"),
    "data" / GarbageLines,
    "sender" / Text() * "the attacker's name",
    "sender_id" / Optional(Text()),
    "sent_frame" / Count * "the attacker's frame",
    "cid" / Optional(Count) * "the same in an attack and its confirmation",
)
AnyGarbage = Select(
    Attack * "garbage, as documented",
    Interaction * "garbage, as real games send it: each attack once of each type",
)

GameId = Integer() * "names one player's game"
Participant = Struct("gameid" / GameId)
GarbageSent = Struct(
    "type" / Choice("garbage"),
    "amt" / Count * "lines of garbage",
    "gameid" / GameId * "the attacker's game",
    "frame" / Count * "the attacker's frame",
    "cid" / Optional(Count) * "the same in an attack and its confirmation",
    "iid" / Optional(Count),
    "ackiid" / Optional(Count),
    "x" / Optional(Number()),
    "y" / Optional(Number()),
    "size" / Optional(Count) * "the width of the hole",
)
Targeted = Struct("type" / Choice("targeted"), "value" / Flag, "gameid" / GameId, "frame" / Count)
Knockout = Struct(
    "victim" / Participant,
    "killer" / Participant,
    "frame" / Count,
    "fire" / Optional(Number()),
)
EVENT_DATA = {
    "ige": AnyGarbage,
    # In files of version 1, an event has its own type.
    "interaction": Select(GarbageSent, Targeted),
    "interaction_confirm": Select(GarbageSent, Targeted),
    "target": Struct("targets" / ListOf(GameId) * "who receives this player's garbage"),
    "allow_targeting": Struct("value" / Flag),
    "kev": Knockout,
}
InGameEvent = Struct(
    "id" / Count * "counts the events",
    "frame" / Count * "may be lower than the outer frame",
    "type" / Text(),
    "data" / Switch(this.type, EVENT_DATA),
)
InGameEvent *= "an in-game event that the player receives"

Targets = Struct(
    "id" / Text(),
    "frame" / Count,
    "type" / Choice("targets"),
    "data" / ListOf(Text()) * "who receives this player's garbage: user id, then game id",
)

Repeat = Struct(
    "arr" / Number(0) * "frames between repeats",
    "das" / Number(0) * "frames before the first repeat",
    "dcd" / Optional(Number(0)) * "frames without repeats after a new piece",
    "sdf" / Number(0) * "soft drop factor",
    "safelock" / Flag,
    "cancel" / Optional(Flag),
)
Handling = Optional(Repeat) * "how keys repeat"
GameOptions = Struct(
    "username" / Optional(Text()),
    "gameid" / Optional(GameId),
    "seed" / Optional(Number()),
    "g" / Optional(Number(0)) * "gravity, in rows a frame",
    "boardwidth" / Optional(Count),
    "boardheight" / Optional(Count),
)
Stats = Struct(
    "lines" / Optional(Count),
    "score" / Optional(Number()),
    "piecesplaced" / Optional(Count),
)
Game = Struct(
    "board" / ListOf(ListOf(Choice(None, *PIECES, "gb"))) * "rows, top first",
    "bag" / Optional(ListOf(Choice(*PIECES))) * "the pieces to come",
    "hold" / Optional(Struct("piece" / Choice(None, *PIECES), "locked" / Flag)),
    "g" / Optional(Number(0)),
    "controlling" / Optional(Struct()),
    "handling" / Handling,
    "playing" / Optional(Flag),
)
Snapshot = Struct(
    "successful" / Optional(Flag),
    "gameoverreason" / Optional(Select(Text(), Null)),
    "replay" / Optional(Struct()),
    "source" / Optional(Struct()),
    "options" / Optional(GameOptions),
    "stats" / Optional(Stats),
    "targets" / Optional(ListOf(Text())),
    "fire" / Optional(Number()),
    "game" / Optional(Game),
    "killer" / Optional(Struct()),
    "assumptions" / Optional(Struct()),
    "aggregatestats" / Optional(Struct()),
)
Snapshot *= "the whole state of a game"
End = Struct(
    "reason" / Optional(Choice("clear", "topout", "topout_clear", "garbagesmash", "winner")),
    "export" / Optional(Snapshot),
)

FRAME_DATA = {
    "keydown": Key,
    "keyup": Key,
    "ige": InGameEvent,
    "start": Select(Struct(), ListOf(Anything)) * "empty",
    "targets": Targets,
    "strategy": Integer(0, 3) * "whom to aim at: evenly, eliminations, at random, payback",
    "manual_target": GameId,
    "full": Snapshot,
    "end": End,
}
Frame = Struct(
    "frame" / Count * "at 60 a second",
    "type" / Text(),
    "data" / Switch(this.type, FRAME_DATA),
)
