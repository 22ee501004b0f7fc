"""`define`: what a grammar file says of its structs."""

import sys
from collections.abc import Collection, Mapping
from typing import Any

import construct as c

from ...errors import UsageError, suggest
from ..framing import Delimiter, Framing
from ..interpreter.translate import Tagged
from ..message_type import SIDES, Side
from .framings import AnyFraming, Datagram, LengthPrefix
from .naming import Vocabulary
from .protocol import State, StructProtocol


def define(
    grammar: Any = None,
    *,
    client: Any = None,
    server: Any = None,
    framing: AnyFraming | Mapping[Side, AnyFraming] | None = None,
    tag: Any = c.Byte,
    secrets: Collection[str] = (),
    state: State | None = None,
    name: str = "",
) -> StructProtocol:
    """A protocol from one grammar for both directions, or from one for each.

    A grammar is a construct; or a table of them by the value of a leading `tag`, as
    `{1: Move, 2: Chat}`; or a table by name, or a list, of which the first that fits is taken.
    Without a `framing`, the grammar itself tells where a message ends. `secrets` names fields to
    hide. `state` is what each connection starts with; see `StructProtocol.after`.
    """
    variables = sys._getframe(1).f_globals
    grammars = {"client": grammar if client is None else client}
    grammars["server"] = grammar if server is None else server
    framings = framing if isinstance(framing, Mapping) else dict.fromkeys(SIDES, framing)
    secrets = [secrets] if isinstance(secrets, str) else secrets
    vocabularies: dict[Side, Vocabulary] = {}
    for side in SIDES:
        if grammars[side] is None:
            raise UsageError(f"define() has no grammar for the {side}; add {side}=...")
        if side == "server" and client is server and framings.get("client") is framings.get(side):
            vocabularies[side] = vocabularies["client"]
        else:
            vocabularies[side] = vocabulary(
                grammars[side], framings.get(side), tag, secrets, variables
            )
    known = {name for each in vocabularies.values() for name in each.field_names}
    for secret in set(secrets) - known:
        raise UsageError(
            f"secrets: no field is called {secret!r}; {suggest(secret, sorted(known))}"
        )
    return StructProtocol(vocabularies, variables, state or {}, name)


def vocabulary(
    grammar: Any, framing: Any, tag: Any, secrets: Collection[str], variables: Mapping[str, Any]
) -> Vocabulary:
    if framing is Datagram:
        framing = Datagram()
    if not isinstance(framing, Framing | LengthPrefix | None):
        raise UsageError(
            r'framing takes LengthPrefix(Int16ub), Delimiter(b"\n"), FixedSize(16) or Datagram()'
        )
    if isinstance(framing, Delimiter) and not (
        isinstance(framing.terminator, bytes) and framing.terminator
    ):
        raise UsageError(r'Delimiter takes one or more bytes, as Delimiter(b"\r\n")')
    is_table = not isinstance(grammar, c.Construct)
    if is_table:
        entries = grammar.values() if isinstance(grammar, Mapping) else grammar
        is_sound = isinstance(grammar, Mapping | list | tuple) and len(grammar) > 0
        if not (is_sound and all(isinstance(entry, c.Construct) for entry in entries)):
            raise UsageError("a grammar is a Struct, or a table such as {1: Move, 2: Chat}")
        if isinstance(grammar, Mapping):
            if tag is not c.Byte or not all(isinstance(key, str) for key in grammar):
                body = c.Switch(c.this.type, dict(grammar))
                grammar, is_table = Tagged("type" / tag, "body" / body), False
            else:
                entries = [name / entry for name, entry in grammar.items()]
        if is_table:
            grammar = c.Select(*entries) if len(entries) > 1 else next(iter(entries))
    return Vocabulary(grammar, framing, secrets, variables, is_table=is_table)
