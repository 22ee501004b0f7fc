"""From a command's name to its type."""

from functools import lru_cache

from midwire.grammar import SIDES, Side

from .commands import COMMANDS, UNKNOWN, Command

_LONGEST_NAME = 100

KNOWN: dict[Side, dict[str | None, Command]] = {
    side: {type.name: type for type in sorted(COMMANDS, key=lambda type: side in type.senders)}
    for side in SIDES
}

_other = lru_cache(maxsize=256)(Command)


def command_named(name: str | None, sender: Side) -> Command:
    if not name or len(name) > _LONGEST_NAME:
        return UNKNOWN
    return KNOWN[sender].get(name) or _other(name)
