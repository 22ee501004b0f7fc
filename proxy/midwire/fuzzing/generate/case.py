"""A case: what midwire's side says, step by step."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from ...fields.paths import FieldPath, Fields, format_path, replaced, replaced_all, same, value_at
from ...pipeline.message import Item, Message
from ..mutate.kinds import Kind
from ..mutate.mutation import Mutation, mutate
from ..mutate.values import UNLIKELY

UNKNOWN = "unknown"
REMEMBERED_STEPS = 8192
"""Random cases draw the same steps again and again, so what is worked out for one is kept."""
_LONG = 256
_COMMAND = re.compile(r"/?[A-Za-z][A-Za-z0-9_-]{0,19}(?=\s|$)")


class Flaw(NamedTuple):
    field: str
    kind: Kind
    value: int = 0
    """The hash of a random edit's value: its kind says nothing of what it does."""


class StepSummary(NamedTuple):
    """What matters of a step when cases are compared."""

    name: str
    """With its command, where the message is a line of text: `text HELO`."""
    switches: tuple[bool, ...]
    """Its true-or-false fields, which often make another message of it: start or stop."""
    flaws: frozenset[Flaw]
    is_unfamiliar: bool


@dataclass(frozen=True, eq=False)
class Step:
    """Those that `mutated` and `added` make alike are as a rule one object, and so are equal."""

    item: Item
    connection: int
    position: int | None = None
    """In the recording. None for a step that was added or moved."""
    mutations: tuple[Mutation, ...] = ()
    is_unfamiliar: bool = False
    """Whether the peer may simply not know this message."""

    @property
    def name(self) -> str:
        return self.item.name if isinstance(self.item, Message) else f"({self.item.kind})"

    @property
    def is_flawed(self) -> bool:
        return not all(map(_flips, self.mutations))

    @cached_property
    def shown(self) -> Fields:
        """Its fields as mutated, without their secrets. Edits of its bytes do not show."""
        if not isinstance(self.item, Message):
            return {}
        edits = [(each.path, each.value) for each in self.mutations if not each.cut]
        try:
            fields = replaced_all(self.item.redacted().view, edits)
        except (LookupError, TypeError, AttributeError):  # two mutations may not go together
            return {}
        return fields if isinstance(fields, dict) else {}

    @cached_property
    def sent(self) -> Message:
        """The message as it leaves, unless a rule edits it."""
        assert isinstance(self.item, Message)
        message = self.item.as_arrived()
        if self.item.view:
            message.know_fields(self.item.view)
        mutate(message, self.mutations, has_secret=self._has_secret)
        return message

    @property
    def shown_data(self) -> bytes:
        """The bytes of `sent`, without their secrets."""
        return (self.sent.redacted() if self._has_secret else self.sent).data

    @property
    def _has_secret(self) -> bool:
        return self.item.redacted() is not self.item

    @cached_property
    def summary(self) -> StepSummary:
        fields = self.item.view if isinstance(self.item, Message) else {}
        fields = fields | {each.path[0]: each.value for each in self.mutations if _flips(each)}
        flaws = frozenset(_flaw_of(each) for each in self.mutations if not _flips(each))
        switches = tuple(value for value in fields.values() if isinstance(value, bool))
        name, shown = self._as_sent
        name = f"{name} {command_in(shown)}".rstrip()
        return StepSummary(name, switches, flaws, self.is_unfamiliar)

    @property
    def name_as_sent(self) -> str:
        return self._as_sent[0]

    @cached_property
    def _as_sent(self) -> tuple[str, Fields]:
        """Damaged bytes may have made another message of it."""
        like = self.item
        if not isinstance(like, Message) or not any(each.cut for each in self.mutations):
            return self.name, self.shown
        pipeline = like.connection.pipeline
        read = pipeline.new_connection(id=0).read(like.sender, like.kind, self.sent.data, 0)
        names = {like.name, *(type.name for type in pipeline.protocol.types)}
        if not (isinstance(read, Message) and read.name in names):
            return UNKNOWN, {}
        has_command = not self._has_secret and command_in(self.shown)
        return read.name, read.view if has_command else {}

    def with_value(self, path: FieldPath, value: Any) -> "Step":
        """With `value` at `path` in `shown`, as an edit of its own or a part of an earlier one."""
        assert isinstance(self.item, Message)
        before = value_at(self.shown, path)
        edited = (each.path for each in self.mutations if not each.cut)
        outer = min((each for each in edited if path[: len(each)] == each), key=len, default=path)
        if outer != path:
            path, value = outer, replaced(value_at(self.shown, outer), path[len(outer) :], value)
        kept = [each for each in self.mutations if each.cut or each.path[: len(path)] != path]
        if not same(value_at(self.item.view, path), value):
            kept.append(Mutation(Kind.EDITED, UNLIKELY, path, value, before=before))
        return Step(self.item, self.connection, self.position, tuple(kept), self.is_unfamiliar)

    def mutated(self, *mutations: Mutation) -> "Step":
        if mutations == self.mutations:
            return self
        return _step(self.item, self.connection, self.position, mutations, self.is_unfamiliar)

    def added(self, connection: int) -> "Step":
        if (self.connection, self.position) == (connection, None):
            return self
        return _step(self.item, connection, None, self.mutations, self.is_unfamiliar)


