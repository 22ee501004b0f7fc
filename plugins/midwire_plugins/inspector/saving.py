"""What passes a filter, downloaded as a capture. It is made from redacted items alone."""

import heapq
import tempfile
from operator import itemgetter
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse
from starlette.types import Receive, Scope, Send

from midwire import Event, Item, Message, Pipeline, UsageError
from midwire.capture import ContextEvent, MaskedEvent, Recorder

from .entry import HistoryEntry
from .history import TrafficHistory
from .query import Query
from .time_slicer import TimeSlicer

_EVICTED = "earlier messages had left the inspector's history before this was saved"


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
        """Each entry to save, and whether it is there only for the sake of later rows."""
        history, slicer = self._history, TimeSlicer()
        await history.follow_to(history.end - 1)
        # Backwards, since a message after a connection's last row is no context for any.
        listed = reversed(list(enumerate(history.entries, history.first)))
        unlisted = ((number - 0.5, entry) for number, entry in reversed(history.unlisted))
        chosen, connections = [], set()
        for number, entry in heapq.merge(listed, unlisted, key=itemgetter(0), reverse=True):
            if isinstance(number, int) and query.passes(entry):
                chosen.append((entry, False))
                connections.add(entry.connection)
            elif entry.is_context and (entry.is_event or entry.connection in connections):
                chosen.append((entry, True))
            if slicer.is_due:
                await slicer.pause()
        return [pair for pair in reversed(chosen) if pair[0].connection in connections]

    async def _write(self, path: Path, chosen: list[tuple[HistoryEntry, bool]]) -> None:
        recorder, slicer = Recorder(path, self._pipeline), TimeSlicer()
        incomplete = set(self._history.incomplete)
        try:
            for entry, is_context in chosen:
                if entry.connection in incomplete and entry.kind != "open":
                    incomplete.remove(entry.connection)
                    recorder.add([Event("gap", entry.connection, entry.time, text=_EVICTED)])
                item = _saved(entry)
                recorder.add(
                    [ContextEvent(item) if is_context and isinstance(item, Message) else item]
                )
                if slicer.is_due:
                    recorder.flush()
                    await slicer.pause()
            recorder.flush()
        finally:
            recorder.close()


def _saved(entry: HistoryEntry) -> Item:
    item = entry.shown()
    if isinstance(item, Event) and item.data != entry.data:
        return MaskedEvent(**vars(item))
    return item
