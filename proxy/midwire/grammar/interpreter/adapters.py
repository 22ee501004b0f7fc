"""Nodes that give another meaning to the value inside them."""

import codecs
import enum
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import construct
from construct import Container

from ...fields import shapes
from ...fields.paths import ABSENT, FieldPath, same
from ...fields.shapes import Shape
from .. import internals
from .leaves import write_raw
from .node import Node, WrapperNode, inside, is_unchanged, spellings, with_example
from .reader import Incomplete, Match, MessageReader, Mismatch, explain
from .values import native_like, plain, try_native
from .writer import MessageWriter, Tolerance, refusal

_MOST_SPELLINGS = 256
_VERBATIM = ("ascii", "utf-8")
_SHAPE_OF_TYPE: dict[type, type[Shape]] = {
    bool: shapes.Boolean,
    int: shapes.Integer,
    float: shapes.Number,
    str: shapes.Text,
    bytes: shapes.Bytes,
}


class _ListingNode(WrapperNode):
    """Takes only a few values, so the first bytes of another rule out an alternative at once."""

    @cached_property
    def _spellings(self) -> list[bytes]:
        """The bytes of each, or none at all if they cannot be listed."""
        raise NotImplementedError

    def _read_inner(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        try:
            return self.inner.read(reader, context)
        except Incomplete:
            if reader.trying and self._spellings:
                reader.demand_one_of(self._spellings, start)
            raise


class GuessedShape(shapes.Either):
    """What an adapter gave for a few samples, or anything else: no sample proves a type."""

    def describe(self) -> str:
        return self.alternatives[0].describe()


class AdapterNode(WrapperNode):
    """Any `Adapter`."""

    consults = True
    is_exact = False
    """Whether a value always reads back just as it was given."""

    def __init__(self, inner: Node, adapter: Any) -> None:
        super().__init__(inner)
        self.adapter = adapter

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        part = self.inner.read(reader, context)
        native = self._adapt(part.native, reader, context)
        return self._standing_for(part, reader, start, native, plain(native))

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        part = inside(old)
        if old and part and is_unchanged(value, old) and self._still_holds(old, context):
            native = self._write_inner(writer, part.plain, part, context, path, is_adapted=False)
            if not self.inner.stands_alone:  # it may have been recomputed
                with suppress(Exception):
                    return self._adapt(native, writer.stream, context)
            return old.native
        if value is ABSENT:
            native = self.inner.write(writer, value, part, context, path)
            with suppress(Exception):
                return self._adapt(native, writer.stream, context)
            return native
        try:
            native, encoded = self._unadapt(writer, value, old, context)
        except Exception as error:
            if writer.force and isinstance(value, int | bytes):
                return self.inner.write(writer, value, part, context, path)
            raise refusal(path, self._complaint(error)) from None
        if not (self.is_exact or is_unchanged(value, old)):
            writer.tolerate(path, Tolerance.RESPELLED)
        self._write_inner(writer, encoded, part, context, path, is_adapted=True)
        return native

    def describe(self) -> Shape | None:
        samples, shape = self._samples, Shape()
        kinds = {type(plain(sample)) for sample in samples}
        if samples and isinstance(samples[0], enum.Enum) and not isinstance(samples[0], enum.Flag):
            shape = shapes.Choice([member.name for member in type(samples[0])], show=str)
        elif len(kinds) == 1 and (likely := _SHAPE_OF_TYPE.get(kinds.pop())):
            shape = GuessedShape([with_example(likely(), plain(samples[0])), Shape()])
        elif samples:
            shape = with_example(shape, plain(samples[0]))
        return self._beside(self.inner.shape(), shape)

    def unspelled(self) -> set[str | type]:
        return {object}

    def _standing_for(
        self, part: Match, reader: MessageReader, start: int, native: Any, value: Any
    ) -> Match:
        match = self.wrap(reader, start, part)
        match.native, match.plain = native, value
        return match

    def _write_inner(
        self,
        writer: MessageWriter,
        value: Any,
        old: Match | None,
        context: Any,
        path: FieldPath,
        *,
        is_adapted: bool,
    ) -> Any:
        was_adapted, writer.is_adapted = writer.is_adapted, is_adapted
        try:
            return self.inner.write(writer, value, old, context, path)
        finally:
            writer.is_adapted = was_adapted

    def _adapt(self, native: Any, stream: Any, context: Any) -> Any:
        if type(native) is Container and self._is_over_struct:
            native = internals.as_parsed(native, stream)
        return internals.decode(self.adapter, native, context)

    @cached_property
    def _is_over_struct(self) -> bool:
        return isinstance(self.adapter.subcon, construct.Struct)

    def _unadapt(self, writer: MessageWriter, value: Any, old: Match | None, context: Any) -> Any:
        """The native value, and the plain one for `inner`."""
        model = old.native if old else None
        if model is None and self._samples:
            model = self._samples[0]

        def encode(native: Any) -> tuple[Any, Any]:
            return native, plain(internals.encode(self.adapter, native, context))

        return try_native(encode, value, model)

    def _still_holds(self, old: Match, context: Any) -> bool:
        """Whether the old bytes mean the same after the edit; a key among the fields may differ."""
        try:
            return same(plain(self._adapt(old.parts[0].native, None, context)), old.plain)
        except Exception:
            return False

    def _complaint(self, error: Exception) -> str:
        if isinstance(error, NotImplementedError):
            return f"cannot be edited, as {type(self.adapter).__name__} has no _encode"
        return f"cannot be built: {explain(error)}"

    @cached_property
    def _samples(self) -> list[Any]:
        """What the adapter makes of a few plain values."""
        inner, samples = self.inner.shape() or Shape(), []
        values = [inner.example()]
        if isinstance(inner, shapes.Number):
            values += [1, 2]
        elif values == [b""]:
            values.append(b"ab")
        context = internals.outermost_context({}, parsing=True)
        for value in values:
            with suppress(Exception):
                sample = self._adapt(native_like(value), None, context)
                # Many an adapter gives back the bytes that it can make nothing of.
                if not (isinstance(value, bytes) and sample == value):
                    samples.append(sample)
        return samples

    def _beside(self, inner: Shape | None, shape: Shape) -> Shape:
        """`shape`, with what was said of the value inside."""
        if inner:
            shape.doc, shape.secret = inner.doc, inner.holds_secret()
            shape.derived, shape.optional = inner.derived, inner.optional
        return shape


class _BuiltinAdapterNode(AdapterNode):
    """An adapter of Construct's own, which looks at no other field."""

    consults = False

    def _still_holds(self, old: Match, context: Any) -> bool:
        return True

    def _complaint(self, error: Exception) -> str:
        return f"should be {(self.describe() or Shape()).describe()}"


class StringNode(_BuiltinAdapterNode):
    is_exact = True

    def __init__(self, inner: Node, adapter: Any) -> None:
        super().__init__(inner, adapter)
        has_byte_order_mark = bool("".encode(adapter.encoding))
        self.is_canonical = inner.is_canonical and not has_byte_order_mark

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        part = self.inner.read(reader, context)
        try:
            text = part.native.decode(self.adapter.encoding)
        except UnicodeDecodeError as error:
            offset = self._contents_start(reader, start, context) + error.start
            raise Mismatch(f"is not {error.encoding} text", offset) from None
        return self._standing_for(part, reader, start, text, text)

    def describe(self) -> Shape | None:
        inner, encoding = self.inner.shape(), self.adapter.encoding
        text = shapes.Text(encoding=encoding.lower().replace("_", "-").replace("utf8", "utf-8"))
        if isinstance(inner, shapes.Bytes) and inner.longest is not None:
            text.longest = inner.longest // (len("aa".encode(encoding)) - len("a".encode(encoding)))
        if any(
            getattr(node, "terminator", b"x").strip(b"\0") == b"" for node in self.descendants()
        ):
            text.forbidden = "\0"
        return self._beside(inner, text)

    def unspelled(self) -> set[str | type]:
        is_verbatim = codecs.lookup(self.adapter.encoding).name in _VERBATIM
        return self.inner.unspelled() if is_verbatim else {object}

    def _contents_start(self, reader: MessageReader, start: int, context: Any) -> int:
        """Where the text itself lies, after any prefix."""
        keeps_matches, reader.keeps_matches, reader.position = reader.keeps_matches, True, start
        try:
            part = self.inner.read(reader, context)
        finally:
            reader.keeps_matches = keeps_matches
        while part.parts:
            part = part.parts[-1]
        return part.start

    def _unadapt(self, writer: MessageWriter, value: Any, old: Match | None, context: Any) -> Any:
        if not writer.force:
            return value, internals.encode(self.adapter, value, context)
        if isinstance(value, bytes):
            return value, value
        try:
            return value, internals.encode(self.adapter, str(value), context)
        except Exception:
            return value, str(value).encode(errors="surrogatepass")


@dataclass(eq=False, repr=False)
class Enumeration(shapes.Choice):
    """Names for numbers. Under force, a number that has no name is built too."""

    codes: dict[Any, Any] = field(default_factory=dict)

    def read(self, text: str) -> Any:
        value = super().read(text)
        with suppress(ValueError):
            value = value if value in self.choices else shapes.Integer().read(text)
        return next((name for name, code in self.codes.items() if same(code, value)), value)


class EnumNode(_BuiltinAdapterNode, _ListingNode):
    """`Enum` or `Mapping`."""

    def __init__(self, inner: Node, adapter: Any) -> None:
        super().__init__(inner, adapter)
        self._names = {code: (name, plain(name)) for code, name in adapter.decmapping.items()}
        self.is_canonical = inner.is_canonical

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        part = self._read_inner(reader, context)
        known = self._names.get(part.native)
        native, name = known or (self._adapt(part.native, reader, context), part.plain)
        return self._standing_for(part, reader, start, native, name)

    @cached_property
    def _spellings(self) -> list[bytes]:
        """An `Enum` takes any number, but a `Mapping` only its own."""
        is_mapping = isinstance(self.adapter, construct.Mapping)
        return spellings(self.inner, map(plain, self._names)) if is_mapping else []

    def describe(self) -> Shape | None:
        codes = {plain(name): plain(code) for name, code in self.adapter.encmapping.items()}
        return self._beside(self.inner.shape(), Enumeration(list(codes), codes, show=str))

    def unspelled(self) -> set[str | type]:
        names = [name for _, name in self._names.values()]
        return {name if type(name) is str else object for name in names} | self.inner.unspelled()

    def _unadapt(self, writer: MessageWriter, value: Any, old: Match | None, context: Any) -> Any:
        for name, code in self.adapter.encmapping.items():
            if plain(name) == value:
                return self.adapter.decmapping[code], plain(code)
        code = internals.encode(self.adapter, value, context)
        return self.adapter.decmapping.get(code, value), code


class FlagsNode(_BuiltinAdapterNode):
    """`FlagsEnum`. Only the bits of the flags that were edited change."""

    def describe(self) -> Shape | None:
        flags = {name: shapes.Boolean(optional=True) for name in self.adapter.flags}
        return self._beside(self.inner.shape(), shapes.Record(flags, show=_show_flags))

    def unspelled(self) -> set[str | type]:
        return set(self.adapter.flags)

    def _unadapt(self, writer: MessageWriter, value: Any, old: Match | None, context: Any) -> Any:
        if isinstance(value, dict):
            before, bits = (old.plain, old.parts[0].plain) if old else ({}, 0)
            edited = [name for name in before | value if before.get(name) != value.get(name)]
            # A flag of several bits may be off already, once one of its bits is.
            for name in sorted(edited, key=lambda name: self.adapter.flags[name].bit_count()):
                mask = self.adapter.flags[name]
                if value.get(name):
                    bits |= mask
                elif bits & mask == mask and before.get(name):
                    bits &= ~mask
        else:
            bits = internals.encode(self.adapter, value, context)
        return internals.decode(self.adapter, bits, context), bits


def _show_flags(flags: Any) -> str:
    return "|".join(name for name in flags if flags[name]) or "0" if type(flags) is dict else flags


class ValidatorNode(_ListingNode):
    """A `Validator`. Where it lists the `valid` values, another one decodes with a note."""

    def __init__(self, inner: Node, validator: Any) -> None:
        super().__init__(inner)
        self._validator, self._valid = validator, internals.valid_values(validator)
        self.consults = self._valid is None

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        part = self._read_inner(reader, context)
        is_strict = self._valid is None or reader.trying
        if is_strict and not internals.validate(self._validator, part.native, context):
            raise Mismatch("is not a value that the grammar allows", start)
        return part

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        native = self.inner.write(writer, value, old, context, path)
        is_excused = writer.force or is_unchanged(value, old)
        if not (is_excused or internals.validate(self._validator, native, context)):
            raise refusal(path, "is not a value that the grammar allows")
        return native

    @cached_property
    def _spellings(self) -> list[bytes]:
        is_listed = isinstance(self._valid, list | tuple | set | frozenset | range | dict)
        if not is_listed or len(list(islice(self._valid, _MOST_SPELLINGS))) == _MOST_SPELLINGS:
            return []
        return spellings(self.inner, map(plain, self._valid))

    def describe(self) -> Shape | None:
        shape, valid = self.inner.shape(), self._valid
        if isinstance(valid, range) and valid.step == 1 and isinstance(shape, shapes.Number):
            shape.minimum, shape.maximum, shape.always_fits = valid.start, valid.stop - 1, False
        elif shape and valid is not None:
            choices = plain(sorted(valid) if isinstance(valid, set | frozenset) else list(valid))
            return shapes.Choice(choices, doc=shape.doc, secret=shape.secret)
        return shape


class DefaultNode(WrapperNode):
    def __init__(self, inner: Node, default: Any) -> None:
        super().__init__(inner)
        self._default, self.needs_value, self.looks_ahead = default, False, callable(default)

    def for_reading(self) -> Node:
        return self.inner.for_reading()

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        if (value is ABSENT or value is None) and not is_unchanged(value, old):
            if old and write_raw(writer, value):
                return None
            writer.tolerate(path, Tolerance.RECOMPUTED)
            value = plain(internals.evaluate(self._default, context))
        return self.inner.write(writer, value, old, context, path)

    def describe(self) -> Shape | None:
        if shape := self.inner.shape():
            shape.optional = True
        return shape


class HookNode(WrapperNode):
    """`field * function`, which is called with each value that is read."""

    consults = True

    def __init__(self, inner: Node, hook: Any) -> None:
        super().__init__(inner)
        self._hook = hook

    def read(self, reader: MessageReader, context: Any) -> Match:
        part = self.inner.read(reader, context)
        self._hook(part.native, context)
        return part


class LazyNode(WrapperNode):
    """`Lazy`. It is read at once, but the grammar's functions expect to call it."""

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        part = self.inner.read(reader, context)
        return Match(self, reader, start, internals.lazy_value(part.native), part.plain, [part])

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        return internals.lazy_value(self.inner.write(writer, value, inside(old), context, path))


class RawCopyNode(WrapperNode):
    """`RawCopy`. The grammar sees its `data` and `value`; the field is just the value."""

    def unwatched(self) -> Sequence[Node]:
        return (self.inner,)

    def read(self, reader: MessageReader, context: Any) -> Match:
        start = reader.position
        part = self.inner.read(reader, context)
        data = bytes(reader.data[start : reader.position])
        native = _copy(data, part.native, start - reader.base)
        return Match(self, reader, start, native, part.plain, [part])

    def write(
        self, writer: MessageWriter, value: Any, old: Match | None, context: Any, path: FieldPath
    ) -> Any:
        start = writer.stream.tell()
        if writer.is_adapted and isinstance(value, dict):
            if "data" in value:
                writer.put(value["data"])
                return _copy(value["data"], value.get("value"), start)
            value = value.get("value", ABSENT)
        native = self.inner.write(writer, value, inside(old), context, path)
        return _copy(writer.since(start), native, start)


def _copy(data: bytes, value: Any, start: int) -> Any:
    size = len(data)
    return Container(data=data, value=value, offset1=start, offset2=start + size, length=size)
