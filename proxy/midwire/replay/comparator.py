"""Comparing an answer with the recorded one, and putting a difference into words."""

from collections.abc import Hashable, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from ..fields.paths import ABSENT, FieldPath, differences, format_path, replaced_all, value_at
from ..grammar import HttpHead
from ..pipeline.connection import Connection
from ..pipeline.message import Event, Item, Message
from ..redaction import HIDDEN
from ..render import describe_event, printable, shortened, summarize
from ..selectors.matching import Selector
from . import spelling
from .outcome import MOST_DIFFERENCES, Difference, Kind, Outcome
from .renewals import Renewals

_LONGEST_VALUE = 160
_MOST_FIELDS = 8
_IGNORED = " (ignored)"
_ORDINARY_CLOSES = (b"", (1000).to_bytes(2), (1001).to_bytes(2))


class Answer(NamedTuple):
    """A recorded or live item. Those with one `name` can stand in for each other."""

    name: str
    key: Hashable
    """Equal for answers that are alike in all that is compared."""
    item: Item
    serial: int = 0
    """Its place among the recorded or the live answers, or 0 if it may come at any place."""

    @property
    def is_ignored(self) -> bool:
        return self.name.endswith(_IGNORED)


class Comparator:
    """Keeps the score of one connection. `number` is the recording's."""

    def __init__(
        self,
        connection: Connection,
        number: int,
        outcome: Outcome,
        ignore: Sequence[Selector] | None,
        ignored_paths: Sequence[str] = (),
    ) -> None:
        self._connection, self._number = connection, number
        self._outcome = outcome
        self._checks = ignore is not None
        self._ignore, self._ignored_paths = ignore or (), ignored_paths
        self._renewals = Renewals.of(connection)

    def live_answer(self, item: Item, serial: int = 0) -> Answer:
        return self.answer(self._as_recorded(item), serial)._replace(item=item)

    def answer(self, item: Item, serial: int = 0) -> Answer:
        if isinstance(item, Event):
            return Answer(f"({item.kind})", _key_of(item), item, serial)
        if item.data is not item.original:
            item = item.as_arrived()
        if not (ignored := self._ignored(item)):
            return Answer(item.name, item.data, item, serial)
        if () in ignored:
            return Answer(item.name + _IGNORED, None, item, serial)
        return Answer(item.name, repr(_without(item.view, ignored)), item, serial)

    def compare(self, recorded: Answer, live: Answer, place: str = "") -> None:
        if not self._checks or live.is_ignored:
            return None
        old, new = recorded.item, self._as_recorded(live.item)
        if isinstance(old, Message) and isinstance(new, Message) and not (old.error or new.error):
            if not place:
                return self._compare_fields(old, new)
        elif isinstance(old, Message) and () in old.hidden:
            return None
        was, now = self._summary(old), self._summary(new)
        return self.note("changed", live.name, f"{live.name}{place}: recorded {was}, got {now}")

    def compare_alike(self, recorded: Answer, live: Answer) -> None:
        """For two answers with one key, which leaves out how they are spelled and carried."""
        if not self._checks or live.is_ignored:
            return
        old, new = recorded.item, self._as_recorded(live.item)
        if isinstance(old, Message) and isinstance(new, Message):
            self._compare_spelling(old, new)

    def changed_http(self, request: HttpHead, name: str, text: str) -> None:
        """For what `request`, or the response to it, has beside a status and messages."""
        if self._checks and not any(fnmatchcase(request.path, p) for p in self._ignored_paths):
            path = shortened(self._connection.secrets.scrub(request.path), _LONGEST_VALUE)
            self.note("changed", name, f"{request.method} {path}: {text}")

    def missing(self, recorded: Answer, reason: str, more: int = 0) -> None:
        if not recorded.is_ignored:
            self._outcome.missing += 1 + more
            others = f" (and {more:,} more)" if more else ""
            text = f"missing {recorded.name} {self._summary(recorded.item)}{others}: {reason}"
            self.note("missing", recorded.name, text)

    def unexpected(self, live: Answer, why: str = "") -> None:
        if live.name == "(close-frame)" and live.item.data[:2] in _ORDINARY_CLOSES:
            return  # a HAR or a capture that was cut short has no close frames
        if self._checks and not live.is_ignored:
            text = f"unexpected {live.name} {self._summary(live.item)}{why}"
            self.note("unexpected", live.name, text)

    def reordered(self, sooner: Answer, later: Answer) -> None:
        if self._checks:
            first, second = (f"{each.name} {self._summary(each.item)}" for each in (sooner, later))
            text = f"{first} came before {second}, and was recorded after it (see --any-order)"
            self.note("reordered", sooner.name, text)

    def note(self, kind: Kind, name: str, text: str) -> None:
        self._outcome.note(Difference(kind, self._number, name, printable(text)))

    def _as_recorded(self, live: Item) -> Item:
        """As it arrived, but with the recorded credentials in place of the new ones."""
        if not isinstance(live, Message):
            return live
        data = self._renewals.as_recorded(live.original, keeps_length=live.kind == "binary")
        if data is not live.original:
            return Message(live.connection, live.sender, live.type, live.kind, data, live.time)
        return live if live.data is data else live.as_arrived()

    def _compare_fields(self, old: Message, new: Message) -> None:
        skipped = self._skipped(old, new)
        found = differences(_without(old.view, skipped), _without(new.view, skipped))
        if not found:
            self._compare_spelling(old, new)
            return
        redact = self._connection.secrets.redact
        was, now = (_without(redact(each).view, skipped) for each in (old, new))
        fields = [
            f"{new.name}.{format_path(path)}: "
            f"recorded {_spell(before, was, path)}, got {_spell(after, now, path)}"
            for path, before, after in found[:_MOST_FIELDS]
        ]
        if len(found) > _MOST_FIELDS:
            fields.append(f"and {len(found) - _MOST_FIELDS:,} more fields")
        self.note("changed", new.name, "; ".join(fields))

    def _compare_spelling(self, old: Message, new: Message) -> None:
        if {old.kind, new.kind} == {"text", "binary"}:
            self.note("changed", new.name, f"{new.name}: recorded as {old.kind}, got {new.kind}")
            return
        if old.data == new.data or () in old.hidden:
            return
        offset = spelling.first_difference(old, new, set(self._skipped(old, new)))
        if offset is None:
            return
        was, now = spelling.line_end(old.data), spelling.line_end(new.data)
        if was != now and not old.data[offset:].strip(b"\r\n"):
            text = f"recorded with {was}, got {now}"
        else:
            text = f"the fields are equal, but the bytes differ from byte {offset:,} on"
        self.note("changed", new.name, f"{new.name}: {text}")

    def _skipped(self, old: Message, new: Message) -> list[FieldPath]:
        """A secret that the recording lacks cannot be compared either."""
        return [*self._ignored(old), *self._ignored(new), *filter(None, old.hidden)]

    def _ignored(self, message: Message) -> list[FieldPath]:
        return [path for selector in self._ignore for path in selector.paths(message)]

    def _summary(self, item: Item) -> str:
        if self._outcome.different >= MOST_DIFFERENCES:
            return ""
        secrets = self._connection.secrets
        if isinstance(item, Event):
            return shortened(describe_event(secrets.redact_event(item)), _LONGEST_VALUE)
        return shortened(summarize(secrets.redact(item)), _LONGEST_VALUE)


def _key_of(event: Event) -> Hashable:
    """Headers and queries hold dates and session ids, and are not compared."""
    if event.kind not in ("request", "response"):
        return event.data
    head = HttpHead.of(event.data)
    return head.method, head.path, head.status


def _without(fields: Any, paths: Sequence[FieldPath]) -> Any:
    present = [path for path in paths if path and value_at(fields, path) is not ABSENT]
    return replaced_all(fields, [(path, ABSENT) for path in present])


def _spell(value: Any, redacted: Any, path: FieldPath) -> str:
    if value is ABSENT:
        return repr(value)
    shown = value_at(redacted, path)
    return HIDDEN if shown in (ABSENT, HIDDEN) else shortened(repr(shown), _LONGEST_VALUE)
