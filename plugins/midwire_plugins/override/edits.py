"""What a rule does to a message's fields, checked against the grammar before any traffic."""

from typing import Any

from loguru import logger

from midwire import (
    ABSENT,
    FieldPath,
    Filter,
    Message,
    Selector,
    UsageError,
    create_field,
    format_path,
    implied_places,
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
        self._force = force
        self._values: dict[shapes.Shape, Any] = {}
        """The value as each shape reads it, or ABSENT where it cannot."""
        self._has_warned = False
        fitting = [shape for shape in selector.shapes if self._value_as(shape) is not ABSENT]
        if not fitting:
            try:
                self._checked(selector.shapes[0], force)
            except ValueError as error:
                raise UsageError(f"{selector.text} {error}") from None
        self._shape = fitting[0]
        self._may_be_implied = any(shape.implied for shape in selector.shapes)
        self._has_one_shape = len(set(selector.shapes)) == 1 and len(self._shape.options()) == 1
        options = [option for shape in selector.shapes for option in shape.options()]
        self._agreed = _common_scalar([self._value_as(option) for option in options])

    def apply(self, message: Message) -> bool:
        paths = self.selector.paths(message)
        for path in paths:
            value = self._value_for(message, path)
            if value is not ABSENT:
                message.set(path, value)
            elif not self._has_warned:
                self._has_warned = True
                wanted = message.type.shape.at(message.view, path).describe()
                logger.warning("{} is not set where it should be {}", self.selector.text, wanted)
        if self._may_be_implied and not message.error:
            for path, shape in implied_places(self.selector, message):
                if (value := self._value_as(shape)) is not ABSENT:
                    create_field(message.fields, path, value)
                    paths.append(path)
        if paths:
            message.assigned += tuple(paths)
        return bool(paths)

    def _value_for(self, message: Message, path: FieldPath) -> Any:
        """The value as this very place reads it: a name can have another type in each case."""
        present = value_at(message.view, path)
        if type(present) is type(self._agreed):
            return self._agreed
        if self._has_one_shape:
            possible = [self._shape]
        else:
            possible = self._narrowed(message.type.shape.candidates(message.view, path), present)
        for shape in possible:
            if type(shape) is shapes.Shape and not self._typed:
                return _read_like(present, self._given, self._value_as(shape))
            if (value := self._value_as(shape)) is not ABSENT:
                return value
        return ABSENT

    def _narrowed(self, places: list[shapes.Shape], present: Any) -> list[shapes.Shape]:
        """Of a place that takes several types, first try the one that it holds now."""
        held = [option for place in places for option in place.options() if option.fits(present)]
        return [option for option in held if self._can_read(option)] + places

    def _can_read(self, shape: shapes.Shape) -> bool:
        """Without force, which would let any shape take any text."""
        value = self._value_as(shape)
        return value is not ABSENT and shape.fits(value)

    def _value_as(self, shape: shapes.Shape) -> Any:
        if shape not in self._values:
            try:
                self._values[shape] = self._checked(shape, self._force)
            except ValueError:
                self._values[shape] = ABSENT
        return self._values[shape]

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
                if isinstance(shape, shapes.Number | shapes.Boolean):
                    raise ValueError(f"should be {shape.describe()}") from None
                raise ValueError(f"should be {shape.describe()}: {error}") from None
        elif isinstance(shape, shapes.Boolean) and value in (0, 1):
            value = bool(value)
        if not force:
            for path, reason in shape.problems(value):
                inside = f"{format_path(path)} " if path else ""
                raise ValueError(f"{inside}{reason} {_HOW_TO_FORCE}")
        return value


def _common_scalar(values: list[Any]) -> Any:
    """The one number, flag or text that all of `values` are, or else ABSENT."""
    first = values[0]
    is_common = all(type(each) is type(first) and each == first for each in values)
    return first if is_common and type(first) in (int, bool, str) else ABSENT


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
        paths = self.selector.paths(message)
        if paths and all(map(self._is_part, paths)):
            message.set_all((path, ABSENT) for path in paths)
        elif paths:
            message.drop()

    def _is_part(self, path: FieldPath) -> bool:
        """A test on a record, as in `pline[text=spam]`, picks the whole message."""
        if not path:
            return False
        steps = self.selector.steps
        return not isinstance(steps[-1], Filter) or isinstance(path[-1], int)


def _is_required(shape: shapes.Shape) -> bool:
    return not shape.optional and type(shape) is not shapes.Shape
