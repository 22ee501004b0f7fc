"""What a grammar knows about its fields: type, range, meaning and secrecy.

Selectors, overrides, `describe`, the mutators and the inspector read shapes, and never a grammar.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ..errors import suggest
from .paths import FieldPath

__all__ = [
    "ANYTHING",
    "Boolean",
    "Bytes",
    "Choice",
    "Either",
    "Integer",
    "ListOf",
    "Number",
    "Problems",
    "Record",
    "Shape",
    "Sized",
    "Text",
]

Problems = Iterator[tuple[FieldPath, str]]

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}


@dataclass(kw_only=True, eq=False, repr=False)
class Shape:
    """Any value at all. Subclasses narrow it."""

    kind: ClassVar[str] = "any"
    types: ClassVar[tuple[type, ...]] = ()

    doc: str = ""
    optional: bool = False
    implied: bool = False
    """When it is absent the peer reads a default, so a rule may set it all the same."""
    exclusive: bool = False
    """One of several fields, of which only one may be there."""
    secret: bool = False
    derived: bool = False
    """A length, count or checksum, which building computes afresh."""
    always_fits: bool = False
    """Its bytes can hold no value that is out of its range, so a decoded one needs no check."""
    show: Callable[[Any], str] = repr
    """The value as a log line spells it."""

    def describe(self) -> str:
        return self.kind

    def example(self) -> Any:
        """The plainest value that fits."""
        return None

    def read(self, text: str) -> Any:
        """The value that a user means by `text`. Raises ValueError."""
        try:
            return json.loads(text)
        except ValueError:
            return text

    def admits(self, value: Any) -> bool:
        """Whether `value` is of this type, in range or not."""
        return not self.types or type(value) in self.types

    def allows(self, value: Any) -> bool:
        """Whether an admitted `value` is in range, whatever is inside it."""
        return True

    def fits(self, value: Any) -> bool:
        return (type(value) in self.types or self.admits(value)) and self.allows(value)

    @property
    def is_constrained(self) -> bool:
        """Whether this is a single value, of which some that decode may yet not fit."""
        return bool(self.types) and not self.children()

    def problems(self, value: Any, path: FieldPath = ()) -> Problems:
        """Each place in `value` that does not fit, with the reason, which quotes no value."""
        if not self.fits(value):
            yield path, f"should be {self.describe()}"

    def options(self) -> Sequence["Shape"]:
        return (self,)

    def resolve(self, value: Any) -> "Shape":
        """The option that `value` is an instance of."""
        return self

    def likeliest(self, value: Any) -> Sequence["Shape"]:
        """The options that `value` may be an instance of, where `resolve` settles for one."""
        return (self,)

    def child(self, step: Any) -> "Shape | None":
        """The shape at a key or index inside this one, or None if there can be no such place."""
        return None if self.types else ANYTHING

    def children(self) -> Sequence["Shape"]:
        return ()

    def holds_secret(self) -> bool:
        return self.secret or any(child.holds_secret() for child in self.children())

    def at(self, value: Any, path: FieldPath) -> "Shape":
        """The shape of what stands, or would stand, at `path` in `value`."""
        shape = self.resolve(value)
        for step in path:
            shape = shape.child(step) or ANYTHING
            try:
                value = value[step]
            except (LookupError, TypeError):
                value = None
            else:
                shape = shape.resolve(value)
        return shape

    def candidates(self, value: Any, path: FieldPath) -> list["Shape"]:
        """Each declared shape that the place at `path` in `value` may have.

        The cases of a switch can look alike down to the place itself, so all are followed, and
        the value that stands there rules out what it can.
        """
        found = [self]
        for step in path:
            options = [option for shape in found for option in shape.likeliest(value)]
            found = [child for option in options if (child := option.child(step))]
            value = value[step]
        fitting = [shape for shape in found if shape.fits(value)]
        return fitting or [shape for shape in found if shape.admits(value)] or found or [ANYTHING]


ANYTHING = Shape()


def _span(minimum: float | None, maximum: float | None) -> str:
    if maximum is None:
        return "" if minimum is None else f"{minimum} or more"
    if minimum is None:
        return f"{maximum} or less"
    return str(minimum) if minimum == maximum else f"{minimum} to {maximum}"


@dataclass(eq=False, repr=False)
class Number(Shape):
    """A whole or a fractional number."""

    kind = "number"
    types: ClassVar[tuple[type, ...]] = (int, float)

    minimum: float | None = None
    maximum: float | None = None

    def describe(self) -> str:
        return ", ".join(filter(None, (self.kind, _span(self.minimum, self.maximum))))

    def example(self) -> Any:
        if self.allows(0):
            return 0
        return self.maximum if self.minimum is None else self.minimum

    def read(self, text: str) -> Any:
        try:
            return int(text, 16 if "0x" in text.lower() else 10)
        except ValueError:
            return float(text)

    def allows(self, value: Any) -> bool:
        above = self.minimum is None or value >= self.minimum
        return above and (self.maximum is None or value <= self.maximum)


class Integer(Number):
    kind = "integer"
    types = (int,)


@dataclass(kw_only=True, eq=False, repr=False)
class Boolean(Shape):
    kind = "boolean"
    types = (bool,)

    show: Callable[[Any], str] = lambda value: repr(value).lower()

    def example(self) -> Any:
        return False

    def read(self, text: str) -> Any:
        if text.lower() not in _BOOLEANS:
            raise ValueError("not true or false")
        return _BOOLEANS[text.lower()]


@dataclass(kw_only=True, eq=False, repr=False)
class Sized(Shape):
    shortest: int = 0
    longest: int | None = None

    def allows(self, value: Any) -> bool:
        return len(value) >= self.shortest and (self.longest is None or len(value) <= self.longest)

    def describe(self) -> str:
        if not self.shortest and self.longest is None:
            return self.kind
        return f"{self.kind} of length {_span(self.shortest, self.longest)}"


@dataclass(kw_only=True, eq=False, repr=False)
class Text(Sized):
    kind = "text"
    types = (str,)

    alphabet: str = ""
    """The only characters allowed, if any are given."""
    forbidden: str = ""
    """Characters that would end the field or the message."""
    encoding: str = "utf-8"

    def describe(self) -> str:
        text = super().describe()
        if self.alphabet:
            return f"{text} from {self.alphabet!r}"
        if self.encoding != "utf-8":
            text += f", {self.encoding}"
        if self.forbidden:
            text += ", without " + " or ".join(map(repr, self.forbidden))
        return text

    @property
    def is_constrained(self) -> bool:
        return bool(self.alphabet or self.shortest or self.longest is not None)

    def example(self) -> Any:
        return (self.alphabet or "a")[0] * (self.shortest or int(self.longest != 0))

    def read(self, text: str) -> Any:
        return text

    def allows(self, value: Any) -> bool:
        if self.alphabet:
            return super().allows(value) and not value.strip(self.alphabet)
        for character in self.forbidden:
            if character in value:
                return False
        encodable = (
            value.isascii() or value.encode(self.encoding, "ignore").decode(self.encoding) == value
        )
        return encodable and super().allows(value)


class Bytes(Sized):
    kind = "bytes"
    types = (bytes,)

    def example(self) -> Any:
        return bytes(self.shortest)

    def read(self, text: str) -> Any:
        """`hex:00ff` is hex; anything else is the text itself."""
        return bytes.fromhex(text[4:]) if text.startswith("hex:") else text.encode()


@dataclass(eq=False, repr=False)
class Choice(Shape):
    """One of a few values."""

    kind = "choice"

    choices: Sequence[Any]

    def describe(self) -> str:
        return "one of " + ", ".join(map(str, self.choices))

    @property
    def is_constrained(self) -> bool:
        return True

    def example(self) -> Any:
        return self.choices[0]

    def read(self, text: str) -> Any:
        by_spelling = {str(choice).lower(): choice for choice in self.choices}
        return by_spelling[text.lower()] if text.lower() in by_spelling else super().read(text)

    def allows(self, value: Any) -> bool:
        return value in self.choices

    def problems(self, value: Any, path: FieldPath = ()) -> Problems:
        if not self.allows(value):
            yield path, f"is not a known value; {suggest(str(value), map(str, self.choices))}"

    def child(self, step: Any) -> Shape | None:
        return None


@dataclass(eq=False, repr=False)
class Record(Shape):
    """Named fields. An open record may hold others too."""

    kind = "record"
    types = (dict,)

    fields: Mapping[str, Shape] = field(default_factory=dict)
    open: bool = False

    def example(self) -> Any:
        return {name: shape.example() for name, shape in self.fields.items() if not shape.optional}

    def child(self, step: Any) -> Shape | None:
        return self.fields.get(step, ANYTHING if self.open else None)

    def children(self) -> Sequence[Shape]:
        return list(self.fields.values())

    def problems(self, value: Any, path: FieldPath = ()) -> Problems:
        if not self.admits(value):
            yield path, "should be a record"
            return
        for name, shape in self.fields.items():
            if name in value:
                yield from shape.problems(value[name], (*path, name))
            elif not (shape.optional or shape.derived):
                yield (*path, name), "is missing"
        if self.open:
            return
        for name in value:
            if name not in self.fields:
                yield (*path, name), f"is not a field; {suggest(str(name), self.fields)}"


@dataclass(eq=False, repr=False)
class ListOf(Sized):
    kind = "list"
    types = (list,)

    item: Shape = ANYTHING

    def example(self) -> Any:
        return [self.item.example() for _ in range(self.shortest or int(self.longest != 0))]

    def child(self, step: Any) -> Shape | None:
        return self.item if isinstance(step, int) else None

    def children(self) -> Sequence[Shape]:
        return (self.item,)

    def problems(self, value: Any, path: FieldPath = ()) -> Problems:
        yield from super().problems(value, path)
        if self.admits(value):
            for index, item in enumerate(value):
                yield from self.item.problems(item, (*path, index))


@dataclass(eq=False, repr=False)
class Either(Shape):
    """One of several shapes. Records are told apart by their `Choice` fields, such as a `type`."""

    kind = "either"

    alternatives: Sequence[Shape]

    def describe(self) -> str:
        return "; or ".join(dict.fromkeys(option.describe() for option in self.options()))

    def example(self) -> Any:
        return self.alternatives[0].example()

    def read(self, text: str) -> Any:
        readings = []
        for option in self.options():
            try:
                readings.append(option.read(text))
            except ValueError:
                continue
            if not any(option.problems(readings[-1])):
                return readings[-1]
        return readings[0] if readings else super().read(text)

    def options(self) -> Sequence[Shape]:
        return [option for shape in self.alternatives for option in shape.options()]

    def children(self) -> Sequence[Shape]:
        return self.alternatives

    def admits(self, value: Any) -> bool:
        return any(option.admits(value) for option in self.alternatives)

    def allows(self, value: Any) -> bool:
        return self.resolve(value).allows(value)

    def resolve(self, value: Any) -> Shape:
        admitting = [option for option in self.options() if option.admits(value)]
        return min(admitting, key=lambda option: _misfit(option, value), default=ANYTHING)

    def likeliest(self, value: Any) -> Sequence[Shape]:
        misfits = {each: _misfit(each, value) for each in self.options() if each.admits(value)}
        least = min(misfits.values(), default=None)
        return [option for option, misfit in misfits.items() if misfit == least]

    def problems(self, value: Any, path: FieldPath = ()) -> Problems:
        if self.admits(value):
            return self.resolve(value).problems(value, path)
        return super().problems(value, path)


def _misfit(shape: Shape, value: Any) -> tuple[int, int, int]:
    """How badly `value` fits, one level deep: wrong tags weigh most, then keys, then types."""
    if isinstance(shape, ListOf):
        return int(bool(value) and not shape.item.admits(value[0])), not shape.allows(value), 0
    if not isinstance(shape, Record):
        return 0, not shape.allows(value), 0
    # The time taken must not grow with `value`, since `at` asks again for each path inside it.
    wrong_tags = wrong_types = missing = present = 0
    for name, inner in shape.fields.items():
        if name in value:
            present += 1
            wrong_tags += isinstance(inner, Choice) and not inner.allows(value[name])
            wrong_types += not inner.admits(value[name])
        elif not inner.optional:
            missing += 1
    unknown = 0 if shape.open else len(value) - present
    return wrong_tags, missing + unknown, wrong_types
