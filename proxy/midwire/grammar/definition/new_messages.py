"""The type of a message that midwire writes itself: as its sender, or else its peer, last did."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...fields.paths import FieldPath
from ..format import Format
from ..framing import Delimiter
from ..message_type import OTHER_SIDE, Side
from .definition import Definition
from .snapshot import Snapshot
from .types import BatchType, DefinedType, PartInBatch, Style
from .vocabulary import Entry, Vocabulary


@dataclass
class Precedent:
    """How one connection's peers have written their messages so far."""

    transport: str
    name_paths: Sequence[FieldPath]
    latest: dict[Side, DefinedType] = field(default_factory=dict)
    latest_named: dict[Side, Style] = field(default_factory=dict)
    """Of the messages that a field names, or could."""
    latest_batch: dict[Side, tuple[BatchType, bytes]] = field(default_factory=dict)
    has_had_text_frame = False


def new_type(
    name: str, sender: Side, definition: Definition, now: Snapshot, precedent: Precedent
) -> DefinedType | None:
    found = definition.entry_named(name, sender, now)
    if precedent.name_paths and (found is None or may_be_named(found[1])):
        vocabulary = now.vocabularies[sender]
        style = _named_style(name, sender, vocabulary, precedent, is_labelled=found is None)
    elif found:
        vocabulary, entry = found
        style = Style(entry, kind=_frame_kind(entry, precedent))
    else:
        return None
    if vocabulary.parts and style.entry in vocabulary.parts.entries:
        return _in_batch(now.type_for(style.entry), sender, vocabulary, now, precedent)
    return now.type_for(*style._replace(ending=_ending(sender, vocabulary, precedent)))


def may_be_named(entry: Entry) -> bool:
    """Whether a peer decides which fields it has, as in any JSON object."""
    return getattr(entry.grammar.shape, "open", not entry.grammar.shape.types)


def _named_style(
    name: str, sender: Side, vocabulary: Vocabulary, precedent: Precedent, *, is_labelled: bool
) -> Style:
    styles = precedent.latest_named
    model = styles.get(sender) or styles.get(OTHER_SIDE[sender])
    if model is None:
        entry = vocabulary.unknown if vocabulary.unknown in vocabulary.entries else None
        entry = entry or vocabulary.entries[0]
        model = Style(entry, kind=_frame_kind(entry, precedent))
    if not is_labelled:
        return Style(model.entry, kind=model.kind)
    is_number = type(model.label) is int and name.removeprefix("-").isdecimal()
    path = model.name_path or precedent.name_paths[0]
    return model._replace(name_path=path, label=int(name) if is_number else name)


def _frame_kind(entry: Entry, precedent: Precedent) -> str:
    if precedent.transport != "websocket":
        return "binary"
    source = entry.source if isinstance(entry.source, Format) else None
    if precedent.name_paths or not precedent.latest:
        return "text" if source and source.is_text else "binary"
    return "text" if precedent.has_had_text_frame else "binary"


def _ending(sender: Side, vocabulary: Vocabulary, precedent: Precedent) -> bytes:
    framing = vocabulary.setting.framing
    if not isinstance(framing, Delimiter):
        return b""
    model = precedent.latest.get(sender) or precedent.latest.get(OTHER_SIDE[sender])
    if model and model.style.ending in framing.endings:
        return model.style.ending
    if precedent.transport == "websocket" or (model and precedent.transport == "udp"):
        return b""  # the transport tells where a message ends
    return framing.terminator


def _in_batch(
    part: DefinedType, sender: Side, vocabulary: Vocabulary, now: Snapshot, precedent: Precedent
) -> DefinedType:
    batches = (now.type_for(entry) for entry in vocabulary.entries)
    first = next(each for each in batches if isinstance(each, BatchType))
    batch, model = precedent.latest_batch.get(sender, (first, None))
    return DefinedType(part.style, PartInBatch(part.grammar, batch, model))
