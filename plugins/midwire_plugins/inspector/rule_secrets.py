"""A rule as it may be shown. One that sets or tests a secret holds that secret in its own text."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from midwire import HIDDEN, Filter, Key, Pipeline, Search, Selector, differences, shapes, walk
from midwire.grammar import MessageType

from ..override.rule import Rule, flattened, inside

_TESTED_VALUE = re.compile(r'(\[[^\]=!~<>]*(?:[!=<>]=|[=~<>]))(?:"(?:[^"\\]|\\.)*"|[^\]])*\]')


def without_secrets(rule: Rule, pipeline: Pipeline) -> dict[str, Any]:
    """The rule's table, as a rules file would have it."""
    judge = _Judge(pipeline, rule.selector)
    table = {key: value for key, value in rule.table.items() if key != "enabled"}
    if not table.get("force"):
        table.pop("force", None)
    table["match"] = judge.conceal_tests(table["match"], rule.selector)
    if "set" in table:
        table["set"] = {}
        for path, value in flattened(rule.table["set"]):
            target = inside(rule.selector, path, pipeline.protocol)
            shown = HIDDEN if judge.is_secret(target, value) else value
            table["set"][judge.conceal_tests(path, target)] = shown
    if "replace" in table and judge.may_replace_secret(table["replace"]):
        table["replace"] = {HIDDEN: HIDDEN}
    return table


class _Judge:
    """Asks the grammar whether it would hide a value, and errs on the side of hiding."""

    def __init__(self, pipeline: Pipeline, selector: Selector) -> None:
        protocol, hides = pipeline.protocol, not pipeline.options.reveal_secrets
        types = [type for type in protocol.types if type.name in (selector.names or (type.name,))]
        if protocol.open:
            types += [protocol.type_named(name, "client") for name in selector.names or ("*",)]
        self._types: Sequence[MessageType] = types if hides else ()
        self._secrets = pipeline.secrets
        self._added = [_last_keys(each.steps) for each in pipeline.secret_selectors if hides]

    def is_secret(self, target: Selector, value: Any) -> bool:
        declared = bool(self._types) and any(shape.holds_secret() for shape in target.shapes)
        meant = shapes.ANYTHING.read(value) if isinstance(value, str) else value
        return declared or any(self._hides(target.steps, each) for each in (value, meant))

    def conceal_tests(self, text: str, selector: Selector) -> str:
        steps = selector.steps
        for index, step in enumerate(steps):
            if isinstance(step, Filter) and any(
                self._hides([*steps[:index], *between, *step.keys], step.literal)
                for between in ([], [None])
            ):
                return _TESTED_VALUE.sub(lambda test: f"{test[1]}{json.dumps(HIDDEN)}]", text)
        return text

    def may_replace_secret(self, pairs: Mapping[str, str]) -> bool:
        texts = [text.encode() for pair in pairs.items() for text in pair]
        if self._added or any(map(self._secrets.has_secret_field, self._types)):
            return True
        return bool(self._types) and any(map(self._secrets.may_label_secret, texts))

    def _hides(self, steps: Sequence[Any], value: Any) -> bool:
        """A step that is no key and no search stands for an element of a list."""
        for index, step in enumerate(steps):
            if isinstance(step, Search):
                before, after = steps[:index], steps[index + 1 :]
                return any(self._hides([*before, key, *after], value) for key in step.keys)
        keys = {*_keys(steps), *(path[-1] for path, _ in walk(value))}
        if any(not added or added & keys for added in self._added):
            return True
        for step in reversed(steps):
            value = {step.name: value} if isinstance(step, Key) else [value]
        if isinstance(value, list):  # a test on the message itself, which is no list
            value = value[0]
        return isinstance(value, dict) and any(
            differences(value, self._secrets.conceal(type, value)) for type in self._types
        )


def _keys(steps: Sequence[Any]) -> list[str]:
    return [step.name for step in steps if isinstance(step, Key)]


def _last_keys(steps: Sequence[Any]) -> set[str]:
    """The names that the last field of a path may have."""
    for step in reversed(steps):
        if isinstance(step, Key | Search):
            return set(_keys(step.keys if isinstance(step, Search) else [step]))
    return set()
