"""What stands in for a secret in the bytes."""

from collections.abc import Iterable
from typing import Any, AnyStr

from ..fields.shapes import ANYTHING, Shape, Text

Patch = tuple[int, bytes]
"""Where to overwrite, and with what."""


def mask(value: Any, shape: Shape = ANYTHING) -> Any:
    """A blank of the same type and size as a plain `value`, which builds wherever that did."""
    blank: Any = None
    if isinstance(value, str):
        is_utf8 = isinstance(shape, Text) and shape.encoding == "utf-8"
        blank = "*" * len(value.encode(errors="replace") if is_utf8 else value)
    elif isinstance(value, bytes):
        blank = b"*" * len(value)
    elif type(value) in (bool, int, float):
        blank = type(value)()
    return blank if shape is ANYTHING or shape.fits(blank) else shape.example()


def overwritten(value: AnyStr, patches: Iterable[Patch]) -> AnyStr:
    """`value` with the patches, which are in order and may overlap. Its size stays."""
    pieces: list[AnyStr] = []
    copied = 0
    for start, blank in patches:
        blank = blank[max(0, copied - start) :]
        if blank:
            start = max(start, copied)
            pieces.append(value[copied:start])
            pieces.append(blank.decode() if isinstance(value, str) else blank)
            copied = start + len(blank)
    return value[:0].join(pieces) + value[copied:] if pieces else value


def has_words_left(value: Any) -> bool:
    """Whether `value` is text or bytes of which more than a blank is left to show."""
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    return isinstance(value, str) and bool(value.strip("*"))
