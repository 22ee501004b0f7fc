"""How a client came to its server: by which route of the run, and on whose word."""

from dataclasses import dataclass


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
    of: int = 1
    """How many the run had."""
    socks: bool = False
    """Whether the client chose the server, so that one route may have several."""
    lead: Lead | None = None


ONLY_ROUTE = RouteMark()
