"""The kinds of mutation, and which of them tend to meet the same bug."""

from enum import Enum


class Kind(Enum):
    """A label for people, and a family. One missing check usually lets a whole family through."""

    VARIANT = "another valid value", "variant"
    NEARBY = "a nearby number", "range"
    EDGE = "the edge of the range", "range"
    BELOW = "below the range", "range"
    ABOVE = "above the range", "range"
    WIDTH = "the edge of an integer width", "range"
    NOT_FINITE = "not a finite number", "not finite"
    UNKNOWN = "an unknown value", "unknown"
    INNER_NUMBER = "a number inside the text", "inner number"
    WRONG_TYPE = "the wrong type", "type"
    EMPTY = "empty", "empty"
    LONG = "long", "long"
    TOO_SHORT = "too short", "size"
    TOO_LONG = "too long", "size"
    ILLEGAL = "an illegal character", "illegal"
    FORMAT = "a format string", "format"
    NUL = "a NUL", "nul"
    HIGH = "high bytes", "high"
    SPECIAL = "special text", "special"
    SEPARATOR = "a separator", "bytes"
    MISSING = "a missing field", "missing"
    EXTRA = "an extra field", "extra"
    FALSE_LENGTH = "a false length or checksum", "range"
    EDITED = "an edited value", "edited"
    SPLICED = "edited bytes", "bytes"
    DAMAGED = "damaged bytes", "bytes"
    FRAMING = "damaged framing", "bytes"
    CUT = "cut short", "bytes"
    TRUNCATED = "truncated", "truncated"

    def __init__(self, label: str, family: str) -> None:
        self.label = label
        self.family = family


BREAKS_FRAMING = frozenset({Kind.SEPARATOR, Kind.FRAMING, Kind.CUT, Kind.TRUNCATED})
"""After these the peer may not find the start of the next message."""
