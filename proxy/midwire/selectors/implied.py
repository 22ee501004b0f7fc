"""Places that a message leaves out, though its peer reads them as if they held their defaults."""

from collections.abc import Iterator
from typing import Any

from ..fields.paths import FieldPath, Fields
from ..fields.shapes import Shape
from .matching import Selectable, Selector, follow
from .syntax import Key


def implied_places(selector: Selector, message: Selectable) -> Iterator[tuple[FieldPath, Shape]]:
    """Each place that `selector` would pick if all `implied` fields were there, with its shape."""
    if not selector.may_match(message):
        return
    if selector.matches_redacted:
        message = message.redacted()
    steps, fields = selector.steps_for(message.name), message.view
    keys: FieldPath = ()
    for step in reversed(steps):
        if not isinstance(step, Key):
            return
        keys = (step.name, *keys)
        for path, record in follow(fields, steps[: -len(keys)]):
            if isinstance(record, dict) and step.name not in record:
                shape = _implied_shape(message.type.shape.at(fields, path), keys)
                if shape:
                    yield path + keys, shape


def create_field(fields: Fields, path: FieldPath, value: Any) -> None:
    """Put `value` at `path`, in place, and make each record that is missing on the way."""
    inner: Any = fields
    for step in path[:-1]:
        inner = inner.setdefault(step, {}) if isinstance(inner, dict) else inner[step]
    inner[path[-1]] = value


def _implied_shape(shape: Shape, keys: FieldPath) -> Shape | None:
    for key in keys:
        inner = shape.child(key)
        if inner is None or not inner.implied:
            return None
        shape = inner
    return shape
