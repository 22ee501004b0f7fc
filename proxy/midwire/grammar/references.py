"""What a Format may remember of one direction of a connection: definitions, by their ids.

A message may define something, as msgpackr does the keys of a record, to which later ones only
refer. A Format is shared by all connections and may lie at any depth of a grammar, so it keeps
nothing itself. Whoever calls the grammar opens a `Glossary` around the call, and the Format looks
there. With none open, as under Construct's own `parse`, each value stands alone.
"""

from collections import deque
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, Self

Definitions = Mapping[Any, Any]
"""Never changed in place, so that a message can keep those that it met."""

_OPEN: ContextVar["Glossary | None"] = ContextVar("glossary", default=None)

open_glossary = _OPEN.get


class Glossary:
    """The definitions during one call about one message, and what its values did with them.

    `receiver` is given to have the message written again for a peer that knows only those.
    """

    def __init__(self, known: Definitions, receiver: Definitions | None = None) -> None:
        self.known, self.receiver = known, receiver
        self.defined: dict[Any, Any] = {}
        self.borrowed: dict[Any, Any] = {}
        """What the message refers to, and does not define itself."""
        self.is_needed = False
        """Whether a value was in a notation that only a glossary's grammar describes rightly."""
        self.restaters: dict[bytes, Callable[[], bytes]] = {}
        """For the bytes of each value, what writes them again for the `receiver`."""
        self.recent: deque[bytes] = deque(maxlen=16)
        """The bytes of the latest whole values."""
        self._before: dict[bytes, Definitions] = {}

    def before(self, data: bytes) -> Definitions:
        """What was known when this value was first read. An edit reads it several times."""
        return self._before.setdefault(data, self.known)

    def same_place(self, edited: bytes, original: bytes) -> None:
        """Have `edited` read with the definitions that came before `original`."""
        self._before[edited] = self.before(original)
        self.recent.append(edited)

    def note(self, defined: Definitions, borrowed: Definitions) -> None:
        """Take in what one value defined and referred to."""
        self.borrowed |= {id: each for id, each in borrowed.items() if id not in self.defined}
        self.defined.update(defined)
        if not defined.items() <= self.known.items():
            self.known = {**self.known, **defined}

    def __enter__(self) -> Self:
        self._token = _OPEN.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _OPEN.reset(self._token)
