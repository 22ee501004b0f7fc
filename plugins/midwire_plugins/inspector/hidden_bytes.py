"""Which bytes of a redacted item are blanks, and were never on the wire.

It is told from the redacted item alone. Comparing with the real bytes would be simpler, but would
tell where a secret happens to equal its blank.
"""

import re
from collections.abc import Mapping

from midwire import FieldPath, Message

Extent = tuple[int, int]

_STARS = re.compile(rb"\*+")


def starred(data: bytes, start: int = 0, end: int | None = None) -> list[Extent]:
    return [run.span() for run in _STARS.finditer(data, start, len(data) if end is None else end)]


def hidden_extents(message: Message, spans: Mapping[FieldPath, Extent]) -> list[Extent]:
    extents = []
    for path in message.hidden:
        if path in spans:
            # A number or a checksum has no asterisks, and is made up as a whole.
            extents += starred(message.data, *spans[path]) or [spans[path]]
    if not all(path in spans for path in message.hidden):
        extents += starred(message.data)
    return extents
