"""Looking through a tree of constructs, before any of it is run."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import construct as c

from ..compose import unnamed
from ..format import Format
from ..text import Words

_MOST_CONSTRUCTS = 10_000  # a LazyBound may make a new one each time that it is asked


def descendants(value: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """Every construct and table inside `value`, but not `value` itself, nor a Format's insides."""
    seen = set() if seen is None else seen
    seen.add(id(value))
    if isinstance(value, Format):
        return
    if isinstance(value, c.LazyBound):
        inside = [value.subconfunc()] if len(seen) < _MOST_CONSTRUCTS else []
    elif isinstance(value, c.Construct):
        inside = list(vars(value).values())
    else:
        inside = list(value.values() if type(value) is dict else value)
    for part in inside:
        if (isinstance(part, c.Construct) or type(part) in (dict, list)) and id(part) not in seen:
            yield part
            yield from descendants(part, seen)


def name_of(grammar: Any, variables: Mapping[str, Any]) -> str | None:
    """`"move" / Struct(...)` is `move`; so is `Words("MOVE")`, and the variable called `Move`."""
    if grammar.name:
        return str(grammar.name)
    line = unnamed(grammar)
    if isinstance(line, Words) and line.commands and line.commands[0].isalnum():
        return line.commands[0].decode().lower()
    for name, value in variables.items():
        if value is grammar and getattr(c, name, None) is not value:
            return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).strip("_").lower()
    return name_of(grammar.subcon, variables) if isinstance(grammar, c.Renamed) else None
