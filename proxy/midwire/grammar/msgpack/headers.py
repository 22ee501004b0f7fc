"""The first bytes of a msgpack value, which give its kind and size.

https://github.com/msgpack/msgpack/blob/master/spec.md#formats
"""

from typing import NamedTuple

from ...errors import DecodeError

# The first byte of each form with a size field, and that field's width.
_SIZED = {
    "str": {0xD9: 1, 0xDA: 2, 0xDB: 4},
    "bin": {0xC4: 1, 0xC5: 2, 0xC6: 4},
    "ext": {0xC7: 1, 0xC8: 2, 0xC9: 4},
    "array": {0xDC: 2, 0xDD: 4},
    "map": {0xDE: 2, 0xDF: 4},
}
# The forms whose first byte holds the size.
_SHORT = {"map": range(0x80, 0x90), "array": range(0x90, 0xA0), "str": range(0xA0, 0xC0)}
_FIXED = {
    "nil": {0xC0: 0},
    "bool": {0xC2: 0, 0xC3: 0},
    "float": {0xCA: 4, 0xCB: 8},
    "uint": {0xCC: 1, 0xCD: 2, 0xCE: 4, 0xCF: 8},
    "int": {0xD0: 1, 0xD1: 2, 0xD2: 4, 0xD3: 8},
    "fixint": dict.fromkeys([*range(0x80), *range(0xE0, 0x100)], 0),
    "ext": {0xD4: 1, 0xD5: 2, 0xD6: 4, 0xD7: 8, 0xD8: 16},
}
_FORMS = {
    **{first: (kind, width, 0) for kind in _SIZED for first, width in _SIZED[kind].items()},
    **{first: (kind, 0, size) for kind in _SHORT for size, first in enumerate(_SHORT[kind])},
    **{first: (kind, 0, size) for kind in _FIXED for first, size in _FIXED[kind].items()},
}

MAP_HEADERS = bytes([*_SHORT["map"], *_SIZED["map"]])
ARRAY_HEADERS = bytes([*_SHORT["array"], *_SIZED["array"]])
RECORD_IDS = range(0x40, 0x80)
"""Small integers, which msgpackr takes over for its records."""


class ValueHeader(NamedTuple):
    kind: str
    size: int
    """The entries of a map, the items of an array, or else the bytes of the body."""
    width: int
    """Of the size field after the first byte; 0 if there is none."""
    body: int
    """Where the header ends."""


def read_header(data: bytes | memoryview, start: int) -> ValueHeader:
    """Raises DecodeError, also if the value claims more than `data` can hold."""
    if start >= len(data):
        raise DecodeError("the message ends before this value", offset=start)
    header = unchecked_header(data, start)
    kind, size, _, body = header
    if body + size > len(data):
        left = max(0, len(data) - body)
        raise DecodeError(
            f"this {kind} claims a size of {size:,}; {left:,} bytes follow", "", start
        )
    return header


def unchecked_header(data: bytes | bytearray | memoryview, start: int) -> ValueHeader:
    """`read_header`, of a value whose bytes may not all be there yet."""
    if (form := _FORMS.get(data[start])) is None:
        raise DecodeError("0xc1 starts no msgpack value", offset=start)
    kind, width, size = form
    if width:
        size = int.from_bytes(data[start + 1 : start + 1 + width])
    return ValueHeader(kind, size, width, start + 1 + width + (kind == "ext"))


def count_values(data: bytes, limit: int) -> int:
    """How many headers `data` holds, up to one more than `limit`. Nothing is built or checked."""
    place = count = 0
    while place < len(data) and count <= limit:
        kind, width, size = _FORMS.get(data[place], ("nil", 0, 0))
        if kind != "array" and kind != "map":
            place += (kind == "ext") + (
                int.from_bytes(data[place + 1 : place + 1 + width]) if width else size
            )
        place += 1 + width
        count += 1
    return count


def write_header(kind: str, size: int, width: int = 0) -> bytes:
    """The shortest header of a str, bin, array or map whose size field is `width` or wider."""
    if not width and size < len(_SHORT.get(kind, ())):
        return bytes([_SHORT[kind][size]])
    fitting = (form for form in _SIZED[kind].items() if form[1] >= width and size < 256 ** form[1])
    first, width = next(fitting)
    return bytes([first]) + size.to_bytes(width)
