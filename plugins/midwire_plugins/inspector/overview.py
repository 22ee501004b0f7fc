"""Totals of the whole run, by connection and by message name. Eviction does not touch them."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from midwire import Connection, Event, Item, Side
from midwire.grammar import SIDES
from midwire.render import describe_event, printable

_MOST_CONNECTIONS = 500
_MOST_NAMES = 500
_MOST_NOTES = 8
_LONGEST_TEXT = 200
# The route and the fate say what these would, or they are too common to be worth a note.
_UNNOTED = frozenset({"open", "close", "eof", "ping", "pong", "body"})


@dataclass(slots=True)
class _Count:
    messages: int = 0
    size: int = 0


@dataclass(slots=True)
class _ConnectionSummary:
    connection: Connection
    began: float
    sent: dict[Side, _Count] = field(default_factory=lambda: {side: _Count() for side in SIDES})
    notes: dict[str, Event] = field(default_factory=dict)
    """The latest event of each kind."""
    added_layers: list[str] = field(default_factory=list)
    """Those that began in mid-connection."""
    close: Event | None = None
    is_listed: bool = False


class Overview:
    def __init__(self) -> None:
        self._connections: dict[Connection, _ConnectionSummary] = {}
        self._names: dict[tuple[str, Side] | None, _Count] = {}
        """None stands for all the names that came too late for a row of their own."""
        self._first = self._latest = 0.0
        self._ended: deque[Connection] = deque()
        self._forgotten = 0

    def count(self, shown: Item) -> None:
        summary = self._summary_of(shown)
        summary.is_listed = True
        if isinstance(shown, Event):
            self.note(shown)
            if shown.sender and shown.kind != "waiting":
                summary.sent[shown.sender].size += len(shown.data)
            return
        self._first, self._latest = self._first or shown.time, shown.time
        key = shown.name, shown.sender
        by_name = self._names.get(key)
        if by_name is None:
            by_name = self._names.setdefault(
                key if len(self._names) < _MOST_NAMES else None, _Count()
            )
        for count in by_name, summary.sent[shown.sender]:
            count.messages += 1
            count.size += len(shown.data)

    def note(self, shown: Event) -> None:
        """Learn what became of a connection, from an event that need not be in the list."""
        summary = self._summary_of(shown)
        if shown.kind in ("starttls", "switch") and len(summary.added_layers) < _MOST_NOTES:
            is_tls = shown.kind == "starttls"
            summary.added_layers.append("tls" if is_tls else printable(shown.text[:_LONGEST_TEXT]))
        has_room = shown.kind in summary.notes or len(summary.notes) < _MOST_NOTES
        if shown.kind == "close":
            summary.close = shown
            self._ended.append(shown.connection)
        elif has_room and shown.kind not in _UNNOTED:
            text = describe_event(shown)[:_LONGEST_TEXT]
            summary.notes[shown.kind] = Event(
                shown.kind, shown.connection, shown.time, shown.sender, text
            )

    def describe(self, *, is_live: bool) -> dict[str, Any]:
        listed = [each for each in self._connections.values() if each.is_listed]
        summaries = listed[-_MOST_CONNECTIONS:]
        names = sorted(self._names.items(), key=lambda pair: -pair[1].messages)
        return {
            "connections": [_describe_connection(each, is_live) for each in summaries],
            "forgotten": self._forgotten + len(listed) - len(summaries),
            "names": [_describe_name(key, count) for key, count in names],
            "seconds": max(0.0, self._latest - self._first),
        }

    def _summary_of(self, item: Item) -> _ConnectionSummary:
        summary = self._connections.get(item.connection)
        if summary is None:
            # Only one that has ended is forgotten. The system's sockets bound the others.
            if len(self._connections) >= _MOST_CONNECTIONS and self._ended:
                self._connections.pop(self._ended.popleft(), None)
                self._forgotten += 1
            summary = _ConnectionSummary(item.connection, item.time)
            self._connections[item.connection] = summary
        return summary


def _describe_name(key: tuple[str, Side] | None, count: _Count) -> dict[str, Any]:
    name, sender = key or (None, None)
    label = "(other names)" if name is None else printable(name[:_LONGEST_TEXT])
    described = {"name": name, "label": label, "from": sender}
    return described | {"messages": count.messages, "bytes": count.size}


def _describe_connection(summary: _ConnectionSummary, is_live: bool) -> dict[str, Any]:
    connection = summary.connection
    ends = connection.client, connection.listen, connection.server
    return {
        "id": connection.id,
        "route": [printable(address.authority) for address in ends if address],
        "layers": _layers(summary),
        "origin": _origin(connection),
        "began": summary.began,
        "seconds": summary.close and summary.close.time - summary.began,
        "sent": {side: [count.messages, count.size] for side, count in summary.sent.items()},
        "notes": list(map(_describe_note, summary.notes.values())),
        "open": is_live and not summary.close and not connection.has_left("client"),
        "fate": printable(_fate(summary, is_live)),
    }


def _describe_note(note: Event) -> dict[str, Any]:
    words = {"kind": printable(note.kind), "text": printable(note.text)}
    return words | {"time": note.time, "bad": note.is_trouble}


def _layers(summary: _ConnectionSummary) -> list[str]:
    """From the socket up, of either side."""
    connection = summary.connection
    ends = [address for address in (connection.listen, connection.server) if address]
    socket = "udp" if connection.transport == "udp" else "tcp"
    layers = ["unix" if address.scheme == "unix" else socket for address in ends] or [socket]
    if connection.route.socks:
        layers.append("socks")
    if any(address.secure for address in ends):
        layers.append("tls")
    response = summary.notes.get("response")
    if "request" in summary.notes or response:
        layers.append("http")
    is_upgraded = response.text.split()[1:2] == ["101"] if response else "http" not in layers
    if connection.transport == "websocket" and is_upgraded:
        layers.append("websocket")
    return list(dict.fromkeys(layers + summary.added_layers))


def _origin(connection: Connection) -> str:
    """How the client came to its server, where there is more than one way."""
    route = connection.route
    words = [f"route {route.number}"] if route.of else []
    if route.lead:
        words.append(f"sent here by #{route.lead.conn}")
    return ", ".join(words)


def _fate(summary: _ConnectionSummary, is_live: bool) -> str:
    if summary.close:
        return summary.close.text or "closed"
    if not is_live:
        return "open when the recording ends"
    if not summary.connection.pipes:
        return summary.connection.ending or "connecting"
    left = [side for side in SIDES if summary.connection.has_left(side)]
    return f"the {' and the '.join(left)} left" if left else "open"
