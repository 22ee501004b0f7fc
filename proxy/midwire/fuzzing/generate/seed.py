"""The seed, which cases are made of: the recording's steps, and the messages that it lacks."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ...errors import UsageError
from ...fields import shapes
from ...fields.paths import walk
from ...grammar import MessageType, Side
from ...pipeline.message import Event, Item, Message
from ...pipeline.pipeline import Pipeline
from ...replay import opening_of
from ..mutate.kinds import Kind
from ..mutate.mutation import Mutation, mutate
from ..mutate.mutators import mutations_of
from ..mutate.values import LIKELIEST
from .case import Step, any_element
from .http_calls import HttpCalls

_MOST_SORTS = 4
"""Of one name, differing in their fields, that count as worth mutating in full."""
_MOST_VARIANTS = 3
_MOST_FOREIGN = 12
_DEEPEST = 4
"""Below this an invented message has no optional fields: a type may hold itself."""
_EMPTY_BYTES = 2
"""No more than a terminator or a length."""


class Seed:
    def __init__(self, items: Sequence[Item], side: Side, pipeline: Pipeline) -> None:
        """Raises UsageError if there is nothing to fuzz."""
        self.items = items
        self.opening = opening_of(items)
        self.steps: list[Step] = []
        self.answers: dict[int, list[Item]] = {}
        """What the peer said after the step at each position; at -1, before any."""
        self.requests: dict[int, Item] = {}
        self.calls = HttpCalls()
        self._side, self._pipeline = side, pipeline
        self._only = pipeline.selectors("--only", pipeline.options.only)
        self._mutations: dict[Item, list[Mutation]] = {}
        self._take(items)
        recorded = [step for step in self.steps if isinstance(step.item, Message)]
        if not recorded:
            raise UsageError(f"the capture has no message from the {side}, so nothing to fuzz")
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
        return step.position is not None and bool(self.answers.get(step.position))

    def may_change(self, step: Step) -> bool:
        item = step.item
        picked = (isinstance(item, Message) and each.matches(item) for each in self._only)
        return not self._only or any(picked)

    def mutations(self, step: Step) -> list[Mutation]:
        item = step.item
        if not isinstance(item, Message):
            return []
        if item not in self._mutations:
            roots = (
                [path for each in self._only for path in each.paths(item)] if self._only else [()]
            )
            self._mutations[item] = [
                each
                for each in mutations_of(item)
                if any(each.path[: len(root)] == root for root in roots)
            ]
        return self._mutations[item]

    def _take(self, items: Iterable[Item]) -> None:
        for item in items:
            if item.undelivered and item.sender == self._side:
                continue
            number = item.connection.id
            parts = (item.parts or (item,)) if isinstance(item, Message) else ()
            if self._side == "client" and self.calls.take(item, parts, len(self.steps)):
                continue
            if item.kind == "request":
                self.requests[number] = item
            elif item.kind == "starttls" or (item.kind, item.sender) == ("switch", self._side):
                self.steps.append(Step(item, number, len(self.steps)))
            elif item.sender != self._side:
                answers = [self.alone(part) for part in parts if not part.injected]
                self.answers.setdefault(len(self.steps) - 1, []).extend(answers)
            else:
                said: list[Item] = [self.alone(part) for part in parts if not part.dropped]
                if item.kind in ("eof", "reset", "response", "body"):
                    said = [item]
                for each in said:
                    if isinstance(each, Message) and each.kind == "content":
                        self.calls.enclose(each)
                    self.steps.append(Step(each, number, len(self.steps)))
        while self.steps and not isinstance(self.steps[-1].item, Message):
            self.steps.pop()  # every case ends by hanging up

    def alone(self, like: Message, data: bytes | None = None) -> Message:
        """A message outside any batch, with no time and no history."""
        data = (like.data if like.sender == self._side else like.original) if data is None else data
        data = like.type.grammar.standalone(data)  # a case may leave out the messages before it
        return Message(like.connection, like.sender, like.type, like.kind, data, 0)

    def _invented(self, recorded: set[str]) -> Iterator[Step]:
        seen: dict[Any, Any] = {}
        for item in sorted(self.items, key=lambda item: item.sender != self._side):
            for part in (item.parts or (item,)) if isinstance(item, Message) else ():
                for path, value in walk(part.view if part.redacted() is part else {}):
                    seen.setdefault(path[-1], value)
        for type in self._pipeline.protocol.types:
            if self._side in type.senders and type.name not in recorded and not type.is_batch:
                with contextlib.suppress(Exception):  # a grammar need not build every example
                    yield self._new(type, type.grammar.encode(_plausible(type.shape, seen)))
                    recorded.add(type.name)

    def _new(self, type: MessageType, data: bytes, kind: str = "") -> Step:
        message = Message(self._connection, self._side, type, kind or type.kind, data, 0)
        # One with a switch controls something, and an empty one is an oddity of its own.
        is_special = Step(message, 0).summary.switches or len(data) <= _EMPTY_BYTES
        return Step(message, 0, is_unfamiliar=self._side not in type.senders or not is_special)

    def _variants(self, step: Step) -> Iterator[Step]:
        """With a switch thrown or another form of a field, a message is mutated afresh."""
        forms = (
            each
            for each in self.mutations(step)
            if each.kind is Kind.VARIANT and each.tier == LIKELIEST and len(each.path) == 1
        )
        for each in itertools.islice(forms, _MOST_VARIANTS):
            assert isinstance(step.item, Message)
            if mutate(message := self.alone(step.item), [each]):
                yield Step(self.alone(message), step.connection)

    def _batches(self) -> Iterator[Step]:
        own = (item for item in self.items if item.sender == self._side and item.kind != "content")
        batches = (item for item in own if isinstance(item, Message) and item.parts)
        for batch in itertools.islice((each for each in batches if each.redacted() is each), 1):
            yield Step(self.alone(batch), 0)

    def _foreign(self) -> Iterator[Step]:
        answers = (each for said in self.answers.values() for each in said)
        named = {each.name: each for each in answers if isinstance(each, Message)}
        for each in list(named.values())[:_MOST_FOREIGN]:
            if self._side not in each.type.senders:
                yield self._new(each.type, each.data, each.kind)


def _first_of_each_sort(steps: Iterable[Step]) -> Iterator[Step]:
    sorts: dict[str, list[set[Any]]] = {}
    for step in steps:
        assert isinstance(step.item, Message)
        known = sorts.setdefault(step.name, [])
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
