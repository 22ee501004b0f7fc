"""From the grammar that `define` was given for one side to its vocabularies."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import construct as c

from ...errors import UsageError
from ..compose import unnamed
from ..format import Format
from ..interpreter.translate import Tagged
from ..message_type import Side
from .batches import Part, has_own_grammar
from .phases import Phases, by_phase, resolved
from .structs import StructVocabulary
from .tables import FormatTable, NamedTable, Namer, is_seen_whole
from .tree import descendants
from .vocabulary import Entry, Setting, Vocabulary


def side_by_grammar(
    grammar: Any, tag: Any, setting: Setting, shared: dict[Any, Entry], context: Any
) -> Phases | Vocabulary:
    """For a grammar that tells its own messages apart."""
    is_table = not isinstance(grammar, c.Construct)
    if is_table:
        _check_table(grammar)
    if isinstance(grammar, Mapping) and (tag is not c.Byte or not _is_by_name(grammar)):
        body = c.Switch(c.this.type, dict(grammar))
        grammar, is_table = Tagged("type" / tag, "body" / body), False
    elif is_table:
        fields = [k / v for k, v in grammar.items()] if isinstance(grammar, Mapping) else grammar
        grammar = c.Select(*fields) if len(fields) > 1 else fields[0]

    def build(chosen: Mapping[Any, Any]) -> Vocabulary:
        in_phase = replace(setting, substitutes=chosen)
        return _with_parts(
            _vocabulary(resolved(grammar, chosen), in_phase, shared, is_table), grammar
        )

    return by_phase(grammar, context, build, {})


def side_by_function(
    table: Any,
    setting: Setting,
    shared: dict[Any, Entry],
    sender: Side,
    namer: Namer,
    default: Callable[[str], Any] | None,
    binary_name: str | None,
) -> Vocabulary:
    """For a table whose messages a function names. Given `binary_name`, it names only text."""
    if not (isinstance(table, Mapping) and _is_by_name(table)):
        raise UsageError('with a function for named_by, give a table by name: {"move": Move}')
    _check_table(table)
    named = NamedTable(table, setting, shared, sender, namer, default, binary_name)
    return _with_parts(named, dict(table))


def _vocabulary(
    grammar: Any, setting: Setting, shared: dict[Any, Entry], is_table: bool
) -> Vocabulary:
    fields = grammar.subcons if isinstance(grammar, c.Select) else [grammar]
    if is_seen_whole(setting) and any(isinstance(unnamed(each), Format) for each in fields):
        return FormatTable(fields, setting, shared)
    return StructVocabulary(grammar, setting, is_table=is_table)


def _with_parts(vocabulary: Vocabulary, grammar: Any) -> Vocabulary:
    parts = [each for each in descendants(grammar) if isinstance(each, Part)]
    fields = list(dict.fromkeys(part.subcon for part in parts if has_own_grammar(part)))
    if fields:
        inner = c.Select(*fields) if len(fields) > 1 else fields[0]
        setting = replace(vocabulary.setting, framing=None)
        vocabulary.parts = _vocabulary(inner, setting, {}, is_table=False)
    return vocabulary


def _is_by_name(table: Mapping[Any, Any]) -> bool:
    return all(isinstance(key, str) for key in table)


def _check_table(table: Any) -> None:
    fields = table.values() if isinstance(table, Mapping) else table
    is_filled = isinstance(table, Mapping | list | tuple) and len(table) > 0
    if not (is_filled and all(isinstance(field, c.Construct) for field in fields)):
        raise UsageError("a grammar is a Struct, or a table such as {1: Move, 2: Chat}")
