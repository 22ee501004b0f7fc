"""The first message of a client, which hides its text.

c[0] is any salt, and c[i+1] = ((c[i] + p[i]) mod 255) XOR key[i mod len(key)]. The key is up to
five digits made from the server's address, but the known command word gives it away.
"""

import re
from itertools import cycle, pairwise
from typing import NamedTuple

from midwire import DecodeError, Fields
from midwire.grammar import Grammar, Span

from .line import Line
from .words import Name

LOGIN = Line(
    "tetrisstart",
    "nickname" / Name() * "the player's name",
    "version" / Name() * "1.13, or 1.14 to ask for a seed",
    spellings=("tetrifaster",),
)
LOOKS_HIDDEN = re.compile(rb"[0-9A-Fa-f]{24,}\xff")


class _Cipher(NamedTuple):
    salt: int = 0
    key: bytes = b"6875"  # 127.0.0.1; servers recover the key as this module does
    upper_case: bool = True

    def hide(self, text: bytes) -> bytes:
        hidden = [self.salt]
        for byte, key in zip(text, cycle(self.key)):
            hidden.append((hidden[-1] + byte) % 255 ^ key)
        digits = bytes(hidden).hex()
        return (digits.upper() if self.upper_case else digits).encode() + b"\xff"


def _reveal(data: bytes) -> tuple[bytes, _Cipher]:
    """The text inside `data`, with a terminator, and how it was hidden."""
    if not LOOKS_HIDDEN.fullmatch(data) or len(data) % 2 == 0:
        raise DecodeError("expected pairs of hex digits", "command")
    hidden = bytes.fromhex(data[:-1].decode())
    for command in LOGIN.commands:
        known = zip(pairwise(hidden), command.encode(), strict=False)
        stream = bytes((before + byte) % 255 ^ after for (before, after), byte in known)
        for period in range(1, 6):
            if stream.isdigit() and stream[period:] == stream[:-period]:
                steps = zip(pairwise(hidden), cycle(stream[:period]))
                text = bytes(((after ^ key) - before) % 255 for (before, after), key in steps)
                return text + b"\xff", _Cipher(hidden[0], stream[:period], data == data.upper())
    raise DecodeError("hides neither 'tetrisstart' nor 'tetrifaster'", "command")


def _wire_offset(offset: int) -> int:
    return 2 + 2 * offset


class HiddenLogin(Grammar):
    shape = LOGIN.shape

    def decode(self, data: bytes) -> Fields:
        text, _ = _reveal(data)
        try:
            return LOGIN.decode(text)
        except DecodeError as error:
            raise DecodeError(error.reason, error.field, _wire_offset(error.offset)) from None

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        text, cipher = _reveal(original) if original else (None, _Cipher())
        edited = LOGIN.encode(fields, text, force)
        return original if original and edited == text else cipher.hide(edited[:-1])

    def spans(self, data: bytes) -> list[Span]:
        inside = LOGIN.spans(_reveal(data)[0])
        return [Span(path, _wire_offset(start), _wire_offset(end)) for path, start, end in inside]
