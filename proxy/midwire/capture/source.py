"""A file while it is being read, whatever its format."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import UsageError

_MOST_KINDS = 8

EXPORT_ADDRESS = b"\x02midwi"
"""The made-up Ethernet address that tells a pcap of midwire's own from one of a real wire."""


@dataclass
class Source:
    """An open file, for a format's `read` to turn into lines."""

    path: Path
    file: BinaryIO
    warn: Callable[[str], None]
    port: int | None = None
    """Only the connections with this port at one end are wanted."""
    kept: list[Any] = field(default_factory=list)
    """What a format that is parsed whole keeps for the next reading of the same file."""
    line: int = 0
    """Of a text file, the one that is being read."""
    left_out: Counter[str] = field(default_factory=Counter)
    """What could not be read, counted by what it was."""

    @property
    def size(self) -> int:
        return os.fstat(self.file.fileno()).st_size

    def describe_left_out(self) -> str:
        commonest = self.left_out.most_common(_MOST_KINDS)
        kinds = [f"{what} ({count:,})" for what, count in commonest]
        if others := self.left_out.total() - sum(count for _, count in commonest):
            kinds.append(f"others ({others:,})")
        return f"left out: {', '.join(kinds)}"

    def error(self, cause: str, place: str = "") -> UsageError:
        place = place or (f"line {self.line:,}" if self.line else "")
        return UsageError(f"{self.path}{place and ', '}{place}: {cause}")
