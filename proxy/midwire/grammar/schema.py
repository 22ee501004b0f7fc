"""Fields for the schema of a `Json` or a `MsgPack`, where Construct has none that fits.

They say what a value may be, and the format says how it is written:

    Json("name" / Text(), "hp" / Integer(0, 100) * "hit points", "bag" / ListOf(Text()))
"""

from typing import Any

import construct

from ..errors import DecodeError, EncodeError
from ..fields import shapes
from .format import Format

__all__ = ["Anything", "Binary", "Choice", "Integer", "ListOf", "Null", "Number", "Text"]

_MISPLACED = "a field of midwire.grammar.schema has no bytes of its own; put it in Json or MsgPack"


class SchemaValue(Format):
    """A value of `shape`. Given `contents`, it is bytes that this construct reads."""

    def __init__(self, shape: shapes.Shape, contents: Any = None) -> None:
        super().__init__()
        self.shape, self.contents = shape, contents

    def decode(self, data: bytes) -> Any:
        raise DecodeError(_MISPLACED)

    def encode(self, fields: Any, original: bytes | None = None, force: bool = False) -> bytes:
        raise EncodeError(_MISPLACED)


def Integer(minimum: int | None = None, maximum: int | None = None) -> SchemaValue:
    return SchemaValue(shapes.Integer(minimum, maximum))


def Number(minimum: float | None = None, maximum: float | None = None) -> SchemaValue:
    """A whole or a fractional number."""
    return SchemaValue(shapes.Number(minimum, maximum))


def Text(shortest: int = 0, longest: int | None = None) -> SchemaValue:
    return SchemaValue(shapes.Text(shortest=shortest, longest=longest))


def Choice(*values: Any) -> SchemaValue:
    """One of these values."""
    return SchemaValue(shapes.Choice(values))


def Binary(contents: Any = None) -> SchemaValue:
    """Bytes, which `contents` decodes if it is given. JSON holds those as a base64 string."""
    return SchemaValue(shapes.Bytes(), contents)


def ListOf(item: Any) -> Any:
    """A list of any length: another name for `GreedyRange`."""
    return construct.GreedyRange(item)


Anything = SchemaValue(shapes.Shape())
Null = Choice(None)
