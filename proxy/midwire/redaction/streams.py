"""Secrets that a byte stream splits: a key in one read or line, and its value in the next.

Each piece is searched behind a lead: the end of what its sender said before, from the key whose
value is unfinished. The earlier piece has been shown by then, so only the later one is changed.

A bare value, as in `PASS abc`, has nothing to close it, and would swallow all that its sender says
later. So it ends when the other side answers. An echo is no answer.
"""

import re
from dataclasses import dataclass

from ..grammar import OTHER_SIDE, SIDES, Side
from .blanks import overwritten
from .known import KnownSecrets
from .text import Labelled, Scanner, without

LONGEST_LEAD = 4096
_TAIL = 128
_PROMPT = re.compile(rb"[\w-]+:\s*")


@dataclass
class _Direction:
    lead: bytes = b""
    is_open: bool = False
    """Whether the lead ends inside a secret, or just before one."""
    ends_if_answered: bool = False


class Streams:
    """Both directions of one connection. Pieces are given once each, in order."""

    def __init__(self, known: KnownSecrets) -> None:
        self._known = known
        self._directions = {side: _Direction() for side in SIDES}
        self.is_open = False

    def lead_for(self, sender: Side, data: bytes) -> bytes:
        own = self._directions[sender]
        if not self.is_open:
            return own.lead
        other = self._directions[OTHER_SIDE[sender]]
        said = own.lead + data
        is_echo = other.lead in said or data in other.lead
        if other.ends_if_answered and not is_echo:
            self.restart(OTHER_SIDE[sender])
            if sender == "client" and _PROMPT.fullmatch(other.lead):
                return other.lead.rstrip() + b" "
        return own.lead

    def restart(self, sender: Side) -> None:
        self._set(sender, _Direction())

    def pass_over(self, sender: Side, text: bytes) -> None:
        """Go on behind `text`, a lead and its piece, in which there is no sign of a secret."""
        self._directions[sender].lead = b"" if text[-1:] == b"\n" else text[-_TAIL:]

    def resume(self, sender: Side, text: bytes, start: int, scanner: Scanner) -> bytes:
        """Go on behind `text`. Returns its piece, from `start`, without what the lead began."""
        found = list(scanner.find(text))
        self._advance(sender, text, found[-1] if found else None)
        if not start:
            return text
        begun = [each for each in found if each.key_start - 1 <= start <= each.value.end]
        blanked = without(text, begun, self._known)
        repeats = [patch for patch in self._known.patches(text) if patch[0] < start]
        return overwritten(blanked, repeats)[start:]

    def _advance(self, sender: Side, text: bytes, last: Labelled | None) -> None:
        if last is None or last.value.end < len(text):
            tail = text[max(last.value.end if last else 0, len(text) - _TAIL) :]
            self._set(sender, _Direction(tail))
            return
        is_bare = not last.value.needs_end
        lead = text[last.key_start if is_bare else max(0, last.key_start - 16) :]
        if len(lead) > LONGEST_LEAD:
            lead = lead[: 2 * _TAIL] + lead[-_TAIL:]
        has_begun = last.value.start < last.value.end
        is_prompt = sender == "server" and bool(_PROMPT.fullmatch(lead))
        self._set(sender, _Direction(lead, True, is_bare and (has_begun or is_prompt)))

    def _set(self, sender: Side, direction: _Direction) -> None:
        self._directions[sender] = direction
        self.is_open = any(each.is_open for each in self._directions.values())
