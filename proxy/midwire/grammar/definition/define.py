"""`define`: the one way to make a protocol, for a user's grammar as for the built-in ones."""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal

import construct as c

from ...errors import UsageError, suggest
from ...fields.paths import FieldPath, Fields
from ..format import Format
from ..framing import Framing
from ..headers import framing_named
from ..internals import outermost_context
from ..message_type import OTHER_SIDE, SIDES, Side
from ..text import Words
from .batches import Batch
from .definition import Definition
from .framings import AnyFraming, Datagram, LengthPrefix
from .mender import Mender
from .phases import Phases, declared
from .protocol import DefinedProtocol
from .sides import side_by_function, side_by_grammar
from .snapshot import Declaration
from .tables import Namer
from .tree import descendants
from .vocabulary import Entry, Setting, State, Vocabulary


def define(
    grammar: Any = None,
    *,
    client: Any = None,
    server: Any = None,
    framing: AnyFraming | str | Mapping[Side, AnyFraming | str] | None = None,
    tag: Any = c.Byte,
    named_by: str | Sequence[str] | Namer = (),
    default: Callable[[str], Any] | None = None,
    transport: Literal["websocket", "engine.io"] | None = None,
    secrets: Collection[str] = (),
    state: State | None = None,
    batches: Mapping[str, Batch] | None = None,
    mender: type[Mender] | None = None,
    summaries: Mapping[str, Callable[[Fields], str]] | None = None,
    follow: Callable[[Any, Any], Any] | None = None,
    draw: Callable[[Any, Any], Any] | None = None,
    from_text: Callable[[str], bytes | None] | None = None,
    name: str = "",
    variables: Mapping[str, Any] | None = None,
) -> DefinedProtocol:
    """A protocol from one grammar for both directions, or from one for each. Raises UsageError.

    A grammar is a construct; or a table of them by the value of a leading `tag`, as
    `{1: Move, 2: Chat}`; or a table by name, or a list, of which the first that fits is taken.
    Messages are named after `variables`, by default the caller's. docs/grammars.md has the rest.
    """
    variables = sys._getframe(1).f_globals if variables is None else variables
    secrets = [secrets] if isinstance(secrets, str) else secrets
    grammars = {"client": grammar if client is None else client}
    grammars["server"] = grammar if server is None else server
    framings = framing if isinstance(framing, Mapping) else dict.fromkeys(SIDES, framing)
    if default and not callable(named_by):
        raise UsageError("default= goes with a function for named_by")
    if transport not in (None, "websocket", "engine.io"):
        raise UsageError(
            'transport takes "websocket" or "engine.io"; for UDP, write framing=Datagram()'
        )
    binary_name = "attachment" if transport == "engine.io" else None

    context = outermost_context(state or {}, parsing=True)
    shared: dict[Any, Entry] = {}
    sides: dict[Side, Phases | Vocabulary] = {}
    for side in SIDES:
        if grammars[side] is None:
            raise UsageError(f"define() has no grammar for the {side}; add {side}=...")
        setting = Setting(_checked(framings.get(side)), secrets, variables)
        if callable(named_by):
            sides[side] = side_by_function(
                grammars[side], setting, shared, side, named_by, default, binary_name
            )
        elif sides and client is server and framings.get("client") is framings.get("server"):
            sides[side] = sides["client"]
        else:
            sides[side] = side_by_grammar(grammars[side], tag, setting, shared, context)
    _introduce(sides)

    carriers = mender.carriers if mender else ()
    declaration = Declaration(sides, summaries or {}, batches or {}, carriers)
    definition = Definition(declaration, state or {}, _name_paths(named_by), mender)
    protocol = DefinedProtocol(
        definition, is_websocket=bool(transport), from_text=from_text, follow=follow, draw=draw
    )
    protocol.name = name or variables.get("__name__", "grammar").rpartition(".")[2]
    protocol.doc = (variables.get("__doc__") or "").strip().partition("\n")[0]
    protocol.open = bool(default or definition.name_paths)
    protocol.is_engine_io = transport == "engine.io"
    protocol.secret_keys = tuple(secrets)
    _check_secrets(secrets, grammars)
    for message in summaries or ():
        protocol.type_named(message, "client")
    return protocol


def _checked(framing: Any) -> AnyFraming | None:
    if isinstance(framing, str):
        return framing_named(framing)
    if framing is Datagram:
        return Datagram()
    if not isinstance(framing, Framing | LengthPrefix | None):
        raise UsageError(
            r'framing takes LengthPrefix(Int16ub), Delimiter(b"\n"), FixedSize(16) or Datagram()'
        )
    return framing


def _introduce(sides: Mapping[Side, Phases | Vocabulary]) -> None:
    """Tell each entry who sends it, and each vocabulary what the other side sends."""
    entries: dict[Side, list[Entry]] = {side: [] for side in SIDES}
    for side in SIDES:
        for vocabulary in declared(sides[side]):
            entries[side] += vocabulary.entries
            parts = vocabulary.parts.entries if vocabulary.parts else ()
            for entry in *vocabulary.entries, *parts:
                entry.senders.add(side)
    for side in SIDES:
        for vocabulary in declared(sides[side]):
            vocabulary.borrow([e for e in entries[OTHER_SIDE[side]] if side not in e.senders])


def _name_paths(named_by: str | Sequence[str] | Namer) -> list[FieldPath]:
    if callable(named_by):
        return []
    keys = [named_by] if isinstance(named_by, str) else named_by
    return [tuple(key.split(".")) for key in keys]


def _check_secrets(names: Collection[str], grammars: dict[str, Any]) -> None:
    """Refuse a name that no field can have."""
    known = set()
    for field in descendants(grammars) if names else ():
        known.add(getattr(field, "name", None) or "")
        if isinstance(field, Format):
            if not isinstance(field, Words):
                return  # a peer may send any key
            known.update(getattr(field.shape, "fields", ()))
    for name in sorted(set(names) - known):
        choices = sorted(known - {""})
        raise UsageError(f"secrets: no field is called {name!r}; {suggest(name, choices)}")
