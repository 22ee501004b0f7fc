"""Nodes that give another meaning to the value inside them."""

import enum
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from construct import Container
from construct.core import evaluate

from ...fields import shapes
from ...fields.paths import ABSENT, FieldPath, same
from ...fields.shapes import Shape
from .leaves import write_raw
from .node import Node, Wrapper, inside, is_unchanged, with_example
from .reader import Misfit, Piece, Reader, explain, outermost_context
from .values import native_like, plain
from .writer import Writer, refusal

_SHAPE_OF_TYPE: dict[type, type[Shape]] = {
    bool: shapes.Boolean,
    int: shapes.Integer,
    float: shapes.Number,
    str: shapes.Text,
    bytes: shapes.Bytes,
}


class Adapted(Wrapper):
    """Any `Adapter`. What it makes of a few samples tells the type of its values."""

    consults = True

    def __init__(self, inner: Node, adapter: Any) -> None:
        super().__init__(inner)
        self.adapter = adapter

    def read(self, reader: Reader, context: Any) -> Piece:
        start = reader.position
        part = self.inner.read(reader, context)
        native = self._decode(part, reader, context)
        return Piece(self, reader, start, native, plain(native), [part])

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        part = inside(old)
        if old and part and is_unchanged(value, old) and self._still_holds(old, context):
            self.inner.write(writer, part.plain, part, context, path)
            return old.native
        if value is ABSENT:
            return self.inner.write(writer, value, part, context, path)
        try:
            native, encoded = self._encode(writer, value, old, context)
        except Exception as error:
            if writer.force and isinstance(value, int | bytes):
                return self.inner.write(writer, value, part, context, path)
            raise refusal(path, self._complaint(error)) from None
        self.inner.write(writer, encoded, part, context, path)
        return native

    def describe(self) -> Shape | None:
        samples = self._samples()
        kinds = {type(plain(sample)) for sample in samples}
        shape = _SHAPE_OF_TYPE.get(kinds.pop(), Shape)() if len(kinds) == 1 else Shape()
        if samples and isinstance(samples[0], enum.Enum) and not isinstance(samples[0], enum.Flag):
            shape = shapes.Choice([member.name for member in type(samples[0])], show=str)
        elif samples:
            shape = with_example(shape, plain(samples[0]))
        return self._beside(self.inner.shape(), shape)

    def _decode(self, part: Piece, reader: Reader, context: Any) -> Any:
        return self.adapter._decode(part.native, context, "")

    def _encode(self, writer: Writer, value: Any, old: Piece | None, context: Any) -> Any:
        """The native value, and the plain one for `inner`."""
        native = native_like(value, old.native if old else next(iter(self._samples()), None))
        return native, plain(self.adapter._encode(native, context, ""))

    def _still_holds(self, old: Piece, context: Any) -> bool:
        """Whether the old bytes mean the same after the edit; a key among the fields may differ."""
        try:
            return same(plain(self.adapter._decode(old.parts[0].native, context, "")), old.plain)
        except Exception:
            return True

    def _complaint(self, error: Exception) -> str:
        if isinstance(error, NotImplementedError):
            return f"cannot be edited, as {type(self.adapter).__name__} has no _encode"
        return f"cannot be built: {explain(error)}"

    def _samples(self) -> list[Any]:
        inner, samples = self.inner.shape() or Shape(), []
        context = outermost_context({}, parsing=True)
        for value in [inner.example(), *[1, 2] * isinstance(inner, shapes.Number)]:
            with suppress(Exception):
                samples.append(self.adapter._decode(native_like(value), context, ""))
        return samples

    def _beside(self, inner: Shape | None, shape: Shape) -> Shape:
        """`shape`, with what was said of the value inside."""
        if inner:
            shape.doc, shape.secret = inner.doc, inner.holds_secret()
            shape.derived, shape.optional = inner.derived, inner.optional
        return shape


class _Known(Adapted):
    """An adapter of Construct's own, which looks at no other field."""

    consults = False

    def _still_holds(self, old: Piece, context: Any) -> bool:
        return True

    def _complaint(self, error: Exception) -> str:
        return f"should be {(self.describe() or Shape()).describe()}"


class Text(_Known):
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

    def _decode(self, part: Piece, reader: Reader, context: Any) -> Any:
        try:
            return part.native.decode(self.adapter.encoding)
        except UnicodeDecodeError as error:
            while part.parts:
                part = part.parts[-1]
            raise Misfit(f"is not {error.encoding} text", part.start + error.start) from None

    def _encode(self, writer: Writer, value: Any, old: Piece | None, context: Any) -> Any:
        if not writer.force:
            return value, self.adapter._encode(value, context, "")
        if isinstance(value, bytes):
            return value, value
        try:
            return value, self.adapter._encode(str(value), context, "")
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


