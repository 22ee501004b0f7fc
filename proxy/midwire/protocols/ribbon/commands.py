"""Every known command, by name and shape."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from midwire import DecodeError, EncodeError, Fields
from midwire.fields.shapes import Boolean, Bytes, Choice, Either, Integer, ListOf, Shape, Text
from midwire.grammar import Grammar, MessageType, Side, Undecodable, exact_json

from . import secrets
from .frames import HANDLING, IGE, REPLAY, count, record
from .lines import iges_line, replay_line
from .packets import LARGEST_U32, Packet, TextMessage

UNNUMBERED = frozenset({"new", "resume", "hello", "die", "nope", "ping", "pong"})

_ID = Integer(1, LARGEST_U32, doc="counts the sender's messages", optional=True)
_LINES: dict[str, Callable[[Fields], str]] = {"replay": replay_line, "iges": iges_line}
_CARRIERS = frozenset({"authorize", "hello", "resume", "migrate"})


class RibbonType(MessageType):
    def conceal(self, fields: Fields) -> Fields:
        return secrets.conceal(fields)

    def conceal_bytes(self, data: bytes) -> bytes:
        return secrets.conceal_damaged(data, is_named=self.name != "unknown")

    def conceal_shadowed(self, data: bytes) -> bytes:
        signs = secrets.signs(data)
        return self.conceal_bytes(data) if signs and self._shadows_one(data, signs) else data

    def _shadows_one(self, data: bytes, signs: int) -> bool:
        if self.kind == "text":
            return exact_json.repeats_a_key(data)
        try:
            return signs > secrets.signs(self.grammar.encode(self.grammar.decode(data)))
        except (DecodeError, EncodeError):
            return True


class Command(RibbonType):
    """One that is not known, or that travels as text, is always searched for secrets."""

    def __init__(
        self,
        name: str,
        shape: Shape = Grammar.shape,
        *,
        sender: Side | None = None,
        doc: str = "",
        kind: str = "binary",
    ) -> None:
        grammar = TextMessage if kind == "text" else Packet
        super().__init__(name, grammar(name, shape), sender=sender, doc=doc, kind=kind)
        self._is_plain = bool(doc) and kind == "binary" and name not in _CARRIERS
        self._line = _LINES.get(name, _plain_line)

    @cached_property
    def as_text(self) -> "Command":
        sender = self.senders[0] if len(self.senders) == 1 else None
        return Command(self.name, self.shape, sender=sender, doc=self.doc, kind="text")

    def summarize(self, fields: Fields) -> str:
        return self._line(fields)

    def notes(self, fields: Fields) -> list[str]:
        if self._line is replay_line and type(number := fields.get("id")) is int and number > 0:
            return []  # all that there is to check, and at a tenth of the cost
        return super().notes(fields)

    def may_hold_secret(self, data: bytes) -> bool:
        # Every logged message pays for this, and `find` is quicker than `in`.
        return not self._is_plain or data.find(b"token") >= 0 or data.find(b"resume") >= 0


class Msgpackr(RibbonType):
    def may_hold_secret(self, data: bytes) -> bool:
        return True

    def conceal_bytes(self, data: bytes) -> bytes:
        start = 5 if data[0] == 0xAE else 1
        return data[: start + 2].ljust(len(data), b"*")


def _plain_line(fields: Fields) -> str:
    return " ".join([f"{key}={value!r}" for key, value in fields.items() if key != "command"])


def _command(
    name: str, sender: Side | None, doc: str, data: Shape | None = None, **fields: Any
) -> Command:
    fields = ({} if name in UNNUMBERED else {"id": _ID}) | {"command": Choice([name])} | fields
    if data:
        fields["data"] = data
    return Command(name, record(**fields), sender=sender, doc=doc)


_TEXT = Text()
_NOTHING = Shape(optional=True, doc="null, or absent")
_USER_ID = Text(doc="a user id")
_ROOM = Text(doc="a room code")
_BRACKET = Choice(["player", "spectator"])
_SEAT = record(uid=_USER_ID, bracket=_BRACKET)
_USER = record(_id=_USER_ID, username=_TEXT)
_PLAYER = record(_id=_USER_ID, username=_TEXT, bracket=_BRACKET)
_WELCOME: Fields = {
    "success": Boolean(),
    "maintenance": Boolean(),
    "worker": record(name=_TEXT, flag=_TEXT),
}
_LAST_ID = Integer(0, LARGEST_U32, doc="the last id received, in the long form", optional=True)
_RESENT = ListOf(Either([record(), Bytes()]), doc="the sender's recent messages, again")
_REASON = Either([_TEXT, record(reason=_TEXT)])
_LOGIN = record(
    token=Text(doc="the account token", secret=True),
    handling=HANDLING,
    signature=record(optional=True, commit=record(id=_TEXT)),
    i=Shape(optional=True),
)
_LOBBY = record(
    id=_ROOM,
    type=_TEXT,
    owner=_USER_ID,
    players=ListOf(_PLAYER),
    auto=record(optional=True),
    meta=record(),
    game=record(state=_TEXT, options=record(), match=record()),
)
_READY = record(
    gameID=_TEXT,
    options=record(),
    first=Boolean(optional=True),
    started=Boolean(optional=True),
    lastKickRun=Shape(optional=True),
    contexts=ListOf(
        record(listenID=_TEXT, user=_USER, handling=HANDLING, opts=record(), alive=Boolean())
    ),
)
_RESULTS = ListOf(record(_id=_USER_ID, wins=count(), inputs=count(), piecesplaced=count()))
_SAID = record(content=_TEXT, content_safe=Text(optional=True), user=_USER, system=Boolean())
_PRESENCE = record(
    user=_USER_ID,
    status=Text(optional=True),
    detail=Text(optional=True),
    invitable=Boolean(optional=True),
    presence=record(optional=True),
)
_POSTED: Fields = {"_id": _TEXT, "stream": _TEXT, "ts": Shape()}
_SOCKET_ID = Text(doc="names the session", secret=True)
_RESUME_TOKEN = Text(doc="the resume token", secret=True)

COMMANDS = [
    _command("replay", None, "keys, garbage and snapshots of a game", REPLAY),
    _command("ping", "client", "a heartbeat", last_id=_LAST_ID),
    _command("pong", "server", "answers a ping", last_id=_LAST_ID),
    _command("new", "client", "opens a session"),
    _command(
        "resume", "client", "takes up a session", socketid=_SOCKET_ID, resumetoken=_RESUME_TOKEN
    ),
    _command("hello", "client", "follows resume", packets=_RESENT),
    _command("hello", "server", "greets", id=_SOCKET_ID, resume=_RESUME_TOKEN, packets=_RESENT),
    _command("die", "client", "ends the session"),
    _command("authorize", "client", "logs in", _LOGIN),
    _command("chat", "client", "speaks in the room", _TEXT),
    _command("joinroom", "client", "joins a room", _ROOM),
    _command("createroom", "client", "opens a room", Choice(["public", "private"])),
    _command("leaveroom", "client", "leaves the room", Either([Boolean(), _ROOM], optional=True)),
    _command("switchbracket", "client", "plays or watches", _BRACKET),
    _command("switchbrackethost", "client", "has another play or watch", _SEAT),
    _command(
        "updateconfig", "client", "sets up the room", ListOf(record(index=_TEXT, value=Shape()))
    ),
    _command("sethandling", "client", "sets how keys repeat", HANDLING),
    _command("startroom", "client", "starts a game", _NOTHING),
    _command("clearchat", "client", "clears the room's chat", _NOTHING),
    _command("transferownership", "client", "hands the room over", _USER_ID),
    _command("unban", "client", "lets a user back in", Text(doc="a user name")),
    _command(
        "kick",
        "client",
        "ejects a user",
        Either([_USER_ID, record(uid=_USER_ID, duration=count())]),
    ),
    _command("social.presence", "client", "sets a status", record(status=_TEXT, detail=_TEXT)),
    _command("social.dm", "client", "writes to a user", record(recipient=_USER_ID, msg=_TEXT)),
    _command("social.invite", "client", "invites a user", _USER_ID),
    _command("social.relationships.ack", "client", "marks a user's messages read", _USER_ID),
    _command("social.notifications.ack", "client", "marks a notice read", Text(optional=True)),
    _command("authorize", "server", "answers a login", record(**_WELCOME, social=record())),
    _command(
        "migrate",
        "server",
        "sends the client to another server",
        record(endpoint=Text(doc="a WebSocket URL"), name=_TEXT, flag=_TEXT),
    ),
    _command("migrated", "server", "the new server's welcome", record(**_WELCOME)),
    _command("joinroom", "server", "confirms a join", record(id=_ROOM, silent=Boolean())),
    _command("leaveroom", "server", "confirms a leave", _ROOM),
    _command("gmupdate", "server", "the whole room", _LOBBY),
    _command("gmupdate.join", "server", "a user joined", _PLAYER),
    _command("gmupdate.leave", "server", "a user left", _USER_ID),
    _command("gmupdate.host", "server", "the room has a new owner", _USER_ID),
    _command("gmupdate.bracket", "server", "a user now plays or watches", _SEAT),
    _command("readymulti", "server", "a game is about to start", _READY),
    _command("startmulti", "server", "the game starts", _NOTHING),
    _command("endmulti", "server", "the game is over", record(leaderboard=_RESULTS)),
    _command("iges", "server", "garbage and other events for this player", ListOf(IGE)),
    _command("ige", "server", "one in-game event", Shape()),
    _command("refereeboard", "server", "the score of a match", Shape()),
    _command("chat", "server", "what was said in the room", _SAID),
    _command("ok", "server", "a success, in words", _TEXT),
    _command("error", "server", "a failure, in words", _TEXT),
    _command("err", "server", "a failure, in words", _TEXT),
    _command("kick", "server", "ends the connection", _REASON),
    _command("nope", "server", "refuses the connection", reason=_TEXT),
    _command("social.online", "server", "how many are online", count()),
    _command(
        "social.invite",
        "server",
        "an invitation",
        record(sender=_USER_ID, roomid=_ROOM, roomname=_TEXT),
    ),
    _command("social.presence", "server", "a friend's status", _PRESENCE),
    _command(
        "social.dm",
        "server",
        "a direct message",
        record(**_POSTED, data=record(content=_TEXT, user=_USER_ID)),
    ),
    _command(
        "social.notification",
        "server",
        "a notice",
        record(**_POSTED, type=_TEXT, seen=Boolean(), data=Shape()),
    ),
]
MSGPACKR = Msgpackr(
    "msgpackr",
    Undecodable("a msgpackr body, which is forwarded unread", offset=1),
)
UNKNOWN = Command("unknown")
