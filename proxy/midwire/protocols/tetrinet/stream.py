"""Where TetriNET's messages end."""

import re
from collections.abc import Collection

from midwire.grammar import Delimiter, Framing

ENCODING = "latin-1"  # which loses no byte
END = b"\xff"

_GAME = Delimiter(END)
_ANY_END = re.compile(rb"[\n\xff]")
_FIRST_WORD = re.compile(rb"[^ \n\xff]{0,32}")


class GameFraming(Framing):
    """Queries and their answers may end in a line feed. Once a game has begun, only 0xFF counts.

    A game begins with one of its `commands`, or with any other message that ends in 0xFF and is
    none of the `queries`.
    """

    def __init__(self, commands: Collection[bytes], queries: Collection[bytes]) -> None:
        self._commands, self._queries = commands, queries
        self._is_game = False

    def for_stream(self) -> Framing:
        return GameFraming(self._commands, self._queries)

    def measure(self, buffer: bytes | bytearray, start: int, searched: int) -> int:
        if not self._is_game:
            end = _ANY_END.search(buffer, max(start, searched))
            if end is None:
                return len(buffer) + 1 - start
            word = bytes(_FIRST_WORD.findall(buffer, start, start + 32)[0]).lower()
            if word in self._queries or not (word in self._commands or end[0] == END):
                return end.end() - start
            self._is_game = True
        return _GAME.measure(buffer, start, searched)

    def awaited(self, lacking: int) -> str:
        return _GAME.awaited(lacking)
