"""A protocol as it stands in one state. Decoding is lazy, so each message keeps the one it met."""

import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

from ...errors import DecodeError
from ...fields.paths import Fields
from ..base import Grammar
from ..format import Format, Truncated
from ..headers import WithHeader
from ..internals import outermost_context
from ..interpreter.formats import FormatNode
from ..interpreter.grammar import StructGrammar
from ..interpreter.node import Node
from ..interpreter.recoded import RecodedNode
from ..message_type import Side
from ..references import open_glossary
from ..serialized.base import PastLimit
from ..text import Words
from .batches import Batch, batch_of
from .phases import Phases, current
from .tables import FormatTable
from .types import BatchType, DefinedType, Style
from .vocabulary import Entry, State, Vocabulary, undecodable
from .wrapping import WholeMessage, first_bad_byte

_MOST_TYPES = 1024  # a peer chooses the names


@dataclass(frozen=True)
class Declaration:
    """What `define` was told about messages."""

    sides: Mapping[Side, Phases | Vocabulary]
    summaries: Mapping[str, Callable[[Fields], str]]
    batches: Mapping[str, Batch]
    carriers: Collection[str]


class Snapshot:
    def __init__(self, declaration: Declaration, state: State) -> None:
        self._declaration = declaration
        self.state = state
        self.context = outermost_context(state, parsing=True)
        self.vocabularies = {
            side: current(phases, self.context) for side, phases in declaration.sides.items()
        }
        self.type_for: Callable[..., DefinedType] = lru_cache(_MOST_TYPES)(self._make_type)
        """Takes the fields of a `Style`."""

    def identify(
        self, vocabulary: Vocabulary, data: bytes, kind: str, state: State
    ) -> tuple[DefinedType, Fields | None]:
        """The type of a message, and its fields if only decoding could tell."""
        body, ending = data, b""
        if vocabulary.header:
            body = data[vocabulary.header.body_start(data) :]
        for each in vocabulary.endings:
            if data.endswith(each):
                body, ending = data[: -len(each)], each
                break
        entries = vocabulary.candidates(body, kind, self.context, state)
        if len(entries) == 1 and not vocabulary.must_fit(entries):
            return self.type_for(entries[0], ending, kind), None
        if kind == "text" and (offset := first_bad_byte(data)) is not None:
            return self.type_for(_not_utf8(offset)), None
        likeliest, furthest = None, 0
        for entry in entries:
            # A reference may begin with anything.
            if not entry.first_bytes or (body and body[0] in entry.first_bytes) or open_glossary():
                type = self.type_for(entry, ending, kind)
                try:
                    return type, type.grammar.decode(data)
                except PastLimit:
                    return type, None
                except DecodeError as error:
                    if error.offset > furthest and not isinstance(error, Truncated):
                        likeliest, furthest = type, error.offset
        return likeliest or self.type_for(vocabulary.otherwise(body), ending, kind), None

    def _make_type(self, *details: Any) -> DefinedType:
        style, declared = Style(*details), self._declaration
        grammar, name = self._grammar(style), style.entry.name
        if style.entry.header:
            grammar = WithHeader(style.entry.header, grammar)
        batch = declared.batches.get(name)
        if batch is None and isinstance(style.entry.grammar, StructGrammar):
            batch = batch_of(grammar.shape)
        if batch:
            type: DefinedType = BatchType(style, grammar, batch, partial(self._inner_batch, style))
        else:
            type = DefinedType(style, grammar)
        type.summary, type.is_carrier = declared.summaries.get(type.name), name in declared.carriers
        type.may_define = sign_of_definitions(style.entry) or self._bare_sign_of_definitions
        return type

    @cached_property
    def _bare_sign_of_definitions(self) -> Callable[[bytes], bool] | None:
        """A value that fits no entry of a table may still define what a later one refers to."""
        tables = [each for each in self.vocabularies.values() if isinstance(each, FormatTable)]
        sources = [entry.source for table in tables for entry in table.entries]
        return next(filter(None, (getattr(each, "may_define", None) for each in sources)), None)

    def _grammar(self, style: Style) -> Grammar:
        grammar, is_text_frame = style.entry.grammar, style.kind == "text"
        if isinstance(grammar, StructGrammar) and self.state:
            grammar = copy.copy(grammar)
            grammar.bind(self.state)
        elif isinstance(grammar, Format) and is_text_frame:
            grammar = grammar.as_text or grammar
        is_record = isinstance(grammar, Words | StructGrammar) and dict in grammar.shape.types
        is_record |= isinstance(grammar, Format) and grammar.is_map
        if is_record and not (style.ending or style.name_path or is_text_frame):
            return grammar
        label = (style.name_path, style.label) if style.name_path else None
        return WholeMessage(
            grammar,
            style.ending,
            style.entry.terminator or style.ending,
            label,
            is_text_frame=is_text_frame,
        )

    def _inner_batch(self, outer: Style, data: bytes) -> BatchType | None:
        sender: Side = "server" if outer.entry.senders == {"server"} else "client"
        vocabulary = self.vocabularies[sender]
        type = self.identify(vocabulary.parts or vocabulary, data, "binary", dict(self.state))[0]
        return type if isinstance(type, BatchType) else None


def sign_of_definitions(entry: Entry) -> Callable[[bytes], bool] | None:
    """The `may_define` of its grammar, or of a Format inside it."""
    grammars = [entry.grammar]
    if isinstance(entry.grammar, StructGrammar):
        root = entry.grammar.root
        recoded = [node for node in root.descendants() if isinstance(node, RecodedNode)]
        if any(format.may_define for node in recoded for format in _formats_in(node)):
            return lambda data: True  # compressed or enciphered bytes show no sign
        grammars = _formats_in(root)
    return next(filter(None, (grammar.may_define for grammar in grammars)), None)


def _formats_in(root: Node) -> list[Grammar]:
    return [node.format for node in root.descendants() if isinstance(node, FormatNode)]


def _not_utf8(offset: int) -> Entry:
    return undecodable("text", "a text message must be UTF-8", "text", offset)
