"""Keeping secrets out of all that is shown or stored. The peers always get the real bytes.

Most messages hold none, and one quick search of their bytes says so. Any other is redacted once,
into a copy that all observers share.
"""

import copy
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from loguru import logger

from ..errors import DecodeError
from ..fields.paths import ABSENT, FieldPath, Fields, replaced_all, value_at, walk
from ..grammar import SIDES, MessageType, Side
from ..grammar.message_type import HIDDEN as HIDDEN
from ..selectors.matching import Selector
from .blanks import has_words_left, mask, overwritten
from .concealing import Concealed, Concealment
from .damaged import UNKNOWN, blank_whole
from .declarations import Declarations
from .http import conceal_head, credentials, is_compressed
from .items import Redactable, RedactableEvent, RunSettings, is_piece
from .known import KnownSecrets
from .scrubbing import scrubbed
from .streams import Streams
from .values import Concealer, spelled

M = TypeVar("M", bound=Redactable)
E = TypeVar("E", bound=RedactableEvent)

_FUZZER = "fuzz"
_CLOSE_CODE = 2


class _Redaction(NamedTuple):
    """What is kept on a message."""

    resumed: bytes | None = None
    """Its bytes, with blanks over any secret that an earlier message began."""
    state: tuple[Any, ...] | None = None
    """What had been done to it when `shown` was made."""
    shown: Any = None


_ORDINARY = _Redaction()


class RunSecrets:
    """What the connections of one run share."""

    def __init__(self, run: RunSettings) -> None:
        self.run = run
        self.known = KnownSecrets()
        self.used_selectors: set[str] = set()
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
            for selector in self.run.secret_selectors:
                if selector.text not in self.used_selectors:
                    logger.warning("--secret {} never matched, so it hid nothing", selector.text)


