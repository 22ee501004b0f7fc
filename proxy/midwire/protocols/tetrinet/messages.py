"""Every message of TetriNET 1.13 and 1.14, TetriFast, spectators and the query protocol."""

import re
from typing import Any

from midwire import Fields, Side
from midwire.grammar import MessageType, mask

from .cells import LETTERS, Cells
from .frequencies import BLOCKS, SPECIALS, Frequencies
from .line import Line
from .login import LOGIN, HiddenLogin
from .words import Decimal, Name, Named, Names, Quoted, Rest, Scores, Seed, Switch

PLAYER = "player" / Decimal(1, 6) * "the player's slot"
SPEAKER = "player" / Decimal(0, 6) * "the player's slot; 0 is the server"
TEXT = "text" / Rest()
NICKNAME = "nickname" / Name()

NEWGAME = Line(
    "newgame",
    "starting_height" / Decimal(0) * "rows of garbage to begin with",
    "starting_level" / Decimal(1) * "the level to begin at",
    "lines_per_level" / Decimal(1) * "lines to clear before the level rises",
    "level_increment" / Decimal(0) * "how far it rises",
    "lines_per_special" / Decimal(1) * "lines to clear before specials are added",
    "specials_added" / Decimal(0) * "how many are added",
    "special_capacity" / Decimal(0) * "how many a player can hold",
    "block_frequencies" / Frequencies(BLOCKS) * ", ".join(BLOCKS),
    "special_frequencies" / Frequencies(SPECIALS) * ", ".join(SPECIALS),
    "average_levels" / Switch() * "whether all play at the average level",
    "classic_mode" / Switch() * "whether clearing several lines adds lines to the others",
    "seed" / Seed() * "of the pieces, in version 1.14",
    spellings=("*******", "btrixnewgame"),
)

_ATTACKS = dict(zip(LETTERS[6:], SPECIALS, strict=True))
_ATTACKS |= {f"cs{lines}": f"classic_add_{lines}" for lines in (1, 2, 4)}


class _OptionalSlot(Decimal):
    def __init__(self) -> None:
        super().__init__(1, 6)
        self.shape.optional = True


class _ReplyText(Rest):
    pattern = r"[^\r\n]*"

    def __init__(self) -> None:
        super().__init__()
        self.shape.forbidden = "\r\n"  # type: ignore[attr-defined]


class _Chat(MessageType):
    """Chat, which may be the command `/op PASSWORD`."""

    _COMMAND = re.compile(r"(?is)(/(?:op|admin|operator) +)(.+)")
    _search = re.compile(rb"(?i)/(?:op|admin|operator) ").search

    def may_hold_secret(self, data: bytes) -> bool:
        return b"/" in data and self._search(data) is not None

    def conceal(self, fields: Fields) -> Fields:
        command = self._COMMAND.fullmatch(fields["text"])
        return fields | {"text": command[1] + mask(command[2])} if command else fields


def _line(sender: Side | None, doc: str, command: str, *words: Any, **more: Any) -> MessageType:
    return MessageType(command, Line(command, *words, **more), sender=sender, doc=doc)


def _reply(name: str, doc: str, start: str, *words: Any) -> MessageType:
    return MessageType(name, Line(start, *words, end="\n"), sender="server", doc=doc)


HIDDEN_LOGIN = MessageType("login", HiddenLogin(), sender="client", doc="the first message")
SPECTATOR_TEAM = _line(
    "client", "a spectator's password", "team", PLAYER, "name" / Rest(secret=True) * "the password"
)
HEARTBEAT = MessageType("heartbeat", Line(""), doc="an empty message")

