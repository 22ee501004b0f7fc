"""Reading midwire's own captures, and bare `{"conn", "from", "hex"}` lines with no header."""

from collections.abc import Iterator
from functools import partial

import msgspec

from .line import UNNUMBERED, VERSION, Header, Line, decode, is_blank
from .source import Source

LONGEST_LINE = 1 << 29
_WHAT_OPENS = "midwire opens its own .jsonl, and .pcap, .pcapng, .cap, .har, .ttr, .ttrm"

_decode_line = msgspec.json.Decoder(Line).decode


class _Stamp(msgspec.Struct):
    """All that every version's first line has in common."""

    midwire: str = ""
    version: int = 0
    hex: str | None = None


def read_header(source: Source, kind: str = "capture") -> Header | None:
    """None for bare lines."""
    texts = (text for text in _texts(source) if not is_blank(text))
    text = next(texts, None)
    if text is None:
        raise source.error("the file is empty", "line 1")
    try:
        stamp = decode(text, _Stamp)
        if stamp.midwire == kind and stamp.version <= VERSION:
            return decode(text, Header)
    except ValueError as error:
        raise source.error(f"not a capture: {error}; {_WHAT_OPENS}") from None
    if stamp.midwire == kind:
        raise source.error(
            f"this capture has format version {stamp.version}, and this midwire reads up to "
            f"version {VERSION}; upgrade midwire"
        )
    if stamp.midwire == "secrets":
        raise source.error("this file holds only the secrets; open the capture beside it")
    if stamp.hex is None:
        raise source.error(f"not a capture: it has no midwire header; {_WHAT_OPENS}")
    return None


def read(source: Source) -> Iterator[Line]:
    is_first = True
    for text in _texts(source):
        try:
            line = _decode_line(text)
        except (ValueError, RecursionError):
            if is_blank(text):
                continue
            try:
                line = decode(text, Line)
            except ValueError as error:
                if _is_cut_off(text, source):
                    return
                raise source.error(str(error)) from None
        if line.event or (line.sender and line.hex is not None):
            if line.conn == UNNUMBERED:
                line.conn = 1
            yield line
        elif not is_first:
            if b'"midwire"' in text:
                raise source.error("a second capture begins here; keep one capture to a file")
            raise source.error("a line needs `event`, or both `from` and `hex`")
        is_first = False


def _is_cut_off(text: bytes, source: Source) -> bool:
    """Whether this is the last line and lacks its end, though an editor may have added an LF."""
    if text.endswith(b"\n"):
        unfinished = text.count(b"{") > text.count(b"}") and text.startswith(b"{")
        if not unfinished or source.file.read(1 << 16).strip():
            return False
    source.warn(f"{source.path}, line {source.line:,}: the last line is cut off, and is left out")
    return True


def _texts(source: Source) -> Iterator[bytes]:
    for text in iter(partial(source.file.readline, LONGEST_LINE + 1), b""):
        source.line += 1
        if len(text) > LONGEST_LINE:
            raise source.error(f"the line is longer than {LONGEST_LINE >> 20} MiB")
        yield text
