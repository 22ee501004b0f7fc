"""A recording's opening exchange: what a healthy server answers, and a hung one does not."""

import copy
from collections.abc import Iterable, Iterator, Sequence

from ..pipeline.message import Event, Item, Message

_MARK = "health check"
_NUMBER = 1_000_000
_LONGEST = 64
_MOST_CONNECTIONS = 16


class Opening:
    """Finds the opening of a recording while that streams past.

    It is the first connection whose client gets an answer, up to that answer, or else a server's
    greeting. A connection that `as_health_check` made comes before both.
    """

    def __init__(self, *, is_wanted: bool = True) -> None:
        self.items: list[Item] = []
        self.first: list[Item] = []
        """The first items that are played, whether or not they are answered."""
        self._is_complete = not is_wanted
        self._starts: dict[int, list[Item]] = {}

    def find_in(self, items: Iterable[Item]) -> Iterator[Item]:
        """All of `items` that is to be played."""
        marked = None
        for item in items:
            if isinstance(item, Event) and item.kind == "open" and item.text == _MARK:
                marked, self.items, self._is_complete = item.connection.id, [], True
            elif item.connection.id == marked:
                if len(self.items) < _LONGEST:
                    self.items.append(item)
            else:
                if len(self.first) < _LONGEST:
                    self.first.append(item)
                # One that a server sent its client to cannot be made by itself.
                if not (self._is_complete or item.connection.route.lead):
                    self._consider(item)
                yield item

    def _consider(self, item: Item) -> None:
        start = self._starts.get(item.connection.id)
        if start is None and len(self._starts) < _MOST_CONNECTIONS:
            start = self._starts[item.connection.id] = []
        if start is not None and item.sender and not item.undelivered and len(start) < _LONGEST:
            start.append(item)
            if isinstance(item, Message) and item.sender == "server" and not item.injected:
                self._is_complete = any(
                    isinstance(each, Message) and each.sender == "client" for each in start
                )
                if self._is_complete or not self.items:
                    self.items = start.copy()


def opening_of(items: Iterable[Item]) -> list[Item]:
    """Empty if the server never answers."""
    opening = Opening()
    for _ in opening.find_in(items):
        pass
    return opening.items


def as_health_check(opening: Sequence[Item], nth: int = 0) -> list[Item]:
    """`opening` as a connection of its own, to be kept at the end of a capture.

    A replay does not play it with the rest, but uses it to see whether the server hangs.
    """
    if not opening:
        return []
    first = opening[0]
    connection = copy.copy(first.connection)
    connection.id = _NUMBER + nth
    items: list[Item] = [Event("open", connection, first.time, text=_MARK)]
    for item in opening:
        items.append(twin := copy.copy(item))
        twin.connection = connection
    return items
