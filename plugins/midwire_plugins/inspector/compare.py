"""Two redacted messages side by side, by field and by byte."""

from bisect import bisect_left
from difflib import SequenceMatcher
from itertools import islice
from typing import Any

from midwire import ABSENT, HIDDEN, FieldPath, Message, UsageError, differences, walk
from midwire.render import printable, spans_of

from .detail import MOST_FIELDS
from .hidden_bytes import Extent, hidden_extents
from .history import TrafficHistory
from .labels import label
from .spelling import show
from .time_slicer import TimeSlicer

_LARGEST_ALIGNED = 256  # bytes; aligning takes quadratic time or worse, while traffic waits
_LARGEST_COMPARED = 1 << 16


async def compare(history: TrafficHistory, number: int, other: int | None) -> dict[str, Any]:
    """Compare with the entry `other`, or else with the last earlier message of the same name."""
    if other is None:
        other = await _last_of_its_name(history, number)
    numbers = sorted([other, number])
    old, new = (history[each].shown() for each in numbers)
    if not (isinstance(old, Message) and isinstance(new, Message)):
        raise UsageError("an event has no fields to compare; choose a message")
    extents = _differing_bytes(old.data, new.data)
    sides = list(map(_describe_side, (old, new), numbers, extents))
    old_values, new_values = _values(old), _values(new)
    fields, slicer = [], TimeSlicer()
    for path in dict.fromkeys([*old_values, *new_values]):
        values = old_values.get(path, ABSENT), new_values.get(path, ABSENT)
        fields.append(
            {
                "path": label(path),
                "values": [_show(old, path, values[0]), _show(new, path, values[1])],
                "verdict": _verdict(*values),
            }
        )
        if slicer.is_due:
            await slicer.pause()
    return {"sides": sides, "fields": fields, "cut_short": len(fields) >= MOST_FIELDS}


async def _last_of_its_name(history: TrafficHistory, number: int) -> int:
    """One from the same sender on the same connection is best, then one from the same sender."""
    entry, slicer = history[number], TimeSlicer()
    best, best_likeness = None, (False, False)
    for earlier in range(number - 1, -1, -1):
        if earlier < history.first:
            break
        each = history[earlier]
        if each.name == entry.name and not each.is_event:
            likeness = each.sender == entry.sender, each.connection is entry.connection
            if best is None or likeness > best_likeness:
                best, best_likeness = earlier, likeness
            if all(likeness):
                break
        if slicer.is_due:
            await slicer.pause()
    if best is None:
        raise UsageError(f"there is no earlier {entry.name}; mark one with “Compare with…”")
    return best


def _describe_side(message: Message, number: int, differing: list[Extent]) -> dict[str, Any]:
    spans = spans_of(message) if message.hidden else []
    return {
        "number": number,
        "name": printable(message.name),
        "conn": message.connection.id,
        "from": message.sender,
        "time": message.time,
        "hex": message.data.hex(),
        "hidden": hidden_extents(message, {span.path: (span.start, span.end) for span in spans}),
        "differing": differing,
    }


def _values(message: Message) -> dict[FieldPath, Any]:
    """Those that hold no others."""
    leaves = (
        (path, value)
        for path, value in walk(message.view)
        if not (value and isinstance(value, dict | list))
    )
    return dict(islice(leaves, MOST_FIELDS))


def _show(message: Message, path: FieldPath, value: Any) -> str:
    return show(message.type.shape.at(message.view, path), value)


def _verdict(old: Any, new: Any) -> str:
    if HIDDEN in (old, new) and ABSENT not in (old, new):
        return "unknown"
    return "differs" if differences(old, new) else "same"


def _differing_bytes(old: bytes, new: bytes) -> tuple[list[Extent], list[Extent]]:
    """Messages of one size are compared in place. Others are aligned, if what differs is short."""
    if len(old) == len(new) <= _LARGEST_COMPARED:
        places = [(at, at + 1) for at, (a, b) in enumerate(zip(old, new, strict=True)) if a != b]
        return places, places
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old), len(new)) > _LARGEST_ALIGNED:
        return [(head, head + len(old))], [(head, head + len(new))]
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
    return (
        [(head + start, head + end) for _, start, end, _, _ in edits],
        [(head + start, head + end) for _, _, _, start, end in edits],
    )


def _common_start(old: bytes, new: bytes) -> int:
    """How many of their first bytes are the same."""
    sizes = range(1, min(len(old), len(new)) + 1)
    return bisect_left(sizes, True, key=lambda size: old[:size] != new[:size])
