"""A user's own grammar, with a list of records."""

import struct

from construct import (
    BitsInteger,
    BitStruct,
    Byte,
    Enum,
    Flag,
    Float32b,
    Int16ub,
    Int32ub,
    PascalString,
    PrefixedArray,
    Struct,
)

from midwire.grammar import LengthPrefix, define

Unit = Struct(
    "id" / Int32ub,
    "kind" / Enum(Byte, scout=1, tank=2),
    "x" / Float32b,
    "y" / Float32b,
    "state" / BitStruct("alive" / Flag, "team" / BitsInteger(7)),
)
World = Struct(
    "tick" / Int16ub,
    "text" / PascalString(Int32ub, "utf8"),
    "units" / PrefixedArray(Int32ub, Unit),
)

protocol = define({"world": World}, framing=LengthPrefix(Int32ub))


def encode(tick, text="", units=0):
    records = [struct.pack(">IBffB", n, n % 2 + 1, n / 4, n / 8, 0x81) for n in range(units)]
    head = tick.to_bytes(2) + len(text).to_bytes(4) + text.encode()
    return head + units.to_bytes(4) + b"".join(records)
