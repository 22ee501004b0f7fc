"""From a schema in Construct's notation to its shape and its conversions.

A schema is never run: the format reads the value, whatever it holds. So a `Struct` is a record
that may have other keys too, in any order, and `Int8ub` is a range rather than a byte.
"""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import construct as c

from ...errors import UsageError
from ...fields import shapes
from ...fields.shapes import Shape
from ..compose import as_grammar, unnamed
from ..format import Format
from ..interpreter.translate import Secret, Translator
from ..schema import SchemaValue
from .conversions import (
    Conversion,
    EnumNames,
    FirstThatApplies,
    InList,
    InRecord,
    InTaggedRecord,
    Nested,
)

_SINGLE_VALUES = (shapes.Number, shapes.Boolean, shapes.Text, shapes.Bytes, shapes.Choice)
_ADAPTERS_THAT_ONLY_DESCRIBE = (c.StringEncoded, c.Validator, c.Hex, c.HexDump)


class Compiled(NamedTuple):
    shape: Shape
    conversion: Conversion | None = None
    defaults: Mapping[str, Any] = {}
    """Of a record: the values of its Const and Default fields, and its inner records' defaults."""


_WITHOUT_CONVERSIONS: WeakKeyDictionary[Any, Compiled] = WeakKeyDictionary()
"""A protocol uses the same structs in many messages, and in several formats."""


class _InnerDefaults(NamedTuple):
    defaults: Mapping[str, Any]


def with_defaults(value: Any, defaults: Mapping[str, Any]) -> Any:
    """A new value, with what it leaves out filled in, as Construct's `build` does."""
    if not defaults or not isinstance(value, dict):
        return value
    missing, filled = {}, dict(value)
    for name, default in defaults.items():
        if isinstance(default, _InnerDefaults):
            if name in value:
                filled[name] = with_defaults(value[name], default.defaults)
        elif name not in value:
            missing[name] = default
    return missing | filled


@dataclass(eq=False, repr=False)
class TaggedRecords(shapes.Either):
    """Records that their field `key` tells apart, by one look-up."""

    key: str
    by_tag: dict[Any, Shape]

    def resolve(self, value: Any) -> Shape:
        tag = value.get(self.key) if type(value) is dict else None
        case = self.by_tag.get(tag) if isinstance(tag, str | int) else None
        return case.resolve(value) if case else super().resolve(value)


