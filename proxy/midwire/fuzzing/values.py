"""What to put in place of one value, by its shape. Where there is none, the value gives one."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..fields import shapes
from ..fields.shapes import Shape
from .kinds import Kind

LIKELIEST, LIKELY, UNLIKELY = range(3)


class Odd(NamedTuple):
    kind: Kind
    tier: int
    value: Any


Odds = Iterator[Odd]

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
    Odd(Kind.FORMAT, LIKELIEST, "%s%s%s%s%n%n"),
    Odd(Kind.FORMAT, LIKELIEST, "{0}{9}{x}{"),
    *(Odd(Kind.FORMAT, LIKELY, text) for text in ("%", "%d%x", "%(x)s", "${x}", "}")),
    Odd(Kind.NUL, LIKELIEST, "a\0b"),
    Odd(Kind.NUL, LIKELY, "\0"),
    Odd(Kind.HIGH, LIKELIEST, "\xe9\x80\x81\xfe"),
    *(Odd(Kind.HIGH, LIKELY, text) for text in ("\xb2", "\xc3", "\u202e\U0001f600", "\udcfe")),
    *(Odd(Kind.SPECIAL, LIKELY, text) for text in (" ", "/", "/a", "a\r\nb", "\x01\x1b[2J\x7f")),
    *(Odd(Kind.SPECIAL, LIKELY, text) for text in ("'\"\\;,:=", "<a", "-1", "[(*")),
    *(Odd(Kind.SPECIAL, UNLIKELY, text) for text in ("\t", "../../a", "a b c", "#", "<>", "\\")),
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
_NUMBER = re.compile("[0-9]+")


def shape_for(shape: Shape, value: Any) -> Shape:
    """The narrowest shape that `value` is known to have."""
    shape = shape.resolve(value)
    known = type(shape) is not Shape and shape.admits(value)
    return shape if known else _SHAPE_OF.get(type(value), shapes.ANYTHING)


def odd_values(declared: Shape, value: Any) -> Odds:
    """Values that a careless peer mishandles where it expects one like `value`."""
    shape = shape_for(declared, value)
    if declared.derived or shape.derived:
        yield from _false(shape, value)
        return
    for option in declared.options():
        if option is not shape and type(option) is not Shape:
            yield Odd(Kind.VARIANT, LIKELIEST, option.example())
    if isinstance(shape, shapes.Boolean):
        yield Odd(Kind.VARIANT, LIKELIEST, not value)
        yield from (Odd(Kind.ABOVE, LIKELIEST, 2), Odd(Kind.BELOW, LIKELY, -1))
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
            yield Odd(Kind.WRONG_TYPE, tier, other)


def inner_numbers(text: str) -> Odds:
    """`text` with its last number changed, as in a count that follows a code."""
    for found in list(_NUMBER.finditer(text))[-1:]:
        likeliest = (3, 999_999_999_999, "")
        for number in (*likeliest, 0, -1, 9, 99, 2**31 - 1, "x"):
            changed = f"{text[: found.start()]}{number}{text[found.end() :]}"
            kind = Kind.INNER_NUMBER if isinstance(number, int) else Kind.UNKNOWN
            yield Odd(kind, LIKELIEST if number in likeliest else LIKELY, changed)


def _numbers(shape: shapes.Number, value: float) -> Odds:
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
        yield Odd(kind, tier, float(number) if isinstance(value, float) else number)
    if isinstance(shape, shapes.Integer):
        yield from (Odd(Kind.WRONG_TYPE, LIKELY, math.nan), Odd(Kind.EMPTY, LIKELY, ""))
    else:
        yield from (Odd(Kind.NOT_FINITE, LIKELIEST, each) for each in (math.nan, math.inf))
        yield from (Odd(Kind.NOT_FINITE, LIKELY, -math.inf), Odd(Kind.WIDTH, LIKELY, 1e308))


def _false(shape: Shape, value: Any) -> Odds:
    if isinstance(value, int):
        largest = getattr(shape, "maximum", None) or 2**31 - 1
        for number in (value + 1, value - 1, 0, largest):
            yield Odd(Kind.FALSE_LENGTH, LIKELIEST, number)
    elif isinstance(value, bytes):
        yield Odd(Kind.FALSE_LENGTH, LIKELIEST, bytes(byte ^ 1 for byte in value))


def _choices(shape: shapes.Choice, value: Any) -> Odds:
    yield from (Odd(Kind.VARIANT, LIKELY, choice) for choice in shape.choices)
    unknown = [Odd(Kind.UNKNOWN, LIKELIEST, "z"), Odd(Kind.UNKNOWN, LIKELIEST, 255)]
    unknown += [Odd(Kind.UNKNOWN, LIKELY, other) for other in (0, -1, "zz", "%s%n", "\xe9")]
    codes = list(getattr(shape, "codes", {}).values())
    unknown += [Odd(Kind.UNKNOWN, LIKELIEST, code + 1) for code in sorted(codes)[-1:]]
    yield from (odd for odd in unknown if odd.value not in (*shape.choices, *codes))
    if isinstance(value, str):
        yield from (Odd(Kind.UNKNOWN, LIKELY, text) for text in ("", "z" * 257))


def _sizes(shape: shapes.Sized, value: Any) -> Odds:
    if isinstance(shape, shapes.ListOf):
        filler = value[-1:] or [shape.item.example()]
    elif isinstance(shape, shapes.Text):
        filler = shape.alphabet[:1] or "A"
    else:
        filler = b"A"

    def sized(length: int) -> Any:
        return value[:length] + filler * (length - len(value))

    fixed = shape.shortest == shape.longest
    yield Odd(Kind.TOO_SHORT if fixed else Kind.EMPTY, LIKELIEST, sized(0))
    if shape.shortest > 1:
        yield Odd(Kind.TOO_SHORT, LIKELIEST, sized(shape.shortest - 1))
    if len(value) > 1:
        yield Odd(Kind.TOO_SHORT if shape.shortest > 1 else Kind.VARIANT, LIKELY, sized(1))
    if shape.longest is not None and shape.longest <= max(_LENGTHS[LIKELY]):
        yield Odd(Kind.EDGE, LIKELY, sized(shape.longest))
        yield Odd(Kind.TOO_LONG, LIKELIEST, sized(shape.longest + 1))
    for tier, lengths in _LENGTHS.items():
        for length in lengths:
            if length > len(value) and (length < _MOST_ELEMENTS or not isinstance(value, list)):
                kind = Kind.TOO_LONG if fixed else Kind.LONG
                yield Odd(kind, min(tier + fixed, UNLIKELY), sized(length))


def _texts(shape: shapes.Text, value: str) -> Odds:
    if shape.alphabet:
        neighbours = chr(ord(max(shape.alphabet)) + 1), chr(max(0, ord(min(shape.alphabet)) - 1))
        for tier, character in enumerate((neighbours[0], neighbours[1], "\0", "\xe9")):
            yield Odd(Kind.ILLEGAL, min(tier, LIKELY), character + value[1:])
        yield Odd(Kind.ILLEGAL, LIKELIEST, neighbours[0] * len(value))
        yield Odd(Kind.VARIANT, LIKELY, shape.alphabet[-1] * len(value))
        return
    for odd in (*_TEXTS, *inner_numbers(value)):
        if not any(character in odd.value for character in shape.forbidden):
            yield odd
    for character in shape.forbidden:
        yield Odd(Kind.SEPARATOR, LIKELY if character.isspace() else UNLIKELY, f"a{character}b")
    if word := re.match(r"\S+ ", value):  # it may be a command, with an argument of its own
        yield Odd(Kind.SPECIAL, LIKELY, word[0].rstrip())
        for odd in (*_TEXTS, Odd(Kind.LONG, LIKELIEST, "A" * _LENGTHS[LIKELIEST][0])):
            if odd.tier == LIKELIEST:
                yield Odd(odd.kind, LIKELY, word[0] + odd.value)


def _blobs(value: bytes) -> Odds:
    yield Odd(Kind.NUL, LIKELIEST, bytes(len(value) or 1))
    yield Odd(Kind.HIGH, LIKELIEST, b"\xff" * (len(value) or 1))
    yield Odd(Kind.FORMAT, LIKELY, _TEXTS[0].value.encode())
    for index in range(min(len(value), 32)):
        for byte in (0, 0x7F, 0xFF):
            damaged = value[:index] + bytes([byte]) + value[index + 1 :]
            yield Odd(Kind.DAMAGED, LIKELY if index < 8 else UNLIKELY, damaged)
