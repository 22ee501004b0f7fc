"""Lines that begin with a command, as in SMTP, IRC, POP3 and FTP."""

import re
from typing import Any

from midwire import Side, shapes
from midwire.grammar import Protocol, Secret, define
from midwire.grammar.text import Command, Rest, Words
from midwire.redaction import is_hidden_field

from . import lines

_FIRST_WORD = re.compile(rb" *+([^ ]{,100})")
_IRC_LOGINS = ("authenticate", "oper")
_SMTP_CHALLENGE = "334"

# No first word has a space, so no line is taken for `sasl response` by its own word.
_MESSAGES = {
    "blank": Command("") * "A line with no words.",
    "sasl response": Words("text" / Secret(Rest())) * "A name or password, after SMTP's 334.",
}


def protocol(framing: str = "line") -> Protocol:
    """Lines of words; the first names the message, and the others are its `args`"""
    from_text = lines.protocol.from_text if framing == "line" else None
    return define(
        _MESSAGES, framing=framing, named_by=_name_of, default=_command, from_text=from_text
    )


def _name_of(line: bytes, sender: Side, state: dict[str, Any]) -> str:
    word = _FIRST_WORD.match(line)[1]  # type: ignore[index]
    name = word.decode(errors="replace").lower() or "blank"
    if sender == "server":
        state["is_challenged"] = name == _SMTP_CHALLENGE
    elif state.pop("is_challenged", False):
        return "sasl response"
    return name


def _command(name: str) -> Command:
    is_reply = name[:3].isdigit()  # `250-AUTH` lists the ways to log in
    is_login = name in _IRC_LOGINS or is_hidden_field(name, shapes.Text())
    return Command(name, is_secret=is_login and not is_reply)
