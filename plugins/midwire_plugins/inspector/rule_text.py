"""A rule's table as a person would write it in a rules file."""

import contextlib
from typing import Any

import tomlkit

from midwire import Key, Selector

from .spelling import spell


def as_toml(table: dict[str, Any]) -> str:
    """One line a key."""
    return tomlkit.dumps({key: _toml_value(value) for key, value in table.items()})


def as_in_a_file(table: dict[str, Any], selector: Selector) -> dict[str, Any]:
    """`--set a.b=1` is the rule for `a.b` that sets "" to text; a file sets `b` of `a` to 1."""
    if table.get("set", {}).keys() != {""}:
        return table
    value, last = table["set"][""], selector.steps[-1]
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            typed = selector.shapes[0].read(value)
            value = typed if isinstance(typed, int | float | list) else value
    if isinstance(last, Key) and table["match"].endswith(f".{last.name}"):
        match = table["match"].removesuffix(f".{last.name}")
        return table | {"match": match, "set": {last.name: value}}
    return table | {"set": {"": value}}


def _toml_value(value: Any) -> Any:
    if isinstance(value, dict):
        inline = tomlkit.inline_table()
        inline.update({str(key): _toml_value(item) for key, item in value.items()})
        return inline
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_toml_value, value))
        return array
    return value if isinstance(value, str | int | float) else spell(value)
