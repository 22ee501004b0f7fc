"""The first message of a client, which hides its text.

c[0] is any salt, and c[i+1] = ((c[i] + p[i]) mod 255) XOR key[i mod len(key)]. The key is up to
five digits made from the server's address, but the known command word gives it away.
"""

import re
from itertools import cycle, pairwise
from typing import NamedTuple

from midwire import DecodeError, Fields
from midwire.grammar import Format, Span
from midwire.grammar.text import Words

from .stream import END

_HEX = re.compile(rb"(?:[0-9A-Fa-f]{2}){12,}+\xff")


class _Cipher(NamedTuple):
    salt: int = 0
    key: bytes = b"6875"  # 127.0.0.1; servers recover the key as this module does
    upper_case: bool = True

    def hide(self, text: bytes) -> bytes:
        hidden = [self.salt]
        for byte, key in zip(text, cycle(self.key)):
            hidden.append((hidden[-1] + byte) % 255 ^ key)
        digits = bytes(hidden).hex()
        return (digits.upper() if self.upper_case else digits).encode() + END


class Obfuscated(Format):
    """`line` as hex digits, under a key that its command word gives away."""

    first_bytes = b"0123456789ABCDEFabcdef"

    def __init__(self, line: Words) -> None:
        super().__init__()
        self._line, self.shape = line, line.shape

    def decode(self, data: bytes) -> Fields:
        text, _ = self._reveal(data)
        try:
            return self._line.decode(text)
        except DecodeError as error:
            raise DecodeError(error.reason, error.field, _wire_offset(error.offset)) from None

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        text, cipher = self._reveal(original) if original else (None, _Cipher())
        edited = self._line.encode(fields, text, force)
        return original if original and edited == text else cipher.hide(edited[:-1])

    def spans(self, data: bytes) -> list[Span]:
        inside = self._line.spans(self._reveal(data)[0])
        return [Span(path, _wire_offset(start), _wire_offset(end)) for path, start, end in inside]

    def _reveal(self, data: bytes) -> tuple[bytes, _Cipher]:
        """The text inside `data`, with a terminator, and how it was hidden."""
        if not _HEX.fullmatch(data):
            raise DecodeError("expected pairs of hex digits", "command")
        hidden = bytes.fromhex(data[:-1].decode())
        for command in self._line.commands:
            known = zip(pairwise(hidden), command, strict=False)
            stream = bytes((before + byte) % 255 ^ after for (before, after), byte in known)
            for period in range(1, 6):
                if stream.isdigit() and stream[period:] == stream[:-period]:
                    steps = zip(pairwise(hidden), cycle(stream[:period]))
                    text = bytes(((after ^ key) - before) % 255 for (before, after), key in steps)
                    return text + END, _Cipher(hidden[0], stream[:period], data == data.upper())
        raise DecodeError("hides neither 'tetrisstart' nor 'tetrifaster'", "command")


def _wire_offset(offset: int) -> int:
    return 2 + 2 * offset
