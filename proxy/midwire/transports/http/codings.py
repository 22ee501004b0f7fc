"""The content codings that midwire can take off a body and put on again."""

import zlib

from ...grammar import HttpHead

_WINDOW_BITS = {"gzip": 31, "x-gzip": 31, "deflate": 15}
_PLAIN = ("", "identity")
_BARE_DEFLATE = -15  # what some servers mean by `deflate`


def coding_of(head: HttpHead) -> str:
    return head.header("content-encoding").lower()


def is_known(coding: str) -> bool:
    return coding in _WINDOW_BITS or coding in _PLAIN


def only_known(accepted: str) -> str:
    """An `Accept-Encoding` without the other codings."""
    known = [each for each in accepted.split(",") if is_known(each.split(";")[0].strip().lower())]
    return ",".join(known).strip() or "identity"


def decompress(data: bytes, coding: str, limit: int) -> bytes:
    """Raises ValueError, with the reason."""
    if coding in _PLAIN:
        return data
    is_bare = coding == "deflate" and int.from_bytes(data[:2]) % 31 != 0
    inflater = zlib.decompressobj(_BARE_DEFLATE if is_bare else _WINDOW_BITS[coding])
    try:
        content = inflater.decompress(data, limit + 1)
    except zlib.error:
        content = b""
    if len(content) > limit:
        raise ValueError(f"it inflates to more than {limit:,} bytes (see --max-message-size)")
    if not inflater.eof or inflater.unused_data:
        raise ValueError(f"it is not one whole {coding} stream")
    return content


def compress(content: bytes, coding: str) -> bytes:
    if coding not in _WINDOW_BITS:
        return content
    return zlib.compress(content, wbits=_WINDOW_BITS[coding])
