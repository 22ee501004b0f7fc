"""One message or event in the history. Most are kept as bytes, and decoded again when asked for."""

import copy
import sys

import msgspec

from midwire import Change, Connection, Event, Item, Message, Side
from midwire.grammar import MessageType
from midwire.render import describe_change, describe_event, needs_notice, printable, summarize

from ..faults import FAULTS
from .memory_size import memory_size
from .packed_numbers import Layout, NumberPacker
from .picture_state import INITIAL_STATE, StateChain

_LONGEST_SUMMARY = 240
_MOST_CHANGES = 12
# A replay needs all other events of a connection: its handshakes, its switches of layer, its end.
_INCIDENTAL = frozenset({"ping", "pong", "waiting", "body", "opaque", "error"})

# Bytes of memory, beyond those of the message.
_ENTRY = 254
_HANDLING = 200
_CHANGE = 200
_CONNECTION = 4096  # a closed connection lives as long as its last entry
_OWN_TYPE = 2200  # a codec may make up a type for each message that it does not know


class Handling(msgspec.Struct, gc=False):
    """What was done to a message, under the names of its own attributes."""

    original: bytes
    changes: tuple[Change, ...]
    dropped: bool
    undelivered: str
    injected: bool
    by: str
    remarks: tuple[str, ...]


class HistoryEntry(msgspec.Struct, gc=False):
    """Unknown to the garbage collector, whose walk over a full history would hold up traffic."""

    connection: Connection
    sender: Side | None
    kind: str
    time: float
    data: bytes
    """As it was sent, secrets and all."""
    cost: int
    name: str = ""
    type: MessageType | None = None
    in_batch: bool = False
    handling: Handling | None = None
    whole: Item | None = None
    """Redacted. Kept of an event, and of a message that its bytes alone do not give back."""
    text: str = ""
    """What a search looks in, in lower case. `index` sets it, and the next four."""
    summary: str = ""
    marks: str = ""
    layout: Layout | None = None
    numbers: bytes = b""
    state_chain: StateChain = INITIAL_STATE
    changes_pictures: bool = False
    exchange: str = ""
    """Of a part of an HTTP exchange, its first lines."""

    @property
    def is_event(self) -> bool:
        return self.type is None

    @property
    def is_context(self) -> bool:
        """Whether later entries need it, to be read, drawn or replayed as they were."""
        if self.is_event:
            return self.kind not in _INCIDENTAL
        return self.changes_pictures or self.connection.pipeline.protocol.changes_state(self.name)

    def shown(self) -> Item:
        """Without its secrets. What the caller decodes is not kept."""
        if self.whole:
            return copy.copy(self.whole)
        message = self.real()
        if self.handling:
            for name, value in msgspec.structs.asdict(self.handling).items():
                setattr(message, name, value)
        return message

    def real(self) -> Message:
        assert self.type and self.sender
        return Message(self.connection, self.sender, self.type, self.kind, self.data, self.time)

    def index(self, shown: Item, packer: NumberPacker) -> int:
        """Work out what rows, searches and plots need. Returns the bytes that this takes."""
        size = 0
        if isinstance(shown, Event):
            summary = describe_event(shown)
            self.marks = "trouble" if needs_notice(shown) else ""
            if shown.undelivered:
                self.marks = "undelivered"
            text = f"{shown.kind} {summary} {self.marks}\n{shown.data.decode(errors='replace')}"
        else:
            summary, self.marks = summarize(shown).removeprefix("undecodable, "), _marks(shown)
            text = f"{shown.name} {summary}\n{shown.view or shown.data!r}"
            self.layout, self.numbers, size = packer.pack(shown.view)
            if self.marks:
                changes = [
                    describe_change(change, shown) for change in shown.changes[:_MOST_CHANGES]
                ]
                remarks = [shown.by, shown.undelivered, *shown.remarks]
                text = "\n".join([text, self.marks, *changes, *remarks])
        self.summary = printable(summary[:_LONGEST_SUMMARY])
        self.text = text.lower()
        size += sys.getsizeof(self.text) + sys.getsizeof(self.summary)
        return size + _OWN_TYPE if "undecodable" in self.marks else size


def entry_of(item: Item, shown: Item) -> HistoryEntry:
    """`shown` is `item` without its secrets."""
    data = item.data
    entry = HistoryEntry(
        item.connection, item.sender, item.kind, item.time, data, _ENTRY + len(data)
    )
    if isinstance(shown, Event):
        entry.whole = shown
        entry.cost += memory_size(shown)
        if item.kind == "close":
            entry.cost += _CONNECTION
        return entry
    entry.name, entry.type, entry.in_batch = shown.name, shown.type, shown.batch is not None
    if shown.hidden or shown.type.is_batch:
        entry.whole = whole = copy.copy(shown)
        whole.batch, whole.send_hooks = None, ()
        entry.cost += memory_size(whole)
    elif _was_handled(shown):
        entry.handling = Handling(*(getattr(shown, name) for name in Handling.__struct_fields__))
        entry.cost += _HANDLING + len(shown.original) + sum(map(_size_of_change, shown.changes))
    return entry


def _was_handled(message: Message) -> bool:
    return bool(message.changes or message.by or message.remarks or message.undelivered)


def _size_of_change(change: Change) -> int:
    is_small = type(change.old) is int and type(change.new) is int
    return _CHANGE if is_small else memory_size(change)


def _marks(message: Message) -> str:
    if not _was_handled(message):
        return "undecodable" if message.error else ""
    authors = {change.by.startswith("fuzz") for change in message.changes}
    marks = {
        "edited": False in authors,
        "fuzzed": True in authors,
        "dropped": message.dropped,
        "undelivered": message.undelivered,
        "injected": message.injected,
        "fault": any(remark.partition(" ")[0] in FAULTS for remark in message.remarks),
        "undecodable": message.error,
    }
    return " ".join(mark for mark, applies in marks.items() if applies)
