"""Values as text, there and back.

A browser rounds large integers, turns 1.0 into 1 and drops line ends from an input, so it is given
only text, and it sends back only the text that was changed.
"""

import json
import re
from typing import Any

from midwire import shapes
from midwire.render import jsonable


def spell(value: Any) -> str:
    """Text stands bare, unless it needs the quotes and escapes of JSON."""
    if isinstance(value, str):
        return value if value.isprintable() and not value.startswith('"') else json.dumps(value)
    if isinstance(value, bytes):
        return f"hex:{value.hex()}"
    if isinstance(value, float):
        return json.dumps(value)
    return json.dumps(jsonable(value), indent=2)


def read(text: str, shape: shapes.Shape, present: Any) -> Any:
    """The value meant by `text`, in place of `present`. Raises ValueError."""
    if isinstance(present, dict | list) or text.startswith('"'):
        return json.loads(text, object_hook=_unspell)
    if isinstance(present, bytes) or text.startswith("hex:"):
        shape = shapes.Bytes() if shape.admits(b"") and not isinstance(present, str) else shape
    if type(shape) is shapes.Shape and isinstance(present, str):
        return text
    value = shape.read(text)
    return float(value) if type(present) is float and type(value) is int else value


def _unspell(record: dict[str, Any]) -> Any:
    match record:
        case {"$bin": str(digits)} if len(record) == 1 and re.fullmatch(
            "([0-9a-fA-F]{2})*", digits
        ):
            return bytes.fromhex(digits)
        case {"$float": "NaN" | "Infinity" | "-Infinity" as name} if len(record) == 1:
            return float(name)
    return record
