"""One message or event in the history. Most are kept as bytes, and decoded again when asked for."""

import copy
import sys
from typing import Any

from midwire import Event, Item, Message
from midwire.render import describe_change, describe_event, printable, summarize

from .weight import weight

_LONGEST_SUMMARY = 240
_OVERHEAD = 260  # the entry, its numbers, its bytes object and its place in the lists
_CONNECTION = 4096  # a closed connection lives as long as its last entry
_OWN_TYPE = 700  # a codec makes up a type for each message that it does not know


class Entry:
    __slots__ = (
        "_shown",
        "_type",
        "connection",
        "cost",
        "data",
        "in_batch",
        "kind",
        "marks",
        "name",
        "scene",
        "sender",
        "summary",
        "text",
        "time",
    )

    def __init__(self, item: Item) -> None:
        shown = item.redacted()
        self.connection = item.connection
        self.sender = item.sender
        self.kind = item.kind
        self.time = item.time
        self.data = item.data
        """As it was sent, secrets and all."""
        self.text = ""
        """What a search looks in, in lower case. `index` sets it, with `summary` and `marks`."""
        self.scene: Any = None
        self.cost = _OVERHEAD + len(item.data)
        self._shown: Item | None = None
        if isinstance(item, Event):
            self.name, self._type, self.in_batch = "", None, False
            self.cost += _CONNECTION * (item.kind == "close")
            self._keep(shown)
        else:
            self.name, self._type, self.in_batch = item.name, item.type, item.batch is not None
            if shown is not item or item.changes or item.by or item.remarks or item.type.is_batch:
                assert isinstance(shown, Message)
                self._keep(_detached(shown))

    @property
    def is_event(self) -> bool:
        return self._type is None

    def shown(self) -> Item:
        """Without its secrets. What the caller decodes is not kept."""
        return copy.copy(self._shown) if self._shown else self.real()

    def real(self) -> Message:
        assert self._type
        assert self.sender
        return Message(self.connection, self.sender, self._type, self.kind, self.data, self.time)

    def index(self, shown: Item) -> int:
        """Work out what rows and searches need. Returns the bytes that this takes."""
        if isinstance(shown, Event):
            summary, self.marks = describe_event(shown), "trouble" * shown.is_trouble
            text = f"{shown.kind} {summary}\n{shown.data.decode(errors='replace')}"
        else:
            summary, self.marks = summarize(shown).removeprefix("undecodable, "), _marks(shown)
            text = f"{shown.name} {summary}\n{shown.view or shown.data!r}"
            if self.marks:
                changes = [describe_change(change, shown) for change in shown.changes]
                text = "\n".join([text, self.marks, shown.by, *changes, *shown.remarks])
        self.summary = printable(summary[:_LONGEST_SUMMARY])
        self.text = text.lower()
        size = sys.getsizeof(self.text) + sys.getsizeof(self.summary)
        return size + _OWN_TYPE * ("undecodable" in self.marks)

    def _keep(self, shown: Item) -> None:
        self._shown = shown
        self.cost += weight(shown, besides=self.data)


def _detached(message: Message) -> Message:
    """A copy that keeps no batch, rule or needless fields alive."""
    kept = copy.copy(message)
    kept.batch, kept.couriers = None, ()
    if not (kept.hidden or kept.type.is_batch):
        kept.rewrite(kept.data)
    return kept


def _marks(message: Message) -> str:
    if not (message.changes or message.by or message.remarks):
        return "undecodable" if message.error else ""
    authors = {change.by.startswith("fuzz") for change in message.changes}
    marks = {
        "edited": False in authors,
        "fuzzed": True in authors,
        "dropped": message.dropped,
        "injected": message.injected,
        "fault": message.remarks,
        "undecodable": message.error,
    }
    return " ".join(mark for mark, applies in marks.items() if applies)
