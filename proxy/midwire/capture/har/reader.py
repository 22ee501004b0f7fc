"""Reading the WebSockets of a HAR file.

The HAR specification has no WebSocket messages, so writers differ. Chromium and mitmproxy give
times in seconds since 1970 and Playwright in milliseconds, or as -1. Over HTTP/2 the handshake ends
with status 200 (RFC 8441), which is read as the 101 that it stands for.
"""

import base64
import heapq
from collections.abc import Iterator
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct, field
from websockets.frames import Opcode

from ...address import Address
from ...errors import UsageError
from ...grammar import Side
from .. import handshake
from ..json_document import inside, time_of
from ..line import LATEST_TIME, Line
from ..source import Source
from . import attachments

_SENDERS: dict[str, Side] = {"send": "client", "receive": "server"}
_CONTROL: dict[int, str] = {Opcode.CLOSE: "close-frame", Opcode.PING: "ping", Opcode.PONG: "pong"}
_SCHEMES = {"http": "ws", "https": "wss"}
_EARLIEST_DATE = 10**9  # 2001; a smaller time counts from something else, such as the last boot


class _HarHeader(Struct):
    name: str
    value: str | int | None = ""


class _HarHead(Struct, rename="camel"):
    url: str = ""
    status: int | None = None
    status_text: str | None = None
    headers: list[_HarHeader] | None = None

    @property
    def pairs(self) -> list[tuple[str, str]]:
        headers = self.headers or []
        return [(each.name, "" if each.value is None else str(each.value)) for each in headers]


class _HarMessage(Struct, gc=False):
    type: Literal["send", "receive", "error"]
    time: float | str | None = None
    opcode: int = Opcode.TEXT
    data: str = ""


class _HarEntry(Struct, rename="camel"):
    request: _HarHead = field(default_factory=_HarHead)
    response: _HarHead | None = None
    started_date_time: str | None = None
    messages: list[_HarMessage] = field(default_factory=list, name="_webSocketMessages")


def read(source: Source) -> Iterator[Line]:
    entries = inside(attachments.load(source), "log", "entries")
    if not isinstance(entries, list):
        raise source.error("not a HAR file: it has no log.entries")
    connections: list[Iterator[Line]] = []
    for index, entry in enumerate(entries):
        if inside(entry, "_webSocketMessages") is not None:
            number = len(connections) + 1
            connections.append(_connection(source, f"log.entries[{index}]", entry, number))
        elif _is_websocket(entry):
            source.left_out["WebSockets that were saved without messages"] += 1
    if not connections:
        raise source.error(
            "it holds no WebSocket messages; open Chromium's Network panel before the page "
            'connects, and use "Export HAR" (Firefox and Safari do not save them)'
        )
    return heapq.merge(*connections, key=lambda line: line.time)


def _is_websocket(entry: Any) -> bool:
    status = inside(entry, "response", "status")
    return bool(status == 101 or inside(entry, "_resourceType") == "websocket")


def _connection(source: Source, place: str, raw: Any, number: int) -> Iterator[Line]:
    try:
        entry = msgspec.convert(raw, _HarEntry, strict=False)
        start, times = _times(entry)
        yield from _opening(entry, number, start)
        for index, (message, time) in enumerate(zip(entry.messages, times, strict=True)):
            try:
                yield _line(message, number, time)
            except ValueError:
                raise ValueError(f"message {index} is binary, but its data is not base64") from None
    except (ValueError, UsageError) as error:
        raise source.error(str(error), place) from None


def _times(entry: _HarEntry) -> tuple[float, list[float]]:
    """When it opened, and when each message came. One without a time follows the last at once."""
    start = time_of(entry.started_date_time)
    given = [_seconds(message.time) for message in entry.messages]
    first = next((time for time in given if time is not None), start)
    shift = start - first if first < _EARLIEST_DATE < start else 0.0
    start = latest = min(start or first, first + shift)
    times = []
    for time in given:
        if time is not None:
            latest = min(time + shift, LATEST_TIME)
        times.append(latest)
    return start, times


def _seconds(time: float | str | None) -> float | None:
    if isinstance(time, str):
        try:
            time = float(time)
        except ValueError:
            return time_of(time) or None
    if time is None or time < 0:
        return None
    for ticks_a_second in 1, 1e3, 1e6, 1e9:
        if time / ticks_a_second <= LATEST_TIME:
            return time / ticks_a_second
    return None


def _opening(entry: _HarEntry, number: int, time: float) -> Iterator[Line]:
    url = urlsplit(entry.request.url or "ws://localhost")
    host = url.netloc.rpartition("@")[2]
    server = str(Address.parse(f"{_SCHEMES.get(url.scheme, url.scheme)}://{host}"))
    yield Line(
        time, number, event="open", text=f"-> {server}", transport="websocket", server=server
    )
    target = (url.path or "/") + (url.query and f"?{url.query}")
    request = handshake.request(target, host, entry.request.pairs)
    yield Line(time, number, "client", event="request", hex=request.hex())
    if response := _response(entry):
        yield Line(time, number, "server", event="response", hex=response.hex())


def _response(entry: _HarEntry) -> bytes | None:
    answer = entry.response or _HarHead()
    status = answer.status or 0
    has_traffic = any(message.type in _SENDERS for message in entry.messages)
    if has_traffic and status != 101:
        return handshake.response(headers=answer.pairs)
    return (
        handshake.response(status, answer.status_text or "", answer.pairs) if status > 0 else None
    )


def _line(message: _HarMessage, number: int, time: float) -> Line:
    line = Line(time, number, _SENDERS.get(message.type))
    if line.sender is None:
        line.event, line.text = "error", message.data
    elif message.opcode == Opcode.TEXT:
        line.kind, line.hex = "text", message.data.encode(errors="surrogatepass").hex()
    else:
        line.event = _CONTROL.get(message.opcode, "")
        line.hex = base64.b64decode(message.data, validate=True).hex()
    return line
