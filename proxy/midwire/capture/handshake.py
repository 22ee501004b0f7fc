"""WebSocket handshakes as bytes, for formats that keep them in pieces or not at all."""

from collections.abc import Iterable

from websockets.utils import accept_key

Headers = Iterable[tuple[str, str]]

_KEY = "bWlkd2lyZSBjYXB0dXJlcw=="
_UPGRADE = {"Upgrade": "websocket", "Connection": "Upgrade"}


def request(target: str = "/", host: str = "localhost", headers: Headers = ()) -> bytes:
    needed = {"Host": host, **_UPGRADE, "Sec-WebSocket-Key": _KEY, "Sec-WebSocket-Version": "13"}
    return _head(f"GET {target} HTTP/1.1", headers, needed)


def response(
    status: int = 101, reason: str = "Switching Protocols", headers: Headers = ()
) -> bytes:
    needed = {**_UPGRADE, "Sec-WebSocket-Accept": accept_key(_KEY)} if status == 101 else {}
    return _head(f"HTTP/1.1 {status} {reason}", headers, needed)


def take_apart(head: bytes) -> tuple[list[str], list[tuple[str, str]]]:
    """The three words of the first line, and the headers."""
    first, *lines = [line.decode(errors="replace") for line in head.splitlines() if line] or [""]
    pairs = (line.partition(":") for line in lines)
    return [*first.split(" ", 2), "", ""][:3], [(name, value.strip()) for name, _, value in pairs]


def _head(first: str, headers: Headers, needed: dict[str, str]) -> bytes:
    # Chromium joins repeated headers with LF, and HTTP/2's own begin with a colon.
    pairs = [
        (name, value)
        for name, values in headers
        for value in values.splitlines() or [""]
        if name.isprintable() and not name.startswith(":")
    ]
    given = {name.lower() for name, _ in pairs}
    pairs += [(name, value) for name, value in needed.items() if name.lower() not in given]
    lines = [" ".join(first.split()), *(f"{name}: {value}" for name, value in pairs), "", ""]
    return "\r\n".join(lines).encode(errors="replace")
