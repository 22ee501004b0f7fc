"""TetriNET 1.13 and 1.14, with TetriFast, spectators and the query protocol."""

import re
from collections.abc import Sequence
from typing import Any

from midwire import Connection, Message
from midwire.grammar import Codec, Picture, Protocol

from . import boards
from .codec import TetrinetCodec
from .line import END
from .messages import NEWGAME, TYPES
from .words import ENCODING

__all__ = ["NEWGAME", "protocol"]

_REPLY_START = re.compile(r'Number of players|\+OK|"|[0-9]+\.[0-9]')
_ENDING_IN_TEXT = {type.name for type in TYPES if type.shape.child("text")}
_BARE_RULES = re.compile(r"(?:-?[0-9]+ ){7}[0-9]{50}")


class Tetrinet(Protocol):
    name = "tetrinet"
    doc = "TetriNET 1.13 and 1.14, with TetriFast, spectators and queries"
    types = TYPES

    def codec(self, connection: Connection) -> Codec:
        return TetrinetCodec(connection)

    def from_text(self, text: str) -> bytes:
        """A message a line. The terminator may be left off, and so may the word `newgame`."""
        data = ""
        for line in re.split("[\r\n]", text):
            if _REPLY_START.match(line) and END not in line:
                data += line + "\n"
            elif line.strip(" \t"):
                line = line.lstrip(" \t")
                line = f"newgame {line}" if _BARE_RULES.match(line) else line
                if line.partition(" ")[0].lower() not in _ENDING_IN_TEXT:
                    line = line.rstrip(" \t")
                data += re.sub(f"{END}[ \t]*$", "", line) + END
        return data.encode(ENCODING, "backslashreplace")

    def follow(self, scene: Any, message: Message) -> Any:
        return boards.follow(scene or {}, message)

    def draw(self, scene: Any, message: Message) -> Sequence[Picture]:
        return boards.draw(scene or {}, message)


protocol = Tetrinet()
