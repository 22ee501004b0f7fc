"""What an edit changed, as a tree that a writer follows down the original bytes.

Asking "is this the same?" at each level on the way down would compare a deep value once for each
level above it. Here every value is compared once, from the bottom up.
"""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from ...fields.paths import unshared


class Patch(NamedTuple):
    """`new` takes the place of a value that differs from it."""

    new: Any
    inside: "dict[Any, Patch] | None" = None
    """If both are maps, or both lists: the members that differ, by their old key or index."""
    sources: list[int | None] | None = None
    """If both are lists: the old index of each new item, or None for one that was added."""


def patch_between(old: Any, new: Any) -> Patch | None:
    """None if they are the same as the wire sees it: 1, 1.0 and True differ, and NaN is NaN."""
    if old is new:
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        return _map_patch(old, new)
    if isinstance(old, list) and isinstance(new, list):
        return _list_patch(old, new)
    if type(old) is not type(new):
        return Patch(new)
    is_same = repr(old) == repr(new) if type(old) is float else old == new
    return None if is_same else Patch(new)


def sole_change(old: Any, patch: Patch) -> tuple[Any, Patch] | None:
    """The key or index of the member that differs from `old`, and its patch, if that is all."""
    if not patch.inside or len(patch.inside) > 1:
        return None
    if patch.sources is None:
        keeps_members = old.keys() == patch.new.keys()
    else:
        keeps_members = patch.sources == list(range(len(old)))
    return next(iter(patch.inside.items())) if keeps_members else None


def sources_of(old: list[Any], new: list[Any]) -> list[int | None]:
    """The old index of each new item, for a list whose items may have come, gone or moved.

    An item that is unchanged is found wherever it was. Any other is taken for an edit of the old
    item that follows its neighbour's, unless that one is spoken for.
    """
    had, wanted = list(map(_fingerprint, old)), list(map(_fingerprint, new))
    found: dict[int, int] = {}
    if len(old) == len(new):
        found = {index: index for index in range(len(old)) if had[index] == wanted[index]}
    spare: dict[Any, deque[int]] = defaultdict(deque)
    for index, fingerprint in enumerate(had):
        if index not in found:
            spare[fingerprint].append(index)
    for index, fingerprint in enumerate(wanted):
        if index not in found and spare.get(fingerprint):
            found[index] = spare[fingerprint].popleft()

    taken = set(found.values())
    sources: list[int | None] = []
    following = 0
    for index in range(len(new)):
        source = found.get(index)
        if source is None and following < len(old) and following not in taken:
            source = following
            taken.add(source)
        if source is not None:
            following = source + 1
        sources.append(source)
    return sources


def _map_patch(old: dict[Any, Any], new: dict[Any, Any]) -> Patch | None:
    inside = {}
    for key, value in old.items():
        if key in new and (patch := patch_between(value, new[key])):
            inside[key] = patch
    return Patch(new, inside) if inside or old.keys() != new.keys() else None


def _list_patch(old: list[Any], new: list[Any]) -> Patch | None:
    sources: list[int | None] = list(range(len(old)))
    suspects: Iterable[int] = unshared(old, new)
    if len(old) != len(new) or _was_reordered(old, new):
        sources = sources_of(old, new)
        suspects = range(len(new))
    inside = {}
    for index in suspects:
        source = sources[index]
        if source is not None and (patch := patch_between(old[source], new[index])):
            inside[source] = patch
    if not inside and sources == list(range(len(old))):
        return None
    return Patch(new, inside, sources)


def _was_reordered(old: list[Any], new: list[Any]) -> bool:
    """Whether the first item that differs came from further on."""
    for index in unshared(old, new):
        if (item := new[index]) != old[index]:
            return item in old[index + 1 :] or old[index] in new[index + 1 :]
    return False


def _fingerprint(value: Any) -> Any:
    try:
        return repr(value)
    except (ValueError, RecursionError):  # too long or too deep to have been decoded
        return id(value)
