"""HAR files with WebSocket messages, as Chromium's developer tools save them."""

import base64
import heapq
import json
import shutil
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct, field
from websockets.frames import Opcode

from ..address import Address
from ..errors import UsageError
from ..grammar import Side
from . import handshake, json_document
from .formats import Source
from .line import Line, Time

_SENDERS: dict[str, Side] = {"send": "client", "receive": "server"}
_CONTROL: dict[int, str] = {Opcode.CLOSE: "close-frame", Opcode.PING: "ping", Opcode.PONG: "pong"}
_SCHEMES = {"http": "ws", "https": "wss"}


class _Header(Struct):
    name: str
    value: str


class _Head(Struct, rename="camel"):
    url: str = ""
    status: int = 0
    status_text: str = ""
    headers: list[_Header] = []

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return [(header.name, header.value) for header in self.headers]


class _Frame(Struct, gc=False):
    type: Literal["send", "receive", "error"]
    time: Time = 0.0
    opcode: int = Opcode.TEXT
    data: str = ""


class _Entry(Struct, rename="camel"):
    request: _Head = field(default_factory=_Head)
    response: _Head = field(default_factory=_Head)
    started_date_time: str = ""
    frames: list[_Frame] = field(default_factory=list, name="_webSocketMessages")


def read(source: Source) -> Iterator[Line]:
    match json_document.load(source, "a HAR file"):
        case {"log": {"entries": list(entries)}}:
            places = [index for index, entry in enumerate(entries) if _is_websocket(entry)]
        case _:
            raise source.error("not a HAR file: it has no log.entries")
    if not places:
        raise source.error(
            "it holds no WebSocket messages; open the browser's Network panel before the page "
            'connects, and use "Export HAR"'
        )
    connections = [
        _connection(source, f"log.entries[{index}]", entries[index], number)
        for number, index in enumerate(places, 1)
    ]
    return heapq.merge(*connections, key=lambda line: line.time)


def _is_websocket(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("_webSocketMessages"), list)


def _connection(source: Source, place: str, raw: Any, number: int) -> Iterator[Line]:
    try:
        entry = msgspec.convert(raw, _Entry)
        yield from _opening(entry, number)
        for index, frame in enumerate(entry.frames):
            try:
                yield _line(frame, number)
            except ValueError:
                raise ValueError(f"message {index} is binary, but its data is not base64") from None
    except (ValueError, UsageError) as error:
        raise source.error(str(error), place) from None


def _opening(entry: _Entry, number: int) -> Iterator[Line]:
    time = json_document.time_of(entry.started_date_time)
    if entry.frames:
        time = min(time or entry.frames[0].time, entry.frames[0].time)
    url, answer = urlsplit(entry.request.url or "ws://localhost"), entry.response
    host = url.netloc.rpartition("@")[2]
    server = str(Address.parse(f"{_SCHEMES.get(url.scheme, url.scheme)}://{host}"))
    yield Line(
        time, number, event="open", text=f"-> {server}", transport="websocket", server=server
    )
    target = (url.path or "/") + (url.query and f"?{url.query}")
    request = handshake.request(target, host, entry.request.pairs)
    yield Line(time, number, "client", event="request", hex=request.hex())
    if answer.status or entry.frames:
        response = handshake.response(answer.status or 101, answer.status_text, answer.pairs)
        yield Line(time, number, "server", event="response", hex=response.hex())


def _line(frame: _Frame, number: int) -> Line:
    line = Line(frame.time, number, _SENDERS.get(frame.type))
    if line.sender is None:
        line.event, line.text = "error", frame.data
    elif frame.opcode == Opcode.TEXT:
        line.kind, line.hex = "text", frame.data.encode(errors="surrogatepass").hex()
    else:
        line.event = _CONTROL.get(frame.opcode, "")
        line.hex = base64.b64decode(frame.data, validate=True).hex()
    return line


def write(lines: Iterable[Line], file: BinaryIO, suffix: str) -> None:
    """An entry for each connection. Their messages wait on disk, since they come interleaved."""
    creator = json.dumps({"name": "midwire", "version": version("midwire")})
    file.write(f'{{"log": {{"version": "1.2", "creator": {creator}, "entries": ['.encode())
    for count, draft in enumerate(_finished_entries(lines)):
        file.write(b",\n" if count else b"\n")
        draft.write(file)
    file.write(b"\n]}}\n")


def _finished_entries(lines: Iterable[Line]) -> Iterator["_Draft"]:
    drafts: dict[int, _Draft] = {}
    closed: set[int] = set()
    for line in lines:
        if line.event == "open":
            if line.transport != "websocket":
                raise ValueError(
                    f"HAR holds only WebSocket, and connection {line.conn} is "
                    f"{str(line.transport).upper()}; write .pcapng or .jsonl"
                )
            drafts[line.conn] = _Draft(line)
        drafts[line.conn].add(line)
        if line.event == "close":
            closed.add(line.conn)
            while (oldest := next(iter(drafts), None)) is not None and oldest in closed:
                closed.remove(oldest)
                yield drafts.pop(oldest)
    yield from drafts.values()


class _Draft:
    def __init__(self, opening: Line) -> None:
        self._opening = opening
        self._heads = {"request": handshake.request(), "response": handshake.response()}
        self._frames = SpooledTemporaryFile(1 << 18)  # noqa: SIM115 (`write` closes it)

    def add(self, line: Line) -> None:
        if line.event in self._heads:
            self._heads[line.event] = line.sent
        elif line.was_sent and not line.event:
            if line.kind == "text":
                opcode, data = Opcode.TEXT, line.sent.decode(errors="replace")
            if line.kind != "text" or data.encode() != line.sent:  # JSON cannot hold bad UTF-8
                opcode, data = Opcode.BINARY, base64.b64encode(line.sent).decode()
            frame = _Frame(
                "send" if line.sender == "client" else "receive", line.time, opcode, data
            )
            self._frames.write(b",\n" * bool(self._frames.tell()) + msgspec.json.encode(frame))

    def write(self, file: BinaryIO) -> None:
        (method, target, _), asked = handshake.take_apart(self._heads["request"])
        (_, status, reason), answered = handshake.take_apart(self._heads["response"])
        server = Address.parse(self._opening.server or "localhost:80", listening=True)
        url = f"{'wss' if server.secure else 'ws'}://{server.authority}{target}"
        entry = {
            "_resourceType": "websocket",
            "startedDateTime": datetime.fromtimestamp(self._opening.time, UTC).isoformat(),
            "time": 0,
            "request": {"method": method, "url": url, "queryString": [], **_described(asked)},
            "response": {
                "status": int(status) if status.isdecimal() else 0,
                "statusText": reason,
                "content": {"size": 0, "mimeType": "x-unknown"},
                "redirectURL": "",
                **_described(answered),
            },
            "cache": {},
            "timings": {"send": 0, "wait": 0, "receive": 0},
        }
        file.write(json.dumps(entry).removesuffix("}").encode() + b', "_webSocketMessages": [\n')
        with self._frames as frames:
            frames.seek(0)
            shutil.copyfileobj(frames, file)
        file.write(b"]}")


def _described(headers: list[tuple[str, str]]) -> dict[str, Any]:
    return {
        "httpVersion": "HTTP/1.1",
        "headers": [{"name": name, "value": value} for name, value in headers],
        "cookies": [],
        "headersSize": -1,
        "bodySize": 0,
    }
