"""Whether a message that was built says what it was meant to.

No node can know that alone. A shorter string moves data from under a `Pointer`; an adapter rounds
a length down; a list's new element is also a valid start of the next field. So the bytes are
decoded again, and may differ from the given fields only where their writer said that they might.
"""

from collections.abc import Mapping
from typing import Any

from ...fields.paths import ABSENT, FieldPath, Fields, differences, same, value_at
from .node import is_empty
from .writer import Tolerance, refusal


def verify(
    given: Fields, read: Fields, before: Fields | None, tolerances: Mapping[FieldPath, Tolerance]
) -> None:
    """Raises EncodeError if what was `read` is not what was `given` in place of `before`."""
    if given == read:
        return
    for path, wanted, found in differences(given, read):
        around = {tolerances.get(path[:depth]) for depth in range(len(path) + 1)}
        is_element = bool(path) and type(path[-1]) is int and ABSENT in (wanted, found)
        if Tolerance.RECOMPUTED in around:
            continue
        if is_empty(wanted) and is_empty(found) and (before is None or not is_element):
            continue
        was = value_at(before, path)
        is_edited = before is None or is_element or not same(wanted, was)
        may_differ = Tolerance.RESPELLED in around and not is_element
        if may_differ and (not is_edited or _is_respelled(wanted, found, was)):
            continue
        if not is_edited:
            raise refusal(path, "would change too, with this edit")
        if found is ABSENT:
            raise refusal(path, "would not reach the peer")
        raise refusal(path, "would not reach the peer as it was set")


def _is_respelled(wanted: Any, found: Any, was: Any) -> bool:
    """As a float that was rounded, an address in other letters, or a number that has a name."""
    if wanted is ABSENT or wanted == found:
        return True
    if found is ABSENT or found is None:
        return False
    if type(wanted) is not type(found) or type(wanted) is float:
        return True
    return type(wanted) is str and found != was
