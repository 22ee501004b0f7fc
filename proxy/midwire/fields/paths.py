"""Places inside a message's fields, and the differences between two sets of fields.

Decoded fields are never changed in place, so an edit shares every branch that it leaves alone.
"""

import json
import pickle
import re
from collections.abc import Iterator
from enum import Enum
from typing import Any, Final, TypeVar

Fields = dict[str, Any]
FieldPath = tuple[Any, ...]
"""Keys and list indices, outermost first."""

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


def replaced(value: Any, path: FieldPath, new: Any) -> Any:
    """A copy of `value` with `new` at `path`. ABSENT removes what is there."""
    if not path:
        return new
    step, copy = path[0], value.copy()
    if len(path) > 1:
        copy[step] = replaced(value[step], path[1:], new)
    elif new is ABSENT:
        del copy[step]
    else:
        copy[step] = new
    return copy


def walk(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Every value below `value` with its path, parents first."""
    if isinstance(value, _CONTAINERS):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield (place := (*path, step)), child
            if isinstance(child, _CONTAINERS):
                yield from walk(child, place)


def deep_copy(value: T) -> T:
    copy: T = pickle.loads(pickle.dumps(value))  # ten times as fast as copy.deepcopy
    return copy


def same(old: Any, new: Any) -> bool:
    """Equality as the wire sees it: 1, 1.0 and True all differ, and NaN is NaN."""
    return old is new or not differences(old, new)


def differences(old: Any, new: Any, path: FieldPath = ()) -> list[tuple[FieldPath, Any, Any]]:
    """Each `(path, old value, new value)` that sets `new` apart from `old`."""
    if old is new:
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        return _dict_differences(old, new, path)
    if isinstance(old, list) and isinstance(new, list):
        return _list_differences(old, new, path)
    if type(old) is type(new) and (repr(old) == repr(new) if type(old) is float else old == new):
        return []
    return [(path, old, new)]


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
        for index, value in enumerate(old):
            if new[index] is not value:
                found += differences(value, new[index], (*path, index))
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
