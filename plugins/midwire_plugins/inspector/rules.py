"""The run's rules, as the page lists, makes and switches them."""

import itertools
import json
import re
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from midwire import (
    ABSENT,
    HIDDEN,
    FieldPath,
    Message,
    Pipeline,
    UsageError,
    format_path,
    value_at,
    walk,
)

from ..faults import FAULTS
from ..override import Override, Rule
from .rule_secrets import without_secrets
from .rule_text import as_in_a_file, as_toml
from .spelling import spell

ACTIONS = ("drop", *FAULTS)
_BARE_NAME = re.compile(r"[\w$@-]+(\.[\w$@-]+)*")


class Rules:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._described: WeakKeyDictionary[Rule, dict[str, Any]] = WeakKeyDictionary()
        self._ids = itertools.count(1)

    def describe(self) -> list[dict[str, Any]]:
        return [
            self._describe(rule) | {"on": rule.enabled, "matched": rule.matched}
            for rule in self._all()
        ]

    def as_toml(self) -> str:
        tables = [
            self._table(rule) | ({} if rule.enabled else {"enabled": False}) for rule in self._all()
        ]
        return "\n".join(f"[[rule]]\n{as_toml(table)}" for table in tables)

    def add_fault(self, match: str, action: str, setting: str, probability: str) -> None:
        if action not in ACTIONS:
            raise UsageError(f"choose from: {', '.join(ACTIONS)}")
        table = {"match": match.strip() or "*", action: _number_or_text(setting.strip() or "true")}
        if probability.strip():
            table["probability"] = _number_or_text(probability)
        self._add(table)

    def add_from(self, edited: Message) -> None:
        """Have the changes to a redacted message made to all of its name and sender."""
        mender = self._pipeline.protocol.name
        changes = [change for change in edited.changes if change.by != mender]
        values = dict(
            filter(None, (_assignment(edited, each.path, each.new is ABSENT) for each in changes))
        )
        if not values:
            raise UsageError("change a field first")
        bare = _BARE_NAME.fullmatch(edited.name)
        name = edited.name if bare else json.dumps(edited.name)
        table = {"match": name, "from": edited.sender, "set": values}
        problems = {path for path, _ in edited.type.shape.problems(edited.view)}
        problems -= set(edited.hidden)
        forced = any(change.path in problems for change in changes)
        self._add(table | {"force": True} if forced else table)

    def switch(self, id: int, on: bool) -> None:
        Override.of(self._pipeline).switch(self._find(id), on=on)

    def remove(self, id: int) -> None:
        Override.of(self._pipeline).remove(self._find(id))

    def _add(self, table: dict[str, Any]) -> None:
        if not self._pipeline.live:
            raise UsageError("a recording takes no rules")
        Override.of(self._pipeline).add(table).selector.blind = True

    def _all(self) -> Sequence[Rule]:
        override = self._pipeline.find(Override)
        return override.rules if override else ()

    def _find(self, id: int) -> Rule:
        for rule in self._all():
            if self._describe(rule)["id"] == id:
                return rule
        raise UsageError("this rule is gone")

    def _table(self, rule: Rule) -> dict[str, Any]:
        try:
            return as_in_a_file(without_secrets(rule, self._pipeline), rule.selector)
        except UsageError:  # the grammar was reloaded, and no longer has the rule's fields
            return {"match": HIDDEN}

    def _describe(self, rule: Rule) -> dict[str, Any]:
        if rule not in self._described:
            table = self._table(rule)
            match = ":".join(filter(None, (table.pop("from", ""), table.pop("match"))))
            self._described[rule] = {"id": next(self._ids), "match": match, "does": as_toml(table)}
        return self._described[rule]


def _assignment(message: Message, path: FieldPath, removed: bool) -> tuple[str, Any] | None:
    shape, place = message.type.shape.at(message.view, path), format_path(path)
    if shape.derived:
        return None
    if removed or not path:
        raise UsageError("a rule can set fields, but not remove them or replace all the bytes")
    if any(secret[: len(path)] == path[: len(secret)] for secret in message.hidden if secret):
        raise UsageError(f"{place} holds a secret; give it with --set or in a rules file")
    new = value_at(message.view, path)
    if isinstance(new, bytes) and shape.kind == "bytes":
        return place, spell(new)
    values = (value for _, value in walk([new]))
    if not all(isinstance(value, str | int | float | dict | list) for value in values):
        raise UsageError(f"TOML cannot spell the new value of {place}")
    return place, new


def _number_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text.strip()
