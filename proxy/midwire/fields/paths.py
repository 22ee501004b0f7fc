"""Places inside a message's fields, and the differences between two sets of fields.

Decoded fields are never changed in place, so an edit shares every branch that it leaves alone.
"""

import json
import pickle
import re
from collections.abc import Iterable, Iterator
from enum import Enum
from itertools import compress, count
from operator import is_not
from typing import Any, Final, TypeVar

Fields = dict[str, Any]
FieldPath = tuple[Any, ...]
"""Keys and list indices, outermost first."""
Difference = tuple[FieldPath, Any, Any]
"""A place, its old value and its new one."""
Copies = dict[int, Any]
"""The lists and records that a series of edits has copied so far, by their `id`."""

T = TypeVar("T")
_CONTAINERS = (dict, list)


class _Absent(Enum):
    ABSENT = "absent"

    def __repr__(self) -> str:
        return "(absent)"


ABSENT: Final = _Absent.ABSENT
"""Stands for a key or an element that is not there."""

_BARE_KEY = re.compile(r"[\w$@-]+", re.ASCII)


def format_path(path: FieldPath) -> str:
    """Spell a path as a selector does: `data.frames[0].type`."""
    text = ""
    for step in path:
        if isinstance(step, str):
            text += "." + (step if _BARE_KEY.fullmatch(step) else json.dumps(step))
        else:
            text += f"[{step!r}]"
    return text.removeprefix(".")


def value_at(value: Any, path: FieldPath) -> Any:
    """What stands at `path`, or ABSENT."""
    for step in path:
        if not isinstance(value, dict | list):
            return ABSENT
        try:
            value = value[step]
        except (LookupError, TypeError):
            return ABSENT
    return value


def replaced(value: Any, path: FieldPath, new: Any, copies: Copies | None = None) -> Any:
    """A copy of `value` with `new` at `path`. ABSENT removes what is there.

    A series of edits, each to the result of the last, should share one `copies`. Then a list or a
    record is copied by the first edit inside it, and the later ones change that copy.
    """
    if not path:
        return new
    if copies is None:
        copies = {}
    if id(value) not in copies:
        value = value.copy()
        copies[id(value)] = value
    step = path[0]
    if len(path) > 1:
        value[step] = replaced(value[step], path[1:], new, copies)
    elif new is ABSENT:
        del value[step]
    else:
        value[step] = new
    return value


def replaced_all(value: Any, edits: Iterable[tuple[FieldPath, Any]]) -> Any:
    """A copy of `value` with each `(path, new)` applied at once. ABSENT removes what is there.

    Every path refers to `value` as it is now, so a removal does not shift the other paths. Of two
    edits to one place the last wins, and an edit inside a place that is replaced has no effect.
    """
    edits = list(edits)
    return _replace_below(value, edits, 0) if edits else value


def _replace_below(value: Any, edits: list[tuple[FieldPath, Any]], depth: int) -> Any:
    for path, new in reversed(edits):
        if len(path) == depth:
            return new
    by_step: dict[Any, list[tuple[FieldPath, Any]]] = {}
    for edit in edits:
        by_step.setdefault(edit[0][depth], []).append(edit)
    copy = value.copy()
    for step, inner in by_step.items():
        child = value.get(step, ABSENT) if isinstance(value, dict) else value[step]
        copy[step] = _replace_below(child, inner, depth + 1)
    if isinstance(copy, list):
        has_removal = any(copy[step] is ABSENT for step in by_step)
        return [item for item in copy if item is not ABSENT] if has_removal else copy
    for step in by_step:
        if copy[step] is ABSENT:
            del copy[step]
    return copy


def walk(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Every value below `value` with its path, parents first."""
    if isinstance(value, _CONTAINERS):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            place = (*path, step)
            yield place, child
            if isinstance(child, _CONTAINERS):
                yield from walk(child, place)


def deep_copy(value: T) -> T:
    copy: T = pickle.loads(pickle.dumps(value))  # ten times as fast as copy.deepcopy
    return copy


def same(old: Any, new: Any) -> bool:
    """Equality as the wire sees it: 1, 1.0 and True all differ, and NaN is NaN."""
    if old is new:
        return True
    if isinstance(old, dict) and isinstance(new, dict):
        if len(old) != len(new):
            return False
        return all(same(value, new.get(key, ABSENT)) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(same, old, new))
    if type(old) is not type(new):
        return False
    return repr(old) == repr(new) if type(old) is float else bool(old == new)


def unshared(old: list[Any], new: list[Any]) -> Iterator[int]:
    """Each index at which two lists hold different objects, and so where an edit may have been."""
    return compress(count(), map(is_not, old, new))


def differences(old: Any, new: Any, path: FieldPath = ()) -> list[Difference]:
    """All that sets `new` apart from `old`."""
    if old is new:
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        return _dict_differences(old, new, path)
    if isinstance(old, list) and isinstance(new, list):
        return _list_differences(old, new, path)
    return [] if same(old, new) else [(path, old, new)]


def _dict_differences(old: Fields, new: Fields, path: FieldPath) -> list[Any]:
    found = []
    for key, value in old.items():
        if (other := new.get(key, ABSENT)) is not value:
            found += differences(value, other, (*path, key))
    if old.keys() != new.keys():
        found += [((*path, key), ABSENT, new[key]) for key in new if key not in old]
    return found


def _list_differences(old: list[Any], new: list[Any], path: FieldPath) -> list[Any]:
    found = []
    if len(old) == len(new):
        for index in unshared(old, new):
            found += differences(old[index], new[index], (*path, index))
        return found
    # Elements that were only removed, or only added, are told one by one.
    shrank = len(new) < len(old)
    longer, shorter = (old, new) if shrank else (new, old)
    kept = 0
    for index, value in enumerate(longer):
        if kept < len(shorter) and same(value, shorter[kept]):
            kept += 1
        else:
            place = (*path, index)
            found.append((place, value, ABSENT) if shrank else (place, ABSENT, value))
    return found if kept == len(shorter) else [(path, old, new)]
