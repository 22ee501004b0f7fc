"""What to put in place of one value, by its shape. Where there is none, the value gives one."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...fields import shapes
from ...fields.shapes import Shape
from .kinds import Kind

LIKELIEST, LIKELY, UNLIKELY = range(3)


class Candidate(NamedTuple):
    kind: Kind
    tier: int
    value: Any


Candidates = Iterator[Candidate]

_SHAPE_OF: dict[type, Shape] = {
    bool: shapes.Boolean(),
    int: shapes.Integer(),
    float: shapes.Number(),
    str: shapes.Text(),
    bytes: shapes.Bytes(),
    list: shapes.ListOf(),
    dict: shapes.Record(open=True),
}
_WIDTHS = {
    LIKELIEST: (256, 2**31 - 1),
    LIKELY: (128, 255, 1000, 65536, 2**31, 2**32, 2**63, 10**30),
    UNLIKELY: (100, 127, 32767, 32768, 65535, 2**32 - 1, 2**53 + 1, 2**63 - 1, 2**64 - 1, 2**64),
}
# Just past the usual buffers. A peer may refuse the longest and yet overflow on a shorter one.
_LENGTHS = {
    LIKELIEST: (257, 2049),
    LIKELY: (33, 65, 513, 1000, 8193, 65537),
    UNLIKELY: (17, 129, 1025, 4097),
}
_TEXTS = (
    Candidate(Kind.FORMAT, LIKELIEST, "%s%s%s%s%n%n"),
    Candidate(Kind.FORMAT, LIKELIEST, "{0}{9}{x}{"),
    *(Candidate(Kind.FORMAT, LIKELY, text) for text in ("%", "%d%x", "%(x)s", "${x}", "}")),
    Candidate(Kind.NUL, LIKELIEST, "a\0b"),
    Candidate(Kind.NUL, LIKELY, "\0"),
    Candidate(Kind.HIGH, LIKELIEST, "\xe9\x80\x81\xfe"),
    *(
        Candidate(Kind.HIGH, LIKELY, text)
        for text in ("\xb2", "\xc3", "\u202e\U0001f600", "\udcfe")
    ),
    *(
        Candidate(Kind.SPECIAL, LIKELY, text)
        for text in (" ", "/", "/a", "a\r\nb", "\x01\x1b[2J\x7f")
    ),
    *(Candidate(Kind.SPECIAL, LIKELY, text) for text in ("'\"\\;,:=", "<a", "-1", "[(*")),
    *(
        Candidate(Kind.SPECIAL, UNLIKELY, text)
        for text in ("\t", "../../a", "a b c", "#", "<>", "\\")
    ),
)
_OTHER_TYPES: tuple[tuple[int, Any], ...] = (
    (LIKELIEST, "x"),
    (LIKELIEST, None),
    (LIKELY, 1),
    (LIKELY, 1.5),
    (LIKELY, [1]),
    (LIKELY, {"a": 1}),
    (UNLIKELY, True),
    (UNLIKELY, b"\x80"),
    (UNLIKELY, []),
    (UNLIKELY, {}),
    (UNLIKELY, "\xb2"),
)
_MOST_ELEMENTS = 1100
_MOST_RECORDS = 300
_NUMBER = re.compile("[0-9]+")


def shape_for(shape: Shape, value: Any) -> Shape:
    """The narrowest shape that `value` is known to have."""
    shape = shape.resolve(value)
    known = type(shape) is not Shape and shape.admits(value)
    return shape if known else _SHAPE_OF.get(type(value), shapes.ANYTHING)


def odd_values(declared: Shape, value: Any) -> Candidates:
    """Values that a careless peer mishandles where it expects one like `value`."""
    shape = shape_for(declared, value)
    if declared.derived or shape.derived:
        yield from _false(shape, value)
        return
    for option in declared.options():
        if option is not shape and type(option) is not Shape:
            yield Candidate(Kind.VARIANT, LIKELIEST, option.example())
    if isinstance(shape, shapes.Boolean):
        yield Candidate(Kind.VARIANT, LIKELIEST, not value)
        yield from (Candidate(Kind.ABOVE, LIKELIEST, 2), Candidate(Kind.BELOW, LIKELY, -1))
    elif isinstance(shape, shapes.Number):
        yield from _numbers(shape, value)
    elif isinstance(shape, shapes.Choice):
        yield from _choices(shape, value)
    elif isinstance(shape, shapes.Sized):
        yield from _sizes(shape, value)
    if isinstance(shape, shapes.Text):
        yield from _texts(shape, value)
    elif isinstance(shape, shapes.Bytes):
        yield from _blobs(value)
    for tier, other in _OTHER_TYPES:
        is_right = type(other) is type(value) or (shape.types and shape.admits(other))
        if not is_right and not (isinstance(value, bool) and other == 1):
            yield Candidate(Kind.WRONG_TYPE, tier, other)


def inner_numbers(text: str) -> Candidates:
    """`text` with its last number changed, as in a count that follows a code."""
    for found in list(_NUMBER.finditer(text))[-1:]:
        likeliest = (3, 999_999_999_999, "")
        for number in (*likeliest, 0, -1, 9, 99, 2**31 - 1, "x"):
            changed = f"{text[: found.start()]}{number}{text[found.end() :]}"
            kind = Kind.INNER_NUMBER if isinstance(number, int) else Kind.UNKNOWN
            yield Candidate(kind, LIKELIEST if number in likeliest else LIKELY, changed)


def _numbers(shape: shapes.Number, value: float) -> Candidates:
    low, high = shape.minimum, shape.maximum
    tiers: dict[float, int] = {each: tier for tier, row in _WIDTHS.items() for each in row}
    widths = {*tiers, -129, -(2**31), -(2**63)}
    tiers |= {-129: LIKELY, -(2**31): LIKELY, -(2**63): UNLIKELY, value - 1: UNLIKELY}
    tiers |= {value + 1: LIKELY, -1: LIKELIEST, 0: LIKELIEST}
    if low is not None:
        tiers |= {low: LIKELY if low > 0 else LIKELIEST, low - 1: LIKELIEST}
    if high is not None:
        # Well past the end, where an array's slack or its neighbour no longer hides the fault.
        tiers |= {high: LIKELIEST, high + 1: LIKELIEST, high + 2: UNLIKELY, high + 50: LIKELY}
    for number, tier in tiers.items():
        if number in (low, high):
            kind = Kind.EDGE
        elif number < (0 if low is None else low):
            kind = Kind.BELOW
        elif number in widths:
            kind = Kind.WIDTH
        else:
            kind = Kind.NEARBY if shape.allows(number) else Kind.ABOVE
        yield Candidate(kind, tier, float(number) if isinstance(value, float) else number)
    if isinstance(shape, shapes.Integer):
        yield from (Candidate(Kind.WRONG_TYPE, LIKELY, math.nan), Candidate(Kind.EMPTY, LIKELY, ""))
    else:
        yield from (Candidate(Kind.NOT_FINITE, LIKELIEST, each) for each in (math.nan, math.inf))
        yield from (
            Candidate(Kind.NOT_FINITE, LIKELY, -math.inf),
            Candidate(Kind.WIDTH, LIKELY, 1e308),
        )


def _false(shape: Shape, value: Any) -> Candidates:
    if isinstance(value, int):
        largest = getattr(shape, "maximum", None) or 2**31 - 1
        for number in (value + 1, value - 1, 0, largest):
            yield Candidate(Kind.FALSE_LENGTH, LIKELIEST, number)
    elif isinstance(value, bytes):
        yield Candidate(Kind.FALSE_LENGTH, LIKELIEST, bytes(byte ^ 1 for byte in value))


def _choices(shape: shapes.Choice, value: Any) -> Candidates:
    yield from (Candidate(Kind.VARIANT, LIKELY, choice) for choice in shape.choices)
    unknown = [Candidate(Kind.UNKNOWN, LIKELIEST, "z"), Candidate(Kind.UNKNOWN, LIKELIEST, 255)]
    unknown += [Candidate(Kind.UNKNOWN, LIKELY, other) for other in (0, -1, "zz", "%s%n", "\xe9")]
    codes = list(getattr(shape, "codes", {}).values())
    unknown += [Candidate(Kind.UNKNOWN, LIKELIEST, code + 1) for code in sorted(codes)[-1:]]
    yield from (odd for odd in unknown if odd.value not in (*shape.choices, *codes))
    if isinstance(value, str):
        yield from (Candidate(Kind.UNKNOWN, LIKELY, text) for text in ("", "z" * 257))


def _sizes(shape: shapes.Sized, value: Any) -> Candidates:
    if isinstance(shape, shapes.ListOf):
        filler = value[-1:] or [shape.item.example()]
    elif isinstance(shape, shapes.Text):
        filler = shape.alphabet[:1] or "A"
    else:
        filler = b"A"

    def sized(length: int) -> Any:
        return value[:length] + filler * (length - len(value))

    fixed = shape.shortest == shape.longest
    yield Candidate(Kind.TOO_SHORT if fixed else Kind.EMPTY, LIKELIEST, sized(0))
    if shape.shortest > 1:
        yield Candidate(Kind.TOO_SHORT, LIKELIEST, sized(shape.shortest - 1))
    if len(value) > 1:
        yield Candidate(Kind.TOO_SHORT if shape.shortest > 1 else Kind.VARIANT, LIKELY, sized(1))
    if shape.longest is not None and shape.longest <= max(_LENGTHS[LIKELY]):
        yield Candidate(Kind.EDGE, LIKELY, sized(shape.longest))
        yield Candidate(Kind.TOO_LONG, LIKELIEST, sized(shape.longest + 1))
    for tier, lengths in _LENGTHS.items():
        for length in lengths:
            if len(value) < length < _too_many(filler):
                kind = Kind.TOO_LONG if fixed else Kind.LONG
                yield Candidate(kind, min(tier + fixed, UNLIKELY), sized(length))


def _too_many(filler: Any) -> float:
    """A long list takes long to build, and a list of records longest."""
    if not isinstance(filler, list):
        return math.inf
    return _MOST_RECORDS if isinstance(filler[0], dict) else _MOST_ELEMENTS


def _texts(shape: shapes.Text, value: str) -> Candidates:
    if shape.alphabet:
        neighbours = chr(ord(max(shape.alphabet)) + 1), chr(max(0, ord(min(shape.alphabet)) - 1))
        for tier, character in enumerate((neighbours[0], neighbours[1], "\0", "\xe9")):
            yield Candidate(Kind.ILLEGAL, min(tier, LIKELY), character + value[1:])
        yield Candidate(Kind.ILLEGAL, LIKELIEST, neighbours[0] * len(value))
        yield Candidate(Kind.VARIANT, LIKELY, shape.alphabet[-1] * len(value))
        return
    for odd in (*_TEXTS, *inner_numbers(value)):
        if not any(character in odd.value for character in shape.forbidden):
            yield odd
    for character in shape.forbidden:
        yield Candidate(
            Kind.SEPARATOR, LIKELY if character.isspace() else UNLIKELY, f"a{character}b"
        )
    if word := re.match(r"\S+ ", value):  # it may be a command, with an argument of its own
        yield Candidate(Kind.SPECIAL, LIKELY, word[0].rstrip())
        for odd in (*_TEXTS, Candidate(Kind.LONG, LIKELIEST, "A" * _LENGTHS[LIKELIEST][0])):
            if odd.tier == LIKELIEST:
                yield Candidate(odd.kind, LIKELY, word[0] + odd.value)


def _blobs(value: bytes) -> Candidates:
    yield Candidate(Kind.NUL, LIKELIEST, bytes(len(value) or 1))
    yield Candidate(Kind.HIGH, LIKELIEST, b"\xff" * (len(value) or 1))
    yield Candidate(Kind.FORMAT, LIKELY, _TEXTS[0].value.encode())
    for index in range(min(len(value), 32)):
        for byte in (0, 0x7F, 0xFF):
            damaged = value[:index] + bytes([byte]) + value[index + 1 :]
            yield Candidate(Kind.DAMAGED, LIKELY if index < 8 else UNLIKELY, damaged)
