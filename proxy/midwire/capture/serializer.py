"""Turning the engine's messages and events into lines, with the secrets set apart."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import structs

from ..options import Options
from ..pipeline.leads import ONLY_ROUTE
from ..pipeline.message import Event, Item, Message
from ..pipeline.pipeline import Pipeline
from .deserializer import ContextEvent, MaskedEvent, route
from .disposition import disposition_of, disposition_of_event
from .line import VERSION, Header, Line


def header_for(pipeline: Pipeline, notes: Mapping[str, Any]) -> Header:
    options, limit = pipeline.options, pipeline.options.max_message_size
    return Header(
        "capture",
        VERSION,
        id=os.urandom(8).hex(),
        protocol=pipeline.protocol.name,
        grammar=str(pipeline.protocol.source or ""),
        options=dict(pipeline.protocol.options),
        secret=tuple(options.secret),
        follow=tuple(options.follow),
        name_key=options.name_key,
        max_message_size=0 if limit == Options.max_message_size else limit,
        notes=dict(notes),
    )


class Serializer:
    """Takes batches whole or as their parts, and opens each connection that it first meets."""

    def __init__(self) -> None:
        self._open: set[int] = set()
        self._batch: Message | None = None
        self._secrets = 0

    def lines(self, items: Iterable[Item]) -> tuple[list[Line], dict[int, Line]]:
        """The lines to publish, and by their `masked` number, the true ones behind some."""
        lines: list[Line] = []
        true: dict[int, Line] = {}
        for item in items:
            if item.connection.id not in self._open:
                self._open.add(item.connection.id)
                lines.append(_opening(item))
            if isinstance(item, Message):
                item = item.batch or item
                if item.parts:
                    if item is self._batch:
                        continue
                    self._batch = item
            elif item.kind == "open":
                continue
            elif item.kind == "close":
                self._open.discard(item.connection.id)
            shown = item.redacted()
            lines.append(line := _line(shown))
            if shown is not item and (line != (whole := _line(item))):
                if isinstance(shown, Event) and shown.kind != "context":
                    line.disposition = disposition_of_event(shown, is_masked=True)
                line.masked = whole.masked = self._secrets = self._secrets + 1
                true[line.masked] = whole
        return lines, true


def _line(item: Item) -> Line:
    if isinstance(item, ContextEvent):
        line = _line(item.message)
        return structs.replace(line, event=item.kind, text=line.kind, kind="binary")
    if isinstance(item, Message):
        line = Line(item.time, item.connection.id, item.sender, item.name, hex=item.original.hex())
        line.kind, line.disposition = item.kind, disposition_of(item)  # type: ignore[assignment]
        return line
    line = Line(item.time, item.connection.id, item.sender, event=item.kind, text=item.text)
    line.hex = item.data.hex() or None
    line.disposition = disposition_of_event(item, is_masked=isinstance(item, MaskedEvent))
    return line


def _opening(first: Item) -> Line:
    connection = first.connection
    text = first.text if isinstance(first, Event) and first.kind == "open" else ""
    return Line(
        first.time,
        connection.id,
        event="open",
        text="" if text == route(connection) else text,
        transport=connection.transport,
        client=str(connection.client or ""),
        server=str(connection.server or ""),
        listen=str(connection.listen or ""),
        alpn=connection.alpn,
        route=None if connection.route == ONLY_ROUTE else connection.route,
    )
