"""Values as text, there and back.

A browser rounds large integers, turns 1.0 into 1 and drops line ends from an input, so it is given
only text, and it sends back only the text that was changed.
"""

import json
import re
from typing import Any

from midwire import shapes
from midwire.render import from_jsonable, jsonable

_READS_AS_TEXT = re.compile(rb'(?!"|hex:)[ -~]+')


def spell(value: Any) -> str:
    """Text stands bare, unless it needs the quotes and escapes of JSON."""
    if isinstance(value, str):
        return value if value.isprintable() and not value.startswith('"') else json.dumps(value)
    if isinstance(value, bytes):
        return value.decode() if _READS_AS_TEXT.fullmatch(value) else f"hex:{value.hex()}"
    if isinstance(value, float):
        return json.dumps(value)
    return json.dumps(jsonable(value), indent=2)


def read(text: str, shape: shapes.Shape, present: Any) -> Any:
    """The value meant by `text`, in place of `present`. Raises ValueError."""
    if isinstance(present, dict | list) or text.startswith('"'):
        return from_jsonable(json.loads(text), like=present)
    if isinstance(present, bytes) or text.startswith("hex:"):
        shape = shapes.Bytes() if shape.admits(b"") and not isinstance(present, str) else shape
    if type(shape) is shapes.Shape and isinstance(present, str):
        return text
    value = shape.read(text)
    return float(value) if type(present) is float and type(value) is int else value