class SchemaCompiler:
    """`nesting` is the class of the formats that are always nested, whatever their shape."""

    def __init__(self, nesting: type[Format], *, has_bin: bool) -> None:
        self._nesting, self._has_bin = nesting, has_bin

    def compile(self, field: Any) -> Compiled:
        """The shape is a new one, for the caller to add to."""
        if not isinstance(field, c.Construct):
            raise UsageError(f'a schema is made of fields such as "hp" / Int8ub, not of {field!r}')
        if field in _WITHOUT_CONVERSIONS:
            known = _WITHOUT_CONVERSIONS[field]
            return known._replace(shape=copy.copy(known.shape))
        compiled = self._compile(field)
        if field.docs:
            compiled.shape.doc = " ".join(field.docs.split())
        if not compiled.conversion and isinstance(field, c.Struct | c.FormatField | type(c.Flag)):
            _WITHOUT_CONVERSIONS[field] = compiled._replace(shape=copy.copy(compiled.shape))
        return compiled

    def _compile(self, field: Any) -> Compiled:
        match field:
            case c.Renamed():
                return self.compile(field.subcon)
            case Format():
                return self._format(field)
            case Secret():
                compiled = self.compile(field.subcon)
                compiled.shape.secret = True
                return compiled
            case c.Default():
                return self._either([field.subcon, c.Pass])
            case c.Struct():
                return self.record(field.subcons)
            case c.Array() | c.GreedyRange():
                return self._list(self.compile(field.subcon), getattr(field, "count", None))
            case c.Sequence():
                return self._list(self._either(field.subcons), len(field.subcons))
            case c.FocusedSeq():  # as a PrefixedArray is
                return self.compile(getattr(field, field.parsebuildfrom))
            case c.Select():
                return self._either(field.subcons)
            case c.Switch():
                return self._either([*field.cases.values(), field.default])
            case c.IfThenElse():
                return self._either([field.thensubcon, field.elsesubcon])
            case c.Const():
                return Compiled(shapes.Choice([field.value]))
            case c.LazyBound():
                return Compiled(Shape())
            case c.Enum() | c.Mapping():
                codes = {_plain_name(name): code for name, code in field.encmapping.items()}
                return Compiled(_shape_of(field), EnumNames(codes))
            case c.Adapter() if not isinstance(field, _ADAPTERS_THAT_ONLY_DESCRIBE):
                name = type(field).__name__
                raise UsageError(f"a schema cannot run a {name}; describe the value as it is sent")
        return Compiled(_shape_of(field))

    def _format(self, field: Format) -> Compiled:
        if isinstance(field, SchemaValue) and field.contents is not None:
            grammar = as_grammar(field.contents)
            return Compiled(grammar.shape, Nested(grammar, is_text=False, has_bin=self._has_bin))
        shape = copy.copy(field.shape)
        is_single = isinstance(field, SchemaValue) or isinstance(shape, _SINGLE_VALUES)
        if is_single and not isinstance(field, self._nesting):
            return Compiled(shape)
        return Compiled(shape, Nested(field, is_text=field.is_text, has_bin=self._has_bin))

    def _list(self, item: Compiled, count: Any) -> Compiled:
        shape = shapes.ListOf(item.shape)
        if isinstance(count, int):
            shape.shortest = shape.longest = count
        return Compiled(shape, item.conversion and InList(item.conversion))

    def _either(self, fields: Iterable[Any]) -> Compiled:
        fields = list(fields)
        options = [self.compile(each) for each in fields if each not in (c.Pass, c.Error)]
        found = [option.shape for option in options] or [Shape()]
        shape = found[0] if len(found) == 1 else shapes.Either(found)
        shape.optional |= c.Pass in fields
        conversions = [option.conversion for option in options if option.conversion]
        if len(conversions) > 1:
            return Compiled(shape, FirstThatApplies(conversions))
        return Compiled(shape, conversions[0] if conversions else None)

    def record(self, members: Iterable[Any]) -> Compiled:
        members = list(_flattened(members))
        names = [member.name for member in members]
        for member in members:
            if (key := _switch_key(member)) and key in names:
                return self._tagged(members, key)
        if None in names:
            raise UsageError('each field of a schema needs a name, as in "hp" / Int8ub')
        fields = {member.name: self.compile(member) for member in members}
        shape = shapes.Record({name: each.shape for name, each in fields.items()}, open=True)
        conversions = {name: each.conversion for name, each in fields.items() if each.conversion}
        defaults = {}
        for member in members:
            field = unnamed(member)
            if isinstance(field, c.Const | c.Default) and not callable(field.value):
                defaults[member.name] = field.value
            elif fields[member.name].defaults:
                defaults[member.name] = _InnerDefaults(fields[member.name].defaults)
        return Compiled(shape, InRecord(conversions) if conversions else None, defaults)

    def _tagged(self, members: list[Any], key: str) -> Compiled:
        """A record for each case of the Switches that look at `key`."""
        switches = [unnamed(member) for member in members if _switch_key(member) == key]
        tags = dict.fromkeys(_plain_name(tag) for switch in switches for tag in switch.cases)
        cases = {tag: self.record(_with_case(members, key, tag)) for tag in tags}
        default = self.record(_with_case(members, key, _NO_TAG))
        for tag, case in cases.items():
            for record in case.shape.options():
                assert isinstance(record, shapes.Record)
                choice = shapes.Choice([tag], doc=record.fields[key].doc)
                record.fields = {**record.fields, key: choice}
        by_tag = {tag: case.shape for tag, case in cases.items()}
        options = list(by_tag.values())
        if any(switch.default not in (c.Pass, c.Error) for switch in switches):
            options.append(default.shape)
        shape = TaggedRecords(options, key, by_tag)
        if not any(case.conversion for case in [*cases.values(), default]):
            return Compiled(shape)
        nothing = InRecord({})
        tag_field = self.compile(next(member for member in members if member.name == key))
        conversions = {tag: case.conversion or nothing for tag, case in cases.items()}
        return Compiled(
            shape,
            InTaggedRecord(key, tag_field.conversion, conversions, default.conversion or nothing),
        )


_NO_TAG = object()


def _shape_of(field: Any) -> Shape:
    shape = Translator()(field).shape() or Shape(optional=True)
    shape.always_fits = False  # here it only states a range, and has no bytes that bound it
    return shape


def _plain_name(name: Any) -> Any:
    """An `Enum`'s names are of a subclass of str."""
    return str(name) if isinstance(name, str) else name


def _flattened(members: Iterable[Any]) -> Iterable[Any]:
    """The fields of a Struct that has no name belong to the record around it."""
    for member in members:
        if not isinstance(member, c.Construct):
            raise UsageError(f'a schema is made of fields such as "hp" / Int8ub, not of {member!r}')
        if member.name is None and isinstance(unnamed(member), c.Struct):
            yield from _flattened(unnamed(member).subcons)
        elif unnamed(member) is not c.Pass:
            yield member


class _KeyProbe:
    """A context that answers with the name that it is asked for."""

    def __getattr__(self, name: str) -> str:
        return name

    __getitem__ = __getattr__


def _switch_key(member: Any) -> str | None:
    """`type`, if `member` is a `Switch(this.type, ...)`."""
    switch = unnamed(member)
    if not isinstance(switch, c.Switch):
        return None
    try:
        key = switch.keyfunc(_KeyProbe())
    except (TypeError, AttributeError, LookupError):
        return None
    return key if isinstance(key, str) else None


def _with_case(members: list[Any], key: str, tag: Any) -> list[Any]:
    """`members`, with the case for `tag` in place of each Switch on `key`."""
    chosen = []
    for member in members:
        if _switch_key(member) != key:
            chosen.append(member)
            continue
        switch = unnamed(member)
        case = switch.cases.get(tag, switch.default)
        if case is not c.Error:
            chosen.append(c.Renamed(case, member.name, member.docs or case.docs))
    return chosen
