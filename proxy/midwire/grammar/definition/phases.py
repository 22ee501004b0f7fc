"""Grammars whose messages depend on the phase of the conversation.

A `Switch` that goes by the connection's state alone, and whose cases have messages of their own,
is no naming fork. Each of its cases gives a vocabulary, and the state picks among those.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import construct as c

from ..compose import unnamed
from ..format import Format
from .vocabulary import Vocabulary


@dataclass
class Phases:
    key: Callable[[Any], Any]
    cases: dict[Any, "Phases | Vocabulary"]
    default: "Phases | Vocabulary"
    """For a phase that has no case."""
    has_default: bool


def by_phase(
    grammar: Any,
    context: Any,
    build: Callable[[Mapping[Any, Any]], Vocabulary],
    chosen: Mapping[Any, Any],
) -> Phases | Vocabulary:
    """What `build` makes of `grammar` for each way to choose the cases of its phase switches."""
    root = resolved(grammar, chosen)
    for switch in _always_met(root, chosen):
        if _is_phase_switch(switch, context, is_root=switch is root):
            break
    else:
        return build(chosen)

    def with_case(key: Any, case: Any) -> Phases | Vocabulary:
        if not _has_messages(case, is_root=switch is root):
            case = c.Switch(key, {key: case})  # its one message is named after the phase
        return by_phase(grammar, context, build, {**chosen, switch: case})

    has_default = switch.default not in (c.Pass, c.Error)
    default = with_case("other", switch.default if has_default else c.Error)
    cases = {key: with_case(key, case) for key, case in switch.cases.items()}
    return Phases(switch.keyfunc, cases, default, has_default)


def current(phases: Phases | Vocabulary, context: Any) -> Vocabulary:
    while isinstance(phases, Phases):
        phases = phases.cases.get(phases.key(context), phases.default)
    return phases


def declared(phases: Phases | Vocabulary) -> Iterator[Vocabulary]:
    if isinstance(phases, Vocabulary):
        yield phases
        return
    for case in phases.cases.values():
        yield from declared(case)
    if phases.has_default:
        yield from declared(phases.default)


def resolved(grammar: Any, chosen: Mapping[Any, Any]) -> Any:
    """`grammar`, or its chosen case if it is a phase switch."""
    while unnamed(grammar) in chosen:
        grammar = chosen[unnamed(grammar)]
    return grammar


def _always_met(field: Any, chosen: Mapping[Any, Any]) -> Iterator[Any]:
    """`field`, and the constructs inside it that every message has exactly once."""
    field = resolved(field, chosen)
    yield field
    if isinstance(field, c.Struct | c.FocusedSeq):
        for member in field.subcons:
            yield from _always_met(member, chosen)
    elif isinstance(field, c.Renamed | c.Prefixed | c.FixedSized | c.RawCopy | c.Compressed):
        yield from _always_met(field.subcon, chosen)


def _is_phase_switch(field: Any, context: Any, *, is_root: bool) -> bool:
    if not isinstance(field, c.Switch):
        return False
    try:
        field.keyfunc(c.Container(_params=context))
    except Exception:  # it reads a field of the message
        return False
    return any(_has_messages(case, is_root=is_root) for case in field.cases.values())


def _has_messages(case: Any, *, is_root: bool) -> bool:
    if is_root and isinstance(unnamed(case), c.Select | Format):
        return True
    return any(isinstance(field, c.Switch) for field in _always_met(case, {}))
