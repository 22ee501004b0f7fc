"""The copy of a message that is shown and stored: as it arrived, as it left, and its changes."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from ..errors import DecodeError
from ..fields.paths import ABSENT, FieldPath, Fields, replaced_all, value_at
from ..grammar.message_type import HIDDEN
from .blanks import has_words_left, mask
from .choices import Choices
from .concealing import Concealed, Concealment
from .damaged import blank_whole
from .declarations import Declarations
from .items import Redactable
from .known import KnownSecrets

M = TypeVar("M", bound=Redactable)

_FUZZER = "fuzz"


@dataclass
class Copier:
    declared: Declarations
    known: KnownSecrets
    choices: Choices

    def copy(self, message: M, resumed: bytes | None) -> M | None:
        """None if it has nothing to hide. `resumed` is from `Streams.resume`."""
        twin = copy.copy(message)
        twin.discard_draft()
        arrived = sent = self._conceal(message.as_arrived(), self.known, resumed=resumed)
        if twin.data != message.original:
            # What a fuzzer makes up is not remembered, or it would be hidden wherever it is tried.
            is_fuzzed = any(change.by == _FUZZER for change in message.changes)
            learned = KnownSecrets() if is_fuzzed else self.known
            # Its damage may cut a secret in two, and an edit may move one whose key came earlier.
            places = arrived.paths if is_fuzzed or resumed else []
            sent = self._conceal(twin, learned, places=places)
        twin.hidden = tuple(dict.fromkeys([*message.hidden, *arrived.paths, *sent.paths]))
        if not twin.hidden:
            return None
        twin.original, twin.changes = arrived.data, ()
        twin.rewrite(sent.data, _redacted_changes(message.changes, twin.hidden))
        error = message.error
        if error or (message.view and not sent.fields):
            field, offset = (error.field, error.offset) if error else ("", 0)
            twin.flag(DecodeError("does not fit the grammar", field, offset))
        else:
            twin.know_fields(_as_shown(sent.fields, message, [*message.hidden, *sent.paths]))
        return twin

    def _conceal(
        self,
        message: Redactable,
        learned: KnownSecrets,
        *,
        resumed: bytes | None = None,
        places: Sequence[FieldPath] = (),
    ) -> Concealed:
        """`places` are hidden whole, as are those that a `--secret` picks."""
        concealment = Concealment(message, self.declared, self.known, learned)
        start = resumed or message.data
        # Whatever a grammar raises, that must cost neither the message nor its secret.
        with suppress(Exception):
            if not message.error:
                return concealment.of_fields(start, [*self.choices.paths(message), *places])
            if not (places or self.choices.may_match(message)):
                return concealment.of_bytes(start)
        return Concealed(blank_whole(message), {}, [()])


def batch_of(batch: M, parts: list[M]) -> M:
    """`batch` with its redacted `parts`."""
    if all(new is old for new, old in zip(parts, batch.parts, strict=True)):
        return batch
    twin = copy.copy(batch)
    twin.parts = parts
    twin.hidden = tuple(path for part in parts for path in part.hidden)
    try:
        twin.original = batch.type.join(batch.original, [part.original for part in parts])
        twin.rewrite(twin.original)
        twin.reassemble()
    except Exception:  # a blank that the grammar cannot join must not cost the message
        twin.parts, twin.hidden, twin.changes = (), ((),), ()
        twin.original = blank_whole(batch)
        twin.rewrite(twin.original)
    return twin


def _as_shown(fields: Fields, message: Redactable, paths: Sequence[FieldPath]) -> Fields:
    """With HIDDEN for each blank. Text that merely holds a secret keeps the rest of its words."""
    edits = []
    for path in filter(None, paths):
        value = value_at(fields, path)
        if value is ABSENT or isinstance(value, dict | list):
            continue
        if not has_words_left(value) or value == mask(value, message.type.shape.at(fields, path)):
            edits.append((path, HIDDEN))
    shown: Fields = replaced_all(fields, edits)
    return shown


def _redacted_changes(changes: Sequence[Any], hidden: Sequence[FieldPath]) -> list[Any]:
    secret = set(hidden)
    redacted = []
    for change in changes:
        path = change.path
        is_secret = any(path[:depth] in secret for depth in range(len(path) + 1))
        old, new = (
            HIDDEN
            if value is not ABSENT and (is_secret or isinstance(value, dict | list | bytes))
            else value
            for value in (change.old, change.new)
        )
        redacted.append(change._replace(old=old, new=new))
    return redacted
