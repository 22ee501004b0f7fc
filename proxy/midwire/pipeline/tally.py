"""The counts behind the summary on exit."""

from collections import Counter
from collections.abc import Sequence

from .message import Item, Message

_MOST_NAMES = 200  # a peer chooses the names, so there could be any number


class Tally:
    def __init__(self) -> None:
        self.connections = 0
        self.names: Counter[str] = Counter()
        self.edited = self.dropped = self.injected = self.unread = self.undecodable = 0
        self.undelivered = 0
        self.stalls = 0
        """Directions in which bytes have waited long for the rest of their message."""

    def count(self, items: Sequence[Item]) -> None:
        names = []
        for item in items:
            if type(item) is not Message:
                self.connections += item.kind == "open"
                self.undelivered += bool(item.undelivered)
                continue
            names.append(item.name)
            if item.by:
                self.dropped += item.dropped
                self.injected += item.injected
            if item.undelivered:
                self.undelivered += 1
            elif item.changes:
                self.edited += 1
            elif item.decodes is None:
                self.unread += 1
            elif not item.decodes:
                self.undecodable += 1
        self.names.update(names)
        if len(self.names) > _MOST_NAMES:
            for name in list(self.names)[_MOST_NAMES:]:
                others = self.names.pop(name)
                self.names["(others)"] += others

    def lines(self) -> list[str]:
        total = self.names.total()
        counts = [_plural(self.connections, "connection"), _plural(total, "message")]
        outcomes = {
            "edited": self.edited,
            "dropped": self.dropped,
            "injected": self.injected,
            "undelivered": self.undelivered,
            "undecodable": self.undecodable,
            "passed on unread": self.unread,
        }
        for outcome, count in outcomes.items():
            if count or outcome in ("edited", "undecodable"):
                counts.append(f"{count:,} {outcome}")
        by_name = ", ".join(f"{name} {count:,}" for name, count in self.names.most_common())
        return [", ".join(counts), *filter(None, [by_name])]


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
