"""The base of the formats that describe their own values, as JSON and msgpack do."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol

from construct import Construct

from ...errors import DecodeError
from ...fields.paths import ABSENT, FieldPath, Fields
from ...fields.shapes import Shape
from ..base import Span
from ..format import Format, Truncated
from .compiler import SchemaCompiler, with_defaults
from .conversions import Conversion

_FIRST_LOOK = 512


class PastLimit(DecodeError):
    """Bytes that may well be valid, but are too deep or too large to read."""


class Unfinished(Truncated):
    """`ends_in` takes the bytes that come next, piece by piece, and tells when to read again.

    Reading a large value from its start whenever a piece arrives would take quadratic time.
    """

    ends_in: Callable[[bytes], bool]


class EndFinder(Protocol):
    def feed(self, chunk: bytes) -> int | None:
        """The size of the value, once it has ended or proved malformed in the chunks so far."""


class Serialized(Format):
    """Any value of a serialisation. `schema` is one field, or the named fields of a record.

    A subclass reads and writes plain values, and this class applies the schema to them.
    """

    is_open_ended = False
    has_bin: ClassVar[bool]
    """Whether the serialisation has a type for bytes."""
    map_name: ClassVar[str]

    def __init__(self, *schema: Any) -> None:
        super().__init__()
        self.shape = Shape()
        self._conversion: Conversion | None = None
        self._defaults: Mapping[str, Any] = {}
        if schema:
            is_one_value = len(schema) == 1 and not _is_named(schema[0])
            compiler = SchemaCompiler(Serialized, has_bin=self.has_bin)
            compiled = compiler.compile(schema[0]) if is_one_value else compiler.record(schema)
            self.shape, self._conversion, self._defaults = compiled
        self.is_map = all(option.types == (dict,) for option in self.shape.options())
        self.has_verbatim_text = self._conversion is None

    def load(self, data: bytes) -> Any:
        """The value that fills `data`, as it is stored. Raises DecodeError."""
        raise NotImplementedError

    def dump(self, value: Any, force: bool) -> bytes:
        """Raises EncodeError."""
        raise NotImplementedError

    def rewrite(self, value: Any, was: Any, original: bytes, force: bool) -> bytes:
        """`dump`, spelled as `original`, which loads as `was`, wherever the value is the same."""
        raise NotImplementedError

    def locate(self, data: bytes) -> list[Span]:
        """The spans of the values as they are stored."""
        raise NotImplementedError

    def end_finder(self) -> EndFinder:
        raise NotImplementedError

    def places_in(self, spelling: bytes, contents: bytes) -> Callable[[int], int] | None:
        """From an offset in the `contents` of a string to the offset in its `spelling`."""
        start = spelling.rfind(contents)
        return None if start < 0 else lambda offset: start + offset

    def decode(self, data: bytes) -> Any:
        value = self.load(data)
        if self.is_map and type(value) is not dict:
            raise DecodeError(f"not {self.map_name}")
        return self._conversion.shown(value) if self._conversion else value

    def encode(self, fields: Any, original: bytes | None = None, force: bool = False) -> bytes:
        if original is not None:
            try:
                was = self.decode(original)
            except DecodeError:
                pass
            else:
                return self.edit(fields, was, original, force)
        fields = with_defaults(fields, self._defaults)
        if self._conversion:
            fields = self._conversion.stored(fields, ABSENT, ABSENT, force)
        return self.dump(fields, force)

    def edit(self, fields: Any, was: Any, original: bytes, force: bool = False) -> bytes:
        if self._conversion:
            before = self.load(original)
            fields, was = self._conversion.stored(fields, was, before, force), before
        return self.rewrite(fields, was, original, force)

    def keeps_scalar(self, fields: Fields, path: FieldPath) -> bool:
        return self._conversion is None

    def read(self, data: bytes | bytearray, start: int, end: int, more: bool) -> tuple[Any, int]:
        # In growing steps, so that each of many small values does not copy all that follows it.
        finder, place, step = self.end_finder(), start, _FIRST_LOOK
        while place < end:
            size = finder.feed(bytes(data[place : min(place + step, end)]))
            if size is not None:
                stop = min(start + size, end)
                return self.decode(bytes(data[start:stop])), stop
            place, step = place + step, step * 2
        if not more:
            return self.decode(bytes(data[start:end])), end
        unfinished = Unfinished("the bytes end inside this value", offset=end - start)
        unfinished.ends_in = lambda chunk: finder.feed(chunk) is not None
        raise unfinished

    def spans(self, data: bytes) -> list[Span]:
        spans = self.locate(data)
        if not self._conversion:
            return spans
        try:
            nested = {each.path: each for each in self._conversion.inner(self.load(data), ())}
        except DecodeError:
            return spans
        found = []
        for span in [Span((), 0, len(data)), *spans]:
            found.append(span)
            if inner := nested.get(span.path):
                place = self.places_in(data[span.start : span.end], inner.data)
                for path, start, end in inner.grammar.spans(inner.data):
                    extent = (span.start + place(start), span.start + place(end)) if place else ()
                    found.append(Span((*span.path, *path), *(extent or span[1:])))
        return found[1:]


def _is_named(field: Any) -> bool:
    return isinstance(field, Construct) and field.name is not None
