"""The first bytes of a CBOR item, which give its major type and one number.

https://www.rfc-editor.org/rfc/rfc8949#section-3
"""

from typing import NamedTuple

from ...errors import DecodeError
from ..format import Truncated

UNSIGNED, NEGATIVE, BYTES, TEXT, ARRAY, MAP, TAG, SIMPLE = range(8)
BREAK = b"\xff"
MAX_DEPTH = 100
MAX_CONTAINERS = 2_000_000
"""Maps and arrays, each of which may take one byte on the wire and sixty in memory."""
MAP_STARTS = bytes([*range(0xA0, 0xBC), 0xBF, *range(0xC0, 0xDC)])
"""A tag may stand before it."""

_WIDTHS = {24: 1, 25: 2, 26: 4, 27: 8}
_INDEFINITE = 31


class CborHead(NamedTuple):
    major: int
    number: int | None
    """A value, a size or a tag. None for an indefinite size, and for the break that ends one."""
    width: int
    """Of the number, after the first byte."""
    end: int

    @property
    def is_break(self) -> bool:
        return self.major == SIMPLE and self.number is None


def read_head(data: bytes, start: int) -> CborHead:
    """Raises DecodeError."""
    if start >= len(data):
        raise Truncated("the message ends before this value", offset=start)
    major, detail = data[start] >> 5, data[start] & 31
    if detail < 24:
        return CborHead(major, detail, 0, start + 1)
    if detail == _INDEFINITE and major not in (UNSIGNED, NEGATIVE, TAG):
        return CborHead(major, None, 0, start + 1)
    if detail not in _WIDTHS:
        raise DecodeError(f"{data[start]:#x} starts no CBOR value", offset=start)
    end = start + 1 + _WIDTHS[detail]
    if end > len(data):
        raise Truncated("the message ends inside this value", offset=start)
    return CborHead(major, int.from_bytes(data[start + 1 : end]), _WIDTHS[detail], end)


def write_head(major: int, number: int, least_width: int = 0) -> bytes:
    if number < 24 and not least_width:
        return bytes([major << 5 | number])
    fitting = (
        each for each in _WIDTHS.items() if each[1] >= least_width and number < 256 ** each[1]
    )
    detail, width = next(fitting)
    return bytes([major << 5 | detail]) + number.to_bytes(width)


def _scalar_size(first: int) -> int:
    """That of a whole item with nothing inside it, if its first byte tells, and else 0."""
    major, detail = first >> 5, first & 31
    if major in (BYTES, TEXT):
        return 1 + detail if detail < 24 else 0
    if major in (ARRAY, MAP, TAG) or detail > max(_WIDTHS):
        return 0
    return 1 + _WIDTHS.get(detail, 0)


_SCALAR_SIZES = [_scalar_size(first) for first in range(256)]


class CborEnd:
    """Counts items until the outermost is whole. The decoder checks the rest."""

    def __init__(self) -> None:
        self.containers = 0
        self._lacking: list[int] = [1]
        """The items yet to come at each level; below zero where a break ends it."""
        self._passed = 0
        self._to_skip = 0
        self._undecided = b""

    def feed(self, chunk: bytes) -> int | None:
        data, place, lacking = self._undecided + chunk, self._to_skip, self._lacking
        while lacking and place < len(data):
            size = _SCALAR_SIZES[data[place]]
            if size:
                place += size
                lacking[-1] -= 1
            else:
                try:
                    place = self._pass_head(read_head(data, place))
                except Truncated:
                    break
                except DecodeError:
                    return self._passed + place + 1
                if len(lacking) > MAX_DEPTH + 2:
                    return self._passed + place
            while lacking and lacking[-1] == 0:
                lacking.pop()
        if not lacking and place <= len(data):
            return self._passed + place
        used = min(place, len(data))
        self._passed += used
        self._undecided, self._to_skip = data[used:], place - used
        return None

    def _pass_head(self, head: CborHead) -> int:
        """Count an item, and give the place of the next. Raises DecodeError."""
        major, number, _, end = head
        if major == TAG:
            return end
        if number is None and major == SIMPLE:
            if self._lacking.pop() >= 0:
                raise DecodeError("a break stands where a value should")
            return end
        self._lacking[-1] -= 1
        self.containers += major in (ARRAY, MAP)
        if number is None:
            self._lacking.append(-1)
        elif major in (ARRAY, MAP):
            self._lacking.append(2 * number if major == MAP else number)
        else:
            return end + number
        return end
