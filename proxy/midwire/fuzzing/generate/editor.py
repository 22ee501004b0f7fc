"""Random changes to one step: to a value, to the parts that it has, or to its bytes."""

import contextlib
import random
from functools import lru_cache
from typing import Any

from ...fields import shapes
from ...fields.paths import ABSENT, FieldPath, walk
from ...pipeline.message import Message
from ..mutate.dictionary import Dictionary
from ..mutate.edits import RandomEdits, as_bytes, changed_part, like
from ..mutate.kinds import Kind
from ..mutate.mutation import Mutation
from ..mutate.values import UNLIKELY, shape_for
from .case import Step
from .seed import Seed

_MOST_SAMPLES = 512
_MOST_CUTS = 4
_DEEPEST = 4
_TRIES = 4
"""A value that fits its shape need not fit the fields beside it, as under a `Switch`."""


class StepEditor:
    def __init__(self, seed: Seed, dictionary: Dictionary, rng: random.Random) -> None:
        self._seed, self._rng = seed, rng
        self._samples: list[bytes] = []
        self._by_key: dict[Any, list[Any]] = {}
        self._edits = RandomEdits(rng, dictionary, self._samples)
        for step in seed.alphabet:
            self.learn(step.shown)
        for recording in seed.recordings:
            for answer in recording.all_answers[:64]:
                self.learn(answer.redacted().view)

    def learn(self, fields: dict[str, Any]) -> None:
        """Its values may turn up in other messages."""
        for path, value in walk(fields):
            if isinstance(value, str | bytes) and len(value) < 256:
                self._keep(self._samples, as_bytes(value))
            if path[-1] in self._by_key or len(self._by_key) < _MOST_SAMPLES:
                self._keep(self._by_key.setdefault(path[-1], []), value)

    def edited(self, step: Step, *, may_damage: bool) -> Step:
        places = self._seed.places(step)
        if may_damage and self._seed.may_damage(step):
            assert isinstance(step.item, Message)
            # Edited bytes cost far less than a message built anew, but JSON seldom survives them.
            share = 0.55 if step.item.type.grammar.has_one_spelling else 0.15
            if not places or self._rng.random() < share:
                return self._with_bytes_edited(step)
        count = self._rng.choice((1, 1, 2, 3)) if len(places) > 1 else len(places)
        for done in range(count):
            if done and not (places := self._seed.places(step)):
                break
            step = self._with_field_edited(step, *self._rng.choice(places))
        return step

    def _keep(self, values: list[Any], value: Any) -> None:
        if len(values) >= _MOST_SAMPLES:
            values[self._rng.randrange(len(values))] = value
        elif value not in values:
            values.append(value)

    def _with_bytes_edited(self, step: Step) -> Step:
        if sum(bool(each.cut) for each in step.mutations) >= _MOST_CUTS:
            step = step.mutated(*step.mutations[:-1])
        assert isinstance(step.item, Message)
        data = step.shown_data
        body = data[: max(0, len(data) - _trailer(step.item))]
        cut, new = changed_part(body, self._edits.binary(body))
        return step.mutated(*step.mutations, Mutation(Kind.SPLICED, UNLIKELY, (), new, cut))

    def _with_field_edited(self, step: Step, path: FieldPath, old: Any) -> Step:
        assert isinstance(step.item, Message)
        shape = shape_for(step.item.type.shape.at(step.shown, path), old)
        is_simple = not isinstance(old, dict | list | bool) and not isinstance(shape, shapes.Choice)
        if is_simple:
            return step.with_value(path, self._value(shape, old, path[-1]))
        for _ in range(_TRIES):
            changed = step.with_value(path, self._value(shape, old, path[-1] if path else ""))
            changed = self._completed(changed)
            if changed.sent.data != step.item.data:
                return changed
        return step

    def _completed(self, step: Step) -> Step:
        """A flag that was thrown may call for an optional field."""
        assert isinstance(step.item, Message)
        shape = step.item.type.shape.resolve(step.shown)
        if not isinstance(shape, shapes.Record) or not self._seed.may_damage(step):
            return step
        for key, inner in shape.fields.items():
            if inner.optional and key not in step.shown and self._rng.random() < 0.4:
                step = step.with_value((key,), self._invented(inner, key, 1))
        return step

    def _value(self, shape: shapes.Shape, old: Any, key: Any, depth: int = 0) -> Any:
        rng = self._rng
        if isinstance(old, bool):
            return not old
        if isinstance(shape, shapes.Choice):
            return rng.choice(shape.choices) if rng.random() < 0.6 else self._edits.number()
        if isinstance(old, int | float):
            number = self._edits.number(old if isinstance(old, int) else 0)
            # The deterministic stage has tried what is out of range, and it seldom even builds.
            highest = getattr(shape, "maximum", None)
            is_kept = not highest or shape.allows(number) or rng.random() < 0.1
            return number if is_kept or not highest else number % (int(highest) + 1)
        if isinstance(old, str | bytes):
            if rng.random() < 0.1:
                return like(old, self._edits.word())
            is_text = isinstance(old, str) or (old.isascii() and b"\0" not in old and old)
            edit = self._edits.text if is_text else self._edits.binary
            return like(old, edit(as_bytes(old)))
        if isinstance(old, list):
            return self._list(shape, old, depth)
        if isinstance(old, dict):
            return self._record(shape, old, depth)
        return self._invented(shape, key, depth + 1) if depth < _DEEPEST else old

    def _list(self, shape: shapes.Shape, old: list[Any], depth: int) -> list[Any]:
        rng, index = self._rng, self._rng.randint(0, len(old))
        if old and rng.random() < 0.4:
            return old[:index] + old[index : index + 1] * rng.choice((0, 2, 9)) + old[index + 1 :]
        inner = shape.child(0) or shapes.ANYTHING
        return [*old[:index], self._invented(inner, 0, depth + 1), *old[index:]]

    def _record(self, shape: shapes.Shape, old: dict[Any, Any], depth: int) -> dict[Any, Any]:
        declared = shape.fields if isinstance(shape, shapes.Record) else {}
        key = self._rng.choice([*declared, *old] or ["a"])
        if shape.child("") is not None and self._rng.random() < 0.6:  # it may hold any key
            key = like("", self._edits.word())
        if key in old:
            return {name: value for name, value in old.items() if name != key}
        return old | {key: self._invented(declared.get(key, shapes.ANYTHING), key, depth + 1)}

    def _invented(self, shape: shapes.Shape, key: Any, depth: int) -> Any:
        rng = self._rng
        shape = rng.choice(shape.options())
        if isinstance(shape, shapes.Record):
            return {
                name: self._invented(inner, name, depth + 1)
                for name, inner in shape.fields.items()
                if not inner.derived
                and (not inner.optional or (depth < _DEEPEST and rng.random() < 0.5))
            }
        value = rng.choice(self._by_key.get(key) or [ABSENT])
        if value is ABSENT or not shape.admits(value) or rng.random() < 0.3:
            value = shape.example()
        if value is None:
            value = rng.choice((like("", self._edits.word()), self._edits.number(), True, ""))
        is_edited = depth < _DEEPEST and rng.random() < 0.6
        return self._value(shape_for(shape, value), value, key, depth) if is_edited else value


@lru_cache(1024)
def _trailer(message: Message) -> int:
    """How many bytes follow its last field, as a terminator does."""
    with contextlib.suppress(Exception):  # a grammar may raise anything on what it cannot read
        spans = message.type.grammar.spans(message.data)
        return len(message.data) - max(span.end for span in spans)
    return len(message.data) - len(message.data.rstrip(b"\r\n"))
