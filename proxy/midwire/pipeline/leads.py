"""How a client came to its server: by which route of the run, and on whose word.

A lead is an address that a server has told its client to dial. It differs from run to run, so a
capture names it by its place in the conversation, and a replay looks up what the live server said
in that place. `--follow` notes leads, and so may a protocol, as Ribbon does for `migrate`.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from ..address import Address

MOST_LEADS = 4096

Transport = Literal["tcp", "udp", "websocket"]
"""What carries the messages. TLS may lie under `tcp` and `websocket`."""

K = TypeVar("K")
V = TypeVar("V")


@dataclass(frozen=True)
class Lead:
    """The `nth` address, from 0, that the server of connection `conn` told its client to dial."""

    conn: int
    nth: int


@dataclass(frozen=True)
class RouteMark:
    """A capture keeps this, so that a replay can give each connection to the right peer."""

    number: int = 1
    """Which `--listen` it came to, or the connection that led to it did."""
    of: tuple[Transport, ...] = ()
    """The transport of each route, if the run had several."""
    socks: bool = False
    """Whether the client chose the server, so that one route may have several."""
    lead: Lead | None = None

    @staticmethod
    def for_each(transports: Sequence[Transport]) -> list["RouteMark"]:
        of = tuple(transports) if len(transports) > 1 else ()
        return [RouteMark(number, of) for number in range(1, len(transports) + 1)]


ONLY_ROUTE = RouteMark()


class LeadBook:
    """The latest leads of a run."""

    def __init__(self) -> None:
        self._addresses: OrderedDict[Lead, Address] = OrderedDict()
        self._by_port: OrderedDict[str, Lead] = OrderedDict()
        self._by_url: OrderedDict[tuple[str, int], Lead] = OrderedDict()

    def add(self, lead: Lead, address: Address) -> None:
        _keep(self._addresses, lead, address)
        _keep(self._by_port, address.authority, lead)
        _keep(self._by_url, (address.authority, hash(address.target or "/")), lead)

    @property
    def latest(self) -> Lead | None:
        return next(reversed(self._addresses), None)

    def address_of(self, lead: Lead) -> Address | None:
        return self._addresses.get(lead)

    def lead_to(self, server: Address, target: str) -> Lead | None:
        """The latest to `server`. A URL may hold a client's ticket, so one with `target` wins."""
        exact = self._by_url.get((server.authority, hash(target)))
        return exact or self._by_port.get(server.authority)


def _keep(table: OrderedDict[K, V], key: K, value: V) -> None:
    table[key] = value
    table.move_to_end(key)
    if len(table) > MOST_LEADS:
        table.popitem(last=False)
