"""A case: what midwire's side says, step by step."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from ...fields.paths import FieldPath, format_path
from ...pipeline.message import Item, Message
from ..mutate.kinds import Kind
from ..mutate.mutation import Mutation, mutate

UNKNOWN = "unknown"
REMEMBERED_STEPS = 8192
"""Random cases draw the same steps again and again, so what is worked out for one is kept."""


class Flaw(NamedTuple):
    field: str
    kind: Kind


class StepSummary(NamedTuple):
    """What matters of a step when cases are compared."""

    name: str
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
    def summary(self) -> StepSummary:
        fields = self.item.view if isinstance(self.item, Message) else {}
        fields = fields | {each.path[0]: each.value for each in self.mutations if _flips(each)}
        flaws = (
            Flaw(any_element(each.path), each.kind) for each in self.mutations if not _flips(each)
        )
        switches = tuple(value for value in fields.values() if isinstance(value, bool))
        return StepSummary(self._name_as_sent(), switches, frozenset(flaws), self.is_unfamiliar)

    def _name_as_sent(self) -> str:
        """Damaged bytes may have made another message of it."""
        like = self.item
        if not isinstance(like, Message) or not any(each.cut for each in self.mutations):
            return self.name
        pipeline = like.connection.pipeline
        mutate(sent := like.as_arrived(), self.mutations)
        read = pipeline.new_connection(id=0).read(like.sender, like.kind, sent.data, 0)
        names = {like.name, *(type.name for type in pipeline.protocol.types)}
        return read.name if isinstance(read, Message) and read.name in names else UNKNOWN

    def mutated(self, *mutations: Mutation) -> "Step":
        if mutations == self.mutations:
            return self
        return _step(self.item, self.connection, self.position, mutations, self.is_unfamiliar)

    def added(self, connection: int) -> "Step":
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


def _flips(mutation: Mutation) -> bool:
    is_switch = len(mutation.path) == 1 and isinstance(mutation.value, bool)
    return is_switch and mutation.kind is Kind.VARIANT
