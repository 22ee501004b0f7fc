"""Which of the addresses that a user gives each recorded connection is played on.

The addresses pair in order with the recording's servers: the routes of its run, and for SOCKS or a
file that midwire did not record, each server in order of appearance. A connection that a server
sent its client to needs none, as long as that server's connection is played too.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..capture import Capture
from ..errors import UsageError
from ..options import Options
from ..pipeline.connection import Connection, Transport
from ..pipeline.leads import ONLY_ROUTE, RouteMark
from ..pipeline.message import Item
from ..pipeline.pipeline import Pipeline
from .addresses import AddressTexts, listed
from .opening import Opening, opening_of

_MOST_LISTED = 8
_UNLED = 1 << 30
"""Stands for the route of a followed connection that is played without the one that led to it."""

_Server = tuple[int, str]
"""A route's number, and an address where the route has several."""


@dataclass(frozen=True)
class Pairing:
    transports: tuple[Transport, ...] = ("tcp",)
    """For each address, what it takes unless it has a scheme."""
    places: Mapping[_Server, int] = field(default_factory=dict)

    def place_of(self, recorded: Connection) -> int:
        """Among the addresses, from 0."""
        if len(self.transports) == 1:
            return 0
        number, server = recorded.route.number, str(recorded.server or "")
        for each in (_UNLED, server), (number, server), (number, ""):
            if each in self.places and (each[0] != _UNLED or recorded.route.lead):
                return self.places[each]
        return min(number, len(self.transports)) - 1

    def is_led(self, recorded: Connection) -> bool:
        """Whether it goes where the live server says."""
        return bool(recorded.route.lead) and (_UNLED, str(recorded.server)) not in self.places


def pair(
    capture: Capture,
    to: AddressTexts,
    listen: AddressTexts,
    options: Options | None = None,
    chosen: Collection[int] = (),
) -> Pairing:
    """`chosen` are the connections to be played, if not all. Raises UsageError."""
    option, count = "--to" if to else "--listen", len(listed(to or listen))
    if bool(to) == bool(listen) or (count == 1 and capture.route == ONLY_ROUTE and not chosen):
        return Pairing((capture.transport,))
    reader = Pipeline(capture.protocol, replace(capture.options(options), secret=()))
    reader.live = False
    items = Opening(is_wanted=False).find_in(capture.items(reader, secrets=False))
    is_unmarked = capture.route == ONLY_ROUTE and count > 1
    takes_socks = any(text.lower().startswith("socks5:") for text in listed(listen))
    servers = _servers(
        items, chosen, lambda route: is_unmarked or (route.socks and not takes_socks)
    )
    routes = capture.route.of
    transports = list(routes) if len(routes) == count else [capture.transport] * count
    if count == len(servers):
        places = {server: place for place, server in enumerate(servers)}
    elif not servers or (count == len(routes) and not any(address for _, address in servers)):
        places = {server: min(server[0], count) - 1 for server in servers}  # some had no traffic
    else:
        raise UsageError(_mismatch(capture, option, count, servers))
    for server, place in places.items():
        transports[place] = servers[server].transport
    return Pairing(tuple(transports), places)


def other_openings(
    read: Callable[[], Iterable[Item]], pairing: Pairing, first: Sequence[Item]
) -> list[list[Item]]:
    """Those of the servers that `first` does not go to. `read` gives the recording's items."""
    places = set(range(len(pairing.transports)))
    places.discard(pairing.place_of(first[0].connection) if first else 0)
    openings = (
        opening_of(item for item in read() if pairing.place_of(item.connection) == place)
        for place in sorted(places)
    )
    return list(filter(None, openings))


def _servers(
    items: Iterable[Item], chosen: Collection[int], has_several: Callable[[RouteMark], bool]
) -> dict[_Server, Connection]:
    """In the order of pairing, each with its first connection."""
    found: dict[_Server, Connection] = {}
    seen: set[int] = set()
    for item in items:
        connection, route = item.connection, item.connection.route
        is_traffic = item.sender and not item.undelivered
        if connection.id in seen or not is_traffic or (chosen and connection.id not in chosen):
            continue
        seen.add(connection.id)
        address = str(connection.server or "")
        if route.lead is None:
            found.setdefault((route.number, address if has_several(route) else ""), connection)
        elif route.lead.conn not in seen:
            found.setdefault((_UNLED, address), connection)
    return dict(sorted(found.items(), key=lambda entry: (entry[0][0], entry[1].id)))


def _mismatch(capture: Capture, option: str, count: int, servers: dict[_Server, Connection]) -> str:
    names = [f"{each.server or '?'} (connection {each.id})" for each in servers.values()]
    if len(names) > _MOST_LISTED:
        names[_MOST_LISTED:] = ["..."]
    has = f"{len(servers):,} server{'' if len(servers) == 1 else 's'}"
    given = "once" if count == 1 else f"{count} times"
    return (
        f"{capture.path} has {has}, and {option} is given {given}; give one for each, in this "
        f"order: {', '.join(names)}. --port N plays one alone"
    )
