"""Which module reads or writes which kind of file. Most runs need no foreign one."""

import codecs
import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import BinaryIO

from . import jsonl
from .line import Line
from .source import EXPORT_ADDRESS, Source


class FileFormat(Enum):
    JSONL = auto()
    PCAP = auto()
    HAR = auto()
    TTR = auto()


FOREIGN = {
    ".pcap": FileFormat.PCAP,
    ".pcapng": FileFormat.PCAP,
    ".cap": FileFormat.PCAP,
    ".har": FileFormat.HAR,
    ".ttr": FileFormat.TTR,
    ".ttrm": FileFormat.TTR,
}
WRITABLE = (".jsonl", ".pcapng", ".pcap", ".har")
_PCAP_MAGICS = ("0a0d0d0a", "a1b2c3d4", "d4c3b2a1", "a1b23c4d", "4d3cb2a1")
_STARTS = {
    FileFormat.JSONL: re.compile(rb'\W*"midwire"'),
    FileFormat.HAR: re.compile(rb'\W*"log"\s*:\s*\{|PK\x03\x04'),  # Playwright may zip it
}


def format_of(source: Source) -> FileFormat:
    """By its first bytes where they tell, as tcpdump's files often have no extension."""
    start = source.file.read(64)
    source.file.seek(0)
    if not start:
        raise source.error("the file is empty")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise source.error("the file is UTF-16; save it as UTF-8")
    if start[:4].hex() in _PCAP_MAGICS:
        return FileFormat.PCAP
    for format, opening in _STARTS.items():
        if opening.match(start):
            return format
    suffix = Path(source.path.name.lower().removesuffix(".gz")).suffix
    return FOREIGN.get(suffix, FileFormat.JSONL)


def is_export(source: Source) -> bool:
    """Whether midwire wrote this pcap, which then holds plain messages throughout."""
    start = source.file.read(256)
    source.file.seek(0)
    return EXPORT_ADDRESS in start


def read(source: Source, format: FileFormat) -> Iterator[Line]:
    match format:
        case FileFormat.JSONL:
            return jsonl.read(source)
        case FileFormat.PCAP:
            from . import pcap

            return pcap.read(source)
        case FileFormat.HAR:
            from . import har

            return har.read(source)
        case FileFormat.TTR:
            from . import ttr

            return ttr.read(source)


def write(lines: Iterable[Line], file: BinaryIO, suffix: str) -> None:
    """In one of the foreign formats. Raises ValueError for what it cannot hold."""
    from . import har, pcap

    if suffix == ".har":
        har.write(lines, file)
    else:
        pcap.write(lines, file, suffix)
