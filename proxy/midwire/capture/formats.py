"""Which module reads or writes which kind of file. Each is imported only when it is needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

from ..errors import UsageError
from .line import Line

FOREIGN = {
    ".pcap": "pcap",
    ".pcapng": "pcap",
    ".cap": "pcap",
    ".har": "har",
    ".ttr": "ttr",
    ".ttrm": "ttr",
}
_PCAP_MAGICS = ("0a0d0d0a", "a1b2c3d4", "d4c3b2a1", "a1b23c4d", "4d3cb2a1")


@dataclass
class Source:
    """An open file, for a format's `read` to turn into lines."""

    path: Path
    file: BinaryIO
    warn: Callable[[str], None]
    port: int | None = None
    """Only the connections with this port at one end are wanted."""
    line: int = 0
    """Of a text file, the one that is being read."""

    def error(self, cause: str, place: str = "") -> UsageError:
        place = place or (f"line {self.line:,}" if self.line else "")
        return UsageError(f"{self.path}{place and ', '}{place}: {cause}")


Reader = Callable[[Source], Iterator[Line]]


def format_of(path: Path, start: bytes) -> str:
    """By its first bytes where they tell, as tcpdump's files often have no extension."""
    if start[:4].hex() in _PCAP_MAGICS:
        return "pcap"
    return "jsonl" if b'{"midwire":' in start[:16] else FOREIGN.get(path.suffix.lower(), "jsonl")


def module(format: str) -> ModuleType:
    return import_module(f"{__package__}.{format}")
