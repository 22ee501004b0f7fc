"""The secrets of a WebSocket handshake: cookies, credentials and tokens in a URL."""

import re

_SECRET_NAME = rb"auth|cookie|token|secret|passw|pwd|key|session|sig|credential|jwt|ticket|sid"
_SECRET_HEADER = re.compile(
    rb"^(?!sec-websocket-key:)(?:[\w-]*(?:%b)[\w-]*|sec-websocket-protocol):[ \t]*([^\r\n]+)"
    % _SECRET_NAME,
    re.IGNORECASE | re.MULTILINE,
)
# Nothing says which parameter of a URL is the token, so every value goes, and so does any path
# segment that is long enough to be one.
_URL_LINE = re.compile(rb"\A[A-Z]+ (\S+)|^(?:referer|location):[ \t]*(\S+)", re.I | re.M)
_URL_SECRET = re.compile(rb"[?&][^=&]*=([^&]+)|[?&]([^=&]+)(?=&|$)|/([^/?]{20,})(?=[/?]|$)")
_PLAIN_SUBPROTOCOLS = re.compile(
    rb"sec-websocket-protocol:[ \t]*(?:[a-z0-9.-]{1,15}(?:, *|$))+", re.I
)


def conceal_url(url: bytes) -> bytes:
    """`url` with all that may be a token overwritten."""
    return _URL_SECRET.sub(_overwrite_group, url)


def _overwrite_group(match: re.Match[bytes], blank: bytes | None = None) -> bytes:
    start, end = (place - match.start() for place in match.span(match.lastindex or 0))
    return match[0][:start] + (blank or b"*" * (end - start)) + match[0][end:]


def conceal_head(head: bytes) -> bytes:
    head = _URL_LINE.sub(lambda line: _overwrite_group(line, conceal_url(line[1] or line[2])), head)
    return _SECRET_HEADER.sub(
        lambda line: line[0] if _PLAIN_SUBPROTOCOLS.fullmatch(line[0]) else _overwrite_group(line),
        head,
    )
