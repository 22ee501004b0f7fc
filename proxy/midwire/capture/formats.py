"""Which module reads or writes which kind of file. Each is imported only when it is needed."""

import codecs
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO

from ..errors import UsageError

FOREIGN = {
    ".pcap": "pcap",
    ".pcapng": "pcap",
    ".cap": "pcap",
    ".har": "har",
    ".ttr": "ttr",
    ".ttrm": "ttr",
}
WRITABLE = (".jsonl", ".pcapng", ".pcap", ".har")
_PCAP_MAGICS = ("0a0d0d0a", "a1b2c3d4", "d4c3b2a1", "a1b23c4d", "4d3cb2a1")
_STARTS = {"jsonl": re.compile(rb'\W*"midwire"'), "har": re.compile(rb'\W*"log"\s*:\s*\{')}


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

    @property
    def size(self) -> int:
        return os.fstat(self.file.fileno()).st_size

    def error(self, cause: str, place: str = "") -> UsageError:
        place = place or (f"line {self.line:,}" if self.line else "")
        return UsageError(f"{self.path}{place and ', '}{place}: {cause}")


def format_of(source: Source) -> str:
    """By its first bytes where they tell, as tcpdump's files often have no extension."""
    start = source.file.read(64)
    source.file.seek(0)
    if not start:
        raise source.error("the file is empty")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise source.error("the file is UTF-16; save it as UTF-8")
    if start[:4].hex() in _PCAP_MAGICS:
        return "pcap"
    by_name = FOREIGN.get(Path(source.path.name.lower().removesuffix(".gz")).suffix, "jsonl")
    return next((format for format, opening in _STARTS.items() if opening.match(start)), by_name)


def module(format: str) -> ModuleType:
    return import_module(f"{__package__}.{format}")
