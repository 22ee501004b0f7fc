"""Selectors: which messages, and which places in them."""

import typing
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

from ..errors import UsageError
from ..fields.paths import ABSENT, FieldPath, Fields
from ..grammar import MessageType, Protocol, Side
from .checking import resolve
from .syntax import Filter, Index, Key, Search, Step, find_key, find_other_key, parse


class Selectable(typing.Protocol):
    """What a selector reads of a message."""

    name: str
    sender: Side
    type: MessageType

    @property
    def data(self) -> bytes: ...

    @property
    def view(self) -> Fields: ...

    def redacted(self) -> "Selectable": ...


class Selector:
    """A parsed selector, checked against `protocol`. Raises UsageError."""

    matches_redacted = False
    """Set this to test a message as it is shown, so that a match tells nothing of a secret."""

    def __init__(self, text: str, protocol: Protocol) -> None:
        self.text = text.strip()
        self.sender: Side | None
        self.sender, steps, rest = parse(self.text)
        if rest:
            selector = self.text.removesuffix(rest)
            raise UsageError(
                f"{selector!r} cannot take a value here; to test one, use [FIELD=VALUE]"
            )
        self._steps_by_name, self.shapes = resolve(steps, protocol)
        """`shapes` is what the grammar allows at the end of the path."""
        self._any = self._steps_by_name.get("*")
        self.names = None if self._any is not None else tuple(self._steps_by_name)
        """The message names that can match; None for all."""
        self.steps = max(self._steps_by_name.values(), key=len)
        """The path after the name."""
        texts = [step.text for step in self.steps if isinstance(step, Filter) and step.needs_text]
        self._text = max(texts, key=len, default="").encode()

    @staticmethod
    def split(assignment: str) -> tuple[str, str]:
        """Cut `SELECTOR=VALUE` at the right equals sign."""
        assignment = assignment.lstrip()
        rest = parse(assignment)[2]
        if not rest:
            raise UsageError("the value is missing; write SELECTOR=VALUE")
        selector = assignment.removesuffix(rest)
        return selector.strip(), rest[1:].lstrip() if selector.endswith(" ") else rest[1:]

    @property
    def ends_in_key(self) -> bool:
        return bool(self.steps) and isinstance(self.steps[-1], Key)

    def steps_for(self, name: str) -> Sequence[Step]:
        return self._steps_by_name.get(name, self._any) or ()

    def may_match(self, message: Selectable) -> bool:
        """Whether the name and the sender fit, whatever the fields."""
        return self.picks_from(message.name, message.sender)

    def picks_from(self, name: str, sender: Side) -> bool:
        return (self.names is None or name in self.names) and self.sender in (None, sender)

    def matches(self, message: Selectable) -> bool:
        return bool(self.paths(message))

    def paths(self, message: Selectable) -> list[FieldPath]:
        """The places that this picks in `message`. A bare name picks `()`, and decodes nothing."""
        steps = self._steps_by_name.get(message.name, self._any)
        if steps is None or (self.sender and self.sender != message.sender):
            return []
        if not steps:
            return [()]
        if self.matches_redacted:
            message = message.redacted()
        elif self._text and not message.type.grammar.may_hold_text(message.data, self._text):
            return []
        return [path for path, _ in follow(message.view, steps)]

    def __repr__(self) -> str:
        return f"Selector({self.text!r})"


def follow(value: Any, steps: Sequence[Step], path: FieldPath = ()) -> list[tuple[FieldPath, Any]]:
    """Each place that `steps` reach from `value`, with what stands there."""
    for count, step in enumerate(steps, 1):
        if type(step) is Key:
            key = find_key(value, step.name)
            if key is ABSENT:
                return []
            value = value[key]
            path += (key,)
        elif type(step) is Search:
            places = []
            for inner_path, inner in _search(value, [key.name for key in step.keys], path):
                places += follow(inner, steps[count:], inner_path)
            return places
        elif type(step) is Index and type(value) is dict and step.position is not None:
            key = find_other_key(value, str(step.position))
            return [] if key is ABSENT else follow(value[key], steps[count:], (*path, key))
        elif type(value) is list:
            found = []
            for index in _pick(value, step):
                found += follow(value[index], steps[count:], (*path, index))
            return found
        elif type(step) is not Filter or not step.accepts(value):
            return []
    return [(path, value)]


def _search(value: Any, names: list[str], path: FieldPath) -> list[tuple[FieldPath, Any]]:
    """In the order of the message. What lies inside a field that was found is not searched."""
    found = []
    if type(value) in (dict, list):
        for step, inner in value.items() if type(value) is dict else enumerate(value):
            if step in names:
                found.append(((*path, step), inner))
            elif type(inner) in (dict, list):
                found += _search(inner, names, (*path, step))
    return found


def _pick(items: list[Any], step: Step) -> Iterable[int]:
    if isinstance(step, Filter):
        return compress(range(len(items)), map(step.accepts, items))
    assert isinstance(step, Index)
    if step.position is None:
        return range(len(items))
    return [step.position % len(items)] if -len(items) <= step.position < len(items) else []
