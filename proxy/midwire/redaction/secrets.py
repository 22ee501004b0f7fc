"""Keeping secrets out of all that is shown or stored. The peers always get the real bytes.

Most messages hold none, and one quick search of their bytes says so. Any other is redacted once,
into a copy that all observers share.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from loguru import logger

from ..fields.paths import ABSENT, FieldPath, Fields, replaced_all, value_at, walk
from ..grammar import SIDES, MessageType
from .blanks import has_words_left
from .choices import Choices
from .copies import Copier, batch_of
from .declarations import Declarations, Traits
from .events import EventRedactor
from .items import Redactable, RedactableEvent, RunSettings
from .known import KnownSecrets
from .scrubbing import scrubbed
from .streams import Streams
from .values import Concealer, spelled

M = TypeVar("M", bound=Redactable)
E = TypeVar("E", bound=RedactableEvent)


class _Redaction(NamedTuple):
    """What is kept on a message."""

    resumed: bytes | None = None
    """Its bytes, with blanks over any secret that an earlier message began."""
    state: tuple[Any, ...] | None = None
    """What had been done to it when `shown` was made."""
    shown: Any = None


class _Unlabelled(NamedTuple):
    """A version of a message in which nothing is labelled. It may yet repeat a known secret."""

    data: bytes
    with_fields: bool
    """Whether such a secret must be looked for in its fields too."""


_ORDINARY = _Redaction()
_BLOCK = 1 << 15
_PROBE = 32
_DRIFT = 1024
_LONGEST_SIGN = 256


class RunSecrets:
    """What the connections of one run share."""

    def __init__(self, run: RunSettings) -> None:
        self.run = run
        self.known = KnownSecrets()
        self.choices = Choices(run.secret_selectors)
        self._declared: Declarations | None = None

    @property
    def declared(self) -> Declarations:
        if not self._declared or self._declared.protocol is not self.run.protocol:  # reloaded
            self._declared = Declarations(self.run.protocol)
        return self._declared

    def for_connection(self) -> "Secrets":
        return Secrets(self)

    def conceal(self, type: MessageType, fields: Fields) -> Fields:
        """`fields` without what a grammar or a label marks as secret. Nothing is remembered."""
        concealer = Concealer(self.declared, KnownSecrets(), type.name)
        concealed: Fields = concealer.conceal(fields, type.shape)
        return concealed

    def has_secret_field(self, type: MessageType) -> bool:
        return self.declared.has_secret(type.shape)

    def may_label_secret(self, data: bytes) -> bool:
        """Whether `data` holds a word that could mark a secret, or one that is known."""
        known = self.known
        if self.declared.scanner.has_sign(data):
            return True
        return not known.is_empty and known.may_occur_in(data)

    def blanks_in(self, message: Redactable) -> tuple[FieldPath, ...]:
        """The secret fields that hold only stars, as in a pcap that lacks its secrets."""
        fields = message.view
        stars = [
            (path, "x" if isinstance(value, str) else b"x")
            for path, value in walk(fields)
            if isinstance(value, str | bytes) and value and not has_words_left(value)
        ]
        if not stars:
            return ()
        filled = replaced_all(fields, stars)
        concealed = self.conceal(message.type, filled)
        return tuple(path for path, filling in stars if value_at(concealed, path) != filling)

    def warn_of_unused_selectors(self) -> None:
        if not self.run.options.reveal_secrets:
            for text in self.choices.unused:
                logger.warning("--secret {} never matched, so it hid nothing", text)


class Secrets:
    """Redacts the messages and events of one connection, which must first come in order."""

    def __init__(self, shared: RunSecrets) -> None:
        self._shared, self._known = shared, shared.known
        self._reveals = shared.run.options.reveal_secrets
        self._choices = shared.choices
        self._streams = Streams(self._known)
        self._latest = dict.fromkeys(SIDES, (float("-inf"), b"", _ORDINARY))
        self._events = EventRedactor(self._known, self._streams)

    def remember(self, values: Iterable[Any]) -> None:
        """Hide these wherever the run repeats them."""
        for value in values:
            self._known.add(value)

    def redact(self, message: M) -> M:
        """The message itself, or a copy without its secrets."""
        if self._reveals:
            return message
        if message.parts:
            parts: Sequence[M] = message.parts
            return batch_of(message, [self.redact(part) for part in parts])
        declared = self._shared.declared
        traits, is_searched = declared.traits_of(message.type), False
        if message.redaction is None:
            message.redaction = _ORDINARY
            if self._streams.is_open or traits.is_piece:
                is_searched = not self._follow(message, declared)
        if message.redaction is _ORDINARY and not self._is_suspect(message, traits, is_searched):
            return message
        resumed, state, shown = message.redaction
        if state != _state_of(message):
            shown = Copier(declared, self._known, self._choices).copy(message, resumed)
            if shown is not None:
                shown.redaction = _Redaction(state=_state_of(shown))
            message.redaction = _Redaction(resumed, _state_of(message), shown)
        return cast(M, shown or message)

    def search_ahead(self, message: Redactable) -> None:
        """Note if nothing in `message` is labelled, which spares `redact` most of its work.

        This learns no secret and changes nothing that is shared, so it may run in a thread.
        """
        declared, found = self._shared.declared, KnownSecrets()
        if self._reveals or self._choices.selectors or message.hidden:
            return
        traits = declared.traits_of(message.type)
        if traits.is_piece:  # it is searched together with the piece before it
            return
        with_fields = traits.may_repeat_in_fields
        parts = _searched_bytes(message, found, with_fields)
        if parts is None or traits.needs_no_label or any(map(declared.scanner.has_sign, parts)):
            with_fields = True
            shown = Copier(declared, found, self._choices).copy(message, None)
            if shown is not None or not found.is_empty:
                return
        message.unlabelled = _Unlabelled(message.data, with_fields)

    def redact_event(self, event: E) -> E:
        if self._reveals or not (event.data or event.text):
            return event
        return self._events.redact(event, self._shared.declared)

    def scrub(self, text: str, message: Redactable | None = None) -> str:
        """`text`, such as a plugin's error, without any secret of `message` or of the run."""
        if self._reveals:
            return text
        values = []
        if message is not None:
            arrived = message.as_arrived()
            for path in self.redact(message).hidden:
                for version in (arrived, message):
                    values.append(value_at(version.view, path) if path else version.data)
        return scrubbed(text, [value for value in values if value is not ABSENT], self._known)

    def _is_suspect(self, message: Redactable, traits: Traits, is_searched: bool) -> bool:
        """False only if it holds no secret. With `is_searched`, its original bytes show none."""
        known = self._known
        if message.unlabelled and message.unlabelled.data is message.data:
            if known.is_empty:
                return False
            parts = _searched_bytes(message, known, message.unlabelled.with_fields)
            return parts is None or any(map(known.may_occur_in, parts))
        if message.hidden or traits.needs_no_label:
            return True
        if self._choices.selectors and self._choices.may_pick_in(message):
            return True
        with_fields = traits.may_label_in_fields or (
            traits.may_repeat_in_fields and (not known.is_empty or message.error is not None)
        )
        if not with_fields and message.data is message.original:
            return not is_searched and self._shared.may_label_secret(message.original)
        parts = _searched_bytes(message, known, with_fields)
        return parts is None or any(map(self._shared.may_label_secret, parts))

    def _follow(self, message: Redactable, declared: Declarations) -> bool:
        """Take it as the next piece of its stream, and say whether it may hold a secret."""
        data, sender = message.original, message.sender
        time, latest, redaction = self._latest[sender]
        if message.time < time or (message.time == time and data is latest):
            # The inspector makes copies of messages, which are no part of the stream.
            if data is latest:
                message.redaction = _Redaction(redaction.resumed)
            return True
        text = self._streams.lead_for(sender, data) + data
        is_suspect = self._shared.may_label_secret(text)
        if not is_suspect and self._streams.unfinished_at(text) == len(text):
            self._streams.pass_over(sender, text)
        else:
            # Where the sender ends each message, a key says nothing about the next one.
            found = [] if message.connection.keeps_boundaries else [*declared.scanner.find(text)]
            resumed = self._streams.resume(sender, text, len(text) - len(data), found)
            if resumed != data:
                message.redaction = _Redaction(resumed)
        self._latest[sender] = message.time, data, message.redaction
        return is_suspect


