"""A message type as the reader and the writer need it, and its shape."""

import copy
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any

from ...fields import shapes
from ...fields.paths import FieldPath
from .scalars import ScalarType
from .wire import GROUP, LENGTH, MAX_NUMBER, WireRecord

_BY_NUMBER = re.compile(r"f([1-9][0-9]{0,8})")


def number_in(key: Any) -> int | None:
    """The number of a field that goes by it, as `f7` does."""
    found = _BY_NUMBER.fullmatch(key) if isinstance(key, str) else None
    return int(found[1]) if found and int(found[1]) <= MAX_NUMBER else None


class Cardinality(Enum):
    IMPLICIT = auto()
    """Left out when it is zero, so an absent one decodes as zero."""
    OPTIONAL = auto()
    REQUIRED = auto()
    REPEATED = auto()
    PACKED = auto()
    MAP = auto()
    """Its layout is that of an entry, with the fields `key` and `value`."""


@dataclass(eq=False, slots=True)
class FieldLayout:
    """It has a `scalar` or a `message`."""

    number: int
    name: str
    cardinality: Cardinality
    wire_type: int
    scalar: ScalarType | None = None
    message: "MessageLayout | None" = None
    doc: str = ""
    is_secret: bool = False
    rivals: tuple[str, ...] = ()
    """The other members of its oneof."""
    is_list: bool = field(init=False)

    def __post_init__(self) -> None:
        self.is_list = self.cardinality in (Cardinality.REPEATED, Cardinality.PACKED)

    @property
    def may_be_packed(self) -> bool:
        """A reader takes both forms, whichever the schema asks a writer for."""
        return self.is_list and self.wire_type not in (LENGTH, GROUP)

    def item_shape(self) -> shapes.Shape:
        if self.scalar:
            return copy.copy(self.scalar.shape)
        assert self.message
        return copy.copy(self.message.shape)

    def make_shape(self) -> shapes.Shape:
        shape: shapes.Shape
        if self.cardinality is Cardinality.MAP:
            assert self.message
            key, value = (self.message.by_name[name].item_shape() for name in ("key", "value"))
            shape = MapShape(open=True, key=key, value=value)
        elif self.is_list:
            shape = shapes.ListOf(self.item_shape())
        else:
            shape = self.item_shape()
        shape.doc, shape.secret = self.doc or shape.doc, self.is_secret
        # A required message may hold its own type, and then no example of it would end.
        shape.optional = self.cardinality is not Cardinality.REQUIRED or bool(self.message)
        shape.exclusive, shape.implied = bool(self.rivals), not self.rivals
        return shape


class MessageLayout:
    """It is made empty and filled later, since a type may hold itself."""

    def __init__(self, name: str = "", doc: str = "") -> None:
        self.name, self.doc = name, doc
        self.by_name: dict[str, FieldLayout] = {}
        self.by_tag: dict[int, FieldLayout] = {}
        self.oneofs: list[list[FieldLayout]] = []
        self.zeros: dict[str, Any] = {}
        """What an empty message decodes to."""
        self.containers: list[tuple[str, Callable[[], Any]]] = []
        """The lists and maps among `zeros`, which each message needs its own of."""
        self.shapes: dict[str, shapes.Shape] = {}
        self.shape = MessageShape(self.shapes, doc=doc, layout=self)

    def add(self, field: FieldLayout) -> None:
        self.by_name[field.name] = self.by_tag[field.number << 3 | field.wire_type] = field
        if field.may_be_packed:
            self.by_tag[field.number << 3 | LENGTH] = field
        if field.scalar and field.cardinality is Cardinality.IMPLICIT:
            self.zeros[field.name] = field.scalar.zero
        elif field.is_list or field.cardinality is Cardinality.MAP:
            self.zeros[field.name] = None
            self.containers.append((field.name, list if field.is_list else dict))

    def field_of(self, record: WireRecord) -> FieldLayout | None:
        """As in Google's runtimes, a field of the wrong wire type is an unknown one."""
        return self.by_tag.get(record.number << 3 | record.wire_type)

    def key_of(self, record: WireRecord) -> str:
        field = self.field_of(record)
        return field.name if field else self.unknown_key(record.number)

    def unknown_key(self, number: int) -> str:
        """`f7`, unless the schema has given that very name to a field."""
        key = f"f{number}"
        return f"{key}_" if key in self.by_name else key

    @cached_property
    def outlines(self) -> list[shapes.Shape]:
        """Each type that this one can hold, itself included, with other messages left blank."""
        layouts, seen = [self], {self}
        for layout in layouts:
            inner = {field.message for field in layout.by_name.values() if field.message}
            layouts += inner - seen
            seen |= inner
        return [_outline(layout) for layout in layouts]


def _outline(layout: MessageLayout) -> shapes.Record:
    fields = dict(layout.shapes)
    for name, member in layout.by_name.items():
        if member.message:
            fields[name] = shapes.Record(open=True, secret=member.is_secret)
    return shapes.Record(fields)


@dataclass(eq=False, repr=False, kw_only=True)
class MessageShape(shapes.Record):
    """The declared fields, and any other by its number."""

    layout: MessageLayout = field(repr=False)

    def child(self, step: Any) -> shapes.Shape | None:
        if step in self.fields:
            return self.fields[step]
        number = number_in(step)
        if number is None or number in self._numbers():
            return None
        return shapes.ANYTHING

    def children(self) -> Sequence[shapes.Shape]:
        """Those who search a shape go down these, and must come to an end in a recursive type."""
        return self.layout.outlines

    def problems(self, value: Any, path: FieldPath = ()) -> shapes.Problems:
        if self.admits(value):
            value = {key: item for key, item in value.items() if not self._is_unknown(key)}
        return super().problems(value, path)

    def _is_unknown(self, key: Any) -> bool:
        return key not in self.fields and self.child(key) is not None

    def _numbers(self) -> Iterable[int]:
        return (field.number for field in self.layout.by_name.values())


@dataclass(eq=False, repr=False, kw_only=True)
class MapShape(shapes.Record):
    """Any number of keys of one type, each with a value of one type."""

    key: shapes.Shape
    value: shapes.Shape

    def describe(self) -> str:
        return f"map from {self.key.kind} to {self.value.describe()}"

    def example(self) -> Any:
        return {self.key.example(): self.value.example()}

    def child(self, step: Any) -> shapes.Shape:
        return self.value

    def children(self) -> Sequence[shapes.Shape]:
        return (self.value,)

    def problems(self, value: Any, path: FieldPath = ()) -> shapes.Problems:
        if not self.admits(value):
            yield path, f"should be a {self.describe()}"
            return
        for key, item in value.items():
            yield from self.value.problems(item, (*path, key))


NO_SCHEMA = MessageLayout("message")
"""Every field of it is unknown."""
