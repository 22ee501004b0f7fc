"""All that one call of `define` declared, shared by the protocol and its codecs."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

from loguru import logger

from ...fields.paths import FieldPath, Fields
from ..message_type import OTHER_SIDE, Side
from .mender import Mender
from .phases import declared
from .snapshot import Declaration, Snapshot
from .vocabulary import Entry, State, Vocabulary

_MOST_SNAPSHOTS = 256

Tracker = Callable[[State, Fields], None]


class Definition:
    def __init__(
        self,
        declaration: Declaration,
        state: State,
        name_paths: Sequence[FieldPath],
        mender: type[Mender] | None,
    ) -> None:
        self._declaration = declaration
        self.name_paths, self.mender = name_paths, mender
        """The fields that may name a message, in order."""
        self.vocabularies: dict[Side, list[Vocabulary]] = {
            side: list(declared(phases)) for side, phases in declaration.sides.items()
        }
        """Those of every phase."""
        self.starters: list[Callable[[State, Any], None]] = []
        self.trackers: dict[str, list[tuple[Side | None, Tracker]]] = {}
        self._snapshots: dict[str, Snapshot] = {}
        self._has_warned = False
        self.initial = self.snapshot(state)

    def snapshot(self, state: State) -> Snapshot:
        """Connections in the same state share one, and so share its types."""
        key = repr(state)
        known = self._snapshots.get(key)
        if known is None or known.state != state:
            if len(self._snapshots) >= _MOST_SNAPSHOTS:
                self._snapshots.clear()
            known = self._snapshots[key] = Snapshot(self._declaration, copy.deepcopy(state))
        return known

    def entry_named(
        self, name: str, sender: Side, now: Snapshot
    ) -> tuple[Vocabulary, Entry] | None:
        """In the present phase if it can be, and of that sender if it can be."""
        for side in sender, OTHER_SIDE[sender]:
            for vocabulary in now.vocabularies[side], *self.vocabularies[side]:
                for each in filter(None, (vocabulary, vocabulary.parts)):
                    if entry := each.entry_named(name):
                        return vocabulary, entry
        return None

    def warn_of_lost_step(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                "the grammar cannot tell where a message ends, so the rest from its sender is "
                "passed on unread; add that message to the grammar, or give it a framing"
            )