class Secrets:
    """Redacts the messages and events of one connection, which must first come in order."""

    def __init__(self, shared: RunSecrets) -> None:
        self._shared, self._known = shared, shared.known
        self._reveals = shared.run.options.reveal_secrets
        self._selectors = shared.run.secret_selectors
        self._streams = Streams()
        self._latest = dict.fromkeys(SIDES, (float("-inf"), b"", _ORDINARY))
        self._bodies: WeakKeyDictionary[Any, bytes] | None = None
        self._is_body_compressed = False

    def remember(self, values: Iterable[Any]) -> None:
        """Hide these wherever the run repeats them."""
        for value in values:
            self._known.add(value)

    def redact(self, message: M) -> M:
        """The message itself, or a copy without its secrets."""
        if self._reveals:
            return message
        if message.parts:
            return self._redact_batch(message)
        declared = self._shared.declared
        is_searched = False
        if message.redaction is None:
            message.redaction = _ORDINARY
            if self._streams.is_open or is_piece(message.type):
                is_searched = not self._follow(message, declared)
        if message.redaction is _ORDINARY and not self._is_suspect(message, declared, is_searched):
            return message
        resumed, state, shown = message.redaction
        if state != _state_of(message):
            shown = self._copy(message, resumed)
            message.redaction = _Redaction(resumed, _state_of(message), shown)
        return shown or message

    def redact_event(self, event: E) -> E:
        if self._reveals or not (event.data or event.text):
            return event
        data = self._event_data(event)
        text = self._known.overwrite(event.text) if event.kind != "open" else event.text
        if (data, text) == (event.data, event.text):
            return event
        shown = copy.copy(event)
        shown.data, shown.text = data, text
        return shown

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

    def _is_suspect(self, message: Redactable, declared: Declarations, is_searched: bool) -> bool:
        """False only if it holds no secret. With `is_searched`, its original bytes show none."""
        grammar, data = message.type.grammar, message.data
        if self._selectors or message.hidden or declared.has_secret(grammar.shape):
            return True
        if data is not message.original:
            data += message.original
        if message.name == UNKNOWN:
            return True
        if not grammar.has_verbatim_text:
            try:
                data += spelled((message.view, message.changes))
            except (ValueError, RecursionError):  # a fuzzer's value may be beyond spelling
                return True
            if message.error:
                return True
        if is_searched and data is message.original:
            return False
        known = self._known
        return declared.scanner.has_sign(data) or (not known.is_empty and known.may_occur_in(data))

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
        if not is_suspect:
            self._streams.pass_over(sender, text)
        elif not message.connection.keeps_boundaries:
            concealer = Concealer(declared, self._known, message.name)
            resumed = self._resume(concealer, sender, text, len(text) - len(data))
            if resumed != data:
                message.redaction = _Redaction(resumed)
        self._latest[sender] = message.time, data, message.redaction
        return is_suspect

    def _resume(self, concealer: Concealer, sender: Side, text: bytes, start: int) -> bytes:
        """The piece at `start` of `text`, without the secrets that its lead began."""
        found = list(self._shared.declared.scanner.find(text))
        self._streams.advance(sender, text, found[-1] if found else None)
        if not start:
            return text
        begun = [each for each in found if each.key_start - 1 <= start <= each.value.end]
        blanked = concealer.overwrite(text, begun)
        repeats = [patch for patch in self._known.patches(text) if patch[0] < start]
        return overwritten(blanked, repeats)[start:]

    def _copy(self, message: M, resumed: bytes | None) -> M | None:
        """None if it has nothing to hide."""
        twin = copy.copy(message)
        twin.discard_draft()
        arrived = sent = self._conceal(message.as_arrived(), self._known, resumed=resumed)
        if twin.data != message.original:
            # What a fuzzer makes up is not remembered, or it would be hidden wherever it is tried.
            is_fuzzed = any(change.by == _FUZZER for change in message.changes)
            learned = KnownSecrets() if is_fuzzed else self._known
            # Its damage may cut a secret in two, and an edit may move one whose key came earlier.
            places = arrived.paths if is_fuzzed or resumed else []
            sent = self._conceal(twin, learned, places=places)
        twin.hidden = tuple(dict.fromkeys([*message.hidden, *arrived.paths, *sent.paths]))
        if not twin.hidden:
            return None
        error = twin.error
        twin.original, twin.changes = arrived.data, ()
        twin.rewrite(sent.data, _redacted_changes(message.changes, twin.hidden))
        if error or (not sent.fields and message.view):
            field, offset = (error.field, error.offset) if error else ("", 0)
            twin.flag(DecodeError("does not fit the grammar", field, offset))
        else:
            twin.know_fields(_as_shown(sent.fields, message, [*message.hidden, *sent.paths]))
        twin.redaction = _Redaction(state=_state_of(twin))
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
        concealment = Concealment(message, self._shared.declared, self._known, learned)
        selectors = [each for each in self._selectors if each.may_match(message)]
        try:
            if not message.error:
                chosen = [path for each in selectors for path in self._paths(each, message)]
                return concealment.of_fields(resumed or message.data, [*chosen, *places])
            if not (selectors or places):
                return concealment.of_bytes(resumed or message.data)
        except Exception:  # a grammar's fault must cost neither the message nor its secret
            pass
        return Concealed(blank_whole(message), {}, [()])

    def _paths(self, selector: Selector, message: Redactable) -> list[FieldPath]:
        paths = selector.paths(message)
        if paths:
            self._shared.used_selectors.add(selector.text)
        return paths

    def _redact_batch(self, batch: M) -> M:
        parts = [self.redact(part) for part in batch.parts]
        if all(new is old for new, old in zip(parts, batch.parts, strict=True)):
            return batch
        twin = copy.copy(batch)
        twin.parts = parts
        twin.hidden = tuple(path for part in parts for path in part.hidden)
        try:
            twin.original = batch.type.join(batch.original, [part.original for part in parts])
            twin.rewrite(twin.original)
            twin.reassemble()
        except Exception:  # a grammar's fault must cost neither the message nor its secret
            twin.parts, twin.hidden, twin.changes = (), ((),), ()
            twin.original = blank_whole(batch)
            twin.rewrite(twin.original)
        return twin

    def _event_data(self, event: RedactableEvent) -> bytes:
        data, kind = event.data, event.kind
        concealer = Concealer(self._shared.declared, self._known, kind)
        if kind in ("request", "response"):
            self.remember(credentials(data))
            if kind == "response":
                self._is_body_compressed = is_compressed(data)
            return self._known.overwrite(conceal_head(data))
        is_unread_body = kind == "body" and (event.sender == "client" or self._is_body_compressed)
        if is_unread_body or kind in ("opaque", "waiting"):
            concealer.conceal_text(data)  # the answer may repeat what it holds
            return b"*" * len(data)
        if kind == "body":
            data = self._resume_body(event, concealer)
        start = _CLOSE_CODE if kind == "close-frame" else 0
        return data[:start] + self._known.overwrite(concealer.conceal_text(data[start:]))

    def _resume_body(self, event: RedactableEvent, concealer: Concealer) -> bytes:
        if self._bodies is None:
            self._bodies = WeakKeyDictionary()
        if event not in self._bodies:  # each observer asks, but the stream moves on only once
            lead = self._streams.lead_for("server", event.data)
            self._bodies[event] = self._resume(concealer, "server", lead + event.data, len(lead))
        return self._bodies[event]


def _state_of(message: Redactable) -> tuple[Any, ...]:
    outcome = message.dropped, message.undelivered, message.by, message.remarks
    return message.data, message.changes, outcome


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
