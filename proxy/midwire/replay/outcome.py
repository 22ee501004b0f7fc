"""What came of a replay."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..pipeline.message import Item

Watcher = Callable[[Sequence[Item]], None]
"""Is shown the live conversation as it happens."""

Kind = Literal["changed", "missing", "unexpected", "reordered", "unsent"]

MOST_DIFFERENCES = 100


@dataclass(frozen=True)
class Difference:
    """One way in which the peer departed from the recording. It holds no secret."""

    kind: Kind
    connection: int
    """As numbered in the recording."""
    name: str
    """Of the message, or of an event in brackets."""
    text: str

    def __str__(self) -> str:
        return f"connection {self.connection}: {self.text}"


@dataclass
class Outcome:
    connected: int = 0
    refusal: str = ""
    """Why a connection could not be made, if one could not."""
    sent: int = 0
    unsent: int = 0
    """Messages whose connection was gone."""
    answers: int = 0
    missing: int = 0
    timeouts: int = 0
    silences: int = 0
    """Time-outs since the peer last said anything."""
    different: int = 0
    differences: list[Difference] = field(default_factory=list)
    """The first hundred. Changed, unexpected and reordered answers count only in a check."""
    tell: Callable[[Difference], None] | None = field(default=None, repr=False)
    """Is told each of those as it is found."""

    def count_timeout(self) -> None:
        self.timeouts += 1
        self.silences += 1

    def note(self, difference: Difference) -> None:
        self.different += 1
        if self.different <= MOST_DIFFERENCES:
            self.differences.append(difference)
            if self.tell:
                self.tell(difference)
