"""The start of a large message's fields. To spell them all would take longer than to decode."""

from typing import Any

from ..fields.paths import Fields
from ..fields.shapes import Shape


def abridged(fields: Fields, shape: Shape, characters: int) -> Fields:
    """With each field cut where its `repr` has passed `characters`, but for any with a `show`."""
    declared = getattr(shape, "fields", {})
    start = {}
    for key, value in fields.items():
        has_own_spelling = key in declared and declared[key].show is not repr
        start[key] = value if has_own_spelling else _start_of(value, characters)[0]
    return start


def _start_of(value: Any, room: int) -> tuple[Any, int]:
    """Also gives the room that is left. Each value is counted as less than its spelling takes."""
    if type(value) in (str, bytes):
        return value[: room + 1], room - len(value) - 1
    if type(value) not in (dict, list):
        return value, room - 1
    kept = {}
    for step, item in value.items() if type(value) is dict else enumerate(value):
        if room < 0:
            break
        kept[step], room = _start_of(item, room)
    return kept if type(value) is dict else list(kept.values()), room - 1
