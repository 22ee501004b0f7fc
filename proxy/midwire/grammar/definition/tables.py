"""Messages that are declared one by one, and told apart without the interpreter."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import construct as c

from ..base import Grammar
from ..compose import unnamed
from ..format import Format
from ..framing import Delimiter, Framing
from ..message_type import Side
from ..text import Words
from .batches import PartTranslator
from .framings import FixedSize, LengthPrefix
from .structs import StructVocabulary
from .tree import name_of
from .vocabulary import UNKNOWN, Entry, Setting, State, Vocabulary, undecodable

Namer = Callable[[bytes, Side, State], str | None]
"""Gives the name of a message from its bytes, its sender and the connection's state."""

_LONGEST_COMMAND = 64
_COMMAND = re.compile(rb"[a-z][a-z0-9_]{0,23}(?=[^!-~])")
_MOST_OTHER_NAMES = 256  # a peer chooses them


def is_seen_whole(setting: Setting) -> bool:
    """Whether a message's bytes are just those that its own construct reads."""
    return not isinstance(setting.framing, LengthPrefix | FixedSize)


def entry_for(name: str, field: Any, setting: Setting) -> Entry:
    inner = unnamed(field)

    def make() -> Grammar:
        if isinstance(inner, Grammar) and is_seen_whole(setting):
            return inner
        return setting.message_grammar(PartTranslator(setting.secrets)(field))

    return setting.entry(name, field, make)


class Table(Vocabulary):
    """`shared` holds the entries of all sides and phases, so that one declared twice is one."""

    def __init__(self, fields: Sequence[Any], setting: Setting, shared: dict[Any, Entry]) -> None:
        super().__init__(setting)
        self._fields = fields
        self.entries = []
        for index, field in enumerate(fields):
            name = name_of(field, setting.variables) or f"type_{index}"
            key = name, unnamed(field), setting.framing
            self.entries.append(shared.setdefault(key, entry_for(name, field, setting)))
        self.is_open_ended = setting.framing is None and any(
            entry.source.is_open_ended for entry in self.entries if isinstance(entry.source, Format)
        )

    def framing(self, context: Callable[[], Any], lose_step: Callable[[], None]) -> Framing:
        if isinstance(self.setting.framing, Framing):
            return self.setting.framing.for_stream()
        endings: set[tuple[bytes, ...]] = {
            getattr(entry.source, "endings", ()) for entry in self.entries
        }
        if len(endings) == 1 and len(common := endings.pop()) == 1:
            return Delimiter(common[0])  # so a malformed line costs only itself
        return self._as_structs.framing(context, lose_step)

    @cached_property
    def _as_structs(self) -> StructVocabulary:
        return StructVocabulary(c.Select(*self._fields), self.setting, is_table=True)


class FormatTable(Table):
    """Goes by the command that a line begins with, and else by the first entry that fits."""

    def __init__(self, fields: Sequence[Any], setting: Setting, shared: dict[Any, Entry]) -> None:
        super().__init__(fields, setting, shared)
        self._by_command = _by_command(self.entries)
        self._others = [entry for entry in self.entries if not _commands(entry)]
        self._textual = [entry for entry in self._others if _is_text(entry)] or self._others
        reason = "not a known command" if self._by_command else "fits no message of the grammar"
        self.unknown = undecodable(UNKNOWN, reason, "command" if self._by_command else "")

    def borrow(self, entries: Sequence[Entry]) -> None:
        if self._by_command:
            self._by_command = _by_command(entries) | self._by_command

    def candidates(self, body: bytes, kind: str, context: Any, state: State) -> Sequence[Entry]:
        if self._by_command:
            word = body[:_LONGEST_COMMAND].partition(b" ")[0].lower()
            if word in self._by_command:
                return self._by_command[word]
        return self._textual if kind == "text" else self._others

    def must_fit(self, candidates: Sequence[Entry]) -> bool:
        return len(self.entries) > 1 and (candidates is self._others or candidates is self._textual)

    def otherwise(self, body: bytes) -> Entry:
        command = _COMMAND.match(body[:_LONGEST_COMMAND].lower()) if self._by_command else None
        return _unknown_command(command[0].decode()) if command else self.unknown


@lru_cache(_MOST_OTHER_NAMES)
def _unknown_command(name: str) -> Entry:
    return undecodable(name, "not a known command", "command")


def _is_text(entry: Entry) -> bool:
    return isinstance(entry.source, Format) and entry.source.is_text


def _commands(entry: Entry) -> Sequence[bytes]:
    return entry.source.commands if isinstance(entry.source, Words) else ()


def _by_command(entries: Sequence[Entry]) -> dict[bytes, list[Entry]]:
    """By all that stands before the first space, so a bare command has its terminator."""
    found: dict[bytes, list[Entry]] = {}
    for entry in dict.fromkeys(entries):
        for command in _commands(entry):
            word = command.partition(b" ")[0].lower()
            for ending in (b"", *entry.source.endings):
                found.setdefault(word + ending, []).append(entry)
    return found


class NamedTable(Table):
    """Goes by the grammar's own function. `default` gives the construct for any other name."""

    def __init__(
        self,
        table: Mapping[str, Any],
        setting: Setting,
        shared: dict[Any, Entry],
        sender: Side,
        namer: Namer,
        default: Callable[[str], Any] | None,
        binary_name: str | None,
    ) -> None:
        super().__init__([name / field for name, field in table.items()], setting, shared)
        self._sender, self._namer, self._default = sender, namer, default
        self._binary_name = binary_name
        self._by_name: dict[str | None, Sequence[Entry]] = {e.name: (e,) for e in self.entries}
        self._other = lru_cache(_MOST_OTHER_NAMES)(self._make_other)
        self.unknown = self._other(UNKNOWN)

    def borrow(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self._by_name.setdefault(entry.name, (entry,))

    def candidates(self, body: bytes, kind: str, context: Any, state: State) -> Sequence[Entry]:
        name = self._binary_name if kind == "binary" else None
        name = name or self._namer(body, self._sender, state)
        return self._by_name.get(name) or (self._other(name) if is_name(name) else self.unknown,)

    def entry_named(self, name: str) -> Entry | None:
        if name in self._by_name:
            return self._by_name[name][0]
        return self._other(name) if self._default else None

    def _make_other(self, name: str) -> Entry:
        if self._default:
            return entry_for(name, self._default(name), self.setting)
        return undecodable(name, "not a known message")


def is_name(text: Any, longest: int = 100) -> bool:
    """Whether text from the wire may name a message."""
    return type(text) is str and 0 < len(text) <= longest and text.isprintable()
