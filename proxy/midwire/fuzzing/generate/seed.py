"""The seed, which cases are made of: the recordings' steps, and the messages that they lack."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ...errors import UsageError
from ...fields import shapes
from ...fields.paths import FieldPath, walk
from ...grammar import MessageType, Side
from ...pipeline.message import Event, Item, Message
from ...pipeline.pipeline import Pipeline
from ...replay import opening_of
from ..mutate.kinds import Kind
from ..mutate.mutation import Mutation, mutate
from ..mutate.mutators import mutations_of
from ..mutate.values import LIKELIEST
from .case import Step, any_element, command_in
from .recording import Recording, alone

_MOST_SORTS = 4
"""Of one name, differing in their fields, that count as worth mutating in full."""
_MOST_COMMANDS = 40
_MOST_PLACES = 200
_MOST_VARIANTS = 3
_MOST_FOREIGN = 12
_DEEPEST = 4
"""Below this an invented message has no optional fields: a type may hold itself."""
_EMPTY_BYTES = 2
"""No more than a terminator or a length."""


class Seed:
    def __init__(self, recordings: Sequence[Recording], side: Side, pipeline: Pipeline) -> None:
        """Raises UsageError if `--only` leaves nothing to fuzz."""
        self.recordings, self.side, self._pipeline = list(recordings), side, pipeline
        self.steps = recordings[0].steps
        """Of the first recording, by which the target's health is judged."""
        self.opening = opening_of(recordings[0].items)
        self._items = [item for each in recordings for item in each.items]
        self._answered = {
            step.item
            for each in recordings
            for position, step in enumerate(each.steps)
            if each.answers.get(position)
        }
        self._only = pipeline.selectors("--only", pipeline.options.only)
        self._mutations: dict[Item, list[Mutation]] = {}
        self._roots: dict[Item, list[FieldPath]] = {}
        steps = (step for each in recordings for step in each.steps)
        recorded = [step for step in steps if isinstance(step.item, Message)]
        self.health_check = self.opening or [recorded[0].item]
        """Of a server that never answers, one can see only that its port is open."""
        self._connection = recorded[0].item.connection
        self.hang_up, self.reset = (
            Step(Event(kind, self._connection, 0, side), 0) for kind in ("eof", "reset")
        )
        self.firsts = list(_first_of_each_sort(recorded))
        invented = list(self._invented({step.name for step in recorded}))
        variants = [each for step in (*self.firsts, *invented) for each in self._variants(step)]
        self.lacking = [
            step for step in (*invented, *variants, *self._batches()) if self.may_change(step)
        ]
        self.alphabet = [*filter(self.may_change, self.firsts), *self.lacking]
        """Every sort of valid message."""
        self.foreign = [] if self._only else list(self._foreign())
        """The peer's own messages, to be sent back to it."""
        if not self.alphabet:
            raise UsageError(f"--only picks nothing that the {side} sends")

    @property
    def changes_sequence(self) -> bool:
        """A selector with a path asks for that field alone."""
        return not self._only or any(not selector.ends_in_key for selector in self._only)

    def is_answered(self, step: Step) -> bool:
        return step.position is not None and step.item in self._answered

    def may_change(self, step: Step) -> bool:
        item = step.item
        picked = (isinstance(item, Message) and each.matches(item) for each in self._only)
        return not self._only or any(picked)

    def mutations(self, step: Step) -> list[Mutation]:
        item = step.item
        if not isinstance(item, Message):
            return []
        if item not in self._mutations:
            roots = self._roots_in(item)
            self._mutations[item] = [
                each
                for each in mutations_of(item)
                if any(each.path[: len(root)] == root for root in roots)
            ]
        return self._mutations[item]

    def may_damage(self, step: Step) -> bool:
        """Whether all of it may change, and so its bytes."""
        return isinstance(step.item, Message) and () in self._roots_in(step.item)

    def places(self, step: Step) -> list[tuple[FieldPath, Any]]:
        """The values of `step.shown` that may be edited."""
        item = step.item
        if not isinstance(item, Message) or not step.shown:
            return []
        roots, hidden, fields = self._roots_in(item), item.redacted().hidden, step.shown
        whole = [] if command_in(fields) or len(fields) == 1 else [((), fields)]
        return [
            (path, value)
            for path, value in (*whole, *itertools.islice(walk(fields), _MOST_PLACES))
            if any(path[: len(root)] == root for root in roots)
            # To put back what holds a secret would put a blank in its place.
            and not any(each[: len(path)] == path != each for each in hidden)
            and not (type(value) is int and item.type.shape.at(fields, path).derived)
        ]

    def _roots_in(self, item: Message) -> list[FieldPath]:
        if not self._only:
            return [()]
        if item not in self._roots:
            self._roots[item] = [path for each in self._only for path in each.paths(item)]
        return self._roots[item]

    def _invented(self, recorded: set[str]) -> Iterator[Step]:
        seen: dict[Any, Any] = {}
        for item in sorted(self._items, key=lambda item: item.sender != self.side):
            for part in (item.parts or (item,)) if isinstance(item, Message) else ():
                for path, value in walk(part.view if part.redacted() is part else {}):
                    seen.setdefault(path[-1], value)
        for type in self._pipeline.protocol.types:
            if self.side in type.senders and type.name not in recorded and not type.is_batch:
                with contextlib.suppress(Exception):  # a grammar need not build every example
                    yield self._new(type, type.grammar.encode(_plausible(type.shape, seen)))
                    recorded.add(type.name)

    def _new(self, type: MessageType, data: bytes, kind: str = "") -> Step:
        message = Message(self._connection, self.side, type, kind or type.kind, data, 0)
        # One with a switch controls something, and an empty one is an oddity of its own.
        is_special = Step(message, 0).summary.switches or len(data) <= _EMPTY_BYTES
        return Step(message, 0, is_unfamiliar=self.side not in type.senders or not is_special)

    def _variants(self, step: Step) -> Iterator[Step]:
        """With a switch thrown or another form of a field, a message is mutated afresh."""
        forms = (
            each
            for each in self.mutations(step)
            if each.kind is Kind.VARIANT and each.tier == LIKELIEST and len(each.path) == 1
        )
        for each in itertools.islice(forms, _MOST_VARIANTS):
            assert isinstance(step.item, Message)
            if mutate(message := alone(step.item, step.item.data), [each]):
                yield Step(alone(message, message.data), step.connection)

    def _batches(self) -> Iterator[Step]:
        own = (item for item in self._items if item.sender == self.side and item.kind != "content")
        batches = (item for item in own if isinstance(item, Message) and item.parts)
        for batch in itertools.islice((each for each in batches if each.redacted() is each), 1):
            yield Step(alone(batch, batch.data), 0)

    def _foreign(self) -> Iterator[Step]:
        answers = (each for recording in self.recordings for each in recording.all_answers)
        named = {each.name: each for each in answers}
        for each in list(named.values())[:_MOST_FOREIGN]:
            if self.side not in each.type.senders:
                yield self._new(each.type, each.data, each.kind)


def _first_of_each_sort(steps: Iterable[Step]) -> Iterator[Step]:
    sorts: dict[str, list[set[Any]]] = {}
    for step in steps:
        assert isinstance(step.item, Message)
        name = step.summary.name
        known = sorts.setdefault(
            name if name in sorts or len(sorts) < _MOST_COMMANDS else step.name, []
        )
        if len(known) < _MOST_SORTS:
            places: set[Any] = {
                (any_element(path), type(value)) for path, value in walk(step.item.view)
            }
            places.add(step.summary.switches if step.item.view else step.item.data)
            if not places <= set().union(*known):
                known.append(places)
                yield step


def _plausible(shape: shapes.Shape, seen: dict[Any, Any], name: str = "", depth: int = 0) -> Any:
    """An example that takes its values from the recording's fields of the same names."""
    shape = shape.options()[0]
    if isinstance(shape, shapes.Record):
        return {
            key: _plausible(inner, seen, key, depth + 1)
            for key, inner in shape.fields.items()
            if not inner.derived and (not inner.optional or (key in seen and depth < _DEEPEST))
        }
    if isinstance(shape, shapes.Boolean):
        return True
    for value in (seen.get(name), 1):
        if value is not None and not any(shape.problems(value)):
            return value
    return shape.example()
