"""A filter over the history. It sees only what the page may see."""

import re
from collections.abc import Callable

from midwire import Filter, Key, Message, Protocol, Selector

from .choice import parse_choice
from .entry import Entry
from .history import History

Test = Callable[[Entry], bool]

_SPELLED_AS_TYPED = re.compile(r"[ !#-&(-\[\]-~]*")  # by `repr`: ASCII but for quotes and backslash


def compile_query(
    history: History, protocol: Protocol, selector: str, text: str, conn: int | None
) -> Test | None:
    """None lets everything through. Raises UsageError."""
    wanted, unwanted = parse_choice(selector, protocol)
    tests: list[Test] = []
    if conn is not None:
        tests.append(lambda entry: entry.connection.id == conn)
    if text:
        tests.append(_holds(text.lower(), history))
    if wanted:
        tests.append(_any([_picked_by(each) for each in wanted]))
    if unwanted:
        refused = _any([_picked_by(each) for each in unwanted])
        tests.append(lambda entry: not refused(entry))
    if len(tests) > 1:
        return lambda entry: all(test(entry) for test in tests)
    return tests[0] if tests else None


def _any(tests: list[Test]) -> Test:
    first, *others = tests
    if not others:
        return first
    rest = _any(others)
    return lambda entry: first(entry) or rest(entry)


def _holds(needle: str, history: History) -> Test:
    def test(entry: Entry) -> bool:
        if not entry.text:
            history.index(entry)
        return needle in entry.text

    return test


def _picked_by(selector: Selector) -> Test:
    names, sender, reads_fields = selector.names, selector.sender, bool(selector.steps)
    has_clue = re.compile(_clue(selector)).search

    def test(entry: Entry) -> bool:
        if entry.is_event if names is None else entry.name not in names:
            return False
        if sender and entry.sender != sender:
            return False
        if not reads_fields:
            return True
        if entry.text and not has_clue(entry.text):
            return False
        shown = entry.shown()
        return isinstance(shown, Message) and selector.matches(shown)

    return test


def _clue(selector: Selector) -> str:
    """A pattern that the text of every match holds. It spares most other entries a decoding."""
    clue = ""
    for step in selector.steps:
        if isinstance(step, Key):
            clue = clue or _escaped(step.name)
        elif isinstance(step, Filter):
            key, value = _escaped(step.keys[-1].name), _escaped(step.text)
            clue = key or clue
            if step.operator in "=~" and value and step.literal is step.text:
                return value
            if step.operator == "=" and key and str(step.literal) == step.text:
                alike = {"0": "|false|-0", "1": "|true"}.get(step.text, "")
                if type(step.literal) is int and abs(step.literal) < 1e15:
                    return f"{key}': (?:(?:b?')?{value}{alike})(?![0-9])"
    return clue


def _escaped(text: str) -> str:
    return re.escape(text.lower()) if _SPELLED_AS_TYPED.fullmatch(text) else ""
