"""The message types that `define` makes of its entries."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from ...errors import DecodeError
from ...fields.paths import FieldPath, Fields
from ...fields.shapes import Choice, Shape
from ..base import Grammar, Span
from ..interpreter.grammar import StructGrammar
from ..interpreter.leaves import ComputedNode
from ..message_type import MAX_PARTS, SIDES, MessageType
from .batches import Batch
from .framings import members_of
from .vocabulary import Entry

MAX_NESTING = 32
_LARGEST_KEPT = 1 << 16


class Style(NamedTuple):
    """How one message was written, apart from its fields. New messages follow the latest."""

    entry: Entry
    ending: bytes = b""
    kind: str = "binary"
    """The kind of WebSocket frame."""
    name_path: FieldPath = ()
    """The field that names it, if one does."""
    label: str | int = ""
    """That field's value."""


class DefinedType(MessageType):
    summary: Callable[[Fields], str] | None = None
    may_define: Callable[[bytes], bool] | None = None

    def __init__(self, style: Style, grammar: Grammar) -> None:
        entry = style.entry
        name = str(style.label) if style.name_path else entry.name
        super().__init__(name, grammar, doc=entry.doc, kind=style.kind)
        self.senders = tuple(side for side in SIDES if side in entry.senders) or SIDES
        self.style = style

    @property
    def has_own_summary(self) -> bool:
        return self.summary is not None

    def summarize(self, fields: Fields) -> str:
        """Without the tag, lengths and checksums, and with a header that held them at the end."""
        if self.summary:
            return self.summary(fields)
        if not self._has_quiet_fields:
            return super().summarize(fields)
        body = self._without_quiet(fields, self.shape)
        for key, shape in self._headers.items():
            if isinstance(body.get(key), dict):
                rest = self._without_quiet(body.pop(key), shape)
                if rest:
                    body[key] = rest
        return super().summarize(body)

    def _without_quiet(self, fields: Fields, shape: Shape) -> Fields:
        declared = getattr(shape, "fields", {})
        return {
            key: value
            for key, value in fields.items()
            if key not in declared or not self._is_quiet(key, declared[key], value)
        }

    def _is_quiet(self, key: str, shape: Shape, value: Any) -> bool:
        """Whether a field tells nothing that the name and the other fields do not."""
        if shape.derived:
            return key not in self._computed
        return isinstance(shape, Choice) and list(shape.choices) == [value]

    @cached_property
    def _has_quiet_fields(self) -> bool:
        for shape in getattr(self.shape, "fields", {}).values():
            if shape.derived or (isinstance(shape, Choice) and len(shape.choices) == 1):
                return True
        return bool(self._headers)

    @cached_property
    def _headers(self) -> dict[str, Shape]:
        """The records among the fields that hold a length, a tag or the like."""
        return {
            key: shape
            for key, shape in getattr(self.shape, "fields", {}).items()
            for name, inner in getattr(shape, "fields", {}).items()
            if inner.derived and name not in self._computed
        }

    @cached_property
    def _computed(self) -> set[str | None]:
        """`Computed` fields are derived too, but are there to be seen."""
        grammar = self.style.entry.grammar
        members = members_of(grammar.root) if isinstance(grammar, StructGrammar) else []
        return {member.name for member in members if isinstance(member.node, ComputedNode)}


class _Opened(NamedTuple):
    """A batch and its parts, or with no `type` a message that is not taken apart."""

    data: bytes
    type: "BatchType | None" = None
    parts: tuple["_Opened", ...] = ()
    fields: Fields | None = None