_step = lru_cache(REMEMBERED_STEPS)(Step)

Case = tuple[Step, ...]
Summaries = tuple[StepSummary, ...]


@lru_cache(REMEMBERED_STEPS)
def any_element(path: FieldPath) -> str:
    """`path` as a selector that does not care for indices."""
    return format_path(tuple(0 if isinstance(step, int) else step for step in path)).replace(
        "[0]", "[*]"
    )


def command_in(fields: Fields) -> str:
    """Where a protocol calls every line `text`, the first word tells them apart."""
    text = fields.get("text", fields.get("data")) if len(fields) == 1 else None
    if isinstance(text, bytes):
        text = text[:32].decode("latin-1")
    found = _COMMAND.match(text) if isinstance(text, str) else None
    return found[0] if found else ""


def changed_places(case: Sequence[Step]) -> list[int]:
    return [n for n, step in enumerate(case) if step.mutations or step.position is None]


def fields_in(steps: Iterable[Step]) -> Iterator[tuple[str, str]]:
    """The message and the field of each mutation. An empty field is the message as a whole."""
    for step in steps:
        if isinstance(step.item, Message):
            for each in step.mutations:
                yield _label_of(step.item), any_element(each.path)


@lru_cache(REMEMBERED_STEPS)
def _label_of(message: Message) -> str:
    return f"{message.name} {command_in(message.redacted().view)}".rstrip()


def unchanged_steps(case: Case) -> int:
    """How many at its start keep to the recording."""
    for index, step in enumerate(case):
        if step.mutations or step.position != index:
            return index
    return len(case)


def summarize(case: Case) -> Summaries:
    return tuple(step.summary for step in case)


def places_in(pattern: Summaries, case: Summaries, *, by_family: bool = False) -> list[int]:
    """Where the steps of `pattern` stand in `case`; empty unless all do."""
    places: list[int] = []
    for place, step in enumerate(case):
        wanted = pattern[len(places)]
        if step.name == wanted.name and step.switches == wanted.switches:
            fits = wanted.flaws <= step.flaws
            if by_family and not fits:
                families = {(flaw.field, flaw.kind.family) for flaw in step.flaws}
                fits = all((flaw.field, flaw.kind.family) in families for flaw in wanted.flaws)
            if fits:
                places.append(place)
            if len(places) == len(pattern):
                return places
    return []


def in_sequence(cases: Iterable[Case], hang_up: Step) -> Case:
    """One case that plays each of `cases` on connections of its own."""
    steps: list[Step] = []
    for case in cases:
        if not steps:
            steps += case
            continue
        numbers = dict.fromkeys(step.connection for step in steps)
        ended = {step.connection for step in steps if step.item is hang_up.item}
        steps += [hang_up.added(number) for number in numbers if number not in ended]
        steps += [step.added(step.connection + max(numbers)) for step in case]
    return tuple(steps)


def _flaw_of(mutation: Mutation) -> Flaw:
    is_random = mutation.kind in (Kind.EDITED, Kind.SPLICED)
    if is_random and isinstance(mutation.value, str | bytes) and len(mutation.value) > _LONG:
        return Flaw(any_element(mutation.path), Kind.LONG)
    value = zlib.crc32(ascii((mutation.value, mutation.cut)).encode()) if is_random else 0
    return Flaw(any_element(mutation.path), mutation.kind, value)


def _flips(mutation: Mutation) -> bool:
    is_switch = len(mutation.path) == 1 and isinstance(mutation.value, bool)
    was_switch = mutation.kind is Kind.VARIANT or isinstance(mutation.before, bool)
    return is_switch and was_switch
