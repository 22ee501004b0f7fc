"""Checking a selector against a grammar: the spelling that is meant, or why there can be none."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..errors import UsageError, nearest, suggest
from ..fields import shapes
from ..fields.shapes import Shape
from ..grammar import Protocol
from ..grammar.http_bodies import JSON_BODY
from .syntax import Filter, Key, Search, Step

# Where unknown names are legal, one this close to a known name is still taken for a typo.
_TYPO_LIKENESS = 0.82


def resolve(steps: list[Step], protocol: Protocol) -> tuple[dict[str, list[Step]], list[Shape]]:
    """The path for each message name that `steps` may mean, and the shapes at its end."""
    paths, ends = {}, []
    for name, path in _splits(steps, protocol).items():
        paths[name], found = _check(name, path, protocol)
        ends += found
    return paths, ends


def _spelled(word: str, known: Iterable[str]) -> str:
    """`word` in the letter case of the one known word that it can be."""
    alike = {name for name in known if name.lower() == word.lower()}
    return alike.pop() if len(alike) == 1 else word


def _splits(steps: list[Step], protocol: Protocol) -> dict[str, list[Step]]:
    """Each way to tell the name from the path: `social.dm.data` is a name with a dot in it."""
    first = steps[0]
    assert isinstance(first, Key)
    name, splits = first.name, {first.name: steps[1:]}
    if name == "*" or first.quoted:
        return splits
    for count, step in enumerate(steps[1:], 2):
        if not isinstance(step, Key) or step.quoted:
            break
        name = f"{name}.{step.name}"
        splits[name] = steps[count:]
    known = [type.name for type in protocol.types]
    for name in reversed(splits):
        if (meant := _spelled(name, known)) in known:
            return {meant: splits[name]}
    if first.name == JSON_BODY:
        return {JSON_BODY: steps[1:]}
    if not protocol.open:
        for type in protocol.types:
            if first.name in getattr(type.shape, "fields", ()):
                raise UsageError(
                    f"{first.name!r} is a field, and a selector starts with a message; "
                    f"did you mean '{type.name}.{first.name}'?"
                )
        raise UsageError(
            f"{protocol.name} has no message {first.name!r}; {suggest(first.name, known)}"
        )
    if not protocol.is_engine_io:  # an event such as `connected` is no typo for `connect`
        for name in splits:
            _refuse_typo(name, known, f"{protocol.name} has no known message")
    return splits


def _refuse_typo(word: str, known: Iterable[str], complaint: str) -> None:
    if meant := nearest(word, known, _TYPO_LIKENESS):
        raise UsageError(
            f'{complaint} {word!r}; did you mean {meant!r}? To insist, write "{word}" in quotes'
        )


def _check(name: str, steps: Sequence[Step], protocol: Protocol) -> tuple[list[Step], list[Shape]]:
    found = [type.shape for type in protocol.types if name in ("*", type.name)]
    if not found or (name == "*" and protocol.open):
        found = [shapes.ANYTHING]
    place, path = "any message" if name == "*" else name, []
    for step in steps:
        if isinstance(step, Key):
            step, found = _field(found, step, place)
            place = f"{place}.{step.name}"
        elif isinstance(step, Search):
            within = _within(found)
            fields = [_field(within, key, f"{place}, at any depth,") for key in step.keys]
            step = Search(tuple(key for key, _ in fields))
            found = [shape for _, declared in fields for shape in declared]
            place = f"{place}..{step.keys[0].name}"
        elif isinstance(step, Filter):
            step, found = _filter(found, step, place)
        elif not (found := _items(found)):
            raise UsageError(f"{place} is not a list")
        path.append(step)
    return path, found


def _options(found: Iterable[Shape]) -> list[Shape]:
    return [option for shape in found for option in shape.options()]


def _within(found: list[Shape]) -> list[Shape]:
    """These shapes and all inside them."""
    seen: dict[int, Shape] = {}
    unvisited = list(found)
    while unvisited:
        shape = unvisited.pop()
        if id(shape) not in seen:
            seen[id(shape)] = shape
            unvisited += shape.children()
    return list(seen.values())


def _items(found: list[Shape]) -> list[Shape]:
    return _options(item for shape in _options(found) if (item := shape.child(0)) is not None)


def _records(found: list[Shape]) -> list[shapes.Record]:
    return [shape for shape in _options(found) if isinstance(shape, shapes.Record)]


def _filter(found: list[Shape], step: Filter, place: str) -> tuple[Filter, list[Shape]]:
    tested = candidates = [*_records(found), *_items(found)]
    keys = []
    for key in step.keys:
        key, tested = _field(tested, key, place)
        keys.append(key)
    step = replace(step, keys=tuple(keys))
    tags = [shape for shape in _options(tested) if isinstance(shape, shapes.Choice)]
    choices = [str(choice) for tag in tags for choice in tag.choices]
    if step.operator in ("=", "!=") and isinstance(step.literal, str) and not step.quoted:
        step = replace(step, text=_spelled(step.text, choices))
        if step.text not in choices:
            _refuse_typo(step.text, choices, f"{keys[-1].name} has no known value")
    if step.operator != "=":
        return step, candidates
    return step, [shape for shape in candidates if _may_pass(shape, step)] or [shapes.ANYTHING]


def _may_pass(shape: Shape, step: Filter) -> bool:
    tag = shape.child(step.keys[0].name)
    if isinstance(tag, shapes.Choice):
        return step.text in map(str, tag.choices)
    return tag is not None


def _field(found: list[Shape], key: Key, place: str) -> tuple[Key, list[Shape]]:
    found, records = _options(found), _records(found)
    known = [name for record in records for name in record.fields]
    name = key.name if key.quoted else _spelled(key.name, known)
    if declared := [record.fields[name] for record in records if name in record.fields]:
        return replace(key, name=name), declared
    if undeclared := [child for shape in found if (child := shape.child(name))]:
        if not key.quoted:
            _refuse_typo(name, known, f"{place} has no known field")
        return key, undeclared
    if not known and any(isinstance(shape, shapes.ListOf) for shape in found):
        raise UsageError(f"{place} is a list; write {place}[*].{name} or {place}[0].{name}")
    raise UsageError(f"{place} has no field {name!r}; {suggest(name, known)}")
