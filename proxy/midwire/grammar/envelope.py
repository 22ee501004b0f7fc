"""A serialised body behind a binary head, and the several forms that one message may take."""

import io
from functools import lru_cache, partial
from struct import Struct as Unpacker
from typing import IO, Any

import construct as c

from ..errors import DecodeError, EncodeError, UsageError
from ..fields.paths import ABSENT, FieldPath, Fields, same
from ..fields.shapes import Either, Number, Record
from .base import Grammar, Span
from .compose import as_grammar, unnamed
from .format import Format, Truncated
from .internals import parse_with_hook

_LONGEST_HEAD = 1024


class Envelope(Format):
    """The fields of the Struct `head`, beside those of the map that `body` reads after it.

    Where both have a field, the head's value counts, and an edit of it goes to both.
    """

    is_map = True

    def __init__(self, head: Any, body: Format) -> None:
        super().__init__()
        self.head, self.body = head, body
        self._head = _head_of(head)
        self._pick_overridden = body.picker(*self._head.fields)
        self.first_bytes = self._head.magic[:1]
        self.is_open_ended, self.may_define = body.is_open_ended, body.may_define
        self.has_verbatim_text = body.has_verbatim_text and self._head.has_only_numbers
        records = [each for each in body.shape.options() if isinstance(each, Record)]
        merged = [
            Record({**self._head.fields, **each.fields}, open=each.open)
            for each in records or [Record(open=True)]
        ]
        self.shape = merged[0] if len(merged) == 1 else Either(merged)

    def decode(self, data: bytes) -> Any:
        head, size = self._head.read(data)
        try:
            body = self.body.decode(data[size:])
        except DecodeError as error:
            raise _moved(error, size) from None
        return _merged(head, body, size)

    def read(self, data: bytes | bytearray, start: int, end: int, more: bool) -> tuple[Any, int]:
        head, size = self._head.read(bytes(data[start : min(end, start + _LONGEST_HEAD)]))
        try:
            body, stop = self.body.read(data, start + size, end, more)
        except DecodeError as error:
            raise _moved(error, size) from None
        return _merged(head, body, size), stop

    def encode(self, fields: Any, original: bytes | None = None, force: bool = False) -> bytes:
        if original and (was := _decoded_if_any(self, original)) is not ABSENT:
            return self.edit(fields, was, original, force)
        return self.wrap(fields, None, force)

    def edit(self, fields: Any, was: Any, original: bytes, force: bool = False) -> bytes:
        size = self._head.size_in(original)
        head, body = original[:size], original[size:]
        if not self._head.fields:
            return head + self.body.edit(fields, was, body, force)
        names = self._head.fields
        edited = [key for key in names if not same(was.get(key, ABSENT), fields.get(key, ABSENT))]
        if edited:
            head = self._head.grammar.encode(self._head.fields_among(fields), head, force)
        overridden = self._pick_overridden(body)
        old, new = was | overridden, dict(fields)
        for key in names:
            if key not in overridden:
                old.pop(key, None)
                new.pop(key, None)
            elif key not in edited:
                new[key] = overridden[key]
        return head + self.body.edit(new, old, body, force)

    def keeps_scalar(self, fields: Fields, path: FieldPath) -> bool:
        return path[0] not in self._head.fields and self.body.keeps_scalar(fields, path)

    def body_in(self, data: bytes) -> bytes:
        return data[self._head.size_in(data) :]

    def wrap(self, fields: Any, old_body: bytes | None, force: bool) -> bytes:
        """`fields` behind a new head, with the body spelled as `old_body` was."""
        head = self._head.grammar.encode(self._head.fields_among(fields), None, force)
        body = {key: fields[key] for key in fields if key not in self._head.fields}
        return head + self.body.encode(body, old_body, force)

    def may_hold_text(self, data: bytes, text: bytes) -> bool:
        return not self._head.has_only_numbers or self.body.may_hold_text(data, text)

    def spans(self, data: bytes) -> list[Span]:
        try:
            size = self._head.read(data)[1]
        except DecodeError:
            return self._head.grammar.spans(data)
        inner = self.body.spans(data[size:])
        moved = [Span(path, start + size, end + size) for path, start, end in inner]
        return self._head.grammar.spans(data[:size]) + moved

    def _parse(self, stream: IO[bytes], context: Any, path: str) -> Any:
        head = parse_with_hook(self.head, stream, context)
        body = parse_with_hook(self.body, stream, context)
        if not isinstance(body, dict):
            raise c.ConstructError("the body is not a map", path)
        return c.Container({**head, **body, **head})


