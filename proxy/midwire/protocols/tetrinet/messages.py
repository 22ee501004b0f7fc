"""TetriNET 1.13 and 1.14, with TetriFast, spectators and queries

A message is a command and its words, in Latin-1, and then the byte 0xFF. Only the answers to a
query end in a line feed.
"""

from functools import partial
from typing import Any

from construct import Optional, Select, Switch, this

from midwire import Connection, Fields
from midwire.grammar import Secret, define, unnamed
from midwire.grammar.text import Bit, Code, Decimal, Hexadecimal, Name, Names, Quoted, Rest, Words

from . import boards
from .cells import LETTERS, Cells
from .frequencies import BLOCKS, SPECIALS, Frequencies
from .login import Obfuscated
from .pasting import from_text
from .stream import ENCODING, END, GameFraming
from .words import Scores, Version

SPECTATOR_PORT = 31458

message = partial(Words, end=END, encoding=ENCODING)
query = partial(Words, end=(END, b"\n", b"\r\n"), encoding=ENCODING)
answer = partial(Words, end=(b"\n", b"\r\n"), encoding=ENCODING)

PLAYER = "player" / Decimal(1, 6) * "the player's slot"
SPEAKER = "player" / Decimal(0, 6) * "the player's slot; 0 is the server"
NICKNAME = "nickname" / Name()
TEXT = "text" / Rest()

ATTACKS = dict(zip(LETTERS[6:], SPECIALS, strict=True))
ATTACKS |= {"cs1": "classic_add_1", "cs2": "classic_add_2", "cs4": "classic_add_4"}

NEWGAME = message(
    ("newgame", "*******", "btrixnewgame"),
    "starting_height" / Decimal(0) * "rows of garbage to begin with",
    "starting_level" / Decimal(1) * "the level to begin at",
    "lines_per_level" / Decimal(1) * "lines to clear before the level rises",
    "level_increment" / Decimal(0) * "how far it rises",
    "lines_per_special" / Decimal(1) * "lines to clear before specials are added",
    "specials_added" / Decimal(0) * "how many are added",
    "special_capacity" / Decimal(0) * "how many a player can hold",
    "block_frequencies" / Frequencies(BLOCKS) * ", ".join(BLOCKS),
    "special_frequencies" / Frequencies(SPECIALS) * ", ".join(SPECIALS),
    "average_levels" / Bit() * "whether all play at the average level",
    "classic_mode" / Bit() * "whether clearing several lines adds lines to the others",
    "seed" / Optional(Hexadecimal(8)) * "of the pieces, in version 1.14",
)

LOGIN = message(
    ("tetrisstart", "tetrifaster"),
    "nickname" / Name() * "the player's name",
    "version" / Name() * "1.13, or 1.14 to ask for a seed",
)

TEAM = message("team", PLAYER, "name" / Rest() * "empty for none") * "a player's team"
PASSWORD = (
    message("team", PLAYER, "name" / Secret(Rest()) * "the password") * "a spectator's password"
)

FROM_EITHER = [
    message("pline", SPEAKER, TEXT) * "chat",
    message("plineact", SPEAKER, TEXT) * "an emote",
    message("gmsg", TEXT) * "chat in a game",
    message(
        "pause",
        "paused" / Bit(),
        "player" / Optional(Decimal(1, 6)) * "the sender's slot, from a client",
    )
    * "pauses or resumes",
    message("f", PLAYER, "cells" / Cells() * "the cells that changed, or all 22 rows")
    * "a field update",
    message(
        "sb",
        "target" / Decimal(0, 6) * "a slot; 0 is everybody",
        "special" / Code(ATTACKS),
        "sender" / Decimal(0, 6) * "a slot; 0 is the server",
    )
    * "a special, or a classic add",
    message("lvl", SPEAKER, "level" / Decimal(0)) * "a level; 'lvl 0 0' asks for clientinfo",
    message("playerlost", PLAYER) * "a player has lost",
    "heartbeat" / message() * "an empty message",
]

FROM_CLIENT = [
    "login" / Obfuscated(LOGIN) * "the first message",
    "login" / LOGIN * "a login in clear text",
    message("startgame", "start" / Bit(), PLAYER) * "starts or stops a game",
    message("clientinfo", "name" / Name(), "version" / Rest()) * "the client's make",
]

