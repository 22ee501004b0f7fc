"""A rule's table as a person would write it in a rules file."""

import contextlib
from typing import Any

import tomlkit

from midwire import HIDDEN, Key, Selector, shapes

from .spelling import spell


def as_toml(table: dict[str, Any]) -> str:
    """One line a key."""
    return tomlkit.dumps({key: _toml_value(value) for key, value in table.items()})


def as_in_a_file(table: dict[str, Any], selector: Selector) -> dict[str, Any]:
    """`--set a.b=1` is the rule for `a.b` that sets "" to text; a file sets `b` of `a` to 1."""
    if table.get("set", {}).keys() != {""}:
        return table
    table, value, last = dict(table), table["set"][""], selector.steps[-1]
    if table.get("typed") is False and isinstance(value, str):
        typed = HIDDEN if value == HIDDEN else _as_typed(value, selector)
        if typed is not None:
            value = typed
            del table["typed"]
    if isinstance(last, Key) and table["match"].endswith(f".{last.name}"):
        match = table["match"].removesuffix(f".{last.name}")
        return table | {"match": match, "set": {last.name: value}}
    return table | {"set": {"": value}}


def _as_typed(text: str, selector: Selector) -> Any:
    """The TOML value that does what `text` does with --set, or None if that varies by message."""
    options = {option for shape in selector.shapes for option in shape.options()}
    if all(isinstance(option, shapes.Text) for option in options):
        return text
    kinds = {type(option) for option in options}
    if kinds in ({shapes.Integer}, {shapes.Number}, {shapes.Boolean}):
        with contextlib.suppress(ValueError):
            return options.pop().read(text)
    return None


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
