"""Every mutation of one message: of its fields, by their shapes, and of its bytes."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

from ...fields import shapes
from ...fields.paths import ABSENT, FieldPath, replaced, value_at
from ...fields.shapes import Shape
from ...pipeline.message import Message
from .damage import damage
from .kinds import BREAKS_FRAMING, Kind
from .mutation import Mutation, mutate
from .values import LIKELIEST, LIKELY, UNLIKELY, Candidates, inner_numbers, odd_values, shape_for

_DEEPEST = 12
_MOST_KEYS = 64
_SAMPLED_ELEMENTS = 256

Place = tuple[FieldPath, Shape, Any]


def mutations_of(message: Message) -> list[Mutation]:
    """Of a long list, one element of each sort is mutated."""
    return [*_of_fields(message, (), None), *damage(message)]


def mutate_at_random(message: Message, paths: Sequence[FieldPath], rng: random.Random) -> bool:
    """Make one mutation at or below one of `paths`, and leave the stream's framing whole.

    The kind is drawn first, so that a kind with few values is as common as one with many.
    """
    path = rng.choice(paths)
    found = [*_of_fields(message, path, rng), *(() if path else damage(message))]
    by_kind: dict[Kind, list[Mutation]] = {}
    for each in found:
        if each.kind not in BREAKS_FRAMING and not (path and _may_shift_others(message, each)):
            by_kind.setdefault(each.kind, []).append(each)
    for mutations in rng.sample(list(by_kind.values()), len(by_kind)):
        rng.shuffle(mutations)
        if any(mutate(message, [each]) for each in mutations):
            return True
    return False


def _may_shift_others(message: Message, mutation: Mutation) -> bool:
    """Where fields go by position, this value may be spelled as no word, or as several."""
    is_odd = mutation.value == "" or isinstance(mutation.value, dict)
    return is_odd and not message.type.shape.at(message.view, mutation.path).admits(mutation.value)


def _of_fields(message: Message, root: FieldPath, rng: random.Random | None) -> Iterator[Mutation]:
    if message.error:
        return
    fields, shape = message.view, message.type.shape
    if root:
        shape = shape.at(fields, root[:-1]).child(root[-1]) or shapes.ANYTHING
    for path, declared, value in _places(root, shape, value_at(fields, root), rng):
        if path:
            for odd in (*odd_values(declared, value), *_in_spelling(message, path, declared)):
                yield Mutation(odd.kind, odd.tier, path, odd.value)
        if isinstance(value, dict):
            yield from _of_keys(path, shape_for(declared, value), value)


def _places(
    path: FieldPath, declared: Shape, value: Any, rng: random.Random | None
) -> Iterator[Place]:
    yield path, declared, value
    if len(path) >= _DEEPEST or not isinstance(value, dict | list):
        return
    shape = shape_for(declared, value)
    steps = list(value) if isinstance(value, dict) else _one_of_each_sort(shape, value, rng)
    if len(steps) > _MOST_KEYS:
        steps = rng.sample(steps, _MOST_KEYS) if rng else steps[:_MOST_KEYS]
    for step in steps:
        yield from _places((*path, step), shape.child(step) or shapes.ANYTHING, value[step], rng)


def _one_of_each_sort(shape: Shape, items: list[Any], rng: random.Random | None) -> list[int]:
    count = min(len(items), _SAMPLED_ELEMENTS)
    indices = rng.sample(range(len(items)), count) if rng else range(count)
    inner = shape.child(0) or shapes.ANYTHING
    sorts: dict[Any, int] = {}
    for index in indices:
        item = items[index]
        keys = tuple(item) if isinstance(item, dict) else ()
        sorts.setdefault((shape_for(inner, item), keys), index)
    return list(sorts.values())


def _of_keys(path: FieldPath, shape: Shape, record: dict[Any, Any]) -> Iterator[Mutation]:
    keys = list(record)[-_MOST_KEYS:]
    for key in keys:
        # Where fields go by position, only the last can be left out without shifting the others.
        tier = LIKELIEST if key == keys[-1] else LIKELY
        yield Mutation(Kind.MISSING, tier, (*path, key), ABSENT)
    if len(keys) > 1 and not path:
        yield Mutation(Kind.MISSING, LIKELIEST, path, {})
    yield Mutation(Kind.EXTRA, LIKELY, (*path, "extra"), 1)
    yield Mutation(Kind.EXTRA, UNLIKELY, (*path, "extra"), "A" * 300)
    for key, inner in shape.fields.items() if isinstance(shape, shapes.Record) else ():
        if key not in record:
            tier = LIKELIEST if inner.exclusive else LIKELY
            yield Mutation(Kind.VARIANT, tier, (*path, key), inner.example())


def _in_spelling(message: Message, path: FieldPath, shape: Shape) -> Candidates:
    """A choice may travel as a code with a count in it, which only its bytes show."""
    if not isinstance(shape, shapes.Choice):
        return
    present = _spelling(message, path, value_at(message.view, path))
    if not present.isalnum() or present == value_at(message.view, path):
        return
    for choice in shape.choices:
        code = _spelling(message, path, choice)
        if code.isalnum() and (odds := list(inner_numbers(code))):
            yield from odds
            return


def _spelling(message: Message, path: FieldPath, value: Any) -> str:
    grammar = message.type.grammar
    try:
        data = grammar.encode(replaced(message.view, path, value), message.data)
        spans = grammar.spans(data)
    except Exception:  # another choice may need other fields beside it
        return ""
    pieces = (data[span.start : span.end] for span in spans if span.path == path)
    return next(pieces, b"").decode("ascii", "replace")