class Named(_Known):
    """`Enum` or `Mapping`."""

    def __init__(self, inner: Node, adapter: Any) -> None:
        super().__init__(inner, adapter)
        self._names = {code: (name, plain(name)) for code, name in adapter.decmapping.items()}

    def read(self, reader: Reader, context: Any) -> Piece:
        start = reader.position
        part = self.inner.read(reader, context)
        known = self._names.get(part.native)
        native, name = known or (self._decode(part, reader, context), part.plain)
        return Piece(self, reader, start, native, name, [part])

    def describe(self) -> Shape | None:
        codes = {plain(name): plain(code) for name, code in self.adapter.encmapping.items()}
        return self._beside(self.inner.shape(), Enumeration(list(codes), codes, show=str))

    def _encode(self, writer: Writer, value: Any, old: Piece | None, context: Any) -> Any:
        for name, code in self.adapter.encmapping.items():
            if plain(name) == value:
                return name, plain(code)
        code = self.adapter._encode(value, context, "")
        return self.adapter.decmapping.get(code, value), code


class Flags(_Known):
    """`FlagsEnum`. Only the bits of the flags that were edited change."""

    def describe(self) -> Shape | None:
        flags = {name: shapes.Boolean(optional=True) for name in self.adapter.flags}
        return self._beside(self.inner.shape(), shapes.Record(flags, show=_show_flags))

    def _encode(self, writer: Writer, value: Any, old: Piece | None, context: Any) -> Any:
        if isinstance(value, dict):
            before, bits = (old.plain, old.parts[0].plain) if old else ({}, 0)
            for name in before | value:
                if bool(before.get(name)) != bool(value.get(name)):
                    mask = self.adapter.flags[name]
                    bits = bits | mask if value.get(name) else bits & ~mask
        else:
            bits = self.adapter._encode(value, context, "")
        return self.adapter._decode(bits, context, ""), bits


def _show_flags(flags: Any) -> str:
    return "|".join(name for name in flags if flags[name]) or "0" if type(flags) is dict else flags


class Validated(Wrapper):
    """A `Validator`. Where it lists the `valid` values, another one decodes with a note."""

    def __init__(self, inner: Node, validator: Any, valid: Any = None) -> None:
        super().__init__(inner)
        self._validate, self._valid = validator._validate, valid
        self.consults = valid is None

    def read(self, reader: Reader, context: Any) -> Piece:
        part = self.inner.read(reader, context)
        is_strict = self._valid is None or reader.trying
        if is_strict and not self._validate(part.native, context, ""):
            raise Misfit("is not a value that the grammar allows", part.start)
        return part

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        native = self.inner.write(writer, value, old, context, path)
        if not (writer.force or is_unchanged(value, old) or self._validate(native, context, "")):
            raise refusal(path, "is not a value that the grammar allows")
        return native

    def describe(self) -> Shape | None:
        shape, valid = self.inner.shape(), self._valid
        if isinstance(valid, range) and valid.step == 1 and isinstance(shape, shapes.Number):
            shape.minimum, shape.maximum = valid.start, valid.stop - 1
        elif shape and valid is not None:
            choices = plain(sorted(valid) if isinstance(valid, set | frozenset) else list(valid))
            return shapes.Choice(choices, doc=shape.doc, secret=shape.secret)
        return shape


class Defaulted(Wrapper):
    def __init__(self, inner: Node, default: Any) -> None:
        super().__init__(inner)
        self._default, self.needs_value, self.looks_ahead = default, False, callable(default)

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        if value is ABSENT or value is None:
            if old and write_raw(writer, value):
                return None
            value = plain(evaluate(self._default, context))
        return self.inner.write(writer, value, old, context, path)

    def describe(self) -> Shape | None:
        if shape := self.inner.shape():
            shape.optional = True
        return shape


class Hooked(Wrapper):
    """`field * function`, which is called with each value that is read."""

    consults = True

    def __init__(self, inner: Node, hook: Any) -> None:
        super().__init__(inner)
        self._hook = hook

    def read(self, reader: Reader, context: Any) -> Piece:
        part = self.inner.read(reader, context)
        self._hook(part.native, context)
        return part


class Copied(Wrapper):
    """`RawCopy`. The grammar sees its `data` and `value`; the field is just the value."""

    def read(self, reader: Reader, context: Any) -> Piece:
        start = reader.position
        part = self.inner.read(reader, context)
        data = bytes(reader.data[start : reader.position])
        native = _copy(data, part.native, start - reader.base)
        return Piece(self, reader, start, native, part.plain, [part])

    def write(
        self, writer: Writer, value: Any, old: Piece | None, context: Any, path: FieldPath
    ) -> Any:
        start = writer.stream.tell()
        native = self.inner.write(writer, value, inside(old), context, path)
        return _copy(writer.since(start), native, start)


def _copy(data: bytes, value: Any, start: int) -> Any:
    size = len(data)
    return Container(data=data, value=value, offset1=start, offset2=start + size, length=size)
