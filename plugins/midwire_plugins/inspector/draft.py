"""A message as it is being edited. The real bytes stay here; the page sees them redacted."""

import json
from collections.abc import Iterator
from typing import Any

from midwire import (
    ABSENT,
    Change,
    EncodeError,
    FieldPath,
    Fields,
    Message,
    UsageError,
    differences,
    format_path,
    replaced,
    shapes,
    value_at,
    walk,
)

from .intercept import NAME
from .restoring import is_overwritten, refuse_uncovering, restored
from .spelling import editable, read, spell

_MOST_NEEDED = 32


class MessageDraft:
    """Each edit either takes effect whole or raises UsageError."""

    def __init__(self, source: Message) -> None:
        self.source = source
        self._start = self.message = _with_data(source, source.data)
        self._start_shown = self.shown()
        self.held_secrets = bool(self._start_shown.hidden)

    def changes(self) -> list[Change]:
        old, new = self._start, self.message
        found = [] if old.error or new.error else differences(old.view, new.view)
        return [Change(*each, NAME) for each in found or differences(old.data, new.data)]

    def shown(self) -> Message:
        """With what rules and plugins did to it before it was held."""
        preview = self.source.as_arrived()
        preview.remarks = self.source.remarks
        preview.rewrite(self.message.data, [*self.source.changes, *self.changes()])
        return preview.redacted()

    def text_of(self, path: FieldPath, shape: shapes.Shape, shown: Any) -> str:
        """What the box at `path` holds."""
        if shown is ABSENT:
            return ""
        if isinstance(shown, str) and not isinstance(self._model_at(path, shape), str):
            is_secret = shown != value_at(self.message.view, path)
            return spell(shown) if is_secret else json.dumps(shown)
        return editable(shape, shown)

    def set(self, path: FieldPath, text: str, *, force: bool) -> list[FieldPath]:
        """Returns the fields that this edit made necessary, which have their plainest values."""
        real, shown = value_at(self.message.view, path), value_at(self.shown().view, path)
        shape = self.message.type.shape.at(self.message.view, path)
        if text == self.text_of(path, shape, shown):
            return []
        typed = self._read(path, text, shape, force)
        fields = replaced(self.message.view, path, restored(typed, shown, real))
        typed_fields = replaced(self.shown().view, path, typed)
        needed = [] if force or isinstance(real, dict | list) else self._needed_by(fields)
        for place, value in needed:
            fields = replaced(fields, place, value)
            typed_fields = replaced(typed_fields, place, value)
        self._put(path, typed_fields, fields, force)
        return [place for place, _ in needed]

    def remove(self, path: FieldPath, *, force: bool) -> None:
        typed = replaced(self.shown().view, path, ABSENT)
        self._put(path, typed, replaced(self.message.view, path, ABSENT), force)

    def set_bytes(self, typed: bytes) -> None:
        real, shown = self.message, self.shown()
        if is_overwritten(shown.data, real.data):
            data = restored(typed, shown.data, real.data)
            new = _with_data(real, data)
            refuse_uncovering(typed, data, new.redacted().data)
            self.message = new
            return
        # Blanking a secret changed its size, or a checksum, so it goes back in as a field.
        blanked, edited = _with_data(real, shown.data), _with_data(real, typed)
        if real.error or blanked.error or edited.error:
            raise UsageError("these bytes do not decode, so the secret in them would be lost")
        fields = restored(edited.view, blanked.view, real.view)
        self._accept(edited.view, fields, self._encode(fields, typed, force=False))

    def _model_at(self, path: FieldPath, shape: shapes.Shape) -> Any:
        """The value whose type bare text takes. An edit to text does not make the place text."""
        present, first = value_at(self.message.view, path), value_at(self._start.view, path)
        is_retyped = isinstance(present, str) and isinstance(first, int | float | None)
        return first if is_retyped and type(shape) is shapes.Shape else present

    def _read(self, path: FieldPath, text: str, shape: shapes.Shape, force: bool) -> Any:
        first, model = value_at(self._start_shown.view, path), self._model_at(path, shape)
        if isinstance(first, str) and shape.show is not repr and text == editable(shape, first):
            return first  # its spelling may say less than it holds, as percentages do of an order
        try:
            return read(text, shape, model)
        except ValueError as error:
            if isinstance(model, dict | list):
                raise UsageError(f"this is not JSON: {error}") from None
            if force:
                return text
            if type(shape) is shapes.Shape:
                raise UsageError(str(error)) from None
            cause = "" if text in str(error) else f": {error}"
            raise UsageError(f"should be {shape.describe()}{cause}") from None

    def _needed_by(self, fields: Fields) -> list[tuple[FieldPath, Any]]:
        """A shape says only that a field is optional. Building tells whether it is needed now."""
        needed: list[tuple[FieldPath, Any]] = []
        while len(needed) < _MOST_NEEDED:
            try:
                self._encode(fields, self.message.data, force=False)
                break
            except UsageError as error:
                complaint = str(error)
            absent = _absent_fields(self.message.type.shape, fields)
            named = [each for each in absent if f"{format_path(each[0])} is missing" == complaint]
            if not named:
                break
            needed.append(named[0])
            fields = replaced(fields, *named[0])
        return needed

    def _put(self, path: FieldPath, typed: Fields, fields: Fields, force: bool) -> None:
        if not isinstance(fields, dict):
            raise UsageError("a message's fields are a JSON object")
        if not force:
            shape = self.message.type.shape
            old_problems = set(shape.problems(self.message.view))
            for place, reason in shape.problems(fields):
                if place == path or (place, reason) not in old_problems:
                    where = "" if place == path else f"{format_path(place)} "
                    raise UsageError(f"{where}{reason}; tick Force to send it anyway")
        self._accept(typed, fields, self._encode(fields, self.message.data, force))

    def _encode(self, fields: Fields, original: bytes, force: bool) -> bytes:
        try:
            return self.message.type.grammar.encode(fields, original, force)
        except Exception as error:  # a user's grammar may raise anything
            known = isinstance(error, EncodeError)
            cause = str(error) if known else f"the grammar raised {type(error).__name__}"
            raise UsageError(self.message.connection.secrets.scrub(cause, self.message)) from None

    def _accept(self, typed: Fields, fields: Fields, data: bytes) -> None:
        new = _with_data(self.message, data)
        if self.message.redacted().hidden:
            shown = new.redacted()
            refuse_uncovering(typed, fields, shown.view if shown.hidden else fields)
        self.message = new


def _with_data(like: Message, data: bytes) -> Message:
    return Message(like.connection, like.sender, like.type, like.kind, data, like.time)


def _absent_fields(shape: shapes.Shape, fields: Fields) -> Iterator[tuple[FieldPath, Any]]:
    """Each declared field that `fields` lack, with its plainest value."""
    for path, record in [((), fields), *walk(fields)]:
        if isinstance(record, dict):
            for name, inner in getattr(shape.at(fields, path), "fields", {}).items():
                if name not in record:
                    yield (*path, name), inner.example()
