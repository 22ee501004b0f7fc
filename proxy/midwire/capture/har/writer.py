"""Writing the handshakes and the messages that were sent as a HAR file."""

import base64
import contextlib
import json
import shutil
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO

from websockets.frames import Opcode

from ...address import Address
from .. import handshake
from ..line import Line


def write(lines: Iterable[Line], file: BinaryIO) -> None:
    """An entry for each connection. Their messages wait on disk, since they come interleaved."""
    creator = json.dumps({"name": "midwire", "version": version("midwire")})
    file.write(f'{{"log": {{"version": "1.2", "creator": {creator}, "entries": ['.encode())
    for count, entry in enumerate(_finished_entries(lines)):
        file.write(b",\n" if count else b"\n")
        entry.write(file)
    file.write(b"\n]}}\n")


def _finished_entries(lines: Iterable[Line]) -> Iterator["_EntryWriter"]:
    entries: dict[int, _EntryWriter] = {}
    closed: set[int] = set()
    for line in lines:
        if line.event == "open":
            if line.transport != "websocket":
                raise ValueError(
                    f"HAR holds only WebSocket, and connection {line.conn} is "
                    f"{str(line.transport).upper()}; write .pcapng or .jsonl"
                )
            entries[line.conn] = _EntryWriter(line)
        entries[line.conn].add(line)
        if line.event == "close":
            closed.add(line.conn)
            while (oldest := next(iter(entries), None)) is not None and oldest in closed:
                closed.remove(oldest)
                yield entries.pop(oldest)
    yield from entries.values()


class _EntryWriter:
    def __init__(self, opening: Line) -> None:
        self._opening = opening
        self._heads = {"request": handshake.request(), "response": handshake.response()}
        self._frames = SpooledTemporaryFile(1 << 18)  # noqa: SIM115 (`write` closes it)

    def add(self, line: Line) -> None:
        if line.was_sent and line.event in self._heads:
            self._heads[line.event] = line.sent
        elif line.was_sent and not line.event:
            if self._frames.tell():
                self._frames.write(b",\n")
            self._frames.write(json.dumps(_message(line)).encode())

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


def _message(line: Line) -> dict[str, Any]:
    message = {"type": "send" if line.sender == "client" else "receive", "time": line.time}
    data = line.sent
    if line.kind == "text":
        with contextlib.suppress(UnicodeDecodeError):  # JSON cannot hold bad UTF-8
            return message | {"opcode": Opcode.TEXT, "data": data.decode()}
    return message | {"opcode": Opcode.BINARY, "data": base64.b64encode(data).decode()}


def _described(headers: list[tuple[str, str]]) -> dict[str, Any]:
    return {
        "httpVersion": "HTTP/1.1",
        "headers": [{"name": name, "value": value} for name, value in headers],
        "cookies": [],
        "headersSize": -1,
        "bodySize": 0,
    }
