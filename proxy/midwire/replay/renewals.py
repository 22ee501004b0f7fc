"""The tokens and ids that a live server gives out, in place of the recorded ones.

A replayed client sends the live value wherever the recorded one stood. A credential is new in every
run, so an answer that has one is compared as if it held the recorded one.
"""

import re

from ..fields.paths import differences
from ..pipeline.connection import Connection
from ..pipeline.message import Message

_MOST = 1024
_SHORTEST_CREDENTIAL = 4
_LONGEST = 8192
_UNMISTAKABLE = 16
"""A shorter value may be part of another word by chance."""
_TOKEN = re.compile(rb"[!-~]{16,}|\d{8,}|(?=.*\d.*[A-Za-z]|.*[A-Za-z].*\d|.*[a-z][A-Z])[!-~]{8,}")
_WORD = re.compile(rb"""[^\s"'<>,;]+""")
_PIECE = re.compile(rb"[^?&=/:#]+")
_ESCAPED = re.compile(rb"[^\w.~-]")

_Pairs = dict[bytes, bytes]


class Renewals:
    def __init__(self) -> None:
        # Apart, so that no number of timestamps pushes out a session's token.
        self._credentials: _Pairs = {}
        self._others: _Pairs = {}
        self._recorded_credentials: _Pairs = {}
        """By the live one."""

    @classmethod
    def of(cls, connection: Connection) -> "Renewals":
        """Those of its run."""
        renewals: Renewals = connection.pipeline.shared.setdefault(cls, cls())
        return renewals

    def __bool__(self) -> bool:
        return bool(self._credentials or self._others)

    def add_credential(self, recorded: bytes, live: bytes) -> None:
        if min(len(recorded), len(live)) >= _SHORTEST_CREDENTIAL and _is_usable(recorded, live):
            _keep(self._recorded_credentials, live, recorded)
            _keep(self._credentials, _in_url(recorded), _in_url(live))
            _keep(self._credentials, recorded, live)

    def learn_from_fields(self, recorded: Message, live: Message) -> None:
        """From two answers to the same request."""
        found = differences(recorded.view, live.view)
        hidden = live.redacted().hidden if found else ()
        for path, *values in found[:_MOST]:
            if all(type(value) in (str, int) for value in values):
                old, new = (str(value).encode(errors="replace") for value in values)
                if path in hidden:
                    self.add_credential(old, new)
                self.learn_from_text(old, new)

    def learn_from_text(self, recorded: bytes, live: bytes) -> None:
        """From the words that stand in the same places, and the pieces of a URL or a cookie."""
        olds, news = _WORD.findall(recorded), _WORD.findall(live)
        for old, new in zip(olds, news, strict=False):
            if old == new or self._add(old, new):
                continue
            if len(olds) != len(news):  # from here on, they are out of step
                break

    def as_live(self, data: bytes, *, keeps_length: bool) -> bytes:
        return _replaced(data, keeps_length, self._others, self._credentials)

    def as_recorded(self, data: bytes, *, keeps_length: bool) -> bytes:
        return _replaced(data, keeps_length, self._recorded_credentials)

    def _add(self, recorded: bytes, live: bytes) -> bool:
        """Whether they look like tokens."""
        if not _is_usable(recorded, live):
            return False
        pairs = [(recorded, live)]
        if len(olds := _PIECE.findall(recorded)) == len(news := _PIECE.findall(live)):
            pairs += zip(olds, news, strict=True)
        tokens = [pair for pair in pairs if pair[0] != pair[1] and _is_token(*pair)]
        for old, new in tokens:
            _keep(self._others, _in_url(old), _in_url(new))
            _keep(self._others, old, new)
        return bool(tokens)


def is_marked(data: bytes) -> bool:
    """A campaign's bytes are of a subclass that says how to mutate them, which must not be lost."""
    return type(data) is not bytes


def in_place_of(old: bytes, new: bytes) -> bytes:
    """`new`, with the mark that `old` has."""
    if not is_marked(old):
        return new
    twin = type(old)(new)
    vars(twin).update(vars(old))
    return twin


def _is_usable(recorded: bytes, live: bytes) -> bool:
    """Stars are a secret that the capture lacks. The rest would break a head or a JSON string."""
    is_plain = not re.search(rb'[\0-\x1f"\\]', live)
    return is_plain and b"***" not in recorded and max(len(recorded), len(live)) <= _LONGEST


def _is_token(recorded: bytes, live: bytes) -> bool:
    return min(len(recorded), len(live)) >= 8 and any(map(_TOKEN.fullmatch, (recorded, live)))


def _in_url(value: bytes) -> bytes:
    return _ESCAPED.sub(lambda found: b"%%%02X" % found[0][0], value)


def _keep(pairs: _Pairs, key: bytes, value: bytes) -> None:
    pairs.pop(key, None)
    pairs[key] = value
    if len(pairs) > _MOST:
        del pairs[next(iter(pairs))]


def _replaced(data: bytes, keeps_length: bool, *tables: _Pairs) -> bytes:
    """In one pass, as a server that counts may give out as new what was recorded as the next."""
    found = {old: new for pairs in tables for old, new in pairs.items() if old in data}
    found = {old: new for old, new in found.items() if len(old) == len(new) or not keeps_length}
    if not found:
        return data
    pattern = b"|".join(map(_pattern_for, sorted(found, key=len, reverse=True)))
    return re.sub(pattern, lambda match: found[match[0]], data)


def _pattern_for(value: bytes) -> bytes:
    pattern = re.escape(value)
    return pattern if len(value) >= _UNMISTAKABLE else rb"(?<![^\W_])%b(?![^\W_])" % pattern
