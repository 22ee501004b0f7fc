"""Keeping secrets out of all that is shown or stored. The peers always get the real bytes."""

import copy
import dataclasses
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ..errors import DecodeError
from ..fields.paths import ABSENT, FieldPath, Fields, differences, replaced, value_at, walk
from ..grammar import mask
from ..grammar.message_type import HIDDEN as HIDDEN
from ..pipeline.message import Change, Event, Message
from ..selectors.matching import Selector
from .http import conceal_head, credentials

# A secret that was seen once is also hidden wherever the same connection repeats it, as in an
# error text. Shorter values would match by chance.
_SHORTEST_REMEMBERED = 6
_MOST_REMEMBERED = 16


class _Concealed(NamedTuple):
    """A message without its secrets, and where those were."""

    data: bytes
    fields: Fields
    paths: list[FieldPath]


class Secrets:
    """What one connection hides: what the grammar declares, and what `selectors` add."""

    def __init__(self, selectors: Sequence[Selector] = (), *, reveal: bool = False) -> None:
        self._selectors = selectors
        self._reveal = reveal
        self._seen: list[bytes] = []

    def redact(self, message: Message) -> Message:
        if message.parts:
            return self._redact_batch(message)
        original, data, suspect = message.original, message.data, message.type.may_hold_secret
        if self._reveal or not (
            suspect(original)
            or self._selectors
            or message.hidden
            or (self._seen and self._repeats_one(original))
            or (data is not original and (suspect(data) or self._repeats_one(data)))
        ):
            return message
        # Every observer asks, and the answer is dear.
        state = data, message.changes, message.dropped, message.by, message.remarks
        if not message.redaction or message.redaction[0] != state:
            message.redaction = state, self._without_secrets(message)
        return message.redaction[1] or message

    def _without_secrets(self, message: Message) -> Message | None:
        original = message.original
        arrived = self._conceal(message.as_arrived())
        twin = copy.copy(message)
        twin.redaction = None
        twin.discard_draft()
        sent = self._conceal(twin) if twin.data != original else arrived
        twin.hidden = tuple(dict.fromkeys([*message.hidden, *arrived.paths, *sent.paths]))
        if not twin.hidden:
            return None
        shown, error = sent.fields, message.error
        for path in filter(None, (*message.hidden, *sent.paths)):
            # Text that merely holds a secret keeps the rest of its words.
            if (value := value_at(shown, path)) is not ABSENT and value == mask(value):
                shown = replaced(shown, path, HIDDEN)
        twin.original, twin.changes = arrived.data, ()
        twin.rewrite(sent.data, [_redact_change(change, twin.hidden) for change in message.changes])
        if error:
            twin.flag(DecodeError("does not fit the grammar", error.field, error.offset))
        else:
            twin.know_fields(shown)
        return twin

    def redact_event(self, event: Event) -> Event:
        if self._reveal or not event.data:
            return event
        data = event.data
        if event.kind in ("request", "response"):
            data = conceal_head(data)
            self.remember(credentials(event.data))
        elif event.kind == "opaque" or (event.kind == "body" and event.sender == "client"):
            data = mask(data)
        else:
            data = self._overwrite_seen(data)
        return event if data == event.data else dataclasses.replace(event, data=data)

    def scrub(self, text: str, message: Message) -> str:
        """`text`, such as a plugin's error, without any secret of `message` or its connection."""
        arrived = message.as_arrived()
        for path in self.redact(arrived).hidden:
            value = value_at(arrived.view, path) if path else repr(arrived.data)
            for spelling in (repr(value).strip("'"), str(value)):
                text = text.replace(spelling, HIDDEN)
        for secret in self._seen:
            for spelling in _spellings(secret) if len(secret) <= 4 * len(text) else ():
                text = text.replace(spelling, HIDDEN)
        return text

    def _redact_batch(self, batch: Message) -> Message:
        parts = [self.redact(part) for part in batch.parts]
        if all(new is old for new, old in zip(parts, batch.parts, strict=True)):
            return batch
        twin = copy.copy(batch)
        twin.parts = parts
        twin.hidden = tuple(path for part in parts for path in part.hidden)
        twin.original = batch.type.join(batch.original, [part.original for part in parts])
        twin.rewrite(twin.original)
        twin.reassemble()
        return twin

    def _conceal(self, message: Message) -> _Concealed:
        data, type = message.data, message.type
        suspect = type.may_hold_secret(data)
        if message.error:
            if any(selector.may_match(message) for selector in self._selectors):
                blank = b"*" * len(data)
            else:
                blank = self._overwrite_seen(type.conceal_bytes(data) if suspect else data)
            return _Concealed(blank, {}, [()] if blank != data else [])
        fields = type.conceal(message.view) if suspect else message.view
        for selector in self._selectors:
            for path in selector.paths(message):
                fields = replaced(fields, path, mask(value_at(fields, path)))
        for _, old, new in (found := differences(message.view, fields)):
            self.remember(_overwritten(old, new))
        rebuilt = self._rebuild(message, fields) if found else data
        if self._repeats_one(rebuilt) or (self._repeats_one(data) and not rebuilt.strip(b"*")):
            found = differences(message.view, fields := self._without_seen(fields))
            rebuilt = self._rebuild(message, fields) if found else data
        hidden = [path for path, _, _ in found]
        for path in _derived_from_secrets(message, fields, rebuilt) if hidden else ():
            fields = replaced(fields, path, mask(value_at(fields, path)))
            hidden.append(path)
        blank = type.conceal_shadowed(rebuilt) if suspect else rebuilt
        return _Concealed(blank, fields, hidden or ([()] if blank != data else []))

    def _rebuild(self, message: Message, fields: Fields) -> bytes:
        try:
            return message.type.grammar.encode(fields, message.data)
        except Exception:  # whatever the grammar's reason, the secret must not get out
            return b"*" * len(message.data)

    def remember(self, values: Iterable[Any]) -> None:
        """Hide these wherever the connection repeats them."""
        for value in values:
            secret = value.encode(errors="replace") if isinstance(value, str) else value
            if isinstance(secret, bytes) and len(secret) >= _SHORTEST_REMEMBERED:
                others = [seen for seen in self._seen if seen != secret]
                self._seen = [secret, *others][:_MOST_REMEMBERED]

    def _repeats_one(self, data: bytes) -> bool:
        for secret in self._seen:  # noqa: SIM110 (this runs for each message, and `any` is slower)
            if data.find(secret) >= 0:
                return True
        return False

    def _overwrite_seen(self, data: bytes) -> bytes:
        for secret in self._seen:
            data = data.replace(secret, mask(secret))
        return data

    def _without_seen(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._without_seen(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._without_seen(item) for item in value]
        if isinstance(value, str):
            for secret in self._seen:
                value = value.replace(secret.decode(errors="replace"), "*" * len(secret))
        return self._overwrite_seen(value) if isinstance(value, bytes) else value


@lru_cache(_MOST_REMEMBERED)  # a campaign's are long, and each crash asks about them many times
def _spellings(secret: bytes) -> tuple[str, ...]:
    return secret.decode(errors="replace"), secret.hex(), secret.hex(" "), str(list(secret))[1:-1]


def _overwritten(old: Any, new: Any) -> list[Any]:
    """The parts of `old` that are stars in `new`."""
    if not (isinstance(old, str | bytes) and type(new) is type(old) and len(old) == len(new)):
        return [old]
    stars: Any = r"\*+" if isinstance(new, str) else rb"\*+"
    runs = re.finditer(stars, new)
    return [part for run in runs if (part := old[run.start() : run.end()]) != run[0]]


def _derived_from_secrets(message: Message, concealed: Fields, rebuilt: bytes) -> list[FieldPath]:
    """The checksums and copies that changed when the secrets were masked, and so betray them."""
    shape = message.type.shape
    try:
        decoded = message.type.grammar.decode(rebuilt)
        changed = [] if decoded == concealed else differences(concealed, decoded)
        paths = [path for path, old, _ in changed if old is not ABSENT]
    except Exception:  # nothing then tells which of them depend on a secret
        paths = [path for path, value in walk(concealed) if not isinstance(value, dict | list)]
    return [path for path in paths if shape.at(message.view, path).derived]


def _redact_change(change: Change, hidden: Sequence[FieldPath]) -> Change:
    touches_secret = any(change.path[: len(path)] == path for path in hidden if path)

    def shown(value: Any) -> Any:
        may_hold_one = touches_secret or isinstance(value, dict | list | bytes)
        return HIDDEN if may_hold_one and value is not ABSENT else value

    return change._replace(old=shown(change.old), new=shown(change.new))


class RunSecrets:
    """What the connections of one run share."""

    def __init__(self, pipeline: Any) -> None:
        self._pipeline = pipeline

    def for_connection(self) -> Secrets:
        pipeline = self._pipeline
        return Secrets(pipeline.secret_selectors, reveal=pipeline.options.reveal_secrets)

    def warn_of_unused_selectors(self) -> None:
        """Name each `--secret` that hid nothing."""
