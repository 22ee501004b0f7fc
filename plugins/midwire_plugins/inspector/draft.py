"""A message as it is being edited. The real bytes stay here; the page sees them redacted."""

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
    value_at,
)

from .intercept import NAME
from .restoring import is_overwritten, refuse_uncovering, restored
from .spelling import read, spell


class MessageDraft:
    """Each edit either takes effect whole or raises UsageError."""

    def __init__(self, message: Message) -> None:
        self._start = self.message = _with_data(message, message.data)
        self.held_secrets = bool(self.shown().hidden)

    def changes(self) -> list[Change]:
        return _changes(self._start, self.message)

    def shown(self) -> Message:
        preview = _with_data(self._start, self._start.data)
        preview.rewrite(self.message.data, self.changes())
        return preview.redacted()

    def set(self, path: FieldPath, text: str, *, force: bool) -> None:
        real, shown = value_at(self.message.view, path), value_at(self.shown().view, path)
        if text == spell(shown):
            return
        shape = self.message.type.shape.at(self.message.view, path)
        try:
            typed = read(text, shape, real)
        except ValueError as error:
            if isinstance(real, dict | list):
                raise UsageError(f"this is not JSON: {error}") from None
            if not force:
                cause = "" if text in str(error) else f": {error}"
                raise UsageError(f"should be {shape.describe()}{cause}") from None
            typed = text
        self._put(path, typed, restored(typed, shown, real), force)

    def remove(self, path: FieldPath, *, force: bool) -> None:
        self._put(path, ABSENT, ABSENT, force)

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

    def _put(self, path: FieldPath, typed: Any, value: Any, force: bool) -> None:
        before, shape = self.message.view, self.message.type.shape
        fields = replaced(before, path, value)
        if not isinstance(fields, dict):
            raise UsageError("a message's fields are a JSON object")
        if not force:
            old_problems = set(shape.problems(before))
            for place, reason in shape.problems(fields):
                if place == path or (place, reason) not in old_problems:
                    where = "" if place == path else f"{format_path(place)} "
                    raise UsageError(f"{where}{reason}; tick Force to send it anyway")
        data = self._encode(fields, self.message.data, force)
        self._accept(replaced(self.shown().view, path, typed), fields, data)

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


def _changes(old: Message, new: Message) -> list[Change]:
    found = [] if old.error or new.error else differences(old.view, new.view)
    return [Change(*each, NAME) for each in found or differences(old.data, new.data)]
