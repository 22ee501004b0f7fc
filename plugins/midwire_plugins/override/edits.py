"""What a rule does to a message's fields, checked against the grammar before any traffic."""

from collections.abc import Iterator
from typing import Any

from midwire import (
    ABSENT,
    FieldPath,
    Message,
    Selector,
    UsageError,
    format_path,
    shapes,
    value_at,
)

_HOW_TO_FORCE = "(to send it anyway, use --force or force = true)"


class Assignment:
    """Puts `value` wherever `selector` points. Text is read as the field's type."""

    def __init__(self, selector: Selector, value: Any, *, typed: bool, force: bool) -> None:
        """`typed` says that the value comes from a file with types, where text means text."""
        self.selector = selector
        self._given = value
        self._typed = typed
        if not selector.steps:
            raise UsageError(
                f"{selector.text} is a whole message; name a field, as {_hint(selector)}"
            )
        self._by_shape: dict[shapes.Shape, Any] = {}
        complaints = []
        for shape in selector.shapes:
            try:
                self._by_shape[shape] = self._checked(shape, force)
            except ValueError as error:
                complaints.append(str(error))
        if not self._by_shape:
            raise UsageError(f"{selector.text} {complaints[0]}")
        shape, self._value = next(iter(self._by_shape.items()))
        self._untyped = type(shape) is shapes.Shape and not typed
        self._varies = len(set(map(repr, self._by_shape.values()))) > 1 or bool(complaints)

    def apply(self, message: Message) -> bool:
        paths = self.selector.paths(message)
        for path in paths:
            message.set(path, self._value_for(message, path))
        return bool(paths)

    def _checked(self, shape: shapes.Shape, force: bool) -> Any:
        value = self._given
        if shape.derived and not force:
            raise ValueError(f"follows from the other fields {_HOW_TO_FORCE}")
        if isinstance(value, str) and not (self._typed and shape.fits(value)):
            try:
                value = shape.read(value)
            except ValueError as error:
                if force:
                    return value
                explained = not isinstance(shape, shapes.Number | shapes.Boolean)
                raise ValueError(
                    f"should be {shape.describe()}" + f": {error}" * explained
                ) from None
        elif isinstance(shape, shapes.Boolean) and value in (0, 1):
            value = bool(value)
        for path, reason in () if force else shape.problems(value):
            inside = f"{format_path(path)} " if path else ""
            raise ValueError(f"{inside}{reason} {_HOW_TO_FORCE}")
        return value

    def _value_for(self, message: Message, path: FieldPath) -> Any:
        if self._untyped:
            return _read_like(value_at(message.view, path), self._given, self._value)
        if not self._varies:
            return self._value
        parent = message.type.shape.at(message.view, path[:-1])
        return self._by_shape.get(parent.child(path[-1]) or parent, value_at(message.view, path))


def _read_like(present: Any, text: str, literal: Any) -> Any:
    """Where the grammar gives no type, the value that is there now does."""
    if isinstance(present, bytes):
        return shapes.Bytes().read(text)
    if isinstance(present, str) and not isinstance(literal, str | dict | list):
        return text
    return float(literal) if isinstance(present, float) and type(literal) is int else literal


def _hint(selector: Selector) -> str:
    fields = (name for shape in selector.shapes for name in getattr(shape, "fields", ()))
    return f"{selector.text}.{next(fields, 'FIELD')}=VALUE"


class Removal:
    """Drops a message, or only what the selector's path picks out of it."""

    def __init__(self, selector: Selector, *, force: bool) -> None:
        self.selector = selector
        if selector.ends_in_key and not force and all(map(_is_required, selector.shapes)):
            raise UsageError(
                f"{selector.text} is a field that the message needs; to drop the message, leave "
                "the field off or test it as [FIELD=VALUE]; to remove the field, use --force"
            )

    def apply(self, message: Message) -> None:
        for path in self._places(message):
            if path:
                message.set(path, ABSENT)
            else:
                message.drop()

    def _places(self, message: Message) -> Iterator[FieldPath]:
        """Last first, so that removing one leaves the indices of the others true."""
        for path in reversed(self.selector.paths(message)):
            picks_part = self.selector.ends_in_key or (path and isinstance(path[-1], int))
            yield path if picks_part else ()


def _is_required(shape: shapes.Shape) -> bool:
    return not shape.optional and type(shape) is not shapes.Shape


class Replacement:
    """Replaces one run of bytes with another, wherever it occurs in the message."""

    def __init__(self, pairs: Any) -> None:
        if not isinstance(pairs, dict) or not all(isinstance(new, str) for new in pairs.values()):
            raise UsageError('replace takes a table of text, as replace = { "old" = "hex:00ff" }')
        try:
            read = shapes.Bytes().read
            self._pairs = [(read(old), read(new)) for old, new in pairs.items()]
        except ValueError as error:
            raise UsageError(f"replace: {error}") from None
        if not all(old for old, _ in self._pairs):
            raise UsageError("replace cannot look for nothing")

    def apply(self, message: Message) -> bool:
        data = before = message.data
        for old, new in self._pairs:
            data = data.replace(old, new)
        message.data = data
        return data != before
