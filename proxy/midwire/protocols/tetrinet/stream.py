"""Where TetriNET's messages end."""

import re

from midwire.grammar import Delimiter, Framing

ENCODING = "latin-1"  # which loses no byte
END = b"\xff"

_GAME = Delimiter(END)
_ANY_END = re.compile(rb"[\n\xff]")
_QUERY = re.compile(rb"(?i)(?:playerquery|version|listchan|listuser)\xff")
_GAME_COMMAND = re.compile(rb"(?i)(?:tetris|tetrif|noconnecting|player[nj]|winlist|pline|team)")


class GameFraming(Framing):
    """Queries and their answers may end in a line feed. Once a game has begun, only 0xFF counts."""

    def __init__(self) -> None:
        self._is_game = False

    def for_stream(self) -> Framing:
        return GameFraming()

    def measure(self, buffer: bytes | bytearray, start: int, searched: int) -> int:
        if not self._is_game:
            end = _ANY_END.search(buffer, max(start, searched))
            if end is None:
                return len(buffer) + 1 - start
            is_play = end[0] == END or _GAME_COMMAND.match(buffer, start)
            if not is_play or _QUERY.match(buffer, start):
                return end.end() - start
            self._is_game, searched = True, 0
        return _GAME.measure(buffer, start, searched)

    def awaited(self, lacking: int) -> str:
        return _GAME.awaited(lacking)