GAME = [
    MessageType("login", LOGIN, sender="client", doc="a login in clear text"),
    MessageType("newgame", NEWGAME, sender="server", doc="starts a game, under these rules"),
    _line("server", "the receiver's slot", "playernum", PLAYER, spellings=(")#)(!@(*3",)),
    _line("server", "a refusal", "noconnecting", TEXT),
    _line("server", "a player is here", "playerjoin", PLAYER, NICKNAME),
    _line("server", "a slot is free", "playerleave", PLAYER),
    _line("server", "a player is thrown out", "kick", PLAYER),
    _line(None, "a player's team", "team", PLAYER, "name" / Rest() * "empty for none"),
    _Chat("pline", Line("pline", SPEAKER, TEXT), doc="chat"),
    _line(None, "an emote", "plineact", SPEAKER, TEXT),
    _line(None, "chat in a game", "gmsg", TEXT),
    _line("server", "the scores", "winlist", "entries" / Scores()),
    _line("client", "starts or stops a game", "startgame", "start" / Switch(), PLAYER),
    _line(
        None,
        "pauses or resumes",
        "pause",
        "paused" / Switch(),
        "player" / _OptionalSlot() * "the sender's slot, from a client",
    ),
    _line("server", "a game is running as the receiver joins", "ingame"),
    _line("server", "the game is over", "endgame"),
    _line(
        None,
        "a field update",
        "f",
        PLAYER,
        "cells" / Cells() * "the cells that changed, or all 22 rows",
    ),
    _line(
        None,
        "a special, or a classic add",
        "sb",
        "target" / Decimal(0, 6) * "a slot; 0 is everybody",
        "special" / Named(_ATTACKS),
        "sender" / Decimal(0, 6) * "a slot; 0 is the server",
    ),
    _line(None, "a level; 'lvl 0 0' asks for clientinfo", "lvl", SPEAKER, "level" / Decimal(0)),
    _line(None, "a player has lost", "playerlost", PLAYER),
    _line("server", "a player has won", "playerwon", PLAYER),
    _line("client", "the client's make", "clientinfo", "name" / Name(), "version" / Rest()),
    _line("server", "the spectators", "speclist", "channel" / Name(), "nicknames" / Names()),
    _line("server", "a spectator arrives", "specjoin", NICKNAME, "text" / Rest(optional=True)),
    _line("server", "a spectator leaves", "specleave", NICKNAME, "text" / Rest(optional=True)),
    _line("server", "a spectator's chat", "smsg", NICKNAME, TEXT),
    _line("server", "a spectator's emote", "sact", NICKNAME, TEXT),
    _line(
        "client",
        "asks for the server's version; from a spectator, gives its own",
        "version",
        "version" / Rest(optional=True),
    ),
    _line("client", "asks how many players there are", "playerquery"),
    _line("client", "asks for the channels", "listchan"),
    _line("client", "asks for the players", "listuser"),
]

QUERIES = ("playerquery", "version", "listchan", "listuser")
QUERIES_IN_LINES = {
    name.encode(): MessageType(name, Line(name, end="\n"), sender="client") for name in QUERIES
}

PLAYER_COUNT = _reply(
    "playercount", "answers playerquery", "Number of players logged in:", "count" / Decimal(0)
)
CHANNEL = _reply(
    "channel",
    "answers listchan",
    "",
    "name" / Quoted(),
    "topic" / Quoted(),
    "players" / Decimal(0),
    "max_players" / Decimal(0),
    "priority" / Decimal(0),
    "state" / Decimal(1, 3) * "1 idle, 2 playing, 3 paused",
)
USER = _reply(
    "user",
    "answers listuser",
    "",
    "nickname" / Quoted(),
    "team" / Quoted(),
    "version" / Quoted(),
    PLAYER,
    "state" / Decimal(0, 2) * "0 idle, 1 playing, 2 lost",
    "authority" / Decimal(1, 3) * "1 normal, 2 channel operator, 3 server operator",
    "channel" / Quoted(),
)
SERVER_VERSION = _reply("serverversion", "answers version", "", "version" / _ReplyText())
OK = _reply("ok", "ends an answer to a query", "+OK")

TYPES = [HIDDEN_LOGIN, *GAME, SPECTATOR_TEAM, HEARTBEAT]
TYPES += [PLAYER_COUNT, CHANNEL, USER, SERVER_VERSION, OK]
