"""What passes a filter, downloaded as a capture. It is made from redacted items alone."""

import tempfile
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse
from starlette.types import Receive, Scope, Send

from midwire import Event, Item, Message, Pipeline, UsageError
from midwire.capture import MaskedEvent, Recorder

from .entry import HistoryEntry
from .history import TrafficHistory
from .query import Query
from .time_slicer import TimeSlicer

# A replay needs all other events of a connection: its handshakes, its switches of layer, its end.
_INCIDENTAL = frozenset({"ping", "pong", "waiting", "body", "opaque", "error"})


class Download:
    def __init__(self, pipeline: Pipeline, history: TrafficHistory) -> None:
        self._pipeline = pipeline
        self._history = history

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with tempfile.TemporaryDirectory(prefix="midwire-") as folder:
            path = Path(folder, "capture.jsonl")
            try:
                await self._write(path, await self._choose(self._query(Request(scope))))
            except (UsageError, ValueError, OSError) as error:
                await PlainTextResponse(f"{error}\n", 400)(scope, receive, send)
            else:
                name = f"{self._pipeline.protocol.name}.jsonl"
                await FileResponse(path, filename=name)(scope, receive, send)

    def _query(self, request: Request) -> Query:
        selector, text, conn = (
            request.query_params.get(key, "") for key in ("selector", "text", "conn")
        )
        protocol = self._pipeline.protocol
        return Query(self._history, protocol, selector, text, int(conn) if conn else None)

    async def _choose(self, query: Query) -> list[tuple[HistoryEntry, bool]]:
        """Each entry to save, and whether it is there only so that later ones decode as before."""
        protocol, slicer = self._pipeline.protocol, TimeSlicer()
        chosen, connections = [], set()
        for entry in self._history.entries.copy():
            if query.passes(entry):
                chosen.append((entry, False))
                connections.add(entry.connection)
            elif entry.is_event and entry.kind not in _INCIDENTAL:
                chosen.append((entry, False))
            elif protocol.changes_state(entry.name):
                chosen.append((entry, True))
            if slicer.is_due:
                await slicer.pause()
        return [pair for pair in chosen if pair[0].connection in connections]

    async def _write(self, path: Path, chosen: list[tuple[HistoryEntry, bool]]) -> None:
        recorder, slicer = Recorder(path, self._pipeline), TimeSlicer()
        try:
            for entry, is_context in chosen:
                recorder.add([_as_context(entry.shown()) if is_context else _saved(entry)])
                if slicer.is_due:
                    recorder.flush()
                    await slicer.pause()
            recorder.flush()
        finally:
            recorder.close()


def _as_context(shown: Item) -> Event:
    data = shown.original if isinstance(shown, Message) else shown.data
    return Event("context", shown.connection, shown.time, shown.sender, shown.kind, data)


def _saved(entry: HistoryEntry) -> Item:
    item = entry.shown()
    if isinstance(item, Event) and item.data != entry.data:
        return MaskedEvent(**vars(item))
    return item
