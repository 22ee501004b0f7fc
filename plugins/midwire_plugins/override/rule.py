"""One rule: which messages, and what to do to them."""

import random
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import trio

from midwire import Message, Protocol, Selector, UsageError, suggest
from midwire.grammar import SIDES

from ..faults import FAULTS, Fault, Occasion
from .edits import Assignment, Removal
from .replacement import Replacement

T = TypeVar("T")

_CONDITIONS = ("match", "from", "conn", "nth", "probability", "force", "typed", "enabled")
_ACTIONS = ("set", "drop", "replace", *FAULTS)


class Rule:
    """Built from a table with the keys of a `[[rule]]`. Raises UsageError."""

    def __init__(self, table: Mapping[str, Any], protocol: Protocol, *, label: str = "") -> None:
        self.table = table = _in_lower_case(table)
        for key in table:
            if key not in (*_CONDITIONS, *_ACTIONS):
                hint = suggest(key, _CONDITIONS + _ACTIONS)
                raise UsageError(f"unknown key {key!r}; {hint} (a field goes in set = {{ ... }})")
        if not any(key in table for key in _ACTIONS):
            raise UsageError(f"it does nothing; give it one of {', '.join(_ACTIONS)}")
        self._typed = _setting(table, "typed", bool, True)
        self._force = _setting(table, "force", bool, False)
        self.check_against(protocol)
        self.label = label or f"rule for {self.selector.text}"
        self.enabled = _setting(table, "enabled", bool, True)
        self.matched = 0
        """How many messages it has acted on."""
        self.seed = 0
        self._connection = _counted(table, "conn", 0)
        self._nth = _counted(table, "nth", 1)
        self._probability = _probability(table)
        self.is_random = self._probability < 1 or "jitter" in table
        self._replacement = (
            Replacement(table["replace"], force=self._force) if "replace" in table else None
        )
        if self._replacement and (self._assignments or self._removal):
            raise UsageError("replace edits bytes; put set and drop in a rule of their own")
        self._faults = [
            (name, make(table[name])) for name, make in FAULTS.items() if _is_on(table.get(name))
        ]
        self._withdrawn = trio.Event()
        self._was_skipped_by_chance = False

    def check_against(self, protocol: Protocol) -> None:
        """Read the selector and the values by this grammar. Raises UsageError, changing nothing."""
        selector, force = Selector(_match_text(self.table), protocol), self._force
        assignments = [
            Assignment(inside(selector, path, protocol), value, typed=self._typed, force=force)
            for path, value in flattened(_setting(self.table, "set", dict, {}))
        ]
        dropping = _setting(self.table, "drop", bool, False)
        self._removal = Removal(selector, force=force) if dropping else None
        self.selector, self._assignments = selector, assignments

    @property
    def only_sets(self) -> bool:
        """Whether it does nothing, and counts nothing, where its paths are missing."""
        return self.table.keys() <= {"match", "from", "conn", "force", "typed", "enabled", "set"}

    @property
    def patterns(self) -> list[bytes]:
        """The runs of bytes that `replace` looks for."""
        return [old for old, _ in self._replacement.pairs] if self._replacement else []

    @property
    def never_matched(self) -> bool:
        return self.enabled and not (self.matched or self._was_skipped_by_chance)

    def withdraw(self) -> None:
        """Let go of the messages that its faults are holding."""
        self._withdrawn.set()
        self._withdrawn = trio.Event()

    def apply(self, message: Message) -> None:
        if self._connection not in (None, message.connection.id):
            return
        count = self._count(message) if self._nth or self.is_random else 0
        if self._nth not in (None, count):
            return
        generator = random.Random(self._draw_seed(message, count)) if self.is_random else None
        if generator and generator.random() >= self._probability:
            self._was_skipped_by_chance = True
            return
        message.force = self._force
        acted = bool(self._faults or self._removal)
        for assignment in self._assignments:
            acted |= assignment.apply(message)
        if self._removal:
            self._removal.apply(message)
        if self._replacement:
            acted |= self._replacement.apply(message)
        for name, fault in self._faults:
            setting = self.table[name]
            remark = name if setting is True else f"{name} {setting}"
            message.defer(
                Occasion(fault, generator, self._withdrawn) if isinstance(fault, Fault) else fault,
                remark,
            )
        self.matched += acted

    def _count(self, message: Message) -> int:
        """Which match this is on its connection, or for a random rule in its direction."""
        key = self if self._nth else (self, message.sender)
        state = message.connection.state.setdefault(Rule, {})
        state[key] = count = int(state.get(key, 0)) + 1
        return count

    def _draw_seed(self, message: Message, count: int) -> str:
        """All that a draw depends on: nothing that timing or another connection could change."""
        return f"{self.seed} {sorted(self.table)} {self.selector.text} {message.sender} {count}"


def _in_lower_case(table: Mapping[str, Any]) -> dict[str, Any]:
    lowered = {}
    for key, value in table.items():
        if key.lower() in lowered:
            raise UsageError(f"it has {key.lower()} twice, in different letter case")
        lowered[key.lower()] = value
    return lowered


def _setting(table: Mapping[str, Any], key: str, kind: type[T], default: T) -> T:
    value = table.get(key, default)
    if not isinstance(value, kind):
        forms = {bool: "true or false, without quotes", str: "text in quotes"}
        raise UsageError(f"{key} takes {forms.get(kind, 'a table, as { field = value }')}")
    return value


def _match_text(table: Mapping[str, Any]) -> str:
    if "match" not in table:
        raise UsageError('it needs a match; match = "*" picks every message')
    match = _setting(table, "match", str, "").strip()
    sender = _setting(table, "from", str, "").strip()
    if sender and sender.lower() not in SIDES:
        raise UsageError(f"from takes a sender, not {sender!r}; {suggest(sender, SIDES)}")
    if not sender or match.lower().startswith(f"{sender.lower()}:"):
        return match
    if match.lower().startswith(("client:", "server:")):
        raise UsageError("match and from name different senders")
    return f"{sender}:{match}"


def _counted(table: Mapping[str, Any], key: str, lowest: int) -> int | None:
    value = table.get(key)
    if value is not None and (type(value) is not int or value < lowest):
        raise UsageError(f"{key} takes a whole number, {lowest} or more")
    return value


def _probability(table: Mapping[str, Any]) -> float:
    value = table.get("probability", 1)
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise UsageError("probability takes a number from 0 to 1, such as 0.1 for one in ten")
    return float(value)


def _is_on(setting: Any) -> bool:
    return setting is not None and setting is not False


def inside(selector: Selector, path: str, protocol: Protocol) -> Selector:
    needs_dot = path and not path.startswith("[")
    return Selector(f"{selector.text}.{path}" if needs_dot else selector.text + path, protocol)


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `data.lines = 0` as nested tables, but it is meant as a path."""
    for key, value in values.items():
        if isinstance(value, dict) and value and key.isidentifier():
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
