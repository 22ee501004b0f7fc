"""The secrets of an HTTP head: cookies, credentials and tokens in a URL."""

import re
from base64 import b64decode

from .names import is_about_a_secret

_SECRET_NAME = rb"auth|cookie|token|secret|passw|pwd|key|session|sig|credential|jwt|ticket|sid"
_SECRET_HEADER = re.compile(
    rb"^(?!sec-websocket-key:)(?:[\w-]{0,40}(?:%b)[\w-]{0,40}|sec-websocket-protocol)"
    rb":[ \t]*((?:[^\r\n]|\r?\n[ \t])++)" % _SECRET_NAME,
    re.IGNORECASE | re.MULTILINE,
)
_SECRET_WORD = re.compile(_SECRET_NAME + rb"|sec-websocket-protocol")
# Nothing says which parameter of a URL is the token, so every value goes, and so does any path
# segment that is long enough to be one. Engine.IO's fixed words stay: they say what the body is.
_URL_LINE = re.compile(
    rb"\A\s*+[\w-]++ (\S+)|\n(?:referer|(?:content-)?location|refresh):[ \t]*(\S[^\r\n]*)",
    re.I | re.M,
)
_URL_SECRET = re.compile(
    rb"[?&](?!(?:EIO=\d|transport=(?:polling|websocket))(?:&|$))[^=&]*+=([^&]+)"
    rb"|[?&]([^=&]++)(?=&|$)|(?<=://)([^/?]+)@|(?<!/)/([^/?]{20,})(?=[/?]|$)"
)
_CHUNKED = re.compile(rb"\ntransfer-encoding:.*chunked", re.IGNORECASE | re.MULTILINE)
_CHALLENGE = re.compile(rb"(?:www|proxy)-authenticate:", re.IGNORECASE)
_BASIC_LOGIN = re.compile(
    rb"authorization:[ \t]*basic +((?:[a-z0-9+/]{4})++(?:[a-z0-9+/]{2,3})?)", re.IGNORECASE
)
_COMPRESSED = re.compile(rb"\ncontent-encoding:(?![ \t]*identity)", re.IGNORECASE | re.MULTILINE)
_NAMED_PARAMETER = re.compile(rb"[?&][\w-]{0,40}(?:%b)[\w-]{0,40}=([^&\s]+)" % _SECRET_NAME, re.I)
_NAMED_COOKIE = re.compile(rb"(?:%b)[\w-]{0,40}=([^;\s]{8,})" % _SECRET_NAME, re.I)
# Some services send a token as a subprotocol, so only names such as `v2` and `mqtt` are shown.
_PLAIN_SUBPROTOCOLS = re.compile(
    rb"(?i:sec-websocket-protocol):[ \t]*(?:[a-z]{1,7}[0-9.]{0,4}(?:, *|$))+"
)


def credentials(head: bytes) -> list[bytes]:
    """The words that are named as secrets, and so should be hidden in later messages too."""
    if not _SECRET_WORD.search(head.lower()):
        return []
    words = _NAMED_PARAMETER.findall(head)
    for header in _SECRET_HEADER.finditer(head):
        if _is_ordinary(header[0]) or _CHALLENGE.match(header[0]):
            continue
        # Most cookies and subprotocols are no secrets, and short ones would match by chance.
        is_mixed = re.match(rb"(?i)(?:set-)?cookie|sec-", header[0])
        words += re.findall(rb"[^\s,;=]{16,}" if is_mixed else rb"[^\s,;=]{8,}", header[1])
        words += _NAMED_COOKIE.findall(header[1])
    for login in _BASIC_LOGIN.findall(head):
        words.append(b64decode(login + b"==").partition(b":")[2])
    return words


def is_compressed(head: bytes) -> bool:
    """Whether the body is in a coding that nothing here can search."""
    return bool(_COMPRESSED.search(head))


def is_chunked(head: bytes) -> bool:
    return bool(_CHUNKED.search(head))


def _is_ordinary(header: bytes) -> bool:
    """Whether a header with a secret's word in its name holds none after all."""
    name, _, value = header.partition(b":")
    if value.strip() in (b"true", b"false") or is_about_a_secret(name.decode("latin-1")):
        return True
    return bool(_PLAIN_SUBPROTOCOLS.fullmatch(header))


def conceal_url(url: bytes) -> bytes:
    """`url` with all that may be a token overwritten."""
    return _URL_SECRET.sub(_overwrite_group, url)


def _overwrite_group(match: re.Match[bytes], blank: bytes | None = None) -> bytes:
    start, end = (place - match.start() for place in match.span(match.lastindex or 0))
    return match[0][:start] + (blank or b"*" * (end - start)) + match[0][end:]


def conceal_head(head: bytes) -> bytes:
    head = _URL_LINE.sub(lambda line: _overwrite_group(line, conceal_url(line[1] or line[2])), head)
    if not _SECRET_WORD.search(head.lower()):
        return head
    return _SECRET_HEADER.sub(
        lambda line: line[0] if _is_ordinary(line[0]) else _overwrite_group(line),
        head,
    )
