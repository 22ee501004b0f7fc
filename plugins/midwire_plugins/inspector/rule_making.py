"""The rule that repeats an edit. Not every edit has one, as a rule only sets what is there."""

import json
import re
from typing import Any

from midwire import (
    ABSENT,
    Change,
    EncodeError,
    Message,
    Protocol,
    UsageError,
    differences,
    format_path,
    value_at,
)

from ..override import Rule
from .spelling import spell

_BARE_NAME = re.compile(r"[\w$@-]+(\.[\w$@-]+)*")


def table_for(edited: Message, protocol: Protocol, author: str | None) -> dict[str, Any]:
    """For the changes to a redacted message, or only those by `author`. Raises UsageError."""
    shape = edited.type.shape
    changes = [
        change
        for change in edited.changes
        if change.by != protocol.name
        and author in (None, change.by)
        and not shape.at(edited.view, change.path).derived
    ]
    if not changes:
        raise UsageError("change a field first")
    name = edited.name if _BARE_NAME.fullmatch(edited.name) else json.dumps(edited.name)
    values = {format_path(change.path): _new_value(edited, change) for change in changes}
    table: dict[str, Any] = {"match": name, "from": edited.sender, "set": values}
    problems = {path for path, _ in shape.problems(edited.view)} - set(edited.hidden)
    if any(change.path in problems for change in changes):
        table["force"] = True
    _try_out(Rule(table, protocol), edited, changes)
    return table


def _new_value(edited: Message, change: Change) -> Any:
    path, place = change.path, format_path(change.path)
    new = value_at(edited.view, path)
    if not path:
        raise UsageError("a rule can set fields, but not replace all the bytes")
    is_implied = edited.type.shape.at(edited.view, path).implied and isinstance(path[-1], str)
    if change.new is ABSENT or (change.old is ABSENT and not is_implied):
        verb = "add" if change.old is ABSENT else "remove"
        raise UsageError(f"a rule can set fields, but not {verb} {place}; a plugin can")
    if any(secret[: len(path)] == path[: len(secret)] for secret in edited.hidden if secret):
        raise UsageError(f"{place} holds a secret; give it with --set or in a rules file")
    if isinstance(new, dict | list):
        raise UsageError(
            f"a rule would put this very {place} in every message; a plugin can edit it"
        )
    if isinstance(new, bytes) and edited.type.shape.at(edited.view, path).kind == "bytes":
        return spell(new)
    if not isinstance(new, str | int | float):
        raise UsageError(f"TOML cannot spell the new value of {place}")
    return new


def _try_out(rule: Rule, edited: Message, changes: list[Change]) -> None:
    """Raises UsageError unless the rule makes these very changes to the message as it arrived."""
    trial = edited.as_arrived()
    try:
        rule.apply(trial)
        trial.commit_edits("trial")
    except EncodeError as error:
        raise UsageError(f"no rule can make this edit: {error}") from None
    for path, *_ in changes:
        if differences(value_at(trial.view, path), value_at(edited.view, path)):
            raise UsageError(f"no rule can make this edit to {format_path(path)}; a plugin can")