class Forms(Format):
    """The forms of one message, told apart by their first byte, the most general one last.

    A new message takes the first form that can hold its fields. An edited one keeps its form while
    that can hold them. `as_text` is the form for a WebSocket text frame.
    """

    def __init__(self, *forms: Any, as_text: Format | None = None) -> None:
        super().__init__()
        self.as_text = as_text
        self._grammars: list[Grammar] = []
        self._by_first_byte: dict[bytes, Grammar] = {}
        self._constructs: dict[bytes, Any] = {}
        for form in forms:
            grammar = form if isinstance(form, Format) else _head_of(form).grammar
            first_bytes = form.first_bytes if isinstance(form, Format) else _head_of(form).magic[:1]
            if not first_bytes:
                raise UsageError("each of the Forms must begin with a Const, or be a map")
            self._grammars.append(grammar)
            for byte in first_bytes:
                self._by_first_byte.setdefault(bytes([byte]), grammar)
                self._constructs.setdefault(bytes([byte]), form)
        self.shape = self._grammars[-1].shape
        self.may_define = next(filter(None, (each.may_define for each in self._grammars)), None)
        self.first_bytes = b"".join(self._by_first_byte)
        self.has_verbatim_text = all(each.has_verbatim_text for each in self._grammars)
        self.is_map = all(getattr(each, "is_map", True) for each in forms)
        self.is_text = all(isinstance(each, Format) and each.is_text for each in forms)
        self.is_open_ended = any(getattr(each, "is_open_ended", True) for each in forms)

    def decode(self, data: bytes) -> Any:
        return self._form_of(data).decode(data)

    def read(self, data: bytes | bytearray, start: int, end: int, more: bool) -> tuple[Any, int]:
        if more and start == end:
            raise Truncated("the bytes end before the tag", "tag")
        form = self._form_of(bytes(data[start : min(start + 1, end)]))
        if isinstance(form, Format):
            return form.read(data, start, end, more)
        return super().read(data, start, end, more)

    def encode(self, fields: Any, original: bytes | None = None, force: bool = False) -> bytes:
        if original and (was := _decoded_if_any(self, original)) is not ABSENT:
            return self.edit(fields, was, original, force)
        return _first_built([partial(each.encode, fields, None) for each in self._grammars], force)

    def edit(self, fields: Any, was: Any, original: bytes, force: bool = False) -> bytes:
        own = self._form_of(original)
        try:
            return own.edit(fields, was, original)
        except EncodeError:
            builders = [partial(own.edit, fields, was, original)]
        for other in self._grammars:
            if other is own:
                continue
            if isinstance(own, Envelope) and isinstance(other, Envelope):
                builders.append(partial(other.wrap, fields, own.body_in(original)))
            else:
                builders.append(partial(other.encode, fields, None))
        return _first_built(builders, force)

    def keeps_scalar(self, fields: Fields, path: FieldPath) -> bool:
        return all(form.keeps_scalar(fields, path) for form in self._grammars)

    def may_hold_text(self, data: bytes, text: bytes) -> bool:
        form = self._by_first_byte.get(data[:1])
        return form is not None and form.may_hold_text(data, text)

    def spans(self, data: bytes) -> list[Span]:
        form = self._by_first_byte.get(data[:1])
        return form.spans(data) if form else []

    def notes(self, data: bytes) -> list[str]:
        form = self._by_first_byte.get(data[:1])
        return form.notes(data) if form else []

    def _form_of(self, data: bytes) -> Grammar:
        form = self._by_first_byte.get(data[:1])
        if form is None:
            reason = f"no message has the tag {data[0]:#04x}" if data else "the packet is empty"
            raise DecodeError(reason, "tag")
        return form

    def _parse(self, stream: IO[bytes], context: Any, path: str) -> Any:
        first = stream.read(1)
        if first not in self._constructs:
            raise c.ConstructError(f"no message has the tag {first!r}", path)
        stream.seek(-1, io.SEEK_CUR)
        return parse_with_hook(self._constructs[first], stream, context)


