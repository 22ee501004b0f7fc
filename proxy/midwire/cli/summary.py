"""`show --summary`: what a capture holds, on one screen."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from midwire import Event, Item, Message, Pipeline, Plugin
from midwire.render import printable, shortened

_MOST_CONNECTIONS = 100
_MOST_NAMES = 200
_LONGEST_NAME = 40
_TOTALS = ("connections", "messages", "edited", "dropped", "undelivered", "injected", "undecodable")
_COUNTED_EVENTS = {"gap": "gaps", "reset": "resets", "error": "errors", "waiting": "waits"}


@dataclass
class _Counts:
    client: int = 0
    server: int = 0
    bytes: int = 0
    about: str = ""

    def add(self, message: Message) -> None:
        self.client += message.sender == "client"
        self.server += message.sender == "server"
        self.bytes += len(message.data)


class Summary(Plugin):
    name = "summary"

    def start(self, pipeline: Pipeline) -> None:
        self._protocol = pipeline.protocol.name
        self._only = pipeline.selectors("--only", pipeline.options.only)
        self._times: list[float] = []
        self._totals = dict.fromkeys((*_TOTALS, *_COUNTED_EVENTS.values()), 0)
        self._connections: dict[int, _Counts] = {}
        self._names: dict[str, _Counts] = {}

    def observe(self, items: Sequence[Item]) -> None:
        times = [*self._times, *(item.time for item in items)]
        self._times = [min(times), max(times)]
        for item in items:
            number = item.connection.id
            if number not in self._connections and len(self._connections) < _MOST_CONNECTIONS:
                self._connections[number] = _Counts()
            connection = self._connections.get(number) or _Counts()
            if isinstance(item, Event):
                self._count_event(item, connection)
            elif not self._only or any(selector.matches(item) for selector in self._only):
                self._count_message(item, connection)

    def as_json(self) -> str:
        start, end = self._times or (0.0, 0.0)
        summary = {"event": "summary", "protocol": self._protocol, "start": start, "end": end}
        names = {name: _numbers(counts) for name, counts in self._by_name()}
        each = [{"conn": number, **asdict(counts)} for number, counts in self._connections.items()]
        return json.dumps(summary | self._totals | {"by_name": names, "by_conn": each})

    def as_text(self) -> str:
        start, end = self._times or (0.0, 0.0)
        span = f", {datetime.fromtimestamp(start):%Y-%m-%d %H:%M:%S}, {end - start:,.1f} s"
        totals = [
            f"{count:,} {what.removesuffix('s') if count == 1 else what}"
            for what, count in self._totals.items()
            if count or what in ("connections", "messages", "undecodable")
        ]
        lines = [self._protocol + span if start else self._protocol, ", ".join(totals)]
        lines += _table("conn", [(f"#{n}", counts) for n, counts in self._connections.items()])
        if (more := self._totals["connections"] - _MOST_CONNECTIONS) > 0:
            lines.append(f"and {more:,} more")
        return "\n".join(map(printable, lines + _table("message", self._by_name())))

    def _by_name(self) -> list[tuple[str, _Counts]]:
        return sorted(self._names.items(), key=lambda row: -row[1].client - row[1].server)

    def _count_event(self, event: Event, connection: _Counts) -> None:
        self._totals["undelivered"] += bool(event.undelivered)
        if event.kind in ("open", "close"):
            self._totals["connections"] += event.kind == "open"
            connection.about = "; ".join(filter(None, (connection.about, event.text)))
        elif event.kind in _COUNTED_EVENTS:
            self._totals[_COUNTED_EVENTS[event.kind]] += 1

    def _count_message(self, message: Message, connection: _Counts) -> None:
        totals, name = self._totals, shortened(message.name, _LONGEST_NAME)
        totals["messages"] += 1
        totals["edited"] += bool(message.changes)
        totals["dropped"] += message.dropped
        totals["undelivered"] += bool(message.undelivered)
        totals["injected"] += message.injected
        totals["undecodable"] += message.error is not None
        if name not in self._names:
            name = name if len(self._names) < _MOST_NAMES else "(others)"
            self._names.setdefault(name, _Counts())
        self._names[name].add(message)
        connection.add(message)


def _numbers(counts: _Counts) -> dict[str, int]:
    return {"client": counts.client, "server": counts.server, "bytes": counts.bytes}


def _table(title: str, rows: Sequence[tuple[str, _Counts]]) -> list[str]:
    if not rows:
        return []
    width = max(len(title), *(len(label) for label, _ in rows))
    return ["", f"{title:<{width}}  {'client':>9}  {'server':>9}  {'bytes':>11}"] + [
        f"{label:<{width}}  {row.client:9,}  {row.server:9,}  {row.bytes:11,}  {row.about}".rstrip()
        for label, row in rows
    ]
