"""Taking secrets out of free text, such as a plugin's error or a target's output."""

import re
from collections.abc import Iterable
from typing import Any

from ..grammar.message_type import HIDDEN
from .known import KnownSecrets

_MOST_WORK = 100_000_000  # characters searched
_HEX = re.compile(r"(?:[0-9a-fA-F]{2}[ :]?){5,}+[0-9a-fA-F]{0,2}")
_LISTED_BYTES = re.compile(r"\b(?:\d{1,3}, ?){5,}+\d{0,3}")
_STARS = re.compile(r"\*+")


def scrubbed(text: str, values: Iterable[Any], known: KnownSecrets) -> str:
    """`text` with HIDDEN for each of `values`, however short, and for each known secret."""
    spellings = {each for value in values for each in (repr(value).strip("'"), str(value)) if each}
    if len(spellings) * len(text) > _MOST_WORK:
        return HIDDEN
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling, HIDDEN)
    if known.is_empty:
        return text

    def in_hex(found: re.Match[str]) -> str:
        digits = re.sub("[ :]", "", found[0])
        # The run may start half a byte early, in the word before it.
        readings = (digits[first:][: (len(digits) - first) // 2 * 2] for first in (0, 1))
        return HIDDEN if any(known.patches(bytes.fromhex(each)) for each in readings) else found[0]

    def in_list(found: re.Match[str]) -> str:
        data = bytes(int(number) % 256 for number in re.findall(r"\d+", found[0]))
        return HIDDEN if known.patches(data) else found[0]

    starred = known.overwrite(text)
    text = _STARS.sub(lambda run: run[0] if text[slice(*run.span())] == run[0] else HIDDEN, starred)
    return _LISTED_BYTES.sub(in_list, _HEX.sub(in_hex, text))
