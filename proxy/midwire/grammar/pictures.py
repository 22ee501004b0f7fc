"""The kinds of picture that a protocol can supply, for the inspector and the verbose log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Grid:
    """Rows of cells, top first, one character a cell. A space is an empty cell."""

    title: str
    rows: Sequence[str]
    colours: Mapping[str, str]
    """`#rrggbb` for each character."""
    labelled: str = ""
    """The characters that are printed on their cells."""
    changed: bool = True
    """Whether this message drew it. The log leaves out those that are only background."""


@dataclass(frozen=True)
class Bars:
    title: str
    values: Mapping[str, float]
    unit: str = ""


class Mark(NamedTuple):
    track: str
    start: float
    end: float
    label: str = ""


@dataclass(frozen=True)
class Timeline:
    title: str
    marks: Sequence[Mark]
    unit: str = ""


Picture = Grid | Bars | Timeline
