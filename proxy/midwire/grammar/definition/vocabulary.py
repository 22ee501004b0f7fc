"""The messages that one side may send, and how to tell which of them some bytes are."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...fields.shapes import Record
from ..base import Grammar, Undecodable
from ..compose import unnamed
from ..format import Format
from ..framing import Delimiter, Framing
from ..headers import SizeHeader
from ..interpreter.formats import FormatNode
from ..interpreter.grammar import StructGrammar
from ..interpreter.node import Node
from ..interpreter.records import Member, StructNode, struct_in
from ..message_type import Side
from .framings import AnyFraming, framed

UNKNOWN = "unknown"

State = dict[str, Any]


class Entry:
    """One message of a grammar. Its `Grammar` is made when first needed, to start up quickly."""

    def __init__(
        self, name: str, doc: str, make: Callable[[], Grammar], source: Any = None
    ) -> None:
        self.name, self.doc, self._make = name, doc, make
        self.source = source
        """The construct that it was declared as."""
        self.first_bytes = source.first_bytes if isinstance(source, Format) else b""
        self.senders: set[Side] = set()
        self.terminator = b""
        """What its framing cuts at, and so it cannot hold."""
        self.header: SizeHeader | None = None
        """What its framing puts before it."""

    @cached_property
    def grammar(self) -> Grammar:
        return self._make()


def undecodable(name: str, reason: str, field: str = "", offset: int = 0) -> Entry:
    return Entry(name, "", lambda: Undecodable(reason, field, offset))


@dataclass(frozen=True)
class Setting:
    """What the grammar of one side is read with."""

    framing: AnyFraming | None
    secrets: Collection[str]
    variables: Mapping[str, Any]
    """Those of the grammar's file, which may name its messages."""
    substitutes: Mapping[Any, Any] = field(default_factory=dict)
    """For each Switch on the phase, its case."""

    def entry(self, name: str, declared: Any, make: Callable[[], Grammar]) -> Entry:
        entry = Entry(name, " ".join(declared.docs.split()), make, unnamed(declared))
        if isinstance(self.framing, Delimiter):
            entry.terminator = self.framing.terminator
        elif isinstance(self.framing, SizeHeader):
            entry.header = self.framing
        return entry

    def message_grammar(self, message: Node) -> StructGrammar:
        """`message` in its framing. A value that is no record becomes the field `value`."""
        shape = message.shape()
        is_untyped_format = isinstance(message, FormatNode) and shape and not shape.types
        if not (struct_in(message) or isinstance(shape, Record) or is_untyped_format):
            message = StructNode([Member("value", message, "value")], {})
            message.is_rooted = False
        return StructGrammar(framed(message, self.framing), {})


class Vocabulary:
    entries: Sequence[Entry]
    """The known messages."""
    unknown: Entry
    parts: "Vocabulary | None" = None
    """The messages inside its batches, if those have a grammar of their own."""
    is_open_ended = False
    """Whether nothing tells where a message ends in a stream."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.endings: tuple[bytes, ...] = ()
        """The terminators that the grammar does not see, the longest first."""
        if isinstance(setting.framing, Delimiter):
            self.endings = tuple(sorted(setting.framing.endings, key=len, reverse=True))
        self.header = setting.framing if isinstance(setting.framing, SizeHeader) else None

    def candidates(self, body: bytes, kind: str, context: Any, state: State) -> Sequence[Entry]:
        """The entry that `body` is; or several, of which it is the first that it fits."""
        raise NotImplementedError

    def must_fit(self, candidates: Sequence[Entry]) -> bool:
        """Whether nothing but decoding tells that a lone candidate is the message."""
        return False

    def otherwise(self, body: bytes) -> Entry:
        """The entry for bytes that fit no candidate."""
        return self.unknown

    def entry_named(self, name: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.name == name), None)

    def borrow(self, entries: Sequence[Entry]) -> None:
        """Be offered the other side's messages, to recognise one that goes the wrong way."""

    def framing(self, context: Callable[[], Any], lose_step: Callable[[], None]) -> Framing:
        """How to cut one stream. `lose_step` is called if the end of a message cannot be found."""
        raise NotImplementedError
