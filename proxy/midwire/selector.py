"""Selectors: which messages, and which places in them."""

from collections.abc import Iterable, Sequence
from typing import Any

from . import shapes
from .errors import UsageError, nearest, suggest
from .grammar import Protocol, Side
from .message import Message
from .paths import FieldPath
from .selector_syntax import Filter, Index, Key, Step, parse
from .shapes import Shape

# Where unknown names are legal, one this close to a known name is still taken for a slip.
_SLIP = 0.82


class Selector:
    """A parsed selector, checked against `protocol`. Raises UsageError."""

    def __init__(self, text: str, protocol: Protocol) -> None:
        self.text = text.strip()
        self.sender: Side | None
        self.sender, steps, rest = parse(self.text)
        if rest:
            selector = self.text.removesuffix(rest)
            raise UsageError(
                f"{selector!r} cannot take a value here; to test one, use [FIELD=VALUE]"
            )
        self._readings = _readings(steps, protocol)
        self._any = self._readings.get("*")
        self.names = None if self._any is not None else tuple(self._readings)
        """The message names that can match; None for all."""
        self.steps = max(self._readings.values(), key=len)
        """The path after the name."""
        self.shapes = [
            shape for name, path in self._readings.items() for shape in _check(name, path, protocol)
        ]
        """What the grammar allows at the end of the path."""

    @staticmethod
    def split(assignment: str) -> tuple[str, str]:
        """Cut `SELECTOR=VALUE` at the right equals sign."""
        assignment = assignment.lstrip()
        rest = parse(assignment)[2]
        if not rest:
            raise UsageError("the value is missing; write SELECTOR=VALUE")
        selector = assignment.removesuffix(rest)
        return selector.strip(), rest[1:].lstrip() if selector.endswith(" ") else rest[1:]

    @property
    def ends_in_key(self) -> bool:
        return bool(self.steps) and isinstance(self.steps[-1], Key)

    def steps_for(self, name: str) -> Sequence[Step]:
        return self._readings.get(name, self._any) or ()

    def may_match(self, message: Message) -> bool:
        """Whether the name and the sender fit, whatever the fields."""
        named = self.names is None or message.name in self.names
        return named and self.sender in (None, message.sender)

    def matches(self, message: Message) -> bool:
        return bool(self.paths(message))

    def paths(self, message: Message) -> list[FieldPath]:
        """The places that this picks in `message`. A bare name picks `()`, and decodes nothing."""
        steps = self._readings.get(message.name, self._any)
        if steps is None or (self.sender and self.sender != message.sender):
            return []
        if not steps:
            return [()]
        return [path for path, _ in follow(message.view, steps)]

    def __repr__(self) -> str:
        return f"Selector({self.text!r})"


def follow(fields: Any, steps: Sequence[Step]) -> list[tuple[FieldPath, Any]]:
    """Each place that `steps` reach, with what stands there."""
    places: list[tuple[FieldPath, Any]] = [((), fields)]
    for step in steps:
        reached: list[tuple[FieldPath, Any]] = []
        for path, value in places:
            if type(step) is Key:
                if type(value) is dict and step.name in value:
                    reached.append(((*path, step.name), value[step.name]))
            elif type(value) is list:
                reached += [((*path, index), value[index]) for index in _pick(value, step)]
            elif type(step) is Filter and step.accepts(value):
                reached.append((path, value))
        places = reached
    return places


def _pick(items: list[Any], step: Step) -> Iterable[int]:
    if isinstance(step, Filter):
        return [index for index, item in enumerate(items) if step.accepts(item)]
    assert isinstance(step, Index)
    if step.position is None:
        return range(len(items))
    return [step.position % len(items)] if -len(items) <= step.position < len(items) else []


def _readings(steps: list[Step], protocol: Protocol) -> dict[str, list[Step]]:
    """Each way to tell the name from the path: `social.dm.data` is a name with a dot in it."""
    first = steps[0]
    assert isinstance(first, Key)
    name, readings = first.name, {first.name: steps[1:]}
    if name == "*" or first.quoted:
        return readings
    for count, step in enumerate(steps[1:], 2):
        if not isinstance(step, Key) or step.quoted:
            break
        name = f"{name}.{step.name}"
        readings[name] = steps[count:]
    known = [type.name for type in protocol.types]
    for name in reversed(readings):
        if name in known:
            return {name: readings[name]}
    if not protocol.open:
        raise UsageError(
            f"{protocol.name} has no message {first.name!r}; {suggest(first.name, known)}"
        )
    for name in readings:
        _refuse_slip(name, known, f"{protocol.name} has no known message")
    return readings


def _refuse_slip(word: str, known: Iterable[str], complaint: str) -> None:
    if meant := nearest(word, known, _SLIP):
        raise UsageError(
            f'{complaint} {word!r}; did you mean {meant!r}? To insist, write "{word}" in quotes'
        )


def _check(name: str, steps: Sequence[Step], protocol: Protocol) -> list[Shape]:
    found = [type.shape for type in protocol.types if name in ("*", type.name)]
    if not found or (name == "*" and protocol.open):
        found = [shapes.ANYTHING]
    place = "any message" if name == "*" else name
    for step in steps:
        found = _descend(_options(found), step, place)
        place = f"{place}.{step.name}" if isinstance(step, Key) else place
    return found


def _options(found: Iterable[Shape]) -> list[Shape]:
    return [option for shape in found for option in shape.options()]


def _descend(found: list[Shape], step: Step, place: str) -> list[Shape]:
    if isinstance(step, Key):
        return _field(found, step, place)
    items = _options(item for shape in found if (item := shape.child(0)) is not None)
    if isinstance(step, Index):
        if not items:
            raise UsageError(f"{place} is not a list")
        return items
    candidates = [shape for shape in found if isinstance(shape, shapes.Record)] + items
    tested = candidates
    for key in step.keys:
        tested = _options(_field(tested, key, place))
    if step.operator != "=":
        return candidates
    if all(isinstance(shape, shapes.Choice) for shape in tested):
        choices = [str(choice) for shape in tested for choice in getattr(shape, "choices", ())]
        if step.text not in choices and step.literal is step.text:
            _refuse_slip(step.text, choices, f"{step.keys[-1].name} has no known value")
    return [shape for shape in candidates if _may_pass(shape, step)] or [shapes.ANYTHING]


def _may_pass(shape: Shape, step: Filter) -> bool:
    tag = shape.child(step.keys[0].name)
    if isinstance(tag, shapes.Choice):
        return step.text in map(str, tag.choices)
    return tag is not None


def _field(found: list[Shape], key: Key, place: str) -> list[Shape]:
    records = [shape for shape in found if isinstance(shape, shapes.Record)]
    if declared := [record.fields[key.name] for record in records if key.name in record.fields]:
        return declared
    known = [name for record in records for name in record.fields]
    if any(shape.child(key.name) for shape in found):
        if not key.quoted:
            _refuse_slip(key.name, known, f"{place} has no known field")
        return [shapes.ANYTHING]
    if not known and any(isinstance(shape, shapes.ListOf) for shape in found):
        raise UsageError(f"{place} is a list; write {place}[*].{key.name} or {place}[0].{key.name}")
    raise UsageError(f"{place} has no field {key.name!r}; {suggest(key.name, known)}")