def _searched_bytes(
    message: Redactable, known: KnownSecrets, with_fields: bool
) -> list[bytes] | None:
    """All in which a quick search must look, or None if that cannot be told."""
    data = message.data
    others = [] if data is message.original else [message.original]
    if with_fields:
        if message.error:
            return None
        try:
            others.append(spelled((message.view, message.changes)))
        except (ValueError, RecursionError):  # a fuzzer's value may be beyond spelling
            return None
    margin = 14 * max(known.longest, _LONGEST_SIGN)  # an escape may take fourteen bytes
    return [data, *(_unshared(other, data, margin) for other in others)]


def _unshared(part: bytes, searched: bytes, margin: int) -> bytes:
    """`part` without the long stretches that `searched` has too, and that need only one search.

    Blocks overlap by `margin`, for a secret that lies across their ends.
    """
    if len(part) < _BLOCK:
        return part
    kept, copied, shift = [], 0, 0
    for start in range(0, len(part), _BLOCK):
        block = part[start : start + _BLOCK + margin]
        place = start + shift
        if not searched.startswith(block, place):
            place = searched.find(block[:_PROBE], max(0, place - _DRIFT), place + _DRIFT)
        if place >= 0 and searched.startswith(block, place):
            shift = place - start
        else:
            kept.append(block[max(0, copied - start) :])
            copied = start + len(block)
    return b"".join(kept)


def _state_of(message: Redactable) -> tuple[Any, ...]:
    outcome = message.dropped, message.undelivered, message.by, message.remarks
    return message.data, message.changes, outcome
