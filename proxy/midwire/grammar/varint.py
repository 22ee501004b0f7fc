"""Unsigned integers in seven bits a byte, the lowest first, as protobuf writes them."""

from ..errors import DecodeError

MASK_64 = 2**64 - 1
LONGEST_VARINT = 10


def read_varint(data: bytes, start: int, end: int) -> tuple[int, int]:
    """Its value, and where it ends. Raises DecodeError."""
    if start < end and data[start] < 0x80:
        return data[start], start + 1
    value = shift = 0
    place = start
    while place < end:
        byte = data[place]
        place += 1
        if byte < 0x80:
            return (value | byte << shift) & MASK_64, place
        value |= (byte & 0x7F) << shift
        shift += 7
        if place - start == LONGEST_VARINT:
            raise DecodeError(f"a varint is longer than {LONGEST_VARINT} bytes", offset=start)
    raise DecodeError("the message ends before this value does", offset=start)


def write_varint(value: int, old: bytes = b"") -> bytes:
    """The shortest spelling; or, in place of an `old` one that was padded, one as wide."""
    width = len(old) if len(old) > 1 and old[-1] == 0 else 1
    spelled = bytearray()
    while value >= 0x80 or len(spelled) < width - 1:
        spelled.append(value & 0x7F | 0x80)
        value >>= 7
    spelled.append(value)
    return bytes(spelled)
