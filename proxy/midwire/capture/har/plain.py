"""A connection's plain HTTP as HAR entries."""

import base64
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from ...errors import FramingError
from ...grammar import HttpHead
from .. import handshake
from ..line import Line

Entry = dict[str, Any]

_LARGEST_BODY = 16 << 20


def entry_for(time: float, origin: str, request: bytes, response: bytes) -> Entry:
    (method, target, _), asked = handshake.take_apart(request)
    (_, status, reason), answered = handshake.take_apart(response)
    return {
        "startedDateTime": datetime.fromtimestamp(time, UTC).isoformat(),
        "time": 0,
        "request": {
            "method": method,
            "url": origin + target,
            "queryString": [],
            **_described(asked),
        },
        "response": {
            "status": int(status) if status.isdecimal() else 0,
            "statusText": reason,
            "content": {"size": 0, "mimeType": HttpHead(response).media_type or "x-unknown"},
            "redirectURL": "",
            **_described(answered),
        },
        "cache": {},
        "timings": {"send": 0, "wait": 0, "receive": 0},
    }


@dataclass
class _Half:
    """A request or a response."""

    head: Line
    body: bytearray = field(default_factory=bytearray)
    is_message: bool = False
    """If not, the body has its chunks and compression."""

    def content(self) -> bytes:
        """Raises ValueError."""
        from ...transports.http import bodies, codings

        head = HttpHead(self.head.sent)
        if self.is_message or not self.body:
            return bytes(self.body)
        if len(self.body) > _LARGEST_BODY:
            raise ValueError(f"it is larger than {_LARGEST_BODY >> 20} MiB")
        if not codings.is_known(coding := codings.coding_of(head)):
            raise ValueError("it has another coding than gzip or deflate")
        try:
            reader = bodies.BodyReader(bodies.body_size(HttpHead(b""), head), keeps=True)
            reader.read(self.body)
        except FramingError as error:
            raise ValueError(str(error)) from None
        return codings.decompress(bytes(reader.content), coding, _LARGEST_BODY)

    def described(self) -> dict[str, Any]:
        about = {"mimeType": HttpHead(self.head.sent).media_type or "x-unknown"}
        try:
            content = self.content()
        except ValueError as error:
            return {"size": 0, **about, "comment": f"the body is left out, as {error}"}
        try:
            about["text"] = content.decode()
        except UnicodeDecodeError:
            about |= {"text": base64.b64encode(content).decode(), "encoding": "base64"}
        return {"size": len(content), **about}


class PlainEntries:
    def __init__(self, origin: str) -> None:
        self.is_empty = True
        self._origin = origin
        self._requests: deque[_Half] = deque()
        self._responses: deque[_Half] = deque()
        """To the first of those."""

    def take(self, line: Line) -> bool:
        """Whether `line` belongs to a plain exchange."""
        if line.event == "request" and not HttpHead(line.sent).names_websocket:
            self.is_empty = False
            self._requests.append(_Half(line))
        elif line.event == "response" and len(self._responses) < len(self._requests):
            if not HttpHead(line.sent).is_interim:
                self._responses.append(_Half(line))
        elif line.kind == "content" or line.event == "body":
            halves = self._requests if line.sender == "client" else self._responses
            if halves and len(halves[-1].body) <= _LARGEST_BODY:
                halves[-1].body += line.sent
                halves[-1].is_message |= not line.event
        else:
            return False
        return True

    def finished(self, *, is_over: bool) -> list[Entry]:
        """An exchange is over once the next has its response."""
        entries = []
        while (is_over and self._requests) or len(self._responses) > 1:
            response = self._responses.popleft() if self._responses else _Half(Line())
            entries.append(self._entry(self._requests.popleft(), response))
        return entries

    def _entry(self, request: _Half, response: _Half) -> Entry:
        entry = entry_for(request.head.time, self._origin, request.head.sent, response.head.sent)
        if request.body:
            entry["request"]["postData"] = request.described()
            del entry["request"]["postData"]["size"]
        if response.body:
            entry["response"]["content"] = response.described()
        return entry


def _described(headers: list[tuple[str, str]]) -> dict[str, Any]:
    return {
        "httpVersion": "HTTP/1.1",
        "headers": [{"name": name, "value": value} for name, value in headers],
        "cookies": [],
        "headersSize": -1,
        "bodySize": 0,
    }