QUERIES = [
    query("version", "version" / Optional(Rest()))
    * "asks for the server's version; from a spectator, gives its own",
    query("playerquery") * "asks how many players there are",
    query("listchan") * "asks for the channels",
    query("listuser") * "asks for the players",
]

FROM_SERVER = [
    NEWGAME * "starts a game, under these rules",
    message(("playernum", ")#)(!@(*3"), PLAYER) * "the receiver's slot",
    message("noconnecting", TEXT) * "a refusal",
    message("playerjoin", PLAYER, NICKNAME) * "a player is here",
    message("playerleave", PLAYER) * "a slot is free",
    message("kick", PLAYER) * "a player is thrown out",
    message("winlist", "entries" / Scores()) * "the scores",
    message("ingame") * "a game is running as the receiver joins",
    message("endgame") * "the game is over",
    message("playerwon", PLAYER) * "a player has won",
    message("speclist", "channel" / Name(), "nicknames" / Names()) * "the spectators",
    message("specjoin", NICKNAME, "text" / Optional(Rest())) * "a spectator arrives",
    message("specleave", NICKNAME, "text" / Optional(Rest())) * "a spectator leaves",
    message("smsg", NICKNAME, TEXT) * "a spectator's chat",
    message("sact", NICKNAME, TEXT) * "a spectator's emote",
]

ANSWERS = [
    "playercount"
    / answer("Number of players logged in:", "count" / Decimal(0))
    * "answers playerquery",
    "channel"
    / answer(
        "name" / Quoted(),
        "topic" / Quoted(),
        "players" / Decimal(0),
        "max_players" / Decimal(0),
        "priority" / Decimal(0),
        "state" / Decimal(1, 3) * "1 idle, 2 playing, 3 paused",
    )
    * "answers listchan",
    "user"
    / answer(
        "nickname" / Quoted(),
        "team" / Quoted(),
        "version" / Quoted(),
        "player" / Decimal(0, 6) * "the player's slot; 0 for a spectator",
        "state" / Decimal(0, 2) * "0 idle, 1 playing, 2 lost",
        "authority" / Decimal(0) * "an access level, which each server counts in its own way",
        "channel" / Quoted(),
    )
    * "answers listuser",
    "ok" / answer("+OK") * "ends an answer to a query",
    "serverversion" / answer("version" / Version()) * "answers version",
]


def _commands(*messages: Any) -> set[bytes]:
    return {command for each in messages for command in getattr(unnamed(each), "commands", ())}


# A spectator's password travels in the form of a team name.
protocol = define(
    client=Switch(
        this._params.may_be_spectator,
        {
            False: Select(*FROM_CLIENT, TEAM, *FROM_EITHER, *QUERIES),
            True: Select(*FROM_CLIENT, PASSWORD, *FROM_EITHER, *QUERIES),
        },
    ),
    server=[*FROM_SERVER, TEAM, *FROM_EITHER, *ANSWERS],
    framing=GameFraming(
        _commands(*FROM_CLIENT, *FROM_SERVER, *FROM_EITHER, TEAM), _commands(*QUERIES)
    ),
    state={"may_be_spectator": False, "is_spectator_port": False},
    follow=boards.follow,
    draw=boards.draw,
    from_text=from_text,
    name="tetrinet",
)


@protocol.at_start
def _note_the_port(state: dict[str, Any], connection: Connection) -> None:
    ports = [address.port for address in (connection.server, connection.listen) if address]
    if SPECTATOR_PORT in ports:
        state.update(may_be_spectator=True, is_spectator_port=True)


@protocol.after("login")
def _expect_a_password(state: dict[str, Any], fields: Fields) -> None:
    if not state["is_spectator_port"]:
        state["may_be_spectator"] = True


@protocol.after("winlist")
@protocol.after("team", sender="client")
def _expect_no_password(state: dict[str, Any], fields: Fields) -> None:
    """A spectator gets no winlist until its one password is in."""
    if not state["is_spectator_port"]:
        state["may_be_spectator"] = False


@protocol.after("playernum")
def _note_the_slot(state: dict[str, Any], fields: Fields) -> None:
    """A spectator is always given slot 1."""
    if fields["player"] != 1:
        _expect_no_password(state, fields)
