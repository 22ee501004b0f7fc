"""Secrets that a byte stream splits: a key in one read or line, and its value in the next.

Each piece is searched behind a lead: the end of what its sender said before, from the key whose
value is unfinished. The earlier piece has been shown by then, so only the later one is changed.
Where no key tells, a piece that ends with the start of a known secret, a URL's password or a
bearer token loses that start at once.

A bare value, as in `PASS abc`, has nothing to close it, and would swallow all that its sender says
later. So it ends when the other side answers. An echo is no answer.
"""

import re
from dataclasses import dataclass

from ..grammar import OTHER_SIDE, SIDES, Side
from .blanks import overwritten
from .known import KnownSecrets
from .notations import Labelled
from .text import without

LONGEST_LEAD = 4096
_TAIL = 128
_LONGEST_LOGIN = 1300
_URL_LOGIN_START = re.compile(rb':\\?/\\?/[^\s/:@"\[]{0,256}+:(?!\d++(?!\w))([^\s/"@]++)\Z')
_BEARER_START = re.compile(rb"Bearer (?![a-z]++\Z)([\w.~+/=-]{1,7})\Z")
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

    def unfinished_at(self, text: bytes) -> int:
        """Where a secret with no key starts that the next piece may finish, or else the end."""
        end = len(text) if self._known.is_empty else self._known.unfinished_at(text)
        if text[-1:].isspace():
            return end
        login = _URL_LOGIN_START.search(text, len(text) - _LONGEST_LOGIN)
        login = login or _BEARER_START.search(text, len(text) - len("Bearer 1234567"))
        return min(login.start(1), end) if login else end

    def resume(self, sender: Side, text: bytes, start: int, found: list[Labelled]) -> bytes:
        """Go on behind `text`, in which `found` are labelled.

        Returns its piece, from `start`, without what the lead began or the next piece may finish.
        """
        unfinished = self.unfinished_at(text)
        self._advance(sender, text, found[-1] if found else None, unfinished)
        if not start and unfinished == len(text):
            return text
        begun = [each for each in found if start and each.key_start - 1 <= start <= each.value.end]
        blanked = without(text, begun, self._known)
        repeats = [
            (place, blank)
            for place, blank in self._known.patches(text)
            if place < start or place + len(blank) > unfinished
        ]
        repeats.append((unfinished, b"*" * (len(text) - unfinished)))
        return overwritten(blanked, sorted(repeats))[start:]

    def _advance(self, sender: Side, text: bytes, last: Labelled | None, unfinished: int) -> None:
        if last is None or last.value.end < len(text):
            tail = text[max(last.value.end if last else 0, unfinished - _TAIL) :]
            self._set(sender, _Direction(tail))
            return
        is_bare = not last.value.needs_end
        lead = text[last.key_start if is_bare else max(0, last.key_start - 16) :]
        if len(lead) > LONGEST_LEAD:
            lead = lead[: 2 * _TAIL] + lead[-_TAIL:]
            if last.value.reopening:
                lead = b'"%b":%b' % (last.key.encode("latin-1"), last.value.reopening)
        has_begun = last.value.start < last.value.end
        is_prompt = sender == "server" and bool(_PROMPT.fullmatch(lead))
        self._set(sender, _Direction(lead, True, is_bare and (has_begun or is_prompt)))

    def _set(self, sender: Side, direction: _Direction) -> None:
        self._directions[sender] = direction
        self.is_open = any(each.is_open for each in self._directions.values())
