"""Values as text, there and back.

A browser rounds large integers, turns 1.0 into 1 and drops line ends from an input, so it is given
only text, and it sends back only the text that was changed.

Where the grammar gives no type, a value keeps the one that it came with. Only JSON's own spelling
changes that, so a slip such as `1O` is refused and does not turn a number into text.
"""

import contextlib
import json
import re
from typing import Any

from midwire import ABSENT, HIDDEN, shapes
from midwire.render import from_jsonable, jsonable, printable, shortened

_READS_AS_TEXT = re.compile(rb'(?!"|hex:)[ -~]+')
_LONGEST_VALUE = 2000


def spell(value: Any) -> str:
    """Text stands bare, unless it needs the quotes and escapes of JSON."""
    if isinstance(value, str):
        return value if value.isprintable() and not value.startswith('"') else json.dumps(value)
    if isinstance(value, bytes):
        return value.decode() if _READS_AS_TEXT.fullmatch(value) else f"hex:{value.hex()}"
    if isinstance(value, float):
        return json.dumps(value)
    return json.dumps(jsonable(value), indent=2)


def show(shape: shapes.Shape, value: Any) -> str:
    """For reading only: as the log has it, and cut if it is long."""
    if value is ABSENT or value == HIDDEN:
        return HIDDEN if value == HIDDEN else repr(value)
    try:
        is_plain = value is None or isinstance(value, bool)
        text = spell(value) if is_plain else shape.show(value)
    except Exception:  # a forced or fuzzed value need not be of the field's type
        text = repr(value)
    return printable(shortened(text, _LONGEST_VALUE))


def editable(shape: shapes.Shape, value: Any) -> str:
    """Text in the grammar's own spelling if it reads that back, as it may percentages by name."""
    if isinstance(value, str) and shape.show is not repr:
        with contextlib.suppress(ValueError):
            shown = show(shape, value)
            if show(shape, shape.read(shown)) == shown:
                return shown
    return spell(value)


def read(text: str, shape: shapes.Shape, present: Any) -> Any:
    """The value meant by `text`, in place of `present`. Raises ValueError."""
    if isinstance(present, dict | list) or text.startswith('"'):
        return from_jsonable(json.loads(text), like=present)
    is_bytes = isinstance(present, bytes) or text.startswith("hex:")
    if is_bytes and shape.admits(b"") and not isinstance(present, str):
        return shapes.Bytes().read(text)
    value = _read_untyped(text, present) if type(shape) is shapes.Shape else shape.read(text)
    return float(value) if type(present) is float and type(value) is int else value


def _read_untyped(text: str, present: Any) -> Any:
    if isinstance(present, str):
        return text
    with contextlib.suppress(ValueError):
        return from_jsonable(json.loads(text))
    with contextlib.suppress(ValueError):
        return shapes.Number().read(text)
    names = {int: "a number", float: "a number", bool: "true or false"}
    raise ValueError(f"should be {names.get(type(present), 'JSON')}; put text in double quotes")
