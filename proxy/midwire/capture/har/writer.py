"""Writing the handshakes and the messages that were sent as a HAR file."""

import base64
import contextlib
import json
import shutil
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO

from websockets.frames import Opcode

from ...address import Address
from .. import handshake
from ..line import Line
from .plain import Entry, PlainEntries, entry_for


def write(lines: Iterable[Line], file: BinaryIO) -> None:
    """An entry for each socket and plain request. Messages wait on disk: they come interleaved."""
    creator = json.dumps({"name": "midwire", "version": version("midwire")})
    file.write(f'{{"log": {{"version": "1.2", "creator": {creator}, "entries": ['.encode())
    for count, entry in enumerate(_finished_entries(lines)):
        file.write(b",\n" if count else b"\n")
        if isinstance(entry, dict):
            file.write(json.dumps(entry).encode())
        else:
            entry.write(file)
    file.write(b"\n]}}\n")


def _finished_entries(lines: Iterable[Line]) -> Iterator["Entry | _EntryWriter"]:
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
        yield from entries[line.conn].plain.finished(is_over=False)
        if line.event == "close":
            closed.add(line.conn)
            while (oldest := next(iter(entries), None)) is not None and oldest in closed:
                closed.remove(oldest)
                yield from entries.pop(oldest).rest()
    for entry in entries.values():
        yield from entry.rest()


class _EntryWriter:
    def __init__(self, opening: Line) -> None:
        self._opening = opening
        server = Address.parse(opening.server or "localhost:80", listening=True)
        self._origin = f"{'s' if server.secure else ''}://{server.authority}"
        self.plain = PlainEntries(f"http{self._origin}")
        self._has_upgrade = False
        self._heads = {"request": handshake.request(), "response": handshake.response()}
        self._frames = SpooledTemporaryFile(1 << 18)  # noqa: SIM115 (`write` closes it)

    def add(self, line: Line) -> None:
        if not line.was_sent or self.plain.take(line):
            return
        if line.event in self._heads:
            self._has_upgrade = True
            self._heads[line.event] = line.sent
        elif not line.event:
            if self._frames.tell():
                self._frames.write(b",\n")
            self._frames.write(json.dumps(_message(line)).encode())

    def rest(self) -> Iterator["Entry | _EntryWriter"]:
        """The entries that are left when the connection has ended."""
        yield from self.plain.finished(is_over=True)
        if self._has_upgrade or self.plain.is_empty:
            yield self
        else:
            self._frames.close()

    def write(self, file: BinaryIO) -> None:
        heads = self._heads["request"], self._heads["response"]
        entry = entry_for(self._opening.time, f"ws{self._origin}", *heads)
        entry = {"_resourceType": "websocket", **entry}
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
