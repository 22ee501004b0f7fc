"""A connection's plain HTTP as HAR entries. Only the bodies that are messages are kept."""

from collections import deque
from datetime import UTC, datetime
from typing import Any

from ...grammar import HttpHead
from .. import handshake
from ..line import Line

Entry = dict[str, Any]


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


class PlainEntries:
    def __init__(self, origin: str) -> None:
        self.is_empty = True
        self._origin = origin
        self._unfinished: deque[dict[str, Line]] = deque()
        """The lines of each exchange. The first may have its response."""

    def take(self, line: Line) -> bool:
        """Whether `line` belongs to a plain exchange."""
        if line.event == "request" and not HttpHead(line.sent).names_websocket:
            self.is_empty = False
            self._unfinished.append({"request": line})
        elif line.event == "response":
            unanswered = next((each for each in self._unfinished if "response" not in each), None)
            if unanswered and not HttpHead(line.sent).is_interim:
                unanswered["response"] = line
            return unanswered is not None
        elif line.kind == "content":
            head = "request" if line.sender == "client" else "response"
            if latest := next((each for each in reversed(self._unfinished) if head in each), None):
                latest[f"{head} body"] = line
        else:
            return False
        return True

    def finished(self, *, is_over: bool) -> list[Entry]:
        """An exchange is over once the next has its response."""
        entries, unfinished = [], self._unfinished
        while (is_over and unfinished) or (len(unfinished) > 1 and "response" in unfinished[1]):
            entries.append(self._entry(unfinished.popleft()))
        return entries

    def _entry(self, lines: dict[str, Line]) -> Entry:
        request, response = lines["request"], lines.get("response", Line())
        entry = entry_for(request.time, self._origin, request.sent, response.sent)
        if body := lines.get("request body"):
            text, media_type = body.sent.decode(errors="replace"), HttpHead(request.sent).media_type
            entry["request"]["postData"] = {"mimeType": media_type, "text": text}
        if body := lines.get("response body"):
            text = body.sent.decode(errors="replace")
            entry["response"]["content"] |= {"size": len(body.sent), "text": text}
        return entry


def _described(headers: list[tuple[str, str]]) -> dict[str, Any]:
    return {
        "httpVersion": "HTTP/1.1",
        "headers": [{"name": name, "value": value} for name, value in headers],
        "cookies": [],
        "headersSize": -1,
        "bodySize": 0,
    }
