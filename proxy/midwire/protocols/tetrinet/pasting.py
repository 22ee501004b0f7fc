"""TetriNET messages as people paste them: one on each line."""

import re

from .stream import ENCODING, END

_END = END.decode(ENCODING)
_ANSWER = re.compile(r'Number of players|\+OK|"|[0-9]+\.[0-9]')
_BARE_RULES = re.compile(r"(?:-?[0-9]+ ){7}[0-9]{50}")
# Spaces at the end of these are part of their text.
_CHAT = {"pline", "plineact", "gmsg", "noconnecting", "specjoin", "specleave", "smsg", "sact"}


def from_text(text: str) -> bytes:
    """The terminator may be left off, and so may the word `newgame`."""
    messages = []
    for line in re.split("[\r\n]", text):
        if _ANSWER.match(line) and _END not in line:
            messages.append(line + "\n")
        elif line := line.lstrip(" \t"):
            if _BARE_RULES.match(line):
                line = f"newgame {line}"
            if line.partition(" ")[0].lower() not in _CHAT:
                line = line.rstrip(" \t")
            messages.append(re.sub(f"{_END}[ \t]*$", "", line) + _END)
    return "".join(messages).encode(ENCODING, "backslashreplace")
