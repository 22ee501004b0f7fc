"""The run's rules, as the page lists, makes and switches them."""

import itertools
import json
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from midwire import HIDDEN, Message, Pipeline, UsageError

from ..faults import FAULTS
from ..override import Override, Rule
from .rule_making import table_for
from .rule_secrets import without_secrets
from .rule_text import as_in_a_file, as_toml

ACTIONS = ("drop", *FAULTS)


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

    def add_from(self, edited: Message, author: str | None = None) -> str:
        """Have the changes to a redacted message, or those by `author`, made to all like it.

        Returns the rule in words.
        """
        described = self._describe(self._add(table_for(edited, self._pipeline.protocol, author)))
        return f"{described['match']}  {described['does'].strip()}"

    def switch(self, id: int, on: bool) -> None:
        Override.of(self._pipeline).switch(self._find(id), on=on)

    def remove(self, id: int) -> None:
        Override.of(self._pipeline).remove(self._find(id))

    def _add(self, table: dict[str, Any]) -> Rule:
        if not self._pipeline.live:
            raise UsageError("a recording takes no rules")
        rule = Override.of(self._pipeline).add(table)
        rule.selector.matches_redacted = True
        return rule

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


def _number_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text.strip()
