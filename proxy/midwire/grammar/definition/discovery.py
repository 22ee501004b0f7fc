"""The protocol that a grammar file means, whether or not it says so."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import construct as c

from ...errors import UsageError
from ...fields.shapes import Integer
from ..format import Format
from ..interpreter.grammar import StructGrammar
from ..message_type import SIDES, Side
from ..text import Word
from .define import define
from .protocol import DefinedProtocol
from .tree import descendants

_SIDE_NAMES: dict[Side, str] = {
    "client": "request|c2s|to_?server|server_?bound|(?<!to)(?<!to_)client(?!_?bound)",
    "server": "response|reply|s2c|to_?client|client_?bound|(?<!to)(?<!to_)server(?!_?bound)",
}
_LENGTH_NAME = re.compile(
    r"((total|msg|message|packet|pkt|frame|body|payload|data)_?)?(len|length|size)", re.IGNORECASE
)


def discover(variables: Mapping[str, Any]) -> DefinedProtocol:
    """The protocol of a file that holds only structs. Raises UsageError with the line to add."""
    roots = _roots(variables)
    if not roots:
        raise UsageError("there is no Struct in it; see docs/grammars.md")
    if len(roots) == 1:
        [(name, root)] = roots.items()
        if _is_table(root):
            raise _advice(f"nothing says how the keys of {name} are sent", f"{name}, tag=Byte")
        protocol = define(root, variables=variables)
        call = name
    else:
        names = _by_side(list(roots))
        if not names:
            table = ", ".join(f"{number}: {name}" for number, name in enumerate(roots, 1))
            raise _advice(
                f"nothing says which of {', '.join(roots)} is a whole message",
                f"{list(roots)[-1]}), or, if a type byte tells them apart, define({{{table}}}",
            )
        client, server = (roots[names[side]] for side in SIDES)
        protocol = define(client=client, server=server, variables=variables)
        call = f"client={names['client']}, server={names['server']}"
    if length := _idle_length(protocol):
        raise _advice(
            f"nothing says what {length!r} counts, so an edit would leave it wrong",
            f'{call}, framing=LengthPrefix("{length}")',
            "; if it counts the whole message, give LengthPrefix counts_all=True",
        )
    return protocol


def _advice(cause: str, arguments: str, more: str = "") -> UsageError:
    names = "LengthPrefix, define" if "LengthPrefix" in arguments else "define"
    return UsageError(
        f"{cause}. Add: from midwire.grammar import {names}; protocol = define({arguments}){more}"
    )


def _roots(variables: Mapping[str, Any]) -> dict[str, Any]:
    """The records and tables that no other holds."""
    found = {
        name: value
        for name, value in variables.items()
        if _is_table(value) or (isinstance(value, c.Construct) and _holds_struct(value))
    }
    held = {id(part) for value in found.values() for part in descendants(value)}
    roots = {
        id(value): (name, value)
        for name, value in found.items()
        if id(value) not in held and not _is_added_to_another(value, found)
    }
    return dict(roots.values())


def _is_table(value: Any) -> bool:
    entries = list(value.values()) if type(value) is dict else []
    return bool(entries) and all(isinstance(entry, c.Construct) for entry in entries)


def _holds_struct(value: Any) -> bool:
    if isinstance(value, Format):
        return not isinstance(value, Word)
    return any(isinstance(part, c.Struct) for part in (value, *descendants(value)))


def _is_added_to_another(value: Any, found: dict[str, Any]) -> bool:
    """`Header + Body` holds the fields of both, and neither struct."""
    fields = {id(field) for field in value.subcons} if isinstance(value, c.Struct) else set()
    others = (other for other in found.values() if isinstance(other, c.Struct))
    return bool(fields) and any(fields < {id(field) for field in other.subcons} for other in others)


def _by_side(names: list[str]) -> dict[Side, str] | None:
    for pair in (names, names[::-1]) if len(names) == 2 else ():
        sides = dict(zip(SIDES, pair, strict=True))
        if all(re.search(_SIDE_NAMES[side], sides[side], re.IGNORECASE) for side in SIDES):
            return sides
    return None


def _idle_length(protocol: DefinedProtocol) -> str | None:
    """A field of every message that is named like a length, and that the grammar never uses."""
    for side in SIDES:
        grammars = [each.grammar for each in protocol.types if side in each.senders]
        structs = [grammar for grammar in grammars if isinstance(grammar, StructGrammar)]
        has_one_size = len(structs) == 1 and structs[0].root.children()[0].size is not None
        if structs and not has_one_size:
            idle = [set(_idle_in(getattr(each.shape, "fields", {}))) for each in structs]
            if in_all := set.intersection(*idle):
                return min(in_all)
    return None


def _idle_in(fields: Mapping[str, Any]) -> Iterator[str]:
    for name, shape in fields.items():
        if isinstance(shape, Integer) and not shape.derived and _LENGTH_NAME.fullmatch(name):
            yield name
        yield from (f"{name}.{inner}" for inner in _idle_in(getattr(shape, "fields", {})))
