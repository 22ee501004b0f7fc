"""Telling TetriNET's messages apart, and where each ends."""

import re

from midwire import Connection, Side
from midwire.grammar import Codec, Delimiter, Framing, MessageType, Packet, Undecodable

from . import messages
from .line import Line
from .login import LOOKS_HIDDEN

SPECTATOR_PORT = 31458

_TERMINATED = Delimiter(b"\xff")
_QUERY_LINE = re.compile(b"(%b)\r?\n" % "|".join(messages.QUERIES).encode(), re.IGNORECASE)
_LINE_END = re.compile(rb"[\n\xff]")
_COMMAND = re.compile(rb"[a-z][a-z0-9_]{0,23}")
_TELLING = frozenset({"login", "winlist", "playernum", "team", *messages.QUERIES})
"""The messages that show what kind of client this is."""
_UNKNOWN = Undecodable("not a TetriNET command", "command")

# The keys are all that stands before the first space, so a bare command has its terminator.
_BY_COMMAND = {
    command.encode() + end: type
    for type in (*messages.GAME, messages.HEARTBEAT)
    if isinstance(type.grammar, Line)
    for command in type.grammar.commands
    for end in ((b"", b"\xff") if command else (b"\xff",))
}


class _Stream(Framing):
    """Messages end in 0xFF. Queries and their answers may end in LF, and so may a greeting."""

    def __init__(self, codec: "TetrinetCodec") -> None:
        self._codec = codec
        self._has_met_a_game = False

    def measure(self, buffer: bytes | bytearray, start: int, searched: int) -> int:
        if not self._has_met_a_game:
            end = _LINE_END.search(buffer, max(start, searched))
            if end is None:
                return len(buffer) + 1 - start
            word = bytes(buffer[start : min(start + 32, end.end())]).partition(b" ")[0].lower()
            known = _BY_COMMAND.get(word)
            is_play = known.name not in messages.QUERIES if known else end[0] == b"\xff"
            if self._codec.querying or not is_play:
                return end.end() - start
            self._has_met_a_game = True
        return _TERMINATED.measure(buffer, start, searched)

    def whole_packets(self, data: bytes) -> tuple[list[Packet], int]:
        return _TERMINATED.whole_packets(data) if self._has_met_a_game else ([], 0)


class TetrinetCodec(Codec):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.querying = False
        self._opening = True
        self._logged_in = self._may_be_spectator = False

    def framing(self, sender: Side) -> Framing:
        return _Stream(self)

    def identify(self, data: bytes, sender: Side, kind: str) -> MessageType:
        type = _BY_COMMAND.get(data.partition(b" ")[0])
        if type is None:
            type = _identify_slowly(data, sender)
        if type.name not in _TELLING:
            return type
        if self._opening:
            return self._follow_opening(type, data, sender)
        return self._password_or(type, sender) if type.name == "team" else type

    def _follow_opening(self, type: MessageType, data: bytes, sender: Side) -> MessageType:
        """Learn whether this is a player, a spectator or a query."""
        if type.name == "login":
            self._logged_in, self._may_be_spectator, self.querying = True, True, False
        elif type.name in messages.QUERIES and not self._logged_in:
            self.querying = True
        elif type.name == "winlist" or (type.name == "playernum" and not data.endswith(b" 1\xff")):
            # A spectator is always given slot 1, and no winlist until the password is in.
            self._may_be_spectator = False
        elif type.name == "team" and sender == "client":
            type = self._password_or(type, sender)
            self._opening = self._may_be_spectator = False
        return type

    def _password_or(self, team: MessageType, sender: Side) -> MessageType:
        ends = self.connection.server, self.connection.listen
        spectator = self._may_be_spectator or any(
            end and end.port == SPECTATOR_PORT for end in ends
        )
        return messages.SPECTATOR_TEAM if spectator and sender == "client" else team


def _identify_slowly(data: bytes, sender: Side) -> MessageType:
    if sender == "client" and (query := _QUERY_LINE.fullmatch(data)):
        return messages.QUERIES_IN_LINES[query[1].lower()]
    if sender == "server" and data.endswith(b"\n"):
        return _identify_reply(data)
    if LOOKS_HIDDEN.fullmatch(data):
        return messages.HIDDEN_LOGIN
    word = data[:32].partition(b" ")[0].lower()
    if word in _BY_COMMAND:
        return _BY_COMMAND[word]
    word = word.removesuffix(b"\xff")
    return MessageType(word.decode() if _COMMAND.fullmatch(word) else "unknown", _UNKNOWN)


def _identify_reply(data: bytes) -> MessageType:
    if data.startswith(b'"'):
        return messages.USER if data.rstrip().endswith(b'"') else messages.CHANNEL
    if data.startswith(b"Number of players"):
        return messages.PLAYER_COUNT
    return messages.OK if data.startswith(b"+OK") else messages.SERVER_VERSION
