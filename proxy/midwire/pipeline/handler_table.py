"""Which handlers a message meets. It pays little or nothing for the others."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from ..grammar import Side
from ..selectors.matching import follow
from ..selectors.syntax import Filter, Key, Step
from .message import Message
from .plugin import Handler

_Test = tuple[tuple[Step, ...], tuple[Key, ...]]
"""The steps up to a `[FIELD=VALUE]`, and the keys of its field."""


class _Lookup:
    """Rules out a run of handlers such as `pline[text=a]` and `pline[text=b]` in one look-up."""

    def __init__(self, tests: Sequence[tuple[_Test, Filter]]) -> None:
        wanted: dict[_Test, set[Any]] = {}
        for test, filter in tests:
            wanted.setdefault(test, set()).update((filter.text, filter.literal))
        self._wanted = list(wanted.items())

    def may_match(self, message: Message) -> bool:
        for (steps, keys), wanted in self._wanted:
            for _, place in follow(message.view, steps):
                for record in place if type(place) is list else (place,):
                    for _, value in follow(record, keys):
                        if isinstance(value, bytes | dict | list) or value in wanted:
                            return True
        return False


def _first_test(handler: Handler, name: str) -> tuple[_Test, Filter] | None:
    steps = () if handler.selector.matches_redacted else handler.selector.steps_for(name)
    for count, step in enumerate(steps):
        if isinstance(step, Filter):
            if step.operator != "=" or isinstance(step.literal, dict | list):
                return None
            return (tuple(steps[:count]), step.keys), step
    return None


class NamedHandlers:
    """The handlers for one message name, in order."""

    def __init__(self, handlers: Sequence[Handler], name: str) -> None:
        self.reads_fields = any(each.selector.steps_for(name) for each in handlers)
        self._runs: list[tuple[_Lookup | None, list[Handler]]] = []
        for tested, group in groupby(handlers, lambda each: bool(_first_test(each, name))):
            run = list(group)
            tests = [test for each in run if (test := _first_test(each, name))]
            self._runs.append((_Lookup(tests) if tested and len(run) > 1 else None, run))

    def that_may_match(self, message: Message) -> Iterator[Handler]:
        for lookup, run in self._runs:
            if lookup is None or lookup.may_match(message):
                yield from run


class HandlerTable:
    """One sender's handlers, by the name of the message."""

    def __init__(self, handlers: Sequence[Handler], sender: Side) -> None:
        handlers = [each for each in handlers if each.selector.sender in (None, sender)]
        names = {name for each in handlers for name in each.selector.names or ()}
        for_all = [each for each in handlers if each.selector.names is None]
        self.otherwise = NamedHandlers(for_all, "*") if for_all else None
        self.by_name: dict[str, NamedHandlers | None] = {
            name: NamedHandlers(
                [each for each in handlers if name in (each.selector.names or [name])], name
            )
            for name in names
        }
