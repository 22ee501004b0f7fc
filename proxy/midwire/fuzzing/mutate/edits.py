"""Random edits of a number, of text and of bytes. They need no grammar, and several may stack."""

import random
import re
from collections.abc import Sequence

from .dictionary import Dictionary

WORD = re.compile(rb"[^\s]+")
_PART = re.compile(rb"[A-Za-z]+|[0-9]+")
_DIGITS = re.compile(rb"-?[0-9]{1,20}")
_SIGNS = b" ,:;=/.*#+-!@&$%?|~^_<>()[]{}'\"\\"
_STACKS = (1, 1, 1, 2, 2, 3, 4, 8)
_LONGEST = 4096
"""Text that is longer does not grow."""


class RandomEdits:
    """`samples` are values from elsewhere in the conversation, to be spliced in."""

    def __init__(
        self, rng: random.Random, dictionary: Dictionary, samples: Sequence[bytes]
    ) -> None:
        self._rng, self._dictionary, self._samples = rng, dictionary, samples

    def number(self, old: int = 0) -> int:
        rng = self._rng
        match rng.randrange(8):
            case 0:
                return old + rng.choice((-16, -2, -1, 1, 2, 16))
            case 1:
                return (1 << rng.choice((4, 7, 8, 10, 15, 16, 31, 32, 63))) + rng.randint(-2, 1)
            case 2 if self._dictionary.numbers:
                return rng.choice(self._dictionary.numbers)
            case 3:
                return rng.randrange(256)
            case 4:
                return rng.randrange(64)
            case 5:
                return old ^ (1 << rng.randrange(16))
        return rng.randint(-4, 12)

    def word(self) -> bytes:
        rng = self._rng
        draw = rng.random()
        if draw < 0.2:
            return b"%d" % self.number()
        if draw < 0.5:
            return rng.choice(self._sample().split() or [b"a"])
        if draw < 0.6:
            return bytes([rng.choice(_SIGNS), *rng.choices(range(0x61, 0x7B), k=rng.randrange(4))])
        return self._dictionary.pick(rng)

    def text(self, text: bytes) -> bytes:
        for _ in range(self._rng.choice(_STACKS)):
            edit = self._edit_words if self._rng.random() < 0.8 else self._edit_bytes
            text = edit(text[:_LONGEST])
        return text

    def binary(self, data: bytes) -> bytes:
        for _ in range(self._rng.choice(_STACKS)):
            data = self._edit_bytes(data[:_LONGEST]) + data[_LONGEST:]
        return data

    def _sample(self) -> bytes:
        return self._rng.choice(self._samples) if self._samples else b""

    def _edit_words(self, text: bytes) -> bytes:
        rng = self._rng
        words = text.split(b" ")
        # The first word is often a command, and most changes to that end in the same refusal.
        index = rng.randrange(len(words)) or rng.randrange(len(words))
        match rng.randrange(12):
            case 0 | 1 | 2:
                words[index] = self.word()
            case 3:
                words.insert(index + 1, self.word())
            case 4:
                words.append(self.word())
            case 5 if len(words) > 1:
                del words[index]
            case 6:
                words.insert(index + 1, rng.choice(words))
                del words[index + 2 : index + rng.choice((2, 3))]
            case 7:
                joint = rng.choice((b"", bytes([rng.choice(_SIGNS)])))
                words[index] = joint.join(rng.sample((words[index], self.word()), 2))
            case 8:
                words[index + 1 :] = self._sample().split(b" ")[1:]
            case 9 if parts := list(_PART.finditer(text)):
                part = rng.choice(parts)
                return text[: part.start()] + self.word() + text[part.end() :]
            case 10:
                words[index] = bytes([rng.choice(_SIGNS)]).join([words[index]] * rng.randint(2, 40))
            case _:
                return _DIGITS.sub(self._another_number, text)
        return b" ".join(words)

    def _another_number(self, found: re.Match[bytes]) -> bytes:
        return b"%d" % self.number(int(found[0])) if self._rng.random() < 0.7 else found[0]

    def _edit_bytes(self, data: bytes) -> bytes:
        rng = self._rng
        start = rng.randint(0, len(data))
        size = rng.choice((1, 1, 2, 4, 8, 32))
        match rng.randrange(9):
            case 0 if start < len(data):
                new, removed = bytes([data[start] ^ (1 << rng.randrange(8))]), 1
            case 1 | 2:
                width = rng.choice((1, 1, 2, 2, 4))
                number = self.number(int.from_bytes(data[start : start + width], "big"))
                new = (number % 256**width).to_bytes(width, "big")
                new, removed = (
                    new if rng.random() < 0.7 else new[::-1],
                    rng.choice((0, width, width)),
                )
            case 3:
                new, removed = b"", size
            case 4:
                new, removed = data[start : start + size] * rng.choice((1, 1, 2, 8, 64)), 0
            case 5:
                new = self._dictionary.pick(rng)
                removed = rng.choice((0, len(new)))
            case 6:
                sample = self._sample()
                new = sample[rng.randint(0, len(sample)) :]
                removed = rng.choice((0, len(new), len(data)))
            case 7:
                new, removed = rng.randbytes(size), 0
            case _:
                new, removed = rng.randbytes(1), 1
        return data[:start] + new + data[start + removed :]


def as_bytes(value: str | bytes) -> bytes:
    if isinstance(value, bytes):
        return value
    try:
        return value.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # JSON may hold half a surrogate pair
        return value.encode(errors="surrogatepass")


def like(old: str | bytes, new: bytes) -> str | bytes:
    """`new` in the type of `old`."""
    return new if isinstance(old, bytes) else new.decode(errors="surrogateescape")


def changed_part(old: bytes, new: bytes) -> tuple[slice, bytes]:
    """The shortest cut of `old`, and what goes there, that makes `new` of it."""
    shorter = min(len(old), len(new))
    start = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    tail = next((n for n in range(shorter - start) if old[~n] != new[~n]), shorter - start)
    return slice(start, len(old) - tail), new[start : len(new) - tail]