class _Head:
    """A Struct at the start of a message."""

    def __init__(self, struct: Any) -> None:
        self._struct = struct
        self.grammar = as_grammar(struct)
        if not isinstance(self.grammar.shape, Record):
            raise UsageError('a head is a Struct, as Struct(Const(b"E"), "id" / Int32ub)')
        self.fields = self.grammar.shape.fields
        self.has_only_numbers = all(isinstance(each, Number) for each in self.fields.values())
        self.magic = _magic_of(struct)
        self._numbers = _numbers_after(self.magic, struct)
        try:
            self._size: int | None = struct.sizeof()
        except c.SizeofError:
            self._size = None

    def fields_among(self, fields: Fields) -> Fields:
        return {key: fields[key] for key in self.fields if key in fields}

    def size_in(self, data: bytes) -> int:
        """Raises DecodeError."""
        if self._size is not None:
            return self._size
        stream = io.BytesIO(data)
        try:
            self._struct.parse_stream(stream)
        except Exception as error:
            kind = Truncated if isinstance(error, c.StreamError) else DecodeError
            raise kind("the head does not fit its struct", offset=stream.tell()) from None
        return stream.tell()

    def read(self, data: bytes) -> tuple[Fields, int]:
        numbers = self._numbers
        if numbers and data.startswith(self.magic) and len(data) >= numbers.size:
            fields = {}
            if self.fields:
                fields = dict(zip(self.fields, numbers.unpack_from(data), strict=True))
            return fields, numbers.size
        size = self.size_in(data)
        head = data[:size]
        try:
            return self.grammar.decode(head), size
        except DecodeError as error:
            if len(head) < size:
                raise Truncated(*error.args) from None
            raise


_head_of = lru_cache(maxsize=64)(_Head)  # the messages of a protocol share a few heads


def _magic_of(field: Any) -> bytes:
    """The bytes of the Const that `field` begins with, if it does."""
    while isinstance(field, c.Renamed | c.Struct):
        field = field.subcon if isinstance(field, c.Renamed) else next(iter(field.subcons), None)
    return field.build(None) if isinstance(field, c.Const) else b""


def _numbers_after(magic: bytes, head: Any) -> Unpacker | None:
    """The usual head, a Const and then plain numbers, compiles to one call."""
    members = getattr(head, "subcons", [])
    if not members or not isinstance(members[0], c.Const):
        return None
    numbers = [unnamed(each) for each in members[1:] if each.name]
    if len(numbers) < len(members) - 1 or any(type(each) is not c.FormatField for each in numbers):
        return None
    orders = {each.fmtstr[0] for each in numbers} or {">"}
    codes = "".join(each.fmtstr[1] for each in numbers)
    return Unpacker(f"{orders.pop()}{len(magic)}x{codes}") if len(orders) == 1 else None


def _merged(head: Fields, body: Any, size: int) -> Fields:
    if type(body) is not dict:
        raise DecodeError("the body is not a map", offset=size)
    for key, value in head.items():
        if key not in body:
            return head | body | head
        body[key] = value
    return body


def _moved(error: DecodeError, size: int) -> DecodeError:
    error.offset += size
    error.args = (error.reason, error.field, error.offset)
    return error


def _decoded_if_any(format: Format, data: bytes) -> Any:
    try:
        return format.decode(data)
    except DecodeError:
        return ABSENT


def _first_built(builders: list[partial[bytes]], force: bool) -> bytes:
    """Force is the last resort, since it would make any form take any fields."""
    errors = []
    for is_forced in sorted({False, force}):
        for build in builders:
            try:
                return build(is_forced)
            except EncodeError as error:
                errors.append(error)
    raise errors[-1]
