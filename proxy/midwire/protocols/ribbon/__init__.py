"""TETR.IO's protocol up to 2024: tagged msgpack over WebSocket"""

from typing import Any

from construct import (
    Array,
    Byte,
    Bytes,
    Const,
    Default,
    Flag,
    Int32ub,
    Mapping,
    Optional,
    Rebuild,
    RepeatUntil,
    Select,
    Struct,
    Terminated,
    len_,
    this,
)

from midwire import DecodeError
from midwire.grammar import (
    MAX_PARTS,
    Batch,
    Envelope,
    Forms,
    Json,
    MsgPack,
    Part,
    Secret,
    define,
)
from midwire.grammar.schema import Anything, Binary, Choice, Integer, ListOf, Text

from . import buffers, pictures, summaries
from .frames import Count, Frame, GameOptions, Handling, InGameEvent
from .mending import RibbonMender
from .naming import UNNUMBERED, name_of

# Packets. The first byte is a tag, unless it starts a msgpack map.

Standard = Struct(Const(b"\x45"))

ExtractedId = Struct(
    Const(b"\xae"),
    "id" / Int32ub * "overrides any id in the map",
)


def is_last(length: int, lengths: list[int], context: Any) -> bool:
    if length and len(lengths) > MAX_PARTS:
        raise DecodeError(f"more than {MAX_PARTS:,} entries")
    return length == 0


Batched = Struct(
    Const(b"\x58"),
    "lengths" / Rebuild(RepeatUntil(is_last, Int32ub), lambda this: [*map(len, this.packets), 0]),
    "packets" / Array(len_(this.lengths) - 1, Part(Bytes(lambda this: this.lengths[this._index]))),
    Terminated,
)

Id = Optional(Integer(1, 0xFFFF_FFFF)) * "counts the sender's messages"
LastId = Optional(Int32ub) * "the last id received, in the long form"


def extension(name: str) -> Struct:
    return Struct(
        Const(b"\xb0"),
        "command" / Default(Mapping(Byte, {"ping": 0x0B, "pong": 0x0C}), name),
        "last_id" / Select(Int32ub, Terminated),
        Terminated,
    )


def packet(*fields: Any, short_forms: tuple[Struct, ...] = ()) -> Forms:
    """Every form in which a map with these fields may travel."""
    schema = Struct(*fields)
    body = MsgPack(schema)
    return Forms(
        *short_forms,
        Envelope(Standard, body),
        Envelope(ExtractedId, body),
        body,
        as_text=Json(schema),
    )


def command(name: str, doc: str, *fields: Any) -> Any:
    head = ["command" / Const(name, Text())]
    if name not in UNNUMBERED:
        head.insert(0, "id" / Id)
    short_forms = (extension(name),) if name in ("ping", "pong") else ()
    return name / packet(*head, *fields, short_forms=short_forms) * doc


# What commands carry. Fields drift between releases, so any record may have others too.

UserId = Text() * "a user id"
RoomCode = Text() * "a room code"
SocketId = Secret(Text() * "names the session")
ResumeToken = Secret(Text() * "the resume token")
Bracket = Choice("player", "spectator")
Nothing = Optional(Anything) * "null, or absent"
Resent = ListOf(Select(Struct(), Binary())) * "the sender's recent messages, again"

Replay = Struct(
    "listenID" / Text() * "the game id; from the server, the player's user id comes first",
    "frames" / ListOf(Frame) * "may be empty",
    "provisioned" / Optional(Count) * "the frame that the sender has reached",
    "options" / Optional(GameOptions) * "only from a replay file, in a game's first message",
    "results" / Optional(Struct()) * "only from a replay file, in a game's last message",
)
Login = Struct(
    "token" / Secret(Text()) * "the account token",
    "handling" / Handling,
    "signature" / Optional(Struct("commit" / Struct("id" / Text()))),
    "i" / Optional(Anything),
)
Welcome = Struct(
    "success" / Flag,
    "maintenance" / Flag,
    "worker" / Struct("name" / Text(), "flag" / Text()),
)
Migration = Struct(
    "endpoint" / Text() * "a WebSocket URL",
    "name" / Text(),
    "flag" / Text(),
)
User = Struct("_id" / UserId, "username" / Text())
Player = Struct(User, "bracket" / Bracket)
Seat = Struct("uid" / UserId, "bracket" / Bracket)
Setting = Struct("index" / Text(), "value" / Anything)
Ban = Struct("uid" / UserId, "duration" / Count)
Reason = Select(Text(), Struct("reason" / Text()))
Joined = Struct("id" / RoomCode, "silent" / Flag)
Room = Struct(
    "id" / RoomCode,
    "type" / Text(),
    "owner" / UserId,
    "players" / ListOf(Player),
    "auto" / Optional(Struct()),
    "meta" / Struct(),
    "game" / Struct("state" / Text(), "options" / Struct(), "match" / Struct()),
)
Contestant = Struct(
    "listenID" / Text(),
    "user" / User,
    "handling" / Handling,
    "opts" / Struct(),
    "alive" / Flag,
)
Ready = Struct(
    "gameID" / Text(),
    "options" / Struct(),
    "first" / Optional(Flag),
    "started" / Optional(Flag),
    "lastKickRun" / Optional(Anything),
    "contexts" / ListOf(Contestant),
)
Result = Struct("_id" / UserId, "wins" / Count, "inputs" / Count, "piecesplaced" / Count)
Said = Struct(
    "content" / Text(),
    "content_safe" / Optional(Text()),
    "user" / User,
    "system" / Flag,
)
Status = Struct("status" / Text(), "detail" / Text())
Presence = Struct(
    "user" / UserId,
    "status" / Optional(Text()),
    "detail" / Optional(Text()),
    "invitable" / Optional(Flag),
    "presence" / Optional(Struct()),
)
Invitation = Struct("sender" / UserId, "roomid" / RoomCode, "roomname" / Text())
Letter = Struct("recipient" / UserId, "msg" / Text())
Posted = Struct("_id" / Text(), "stream" / Text(), "ts" / Anything)
PostedLetter = Struct(Posted, "data" / Struct("content" / Text(), "user" / UserId))
Notice = Struct(Posted, "type" / Text(), "seen" / Flag, "data" / Anything)

