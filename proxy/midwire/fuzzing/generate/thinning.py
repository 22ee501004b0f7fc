"""Shorter versions of a long recording, without most of its repetition. It does no I/O.

Cutting a recording off loses its rare messages, which tend to come late. So each message gets a
rank instead: how many of its sort came before it on its connection. A version holds the messages
below some rank, with their answers, on the connections that show a sort which is still rare in the
whole recording. Whether a target accepts a version is for the dry run to find out.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...grammar import Side
from ...pipeline.message import Item, Message
from .case import command_in

SHORT = 200
"""A recording of no more items is played whole."""
MOST_ITEMS = 5000
_REPEATS = (3, 24, 200, 1500)
_MOST_SORTS = 256
_DEEPEST = 4


class RecordingVersion(NamedTuple):
    items: list[Item]
    left_out: int
    """How many of midwire's own messages it lacks."""
    is_cut_off: bool = False


@dataclass
class _Ranks:
    """Of one connection."""

    own: Counter[Hashable] = field(default_factory=Counter)
    answers: Counter[Hashable] = field(default_factory=Counter)
    """Since the latest own message."""
    latest: int = 0
    rarest: int = MOST_ITEMS
    """The least rank in the whole recording that one of its own messages has."""
    items: list[tuple[int, int, Item]] = field(default_factory=list)
    """Each with its place in the recording and its rank."""


def versions_of(items: Iterable[Item], side: Side) -> Iterator[RecordingVersion]:
    """The shortest first. The last is the recording itself, as far as it fits."""
    start: list[Item] = []
    overall: Counter[Hashable] = Counter()
    connections: dict[int, _Ranks] = {}
    for place, item in enumerate(items):
        if place < MOST_ITEMS:
            start.append(item)
        ranks = connections.setdefault(item.connection.id, _Ranks())
        rank = _rank(item, side, ranks, overall)
        if rank < _REPEATS[0] or (rank < _REPEATS[-1] and len(ranks.items) < 2 * MOST_ITEMS):
            ranks.items.append((place, rank, item))
        if item.kind == "close" and ranks.rarest >= _REPEATS[-1]:
            del connections[item.connection.id]

    total, previous = overall.total(), 0
    for repeats in _REPEATS if len(start) > SHORT else ():
        kept = [
            (place, item)
            for ranks in connections.values()
            for place, rank, item in ranks.items
            if max(rank, ranks.rarest) < repeats
        ]
        thinned = [item for _, item in sorted(kept, key=lambda each: each[0])]
        left_out = total - _own_messages(thinned, side)
        if previous < len(thinned) < len(start):
            previous = len(thinned)
            yield RecordingVersion(thinned, left_out)
    left_out = total - _own_messages(start, side)
    yield RecordingVersion(start, left_out, is_cut_off=left_out > 0)


def _rank(item: Item, side: Side, ranks: _Ranks, overall: Counter[Hashable]) -> int:
    if not isinstance(item, Message):
        if item.kind not in ("ping", "pong", "waiting"):
            return 0
        ranks.own[item.kind] += 1
        return ranks.own[item.kind] - 1
    sort = _sort_of(item)
    if item.sender != side:
        ranks.answers[sort] += 1
        # A listing is one answer. Only far more than that is a stream, which nobody asked for.
        return max(ranks.latest, ranks.answers[sort] // 16)
    if sort not in overall and len(overall) >= _MOST_SORTS:
        sort = item.name
    ranks.latest, ranks.rarest = ranks.own[sort], min(ranks.rarest, overall[sort])
    ranks.own[sort] += 1
    overall[sort] += 1
    ranks.answers.clear()
    return ranks.latest


def _sort_of(message: Message) -> Hashable:
    parts = message.parts or (message,)
    sort = frozenset((part.name, command_in(part.view), _outline(part.view)) for part in parts)
    message.forget_fields()
    return sort


def _outline(value: Any, depth: int = 0) -> Hashable:
    """Its keys, types and switches."""
    if depth < _DEEPEST and isinstance(value, dict):
        return frozenset((key, _outline(inner, depth + 1)) for key, inner in value.items())
    if depth < _DEEPEST and isinstance(value, list):
        return frozenset(_outline(inner, depth + 1) for inner in value)
    return value if isinstance(value, bool) else type(value).__name__


def _own_messages(items: list[Item], side: Side) -> int:
    return sum(isinstance(item, Message) and item.sender == side for item in items)
