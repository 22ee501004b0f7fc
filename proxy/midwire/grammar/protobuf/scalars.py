"""The types of a single value: how each is read and written, and what range it has."""

import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...fields import shapes
from ..interpreter.adapters import Enumeration
from ..varint import MASK_64
from .wire import FIXED32, FIXED64, LENGTH, VARINT


@dataclass(eq=False, slots=True)
class ScalarType:
    """What is stored is an unsigned number for a varint, and bytes for the other wire types."""

    wire_type: int
    shape: shapes.Shape
    zero: Any
    load: Callable[[Any], Any]
    store: Callable[[Any], Any]
    """Takes any value that `shape` admits. One that is out of range wraps round, or raises."""
    letter: str = ""
    """Its format for `struct`, if it has a fixed size."""
    one_byte_values: tuple[Any, ...] = field(init=False, default=())
    """What each varint below 128 loads as."""

    def __post_init__(self) -> None:
        self.shape.always_fits = not isinstance(self.shape, Enumeration)
        if self.wire_type == VARINT:
            self.one_byte_values = tuple(map(self.load, range(0x80)))


def _range(bits: int, *, signed: bool) -> shapes.Integer:
    if signed:
        return shapes.Integer(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    return shapes.Integer(0, 2**bits - 1)


def _twos_complement(value: int) -> int:
    return value & MASK_64


def _varint(bits: int, *, signed: bool) -> ScalarType:
    mask, sign = 2**bits - 1, 2 ** (bits - 1) if signed else 0

    def load(stored: int) -> int:
        return int(((stored & mask) ^ sign) - sign)

    return ScalarType(VARINT, _range(bits, signed=signed), 0, load, _twos_complement)


def _zigzag(bits: int) -> ScalarType:
    mask = 2**bits - 1

    def load(stored: int) -> int:
        return int((stored & mask) >> 1 ^ -(stored & 1))

    def store(value: int) -> int:
        return (2 * value if value >= 0 else -2 * value - 1) & MASK_64

    return ScalarType(VARINT, _range(bits, signed=True), 0, load, store)


def _fixed(letter: str) -> ScalarType:
    form = struct.Struct(f"<{letter}")
    wire_type, bits = FIXED32 if form.size == 4 else FIXED64, 8 * form.size

    def load(stored: bytes) -> Any:
        return form.unpack(stored)[0]

    def store_integer(value: int) -> bytes:
        return (value % (1 << bits)).to_bytes(form.size, "little")

    if letter in "fd":
        return ScalarType(wire_type, shapes.Number(), 0.0, load, form.pack, letter)
    shape = _range(bits, signed=letter.islower())
    return ScalarType(wire_type, shape, 0, load, store_integer, letter)


def _load_any_text(stored: bytes) -> str:
    return stored.decode(errors="surrogateescape")


def _store_text(value: str) -> bytes:
    try:
        return value.encode(errors="surrogateescape")
    except UnicodeError:
        return value.encode(errors="surrogatepass")


SCALARS = {
    "int32": _varint(32, signed=True),
    "int64": _varint(64, signed=True),
    "uint32": _varint(32, signed=False),
    "uint64": _varint(64, signed=False),
    "sint32": _zigzag(32),
    "sint64": _zigzag(64),
    "fixed32": _fixed("I"),
    "fixed64": _fixed("Q"),
    "sfixed32": _fixed("i"),
    "sfixed64": _fixed("q"),
    "float": _fixed("f"),
    "double": _fixed("d"),
    "bool": ScalarType(VARINT, shapes.Boolean(), False, bool, int),
    "string": ScalarType(LENGTH, shapes.Text(), "", bytes.decode, _store_text),
    "bytes": ScalarType(LENGTH, shapes.Bytes(), b"", bytes, bytes),
}
UNCHECKED_STRING = ScalarType(LENGTH, shapes.Text(), "", _load_any_text, _store_text)
"""A string of proto2, which need not be UTF-8."""


def is_plain_scalar(shape: shapes.Shape) -> bool:
    """Not an enum, whose values have several names, and no field whose type is only guessed."""
    return isinstance(shape, shapes.Integer | shapes.Boolean | shapes.Text)


def enum_type(codes: Mapping[str, int]) -> ScalarType:
    """A number that has no name stays a number. Of several names for one, the first is shown."""
    names = {code: name for name, code in reversed(list(codes.items()))}
    as_int32 = SCALARS["int32"].load

    def load(stored: int) -> str | int:
        code = as_int32(stored)
        return names.get(code, code)

    def store(value: Any) -> int:
        return _twos_complement(codes[value] if isinstance(value, str) else value)

    shape = Enumeration(list(codes), dict(codes), show=str)
    return ScalarType(VARINT, shape, load(0), load, store)
