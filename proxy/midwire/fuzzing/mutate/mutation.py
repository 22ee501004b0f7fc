"""One change to a message, and making it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ...fields.paths import FieldPath, Fields, replaced_all, value_at
from ...grammar.base import Grammar
from ...pipeline.message import Change, Message
from .kinds import Kind
from .mending import spliced

CREDIT = "fuzz"
_LONG_LIST = 40


@dataclass(frozen=True, eq=False, slots=True)
class Mutation:
    """Puts `value` at `path` among the fields, or in place of the bytes in `cut`."""

    kind: Kind
    tier: int
    """How late in a campaign its turn comes."""
    path: FieldPath
    value: Any
    cut: slice | None = None
    before: Any = None
    """The value that a random edit was made of."""

    @property
    def is_slow(self) -> bool:
        """Whether building it costs as much as many cases. It is tried, but not built upon."""
        return isinstance(self.value, list) and len(self.value) > _LONG_LIST


def mutate(message: Message, mutations: Sequence[Mutation], *, has_secret: bool = True) -> bool:
    """Change `message`, and say whether its bytes now differ. Some values cannot be written."""
    before = message.data
    data = _mutated(message, mutations)
    if data is None or data == before:
        return False
    shown = message.redacted() if has_secret else message
    if shown.hidden and not set(shown.hidden) <= set(_holding(message, data).redacted().hidden):
        # The secret could no longer be found and hidden, so this message goes without it.
        data = _mutated(_holding(message, shown.data), mutations)
        if data is None:
            return False
    changes = [
        Change((), before, data, CREDIT)
        if each.cut
        else Change(each.path, value_at(message.view, each.path), each.value, CREDIT)
        for each in mutations
    ]
    message.rewrite(data, changes)
    message.remarks += tuple(each.kind.label for each in mutations)
    return True


def _mutated(message: Message, mutations: Sequence[Mutation]) -> bytes | None:
    data = message.data
    if of_fields := tuple(each for each in mutations if not each.cut):
        try:
            data = _built(message.type.grammar, data, of_fields, _Unhashed(message.view))
        except Exception:  # a grammar may refuse nonsense in any way that it likes
            return None
    for each in mutations:
        if each.cut and each.kind is Kind.SPLICED:
            data = spliced(message.type.grammar, data, each.cut, each.value)
        elif each.cut:
            damaged = bytearray(data)
            damaged[each.cut] = each.value
            data = bytes(damaged)
    return data


@dataclass(frozen=True)
class _Unhashed:
    """The fields follow from the bytes, so they are no part of a cache's key."""

    fields: Fields = field(compare=False)


@lru_cache(256)
def _built(grammar: Grammar, data: bytes, mutations: tuple[Mutation, ...], was: _Unhashed) -> bytes:
    """Building costs most of a case, and many edits of bytes are stacked on one message."""
    fields = replaced_all(was.fields, [(each.path, each.value) for each in mutations])
    return grammar.encode(fields, data, force=True)


def _holding(message: Message, data: bytes) -> Message:
    return Message(
        message.connection, message.sender, message.type, message.kind, data, message.time
    )