class BatchType(DefinedType):
    """`inner_batch` gives the type of a part that is a batch too."""

    is_batch = True

    def __init__(
        self,
        style: Style,
        grammar: Grammar,
        batch: Batch,
        inner_batch: Callable[[bytes], "BatchType | None"],
    ) -> None:
        super().__init__(style, grammar)
        self._batch, self._inner_batch = batch, inner_batch
        self._latest: _Opened | None = None
        """A batch is most often joined right after it was split, and is then not decoded again."""

    def split(self, data: bytes) -> list[bytes]:
        opened = self._open(data, *self._contents(data), 1, _PartCount())
        self._latest = opened if len(data) <= _LARGEST_KEPT else None
        return list(_messages(opened))

    def join(self, original: bytes, parts: list[bytes | None]) -> bytes:
        opened = self._latest
        if opened is None or opened.data != original:
            opened = self._open(original, *self._contents(original), 1, _PartCount())
        return _rebuilt(opened, iter(parts)) or b""

    def with_parts(self, original: bytes, fields: Fields, parts: list[bytes | None]) -> bytes:
        """`original`, which has `fields`, with other bytes for each part that it holds itself."""
        return self.grammar.edit(self._batch.join(fields, parts), fields, original)

    def around(self, part: bytes, model: bytes | None) -> bytes:
        """A batch of one part, with the header of `model`, or else the plainest."""
        fields = self.grammar.decode(model) if model else self.shape.example()
        others = len(self._batch.split(fields)) - 1
        return self.grammar.encode(self._batch.join(fields, [part, *[None] * others]), model)

    def _contents(self, data: bytes) -> tuple[Fields, list[bytes]]:
        fields = self.grammar.decode(data)
        parts = self._batch.split(fields)
        for note in self.grammar.notes(data):  # the log shows only parts, so nobody would see it
            ends = [span.end for span in self.grammar.spans(data)]
            raise DecodeError(note, offset=max(ends, default=0))
        return fields, parts

    def _open(
        self, data: bytes, fields: Fields, parts: list[bytes], depth: int, count: "_PartCount"
    ) -> _Opened:
        if parts and depth > MAX_NESTING:
            raise DecodeError(f"batches are nested more than {MAX_NESTING} deep")
        count.add(len(parts))
        opened = tuple(self._open_part(part, depth, count) for part in parts)
        return _Opened(data, self, opened, fields)

    def _open_part(self, data: bytes, depth: int, count: "_PartCount") -> _Opened:
        inner = self._inner_batch(data)
        if inner is None:
            return _Opened(data)
        try:
            fields, parts = inner._contents(data)
        except DecodeError:  # it is flagged as a message of its own
            return _Opened(data)
        return inner._open(data, fields, parts, depth + 1, count) if parts else _Opened(data)


class _PartCount:
    def __init__(self) -> None:
        self._parts = 0

    def add(self, parts: int) -> None:
        self._parts += parts
        if self._parts > MAX_PARTS:
            raise DecodeError(f"more than {MAX_PARTS:,} entries")


def _messages(batch: _Opened) -> Iterator[bytes]:
    for part in batch.parts:
        if part.type:
            yield from _messages(part)
        else:
            yield part.data


def _rebuilt(opened: _Opened, messages: Iterator[bytes | None]) -> bytes | None:
    """None if all that it held was dropped."""
    if opened.type is None or opened.fields is None:
        return next(messages)
    parts = [_rebuilt(part, messages) for part in opened.parts]
    if parts == [part.data for part in opened.parts]:
        return opened.data
    if not any(parts):
        return None
    return opened.type.with_parts(opened.data, opened.fields, [part or None for part in parts])


class PartInBatch(Grammar):
    """A new message that can only travel inside a batch, and so gets one of its own."""

    def __init__(self, part: Grammar, batch: BatchType, model: bytes | None) -> None:
        super().__init__()
        self._part, self._batch, self._model = part, batch, model
        self.shape = part.shape

    def decode(self, data: bytes) -> Fields:
        return self._part.decode(self._only_part(data))

    def encode(self, fields: Fields, original: bytes | None = None, force: bool = False) -> bytes:
        old = None if original is None else self._only_part(original)
        return self._batch.around(self._part.encode(fields, old, force), original or self._model)

    def spans(self, data: bytes) -> list[Span]:
        part = self._only_part(data)
        at = data.rindex(part)
        return [Span(path, at + start, at + end) for path, start, end in self._part.spans(part)]

    def _only_part(self, data: bytes) -> bytes:
        parts = self._batch.split(data)
        if len(parts) != 1:
            raise DecodeError("should be a batch of one message")
        return parts[0]
