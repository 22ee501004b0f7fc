"""A filter over the history. It sees only what the page may see."""

from collections.abc import Callable

from midwire import Message, Protocol, Selector

from .choice import parse_choice
from .clue import clue_to
from .entry import Entry
from .history import History

Test = Callable[[Entry], bool]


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
    has_clue = clue_to(selector)

    def test(entry: Entry) -> bool:
        if entry.type is None if names is None else entry.name not in names:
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