# Commands.

BOTH_SIDES = [
    command("replay", "keys, garbage and snapshots of a game", "data" / Replay),
]
CLIENT = [
    command("ping", "a heartbeat", "last_id" / LastId),
    command("new", "opens a session"),
    command("resume", "takes up a session", "socketid" / SocketId, "resumetoken" / ResumeToken),
    command("hello", "follows resume", "packets" / Resent),
    command("die", "ends the session"),
    command("authorize", "logs in", "data" / Login),
    command("chat", "speaks in the room", "data" / Text()),
    command("joinroom", "joins a room", "data" / RoomCode),
    command("createroom", "opens a room", "data" / Choice("public", "private")),
    command("leaveroom", "leaves the room", "data" / Optional(Select(Flag, RoomCode))),
    command("switchbracket", "plays or watches", "data" / Bracket),
    command("switchbrackethost", "has another play or watch", "data" / Seat),
    command("updateconfig", "sets up the room", "data" / ListOf(Setting)),
    command("sethandling", "sets how keys repeat", "data" / Handling),
    command("startroom", "starts a game", "data" / Nothing),
    command("clearchat", "clears the room's chat", "data" / Nothing),
    command("transferownership", "hands the room over", "data" / UserId),
    command("unban", "lets a user back in", "data" / Text() * "a user name"),
    command("kick", "ejects a user", "data" / Select(UserId, Ban)),
    command("social.presence", "sets a status", "data" / Status),
    command("social.dm", "writes to a user", "data" / Letter),
    command("social.invite", "invites a user", "data" / UserId),
    command("social.relationships.ack", "marks a user's messages read", "data" / UserId),
    command("social.notifications.ack", "marks a notice read", "data" / Optional(Text())),
]
SERVER = [
    command("pong", "answers a ping", "last_id" / LastId),
    command("hello", "greets", "id" / SocketId, "resume" / ResumeToken, "packets" / Resent),
    command("authorize", "answers a login", "data" / Struct(Welcome, "social" / Struct())),
    command("migrate", "sends the client to another server", "data" / Migration),
    command("migrated", "the new server's welcome", "data" / Welcome),
    command("joinroom", "confirms a join", "data" / Joined),
    command("leaveroom", "confirms a leave", "data" / RoomCode),
    command("gmupdate", "the whole room", "data" / Room),
    command("gmupdate.join", "a user joined", "data" / Player),
    command("gmupdate.leave", "a user left", "data" / UserId),
    command("gmupdate.host", "the room has a new owner", "data" / UserId),
    command("gmupdate.bracket", "a user now plays or watches", "data" / Seat),
    command("readymulti", "a game is about to start", "data" / Ready),
    command("startmulti", "the game starts", "data" / Nothing),
    command("endmulti", "the game is over", "data" / Struct("leaderboard" / ListOf(Result))),
    command("iges", "garbage and other events for this player", "data" / ListOf(InGameEvent)),
    command("ige", "one in-game event", "data" / Anything),
    command("refereeboard", "the score of a match", "data" / Anything),
    command("chat", "what was said in the room", "data" / Said),
    command("ok", "a success, in words", "data" / Text()),
    command("error", "a failure, in words", "data" / Text()),
    command("err", "a failure, in words", "data" / Text()),
    command("kick", "ends the connection", "data" / Reason),
    command("nope", "refuses the connection", "reason" / Text()),
    command("social.online", "how many are online", "data" / Count),
    command("social.invite", "an invitation", "data" / Invitation),
    command("social.presence", "a friend's status", "data" / Presence),
    command("social.dm", "a direct message", "data" / PostedLetter),
    command("social.notification", "a notice", "data" / Notice),
]


def any_other(name: str) -> Any:
    """A packet that is none of those commands."""
    match name:
        case "batch":
            return Batched
        case "Buffer":  # {"type": "Buffer", "data": [174, ...]}: a packet's bytes, as integers
            return packet("type" / Const("Buffer", Text()), "data" / ListOf(Byte))
        case "unknown":
            return packet(short_forms=(extension(name),))
    return packet("command" / Default(Anything, name))


protocol = define(
    name="ribbon",
    client={each.name: each for each in BOTH_SIDES + CLIENT},
    server={each.name: each for each in BOTH_SIDES + SERVER},
    default=any_other,
    named_by=name_of,
    transport="websocket",
    batches={"Buffer": Batch(split=buffers.split, join=buffers.join)},
    secrets=["tokenid", "resume", "resumetoken", "socketid"],
    mender=RibbonMender,
    summaries={"replay": summaries.replay_line, "iges": summaries.iges_line},
    from_text=lambda text: text.strip().encode() if text.lstrip().startswith("{") else None,
    follow=pictures.follow,
    draw=pictures.draw,
)
