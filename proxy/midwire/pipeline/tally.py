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

    def count(self, items: Sequence[Item]) -> None:
        names = []
        for item in items:
            if type(item) is not Message:
                self.connections += item.kind == "open"
                continue
            names.append(item.name)
            if item.by:
                self.dropped += item.dropped
                self.injected += item.injected
            if item.changes:
                self.edited += 1
            elif item.decodes is None:
                self.unread += 1
            elif not item.decodes:
                self.undecodable += 1
        self.names.update(names)
        for name in list(self.names)[_MOST_NAMES:] if len(self.names) > _MOST_NAMES else ():
            others = self.names.pop(name)
            self.names["(others)"] += others

    def lines(self) -> list[str]:
        total = self.names.total()
        counts = [_plural(self.connections, "connection"), _plural(total, "message")]
        counts.append(f"{self.edited:,} edited")
        counts += [f"{self.dropped:,} dropped"] * bool(self.dropped)
        counts += [f"{self.injected:,} injected"] * bool(self.injected)
        counts.append(f"{self.undecodable:,} undecodable")
        counts += [f"{self.unread:,} passed on unread"] * bool(self.unread)
        by_name = ", ".join(f"{name} {count:,}" for name, count in self.names.most_common())
        return [", ".join(counts), *filter(None, [by_name])]


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
