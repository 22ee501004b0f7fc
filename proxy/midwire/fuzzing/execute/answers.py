"""What an answer says, without what differs each time: its numbers, and what it only repeats."""

import re

from ...fields import shapes
from ...fields.paths import walk
from ...pipeline.message import Message
from ..mutate.edits import as_bytes

_TELLING_KEY = re.compile(r"code|status|err|reason|result|state|^ok$|^msg$|^message$", re.I)
_STATUS = re.compile(rb"[1-9][0-9][0-9]|00[0-9]")
_PLAIN_WORD = re.compile(rb"[+-]?[A-Za-z][A-Za-z_'-]{0,19}[:,.?!]?")
_SENT_WORD = re.compile(rb"[A-Za-z_-]+")
_MOST_WORDS = 6
_MOST_VALUES = 32


def gist_of(answer: Message) -> str:
    """Its name, codes, switches and the start of its text, with no secret."""
    fields = answer.redacted().view
    said = [answer.name]
    for count, (path, value) in enumerate(walk(fields)):
        if count == _MOST_VALUES:
            break
        is_telling = len(fields) == 1 or bool(_TELLING_KEY.search(str(path[-1])))
        if isinstance(value, str) and isinstance(answer.type.shape.at(fields, path), shapes.Choice):
            said.append(value if is_telling or len(path) == 1 else "")
        elif isinstance(value, str | bytes):
            said += _words(value) if is_telling else []
        elif value is True or (type(value) is int and len(fields) > 1 and is_telling):
            said.append(f"{path[-1]}={value}")
    return " ".join(filter(None, said[: 1 + _MOST_WORDS]))


def without_echo(gist: str, sent: bytes) -> str:
    """Its name and first word stay, whatever was sent."""
    words = gist.split()
    if len(words) <= 2:
        return gist
    echoes = {word.decode() for word in _SENT_WORD.findall(sent)}
    return " ".join(words[:2] + [each for each in words[2:] if each.strip(":,.?!'") not in echoes])


def _words(text: str | bytes) -> list[str]:
    words = as_bytes(text)[:200].split()
    kept = [
        word.decode()
        for place, word in enumerate(words)
        if (place < 2 and _STATUS.fullmatch(word)) or _PLAIN_WORD.fullmatch(word)
    ]
    return kept[:_MOST_WORDS]
